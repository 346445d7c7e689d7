//! Discarding the copies that moves have left behind. [`crate::restores`] takes one back into use.

use std::collections::{BTreeMap, BTreeSet};

use drover_engine::copies::{self, LastCopy};
use drover_model::copies::Deleter;
use drover_model::kept::{KeptCopy, Selection};
use drover_model::rights::Right;
use drover_model::view::Discard;
use drover_model::{Key, Problem, Timestamp};

use crate::{Caller, Done, Error, Result};

/// Marks the kept copy in `volume` for deletion.
pub async fn discard(caller: &Caller, volume: &str, last: LastCopy) -> Result<Done<KeptCopy>> {
    find(caller, Right::Discard, volume).await?;
    let copy = copies::discard(&caller.engine, volume, Deleter::Anyone, last, &caller.name().await).await?;
    let fate = match caller.engine.read(|cluster| cluster.nodes.named(&copy.node).is_some()) {
        true if copy.node_offline => "is marked for deletion, which waits until that node is back online",
        true => "is marked for deletion",
        false => "is forgotten. That node was removed, so its folder stays on its disk",
    };
    Ok(Done { message: format!("The copy of {} on {} {fate}.", copy.claim.name, copy.node), value: copy })
}

/// Marks every copy that one move has left for deletion.
pub async fn discard_source(caller: &Caller, migration: &Key, last: LastCopy) -> Result<Vec<KeptCopy>> {
    caller.require_in(Right::Discard, &migration.namespace).await?;
    Ok(copies::discard_source(&caller.engine, migration, last, &caller.name().await).await?)
}

/// Lists the chosen copies, each with what is known to keep it. This looks at no node.
pub async fn plan_discard(caller: &Caller, selection: &Selection) -> Result<Vec<Discard>> {
    let mut discards = choose(caller, selection).await?;
    caller.engine.read(|cluster| {
        discards.iter_mut().for_each(|it| it.foresee(cluster, deleter(selection), Timestamp::now()))
    });
    Ok(discards)
}

/// Marks the chosen copies for deletion, each as [`discard`] would. One that is refused does not stop the others.
/// `last_copies` are the volumes that may go even if no better copy is within reach.
pub async fn discard_all(
    caller: &Caller,
    selection: &Selection,
    last_copies: &[String],
) -> Result<Done<Vec<Discard>>> {
    let (mut discards, by) = (choose(caller, selection).await?, caller.name().await);
    for each in discards.iter_mut().filter(|each| each.refusal.is_none()) {
        let last = LastCopy::confirmed(last_copies.contains(&each.volume));
        match copies::discard(&caller.engine, &each.volume, deleter(selection), last, &by).await {
            Ok(copy) => each.copy = Some(copy),
            Err(problem) => each.refusal = Some(problem),
        }
    }
    let message = match (discards.iter().filter(|each| each.refusal.is_none()).count(), discards.len()) {
        (_, 0) => "No kept copy matches.".into(),
        (0, _) => "No copy is marked for deletion.".into(),
        (1, 1) => "The copy is marked for deletion.".into(),
        (1, all) => format!("1 of {all} copies is marked for deletion."),
        (marked, all) => format!("{marked} of {all} copies are marked for deletion."),
    };
    Ok(Done { value: discards, message })
}

/// A copy that the caller may not discard has that as its refusal. One that they may not even see is left out.
async fn choose(caller: &Caller, selection: &Selection) -> Result<Vec<Discard>> {
    selection.check()?;
    if let Some(namespace) = &selection.namespace {
        caller.require_in(Right::Discard, namespace).await?;
    }
    let chosen = caller.engine.read(|cluster| selection.choose(cluster, Timestamp::now()));
    let mut visible = BTreeMap::new();
    for namespace in BTreeSet::from_iter(chosen.iter().map(|copy| copy.claim.namespace.clone())) {
        let refusal = denial(caller, Right::Discard, &namespace).await?;
        if refusal.is_none() || denial(caller, Right::See, &namespace).await?.is_none() {
            visible.insert(namespace, refusal);
        }
    }
    let mut discards = Vec::from_iter(chosen.into_iter().filter_map(|copy| {
        let refusal = visible.get(&copy.claim.namespace)?.clone();
        Some(Discard { volume: copy.volume.clone(), copy: Some(copy), refusal })
    }));
    for volume in &selection.volumes {
        if discards.iter().all(|each| each.volume != *volume) {
            discards.push(Discard::unknown(volume));
        }
    }
    Ok(discards)
}

fn deleter(selection: &Selection) -> Deleter {
    if selection.volumes.is_empty() { Deleter::Bulk } else { Deleter::Anyone }
}

async fn denial(caller: &Caller, right: Right, namespace: &str) -> Result<Option<Problem>> {
    match caller.require(right, namespace).await {
        Err(denied @ Error::Denied(_)) => Ok(Some(denied.into())),
        answer => answer.map(|()| None),
    }
}

/// Looks up a kept copy, and requires `right` in its claim's namespace. If there is no such copy, only a
/// caller who has the right in the whole cluster is told so.
pub(crate) async fn find(caller: &Caller, right: Right, volume: &str) -> Result<KeptCopy> {
    let copy = copies::kept_copy(&caller.engine, volume);
    caller.require(right, copy.as_ref().map_or("", |copy| &copy.claim.namespace)).await?;
    Ok(copy?)
}

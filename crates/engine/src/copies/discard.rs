//! An admin's request to delete a kept copy or an archive.

use drover_model::{
    Key, Problem, Reason, Timestamp, archive::Receipt, copies::Deleter, kept::KeptCopy, names, units, view,
};
use k8s_openapi::api::core::v1::PersistentVolume;
use serde_json::json;

use super::{adopt, kept_copy, sight};
use crate::{Engine, Result, access, executors};

/// What to do with a copy that turns out to be the last within reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastCopy {
    Refuse,
    /// The admin has confirmed that it may go all the same.
    Delete,
}

impl LastCopy {
    pub fn confirmed(is_confirmed: bool) -> Self {
        if is_confirmed { Self::Delete } else { Self::Refuse }
    }

    /// Fails with the objection unless the admin has confirmed, and returns whether one was overridden.
    /// `command` is quoted in the remedy.
    fn passes(self, objection: Option<Problem>, command: &str) -> Result<bool> {
        match objection {
            Some(problem) if self == Self::Refuse => {
                let remedy = format!(
                    "Keep it until a better one is within reach, or confirm that, as in `{command} --last-copy`."
                );
                Err(Problem { remedy, ..problem })
            }
            objection => Ok(objection.is_some()),
        }
    }
}

/// Marks a kept copy for deletion, which the engine that holds the Lease carries out.
pub async fn discard(
    engine: &Engine,
    volume: &str,
    deleter: Deleter,
    last: LastCopy,
    by: &str,
) -> Result<KeptCopy> {
    let copy = kept_copy(engine, volume)?;
    let is_last = check_discard(engine, &copy, deleter, last).await?;
    mark_discarded(engine, volume, is_last, by).await
}

/// Discards every copy that one move has left, or none.
pub async fn discard_source(
    engine: &Engine,
    migration: &Key,
    last: LastCopy,
    by: &str,
) -> Result<Vec<KeptCopy>> {
    let view =
        engine.read(|cluster| cluster.migration(migration).map(|found| view::migration(cluster, found)))?;
    if view.kept.is_empty() {
        let phase = view.migration.status.phase;
        let message = format!("The migration {} is {phase:?} and has no kept copy.", migration.name);
        let remedy = format!("List the kept copies with `drover copies list -n {}`.", migration.namespace);
        return Err(Problem::new(Reason::WrongPhase, message, remedy));
    }
    let mut are_last = Vec::new();
    for copy in &view.kept {
        are_last.push(check_discard(engine, copy, Deleter::Anyone, last).await?);
    }
    let marks = view
        .kept
        .iter()
        .zip(are_last)
        .map(|(copy, is_last)| mark_discarded(engine, &copy.volume, is_last, by));
    futures::future::try_join_all(marks).await
}

/// Fails if the copy must stay. Returns whether it is the last reachable copy, whose deletion the admin
/// has confirmed.
async fn check_discard(engine: &Engine, copy: &KeptCopy, deleter: Deleter, last: LastCopy) -> Result<bool> {
    copy.in_use.clone().map_or(Ok(()), Err)?;
    let objection = sight::deletion_objection(engine, &copy.claim, &copy.volume, deleter).await?;
    last.passes(objection, &format!("drover copies discard {}", copy.volume))
}

/// Marks the copy as due for deletion. Unless `is_last`, the engine looks for a better copy again just
/// before it deletes.
async fn mark_discarded(engine: &Engine, volume: &str, is_last: bool, by: &str) -> Result<KeptCopy> {
    let copy = kept_copy(engine, volume)?;
    let meta = adopt::volume_named(engine, volume)?.meta;
    let mut patch = match meta.label(names::KEPT_LABEL) {
        None => executors::writes::parked(&copy.parking(meta.version(), Timestamp::now())),
        Some(_) => json!({}),
    };
    // The deadline is in the past, so that it is due even on an engine whose clock is behind.
    let due = units::after(Timestamp::now(), -600.0);
    let annotations = &mut patch["metadata"]["annotations"];
    (annotations[names::DISCARD_AT], annotations[names::REQUESTED_BY]) = (json!(due), json!(by));
    annotations[names::CLEARED] =
        json!(is_last.then(|| format!("{by} confirmed that it is the last reachable copy")));
    annotations[names::DELETION_BLOCKER].take();
    engine.patch::<PersistentVolume>(&meta.version(), patch).await?;
    let which = if is_last { "last reachable copy" } else { "copy" };
    access::record_activity(
        engine,
        by,
        &copy.claim.namespace,
        format!("Discarded the {which} of {} on {}.", copy.claim, copy.node),
    )
    .await;
    let marked = KeptCopy { discard_at: Some(due), deletion_blocker: None, ..copy };
    Ok(KeptCopy { deletion_blocker: marked.held_back(Timestamp::now()), ..marked })
}

/// Returns the reason why a good, recorded archive must not be deleted, if there is one.
pub(crate) async fn archive_objection(
    engine: &Engine,
    receipt: &Receipt,
    deleter: Deleter,
) -> Result<Option<Problem>> {
    for volume in &receipt.volumes {
        let claim = Key::new(&receipt.namespace, &volume.claim);
        if let Some(problem) = sight::deletion_objection(engine, &claim, &receipt.id, deleter).await? {
            return Ok(Some(problem));
        }
    }
    Ok(None)
}

pub(crate) async fn check_archive_deletion(
    engine: &Engine,
    receipt: &Receipt,
    is_recorded: bool,
    last: LastCopy,
) -> Result<()> {
    let objection = match is_recorded {
        true => archive_objection(engine, receipt, Deleter::Anyone).await?,
        false => engine.read(|cluster| drover_model::copies::unrecorded_objection(cluster, receipt)),
    };
    last.passes(objection, &format!("drover archive delete -n {} {}", receipt.namespace, receipt.id))
        .map(drop)
}

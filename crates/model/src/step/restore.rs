//! A restore fills the new volume from an archive, and reads it back. From Stopping on, it is a move.

use std::ops::ControlFlow::Continue;

use super::{Action, Context, Flow, act, copy::FRESH_SECONDS, group_of, passes, stop, vitals, wait};
use crate::{
    Phase, Problem, Purpose, Reason,
    archive::Receipt,
    cluster::{Claim, Volume},
    felis,
    kept::{self, KeptCopy},
    migration::{PassKind, Stop, Writer},
    names, recovery, units,
};

/// The first archive that an attempt finds stays its own.
pub(super) fn choose(cx: &Context, found: &Receipt) -> Flow {
    if cx.status.restored_from.is_some() {
        return Continue(());
    }
    match group_of(cx.cluster, cx.migration) {
        Ok(group) if found.is_of(&group) => cx.record(|status| {
            status.restored_from = Some(found.clone());
            status.warnings.extend(found.stranger_in(cx.cluster));
            status.warnings.extend(newer_copies(cx, found));
        }),
        Ok(group) => cx.fail(found.foreign_to(&group.subject())),
        Err(problem) => cx.fail(problem),
    }
}

pub(super) fn next(cx: &Context) -> Flow {
    vitals::all(cx)?;
    end_retentions(cx)?;
    let last = match cx.status.passes.last() {
        Some(last) if cx.status.verified => last,
        Some(_) => return pass(cx, PassKind::CheckFiles),
        None => return pass(cx, PassKind::Unpack),
    };
    if cx.migration.spec.hold && !cx.migration.spec.cutover {
        if cx.status.phase != Phase::Synced {
            cx.record(|status| {
                status.enter(Phase::Synced, cx.now, "Restored, and waiting to be told to cut over.")
            })?;
        }
        wait()?;
    }
    let is_fresh = |at| units::seconds_between(at, cx.now) < FRESH_SECONDS;
    match cx.observed.check.as_ref().filter(|check| check.after_pass == last.number && is_fresh(check.at)) {
        Some(check) => check.blocker.clone().map_or(Continue(()), |blocker| cx.fail(blocker))?,
        None => act(Action::Check { after_pass: last.number })?,
    }
    cx.record(|status| stop::begin(cx, status))
}

/// What earlier moves have kept of these claims.
fn kept_copies<'a>(cx: &'a Context) -> impl Iterator<Item = (&'a Volume, KeptCopy)> {
    let is_restored = |claim: &Claim| {
        let now_used = &felis::successor(cx.cluster, claim).unwrap_or(claim).meta;
        now_used.namespace == cx.namespace() && cx.status.volumes.iter().any(|it| it.claim == now_used.name)
    };
    let is_of_restored = move |volume: &&Volume| {
        let claim = volume.meta.annotation(names::KEPT_CLAIM).and_then(|key| key.split_once('/'));
        claim.and_then(|(namespace, name)| cx.cluster.claims.get(namespace, name)).is_some_and(is_restored)
    };
    cx.cluster
        .volumes
        .all()
        .filter(is_of_restored)
        .filter_map(|volume| Some((volume, kept::describe(cx.cluster, volume)?)))
}

/// Such a copy may be newer than the archive.
fn end_retentions(cx: &Context) -> Flow {
    match kept_copies(cx).find(|(volume, _)| kept::has_retention(volume)) {
        Some((volume, _)) => act(Action::EndRetention(volume.meta.version())),
        None => Continue(()),
    }
}

fn newer_copies(cx: &Context, archive: &Receipt) -> Vec<Problem> {
    let is_newer =
        |copy: &KeptCopy| cx.purpose() == Purpose::Recovery && copy.kept_at > Some(archive.taken_at);
    let warning = |copy: KeptCopy| {
        let message = format!("The kept copy {} on {} is newer than the archive.", copy.volume, copy.node);
        Problem::new(Reason::InUse, message, format!("It is not used. Its files stay in {}.", copy.path))
    };
    kept_copies(cx).map(|(_, copy)| copy).filter(is_newer).map(warning).collect()
}

fn pass(cx: &Context, kind: PassKind) -> Flow {
    let pass = passes::complete(cx, kind)?;
    cx.record(|status| {
        status.verified = kind == PassKind::CheckFiles;
        passes::book(cx, status, pass);
    })
}

/// Behind the fence, an admin's word takes the place of the kubelet's.
pub(super) fn write_off_pods(cx: &Context) -> Flow {
    let node = cx.cluster.nodes.named(cx.source_node());
    if node.is_some_and(|node| !recovery::is_out_of_service(node)) {
        act(Action::TakeOutOfService(cx.source_node().into()))?;
    }
    // Also one that waits for a node: it shows that the workload is meant to run.
    let pods =
        cx.pods().filter(|pod| cx.handling().stops(pod) && (pod.node.is_some() || pod.owner.is_some()));
    let stop = Some(Stop { seen_at: cx.now, killed: false });
    let writers = pods.map(|pod| Writer { stop: stop.clone(), ..stop::as_writer(pod) }).collect();
    cx.record(|status| {
        stop::record_writers(cx, status, writers);
        if let Some((outage, since)) = status.outage.as_mut().zip(node.and_then(recovery::down_since)) {
            outage.started_at = outage.started_at.min(since);
        }
        status.end_outage_step("node offline", cx.now);
    })
}

//! A restore fills the new volume from an archive or a kept copy, and reads it back. From Stopping on, it is a move.

use std::ops::ControlFlow::Continue;

use super::{Action, Context, Flow, act, copy::FRESH_SECONDS, finish, group_of, passes, stop, vitals, wait};
use crate::{
    Phase, Problem, Purpose, Reason,
    archive::Receipt,
    cluster::{Claim, Pod, Volume},
    copies, felis,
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

/// Likewise the copy that the spec names, with those of the other claims.
pub(super) fn choose_copy(cx: &Context) -> Flow {
    let Some(wanted) = cx.migration.spec.restore_copy.as_ref().filter(|_| cx.status.restored_copy.is_none())
    else {
        return Continue(());
    };
    match group_of(cx.cluster, cx.migration)
        .and_then(|group| copies::named(cx.cluster, &group, &wanted.volume, cx.now))
    {
        Ok(found) => cx.record(|status| {
            status.warnings.extend(found.warning());
            status
                .volumes
                .iter_mut()
                .zip(found.volumes)
                .for_each(|(volume, copy)| volume.restored_volume = Some(copy));
            status.restored_copy = Some(found.copy);
        }),
        Err(problem) => cx.fail(problem),
    }
}

/// A workload that has begun anew on an empty volume must not go on taking writes there.
pub(super) fn stops_first(cx: &Context) -> bool {
    let mut volumes = cx.status.volumes.iter();
    let has_begun_anew = volumes.all(|volume| {
        let moment = copies::staged_moment(cx.migration, volume);
        cx.source(volume)
            .zip(moment)
            .is_some_and(|(source, moment)| source.is_placeholder() || copies::began_after(source, moment))
    });
    cx.purpose() == Purpose::Restore && !cx.migration.spec.hold && has_begun_anew
}

/// Continues once the new volume is whole, verified and sealed.
pub(super) fn fill(cx: &Context) -> Flow {
    if cx.status.verified {
        return Continue(());
    }
    let kinds: &[_] = match cx.migration.is_between_movers() {
        true => &[PassKind::Copy, PassKind::ReadBack, PassKind::Final],
        false => &[PassKind::Unpack, PassKind::CheckFiles],
    };
    let kind = kinds[cx.status.passes.len().min(kinds.len() - 1)];
    let pass = if kind == PassKind::Final { finish::last_pass(cx)? } else { passes::complete(cx, kind)? };
    cx.record(|status| {
        status.verified = kinds.last() == Some(&kind);
        passes::book(cx, status, pass);
    })
}

pub(super) fn next(cx: &Context) -> Flow {
    vitals::all(cx)?;
    end_retentions(cx)?;
    if !stops_first(cx) {
        fill(cx)?;
    }
    let after_pass = cx.status.passes.last().map_or(0, |last| last.number);
    if cx.migration.spec.hold && !cx.migration.spec.cutover {
        if cx.status.phase != Phase::Synced {
            cx.record(|status| {
                status.enter(Phase::Synced, cx.now, "Restored, and waiting to be told to cut over.")
            })?;
        }
        wait()?;
    }
    let is_fresh = |at| units::seconds_between(at, cx.now) < FRESH_SECONDS;
    match cx.observed.check.as_ref().filter(|check| check.after_pass == after_pass && is_fresh(check.at)) {
        Some(check) => check.blocker.clone().map_or(Continue(()), |blocker| cx.fail(blocker))?,
        None => act(Action::Check { after_pass })?,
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
        Problem::new(
            Reason::InUse,
            message,
            format!(
                "It is not used. `drover copies restore {}` would put it in the archive's place.",
                copy.volume
            ),
        )
    };
    kept_copies(cx).map(|(_, copy)| copy).filter(is_newer).map(warning).collect()
}

/// Behind the fence, an admin's word takes the place of the kubelet's.
pub(super) fn write_off_pods(cx: &Context) -> Flow {
    let node = cx.cluster.nodes.named(cx.source_node());
    let is_own = |pod: &Pod| cx.pods().any(|own| own.meta.uid == pod.meta.uid);
    // That removes every pod from the node, so it needs an admin's word on all of them.
    let may_take_out = |node| {
        recovery::is_given_up(node)
            || recovery::bystanders(cx.cluster, cx.source_node(), is_own).next().is_none()
    };
    if node.is_some_and(|node| !recovery::is_out_of_service(node) && may_take_out(node)) {
        act(Action::TakeOutOfService(cx.source_node().into()))?;
    }
    // Also one that waits for a node: it shows that the workload is meant to run.
    let is_written_off =
        |pod: &&Pod| cx.handling().stops(pod) || pod.node.is_some() && !pod.is_reported_stopped();
    let pods = cx.pods().filter(is_written_off).filter(|pod| pod.node.is_some() || pod.owner.is_some());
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

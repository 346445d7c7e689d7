//! After the end: retry or cancel if asked to, and let go of what the move no longer needs.

use std::ops::ControlFlow::Continue;

use super::{Action, Context, Flow, act, archive, movers, prepare, put_back, start, switch, wait};
use crate::{
    Cluster, Phase,
    cluster::{Claim, Volume, VolumePhase},
    kept,
    migration::{Cleanup, Side},
    names, units,
};

pub(super) fn next(cx: &Context) -> Flow {
    let (migration, status) = (cx.migration, cx.status);
    if status.is_resumable() && migration.is_cancel_requested() {
        cx.record(|status| {
            status.enter(Phase::Cancelled, cx.now, "");
            status.message = put_back::final_message(status);
        })?;
    }
    put_back::lift_fence(cx)?;
    archive::clear(cx)?;
    let must_tidy_first = status.from_scratch && status.true_copy == Side::Source;
    if migration.is_retry_requested() && !must_tidy_first {
        retry(cx)?;
    }
    if status.cleanup != Some(Cleanup::Done) {
        if !status.is_resumable() {
            release_volumes(cx)?;
        }
        remove_helpers(cx)?;
    }
    if migration.is_retry_requested() {
        retry(cx)?;
    }
    // What is left needs no engine: Kubernetes removes it when its node answers.
    let holds_nothing = !status.is_resumable() || status.volumes.is_empty();
    if holds_nothing && migration.meta.has_finalizer(names::FINALIZER) {
        act(Action::ReleaseMigration(migration.meta.clone()))?;
    }
    if status.cleanup == Some(Cleanup::Done) {
        return Continue(());
    }
    if movers::own_pods(cx).next().is_some() || needless_claims(cx).next().is_some() {
        wait()?;
    }
    cx.record(|status| status.cleanup = Some(Cleanup::Done))
}

fn retry(cx: &Context) -> Flow {
    if let Some(problem) = crate::archive::overtaken(cx.cluster, cx.migration) {
        return cx.record(|status| (status.abandoned, status.message) = (true, problem.to_string()));
    }
    if cx.status.true_copy == Side::Source {
        return prepare::begin_attempt(cx);
    }
    cx.record(|status| {
        status.attempt = cx.migration.spec.attempt;
        status.failure = None;
        start::begin(cx, status);
    })
}

fn needless_claims<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a Claim> {
    let volumes = cx.status.volumes.iter().filter(|_| !cx.status.is_resumable());
    volumes.filter_map(|volume| cx.cluster.claims.get(names::NAMESPACE, &volume.staging_claim))
}

/// Deletes the movers and the staging claims, without waiting for them to go.
pub(super) fn remove_helpers(cx: &Context) -> Flow {
    if let Some(pod) = movers::own_pods(cx).find(|pod| !pod.meta.is_deleting()) {
        act(Action::DeletePod(pod.meta.version()))?;
    }
    match needless_claims(cx).find(|claim| !claim.meta.is_deleting()) {
        Some(claim) => act(Action::DeleteClaim(claim.meta.version())),
        None => Continue(()),
    }
}

fn release_volumes(cx: &Context) -> Flow {
    for volume in &cx.status.volumes {
        // Still staged, so it never was the true copy.
        let is_staged = |found: &&Volume| {
            found.points_at(names::NAMESPACE, &volume.staging_claim) && found.is_provisioned()
        };
        for staged in
            cx.cluster.volumes.all().filter(is_staged).filter(|staged| staged.reclaim_policy != "Delete")
        {
            let source_is_safe = cx.cluster.is_online(cx.source_node())
                && cx.source(volume).is_some_and(|source| !kept::is_kept(cx.cluster, source));
            if source_is_safe || cx.purpose().is_restore() {
                act(Action::Abandon(staged.meta.version()))?;
            }
            // With the source out of reach, or given up for an archive, even a stale copy may be all there is.
            switch::park(cx, volume, staged, true)?;
        }
        let keep = cx.migration.spec.keep_source_seconds.filter(|_| cx.status.phase == Phase::Succeeded);
        let source = cx
            .source(volume)
            .filter(|s| kept::is_kept(cx.cluster, s) && s.meta.annotation(names::DISCARD_AT).is_none());
        if let (Some(seconds), Some(source)) = (keep, source) {
            act(Action::ScheduleDiscard {
                volume: source.meta.version(),
                at: units::after(cx.now, seconds as f64),
            })?;
        }
    }
    unlock(cx)
}

pub(super) fn unlock(cx: &Context) -> Flow {
    match cx.cluster.volumes.all().find(|volume| cx.holds(volume)) {
        Some(volume) => act(unlocking(cx.cluster, volume)),
        None => Continue(()),
    }
}

/// The reclaim policy comes back only on a volume that is in use, since `Delete` would erase any other.
pub fn unlocking(cluster: &Cluster, volume: &Volume) -> Action {
    let claim = volume.claim.as_ref().and_then(|claim| cluster.claims.get(&claim.namespace, &claim.name));
    let is_its_own = |claim: &Claim| volume.claim_uid() == Some(&claim.meta.uid) && !claim.meta.is_deleting();
    let is_in_use = volume.phase == VolumePhase::Bound
        && claim.is_some_and(is_its_own)
        && !kept::is_kept(cluster, volume);
    let reclaim_policy = volume.meta.annotation(names::RECLAIM_POLICY).filter(|_| is_in_use).map(Into::into);
    Action::Unlock { volume: volume.meta.version(), reclaim_policy }
}

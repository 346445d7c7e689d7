//! After the end: retry or cancel if asked to, and let go of what the move no longer needs.

use std::ops::ControlFlow::Continue;

use super::{
    Action, Context, Flow, Parking, Task, act, archive, lineage, movers, prepare, put_back, start, switch,
    wait,
};
use crate::{
    Cluster, Key, Phase,
    cluster::{Claim, Volume, VolumePhase},
    copies::{self, Deleter, Verdict},
    kept,
    migration::{Cleanup, Side, VolumeMove},
    names, units,
};

pub(super) fn next(cx: &Context) -> Flow {
    let (migration, status) = (cx.migration, cx.status);
    if status.is_resumable() && migration.is_cancel_requested() {
        cx.record(|status| {
            status.enter(Phase::Cancelled, cx.now, "");
            put_back::conclude(cx, status);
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
        // A guard that stays only costs a reinstall some waiting, so it does not hold the end up.
        if cx.observed.obstacle.is_none() {
            lineage::guard_stale_folders(cx)?;
        }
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
    cx.record(|status| {
        status.cleanup = Some(Cleanup::Done);
        if status.phase == Phase::Cancelled {
            put_back::conclude(cx, status);
        }
    })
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
        // A manifest that was applied again has lost the affinity, and would let a pod start on another node's folder.
        let is_remade =
            |found: &&Volume| found.is_adrift() && found.path.as_ref() == Some(&volume.source_path);
        if let Some(source) = cx.source(volume).filter(is_remade).filter(|_| volume.target_volume.is_some()) {
            act(prepare::tying(cx, source))?;
        }
        // Still staged, so it never was the true copy.
        let is_staged = |found: &&Volume| {
            found.points_at(names::NAMESPACE, &volume.staging_claim) && found.is_provisioned()
        };
        for staged in
            cx.cluster.volumes.all().filter(is_staged).filter(|staged| staged.reclaim_policy != "Delete")
        {
            // The provisioner's own volume has no folder once that has been renamed for its twin.
            match Some(&staged.meta.name) == volume.target_volume.as_ref() {
                true => give_up(cx, volume, staged)?,
                false => act(Action::Abandon(staged.meta.version()))?,
            }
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

/// Deletes a staged copy if a better one is seen, and keeps it otherwise.
fn give_up(cx: &Context, volume: &VolumeMove, staged: &Volume) -> Flow {
    remove_helpers(cx)?;
    let status = cx.status;
    let has_begun = status.attempt > 1 || status.timeline.iter().any(|change| change.phase == Phase::Copying);
    let is_read = |other: &crate::Migration| {
        other.is_active()
            && other.status.volumes.iter().any(|it| it.restored_volume.as_ref() == Some(&staged.meta.name))
    };
    if cx.cluster.migrations.within(cx.namespace()).any(is_read) {
        switch::park(cx, volume, staged, true)?;
    }
    // Half of an archive or of a kept copy is of no use.
    let is_of_use = if cx.purpose().is_restore() { status.verified } else { has_begun };
    if is_of_use {
        let claim = Key::new(cx.namespace(), &volume.claim);
        match copies::may_delete(cx.cluster, &claim, &staged.meta.name, Deleter::Anyone, cx.now) {
            Verdict::Look(spot) => act(Action::Look(spot))?,
            Verdict::Last(_) => switch::park(cx, volume, staged, true)?,
            Verdict::Safe(_) => {}
        }
    }
    // A deletion that waits for a silent node has to be decided again when that is back.
    if !cx.cluster.is_online(cx.target_node()) && cx.cluster.nodes.named(cx.target_node()).is_some() {
        act(Action::Park(Parking { is_unwanted: true, ..switch::parking(cx, volume, staged, true) }))?;
    }
    if cx.cluster.is_online(cx.target_node()) {
        movers::remove(cx, |pod| pod.meta.label(names::TASK_LABEL) == Some(Task::Receive.word()))?;
    }
    act(Action::Abandon(staged.meta.version()))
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

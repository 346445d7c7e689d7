//! After the end: retry or cancel if asked to, and release what the operation no longer needs.

use std::ops::ControlFlow::Continue;

use super::{
    archive,
    context::{Context, Flow, act, wait},
    lineage, locks, movers, prepare, rollback, start, tracking,
};
use crate::{
    Migration, Phase,
    cluster::Volume,
    effects::Write,
    kept,
    migration::{Cleanup, Side, Tracking},
    names, units,
};

pub(crate) fn run(cx: &Context) -> Flow {
    let (migration, status) = (cx.migration, cx.status);
    if status.is_resumable() && migration.is_cancel_requested() {
        cx.record(|status| {
            status.enter(Phase::Cancelled, cx.now, "");
            rollback::conclude(cx, status);
        })?;
    }
    rollback::put_workload_back(cx)?;
    archive::remove_partial(cx)?;
    let must_tidy_first = status.from_scratch && status.true_copy == Side::Source;
    if migration.is_retry_requested() && !must_tidy_first {
        retry(cx)?;
    }
    if status.cleanup != Some(Cleanup::Done) {
        if !status.is_resumable() {
            release_volumes(cx)?;
        }
        movers::remove_helpers(cx)?;
        // A guard that stays only costs a reinstall some waiting, so it does not hold the end up.
        if cx.observed.obstacle.is_none() {
            lineage::guard_stale_folders(cx)?;
        }
        tracking::compare(cx)?;
    }
    if migration.is_retry_requested() {
        retry(cx)?;
    }
    // What is left needs no engine: Kubernetes removes it when its node answers.
    let needs_nothing = !status.is_resumable() || status.volumes.is_empty();
    if needs_nothing && migration.meta.has_finalizer(names::FINALIZER) {
        act(record_finalizer(migration, false))?;
    }
    if status.cleanup == Some(Cleanup::Done) {
        return Continue(());
    }
    if movers::own_pods(cx).next().is_some() || movers::needless_claims(cx).next().is_some() {
        wait()?;
    }
    cx.record(|status| {
        status.cleanup = Some(Cleanup::Done);
        if status.phase == Phase::Cancelled {
            rollback::conclude(cx, status);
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

fn release_volumes(cx: &Context) -> Flow {
    for volume in &cx.status.volumes {
        // A manifest that was applied again has lost the affinity, and would let a pod start on another node's folder.
        let is_remade =
            |found: &&Volume| found.lacks_node_affinity() && found.path.as_ref() == Some(&volume.source_path);
        if let Some(source) =
            cx.source_volume(volume).filter(is_remade).filter(|_| volume.target_volume.is_some())
        {
            act(locks::affinity_to_source_node(cx, source))?;
        }
        cx.destination.release(cx, volume)?;
        let is_delivered =
            cx.status.phase == Phase::Succeeded && cx.status.tracking.is_none_or(Tracking::is_beyond_doubt);
        let keep = cx.migration.spec.keep_source_seconds.filter(|_| is_delivered);
        let source = cx
            .source_volume(volume)
            .filter(|s| kept::is_kept(cx.cluster, s) && s.meta.annotation(names::DISCARD_AT).is_none());
        if let (Some(seconds), Some(source)) = (keep, source) {
            act(Write::ScheduleDiscard {
                volume: source.meta.version(),
                at: units::after(cx.now, seconds as f64),
            })?;
        }
    }
    locks::unlock(cx)
}

pub(crate) fn record_finalizer(record: &Migration, is_wanted: bool) -> Write {
    Write::SetRecordFinalizer { record: record.meta.clone(), is_archive: record.is_archive(), is_wanted }
}

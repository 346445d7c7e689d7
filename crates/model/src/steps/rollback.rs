//! Rolling back: putting the workload back on the source, after a failure or a cancel before the switch.

use std::ops::ControlFlow::{Break, Continue};

use super::{
    context::{Context, Flow, act, wait, wait_until},
    fence, movers, pins, start, stop,
};
use crate::{
    Phase,
    cluster::Pod,
    effects::{Effect, Query, Step},
    kept,
    migration::{Edit, MigrationStatus, VolumeMove, Writer},
    names,
};

/// How long to wait for the workload to be Ready again before ending without that.
const RETURN_SECONDS: f64 = 60.0;

/// Enters the final phase once the workload is back, or once that has to wait for its node.
pub(crate) fn finish(cx: &Context) -> Flow {
    put_workload_back_if_online(cx)?;
    pins::release(cx)?;
    let ending = cx.status.ending.unwrap_or(Phase::Failed);
    if ending == Phase::Failed && cx.observed.mover_log.is_none() && movers::own_pods(cx).next().is_some() {
        act(Query::ReadMoverLog)?;
    }
    cx.record(|status| {
        (status.ending, status.watches_pods) = (None, false);
        if let Some(failure) = &mut status.failure {
            failure.mover_log = cx.observed.mover_log.clone().unwrap_or_default();
        }
        status.enter(ending, cx.now, "");
        conclude(cx, status);
    })
}

/// Says how things stand at the end, and what brings back a workload whose pin has been changed.
pub(crate) fn conclude(cx: &Context, status: &mut MigrationStatus) {
    let source = cx.source_node();
    status.edits = pins::Pins::of(cx).back;
    status.message = final_message(cx, status);
    if !status.edits.is_empty() {
        let state = if cx.is_running() { "cannot start again" } else { "is down, and cannot start" };
        let edits = Edit::all(&status.edits);
        status.message +=
            &format!(" The workload {state} on {source} until its pin is changed back. {edits}");
    }
}

fn final_message(cx: &Context, status: &MigrationStatus) -> String {
    let is_kept = |volume: &VolumeMove| {
        cx.target_volume(volume)
            .is_some_and(|it| kept::is_parked(it) && it.meta.annotation(names::DISCARD_AT).is_none())
    };
    let outcome = match status.failure.as_ref().filter(|_| status.phase == Phase::Failed) {
        Some(failure) => failure.problem.message.clone(),
        None if status.archive.is_some() && !cx.destination.is_volume() => {
            "Cancelled. No archive was stored.".into()
        }
        None if status.source_node.is_empty() => "Cancelled before anything was changed.".into(),
        None if status.volumes.iter().any(is_kept) => format!(
            "Cancelled. No better copy was seen on {}, so the one on {} is kept. `drover copies list -n {}` shows it.",
            status.source_node,
            cx.target_node(),
            cx.namespace()
        ),
        None if status
            .volumes
            .iter()
            .any(|volume| cx.claim(volume).is_none_or(|it| it.meta.uid != volume.claim_uid)) =>
        {
            format!(
                "Cancelled. The claim was deleted, and `drover copies list -n {}` shows its data.",
                cx.namespace()
            )
        }
        None => format!("Cancelled. The claim stays on {}, as before.", status.source_node),
    };
    match status.fenced {
        true => format!(
            "{outcome} The claim stays fenced until {} reports its pods stopped, or is removed.",
            status.source_node
        ),
        false => outcome,
    }
}

/// Like [`put_workload_back`], but does not wait for a source node that is offline. The fence then stays.
pub(crate) fn put_workload_back_if_online(cx: &Context) -> Flow {
    match put_workload_back(cx) {
        Break(Step::Wait(_)) if !cx.cluster.is_online(cx.source_node()) => Continue(()),
        flow => flow,
    }
}

/// Lifts the fence and waits for the workload to run on the source again. Continues once `fenced` is cleared.
pub(crate) fn put_workload_back(cx: &Context) -> Flow {
    fence::reserve_together(cx)?;
    if !cx.status.fenced {
        return cx.workload.release(cx);
    }
    cx.status.volumes.iter().try_for_each(|volume| fence::regain_lock(cx, volume))?;
    let node = cx.source_node();
    // A replacement must not start beside a pod that is still saving.
    let is_leaving = |writer: &Writer| stop::pod_of(cx, writer).is_none_or(|pod| pod.meta.is_deleting());
    let is_unfenced = |volume: &VolumeMove| {
        cx.source_volume(volume).is_none_or(|source| fence::is_lifted(cx, source) || !cx.has_locked(source))
    };
    if cx.cluster.nodes.named(node).is_some() && !cx.status.volumes.iter().all(is_unfenced) {
        let writers = match stop::await_stops(cx, is_leaving) {
            Break(Step::Act(Effect::Query(Query::AskKubelet))) if !cx.cluster.is_online(node) => wait()?,
            flow => flow?,
        };
        if writers != cx.status.writers() {
            cx.record(|status| stop::record_stops(status, writers))?;
        }
    }
    stop::release_writers(cx)?;
    cx.status.volumes.iter().try_for_each(|volume| fence::lift(cx, volume))?;
    cx.workload.release(cx)?;

    let deadline = cx.deadline(cx.observed.unfenced_at, RETURN_SECONDS);
    let is_back = start::is_ready_on(cx, node);
    if cx.now < deadline {
        cx.status.volumes.iter().try_for_each(|volume| fence::await_rebinding(cx, volume))?;
        let fits = |pod: &Pod| {
            cx.cluster.nodes.named(node).is_some_and(|node| pod.is_live() && pod.shape.allows(node))
        };
        let can_return =
            pins::Pins::of(cx).back.is_empty() || cx.pods().any(|pod| !pod.is_of_job() && fits(pod));
        if !is_back && cx.cluster.is_online(node) && can_return {
            cx.workload.expedite_pods(cx, node, cx.observed.unfenced_at)?;
            wait_until(deadline)?;
        }
    }
    cx.record(|status| {
        status.fenced = false;
        if status.writers().iter().all(|writer| writer.stop.is_none()) {
            status.outage = None;
        } else if is_back {
            status.end_outage("put back", cx.now);
        }
        if matches!(status.phase, Phase::Failed | Phase::Cancelled) {
            conclude(cx, status);
        }
    })
}

//! Putting the workload back on the source, after a failure or a cancel before the switch.

use std::ops::ControlFlow::{Break, Continue};

use super::{
    Action, Context, Flow, Step, act, movers,
    pinned::{self, Pins},
    prepare, start, stop, switch, wait, wait_until,
};
use crate::{
    Key, Phase,
    cluster::{ClaimPhase, Pod},
    kept,
    migration::{Edit, MigrationStatus, VolumeMove, Writer},
    names,
};

/// How long to wait for the workload to be Ready again before ending without that.
const RETURN_SECONDS: f64 = 60.0;

pub(super) fn turn_back(status: &mut MigrationStatus, ending: Phase) {
    status.ending = Some(ending);
    status.message = match (&status.failure, status.fenced) {
        (Some(failure), true) => {
            format!("{} Putting the workload back on {}.", failure.problem.message, status.source_node)
        }
        (Some(failure), false) => failure.problem.message.clone(),
        (None, true) => format!("Cancelling, and putting the workload back on {}.", status.source_node),
        (None, false) => "Cancelling.".into(),
    };
}

/// Enters the final phase once the workload is back, or once that has to wait for its node.
pub(super) fn end(cx: &Context) -> Flow {
    match lift_fence(cx) {
        Break(Step::Wait(_)) if !cx.cluster.is_online(cx.source_node()) => {}
        flow => flow?,
    }
    pinned::release(cx)?;
    let ending = cx.status.ending.unwrap_or(Phase::Failed);
    if ending == Phase::Failed && cx.observed.mover_log.is_none() && movers::own_pods(cx).next().is_some() {
        act(Action::ReadMoverLog)?;
    }
    cx.record(|status| {
        (status.ending, status.holds_pods) = (None, false);
        if let Some(failure) = &mut status.failure {
            failure.mover_log = cx.observed.mover_log.clone().unwrap_or_default();
        }
        status.enter(ending, cx.now, "");
        conclude(cx, status);
    })
}

/// Says how things stand at the end, and what brings back a workload whose pin has been changed.
pub(super) fn conclude(cx: &Context, status: &mut MigrationStatus) {
    let source = cx.source_node();
    status.edits = Pins::of(cx).back;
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
        cx.target(volume)
            .is_some_and(|it| kept::is_parked(it) && it.meta.annotation(names::DISCARD_AT).is_none())
    };
    let outcome = match status.failure.as_ref().filter(|_| status.phase == Phase::Failed) {
        Some(failure) => failure.problem.message.clone(),
        None if status.archive.is_some() && status.from_scratch => "Cancelled. No archive was stored.".into(),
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

/// Continues once `fenced` is cleared.
pub(super) fn lift_fence(cx: &Context) -> Flow {
    if !cx.status.fenced {
        return cx.handling().let_go(cx);
    }
    cx.status.volumes.iter().try_for_each(|volume| regain_lock(cx, volume))?;
    let node = cx.source_node();
    // A replacement must not start beside a pod that is still saving.
    let is_leaving = |writer: &Writer| stop::pod_of(cx, writer).is_none_or(|pod| pod.meta.is_deleting());
    let is_unfenced = |volume: &VolumeMove| {
        cx.source(volume).is_none_or(|source| is_marked(cx, source) || !cx.holds(source))
    };
    if cx.cluster.nodes.named(node).is_some() && !cx.status.volumes.iter().all(is_unfenced) {
        let writers = match stop::await_stops(cx, is_leaving) {
            Break(Step::Act(Action::AskKubelet)) if !cx.cluster.is_online(node) => wait()?,
            flow => flow?,
        };
        if writers != cx.status.writers() {
            cx.record(|status| stop::record_stops(status, writers))?;
        }
    }
    stop::release_writers(cx)?;
    cx.status.volumes.iter().try_for_each(|volume| unfence(cx, volume))?;
    cx.handling().let_go(cx)?;

    let deadline = cx.deadline(cx.observed.unfenced_at, RETURN_SECONDS);
    let is_back = start::is_ready_on(cx, node);
    if cx.now < deadline {
        cx.status.volumes.iter().try_for_each(|volume| await_rebinding(cx, volume))?;
        let fits = |pod: &Pod| {
            cx.cluster.nodes.named(node).is_some_and(|node| pod.is_live() && pod.shape.allows(node))
        };
        let can_return = Pins::of(cx).back.is_empty() || cx.pods().any(|pod| !pod.is_of_job() && fits(pod));
        if !is_back && cx.cluster.is_online(node) && can_return {
            cx.handling().hurry(cx, node, cx.observed.unfenced_at)?;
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

/// A recovery takes the lock over. If it ends without a switch, the fence is still this record's to lift.
fn regain_lock(cx: &Context, volume: &VolumeMove) -> Flow {
    let is_bound = cx.claim(volume).is_some_and(|claim| claim.volume.as_ref() == Some(&volume.source_volume));
    let fenced = cx.source(volume).filter(|source| {
        is_bound && source.points_at(cx.namespace(), &volume.claim) && source.claim_uid().is_none()
    });
    match fenced.filter(|source| !cx.holds(source)) {
        Some(source) if source.lock().is_some() => wait(),
        Some(source) => {
            let policy = source.meta.annotation(names::RECLAIM_POLICY).unwrap_or(&source.reclaim_policy);
            act(prepare::locking(cx, source, policy))
        }
        None => Continue(()),
    }
}

fn is_marked(cx: &Context, source: &crate::cluster::Volume) -> bool {
    source.meta.annotation(names::UNFENCED) == Some(&cx.migration.attempt_id())
}

pub(crate) fn unfence(cx: &Context, volume: &VolumeMove) -> Flow {
    let reserved_target = cx.target(volume).filter(|target| target.points_at(cx.namespace(), &volume.claim));
    let Some(source) = cx.source(volume).filter(|source| cx.holds(source)) else { return Continue(()) };
    match reserved_target.map(|target| (target, target.claim_uid())) {
        Some((target, None)) => switch::park(cx, volume, target, true)?,
        // Someone made the claim again in mid-switch, and it has the target, which is whole.
        Some(_) if kept::is_parked(source) => return Continue(()),
        Some(_) => switch::park(cx, volume, source, false)?,
        None => {}
    }
    if is_marked(cx, source) {
        return Continue(());
    }
    // A claim that is on its way out leaves the volume reserved for its successor.
    let claim = cx
        .claim(volume)
        .filter(|claim| claim.volume.as_ref() == Some(&source.meta.name) && !claim.meta.is_deleting());
    let claim_uid = source.claim_uid().or(claim.map(|claim| claim.meta.uid.as_str())).map(Into::into);
    act(Action::Unfence {
        volume: source.meta.version(),
        claim: Key::new(cx.namespace(), &volume.claim),
        claim_uid,
        attempt: cx.migration.attempt_id(),
    })
}

pub(crate) fn await_rebinding(cx: &Context, volume: &VolumeMove) -> Flow {
    match cx.claim(volume).zip(cx.source(volume)) {
        Some((claim, source))
            if claim.phase != ClaimPhase::Bound && source.claim_uid() == Some(&claim.meta.uid) =>
        {
            cx.nudge(Action::NudgeClaim(claim.meta.version()))
        }
        _ => Continue(()),
    }
}

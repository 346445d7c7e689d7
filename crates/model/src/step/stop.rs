//! Stopping: fence the claims, list who has them, evict those, and wait for the kubelet's word.

use std::ops::ControlFlow::Continue;

use super::{Action, Context, Flow, Step, act, restore, uses_claims, vitals, wait, wait_until};
use crate::{
    Phase, Problem, Purpose, Reason,
    cluster::{ClaimPhase, Pod, VolumePhase},
    migration::{MigrationStatus, Outage, Stop, Writer},
    names, units,
};

const FENCE_SECONDS: f64 = 30.0;
const GHOST_SECONDS: f64 = 120.0;
/// A job's pod that has not started by then was caught by the fence, and never will.
const JOB_START_SECONDS: f64 = 10.0;
/// The kubelet is asked only about pods that have no object to watch.
const ASK_KUBELET_SECONDS: f64 = 0.3;

pub(super) fn begin(cx: &Context, status: &mut MigrationStatus) {
    status.fenced = true;
    status.outage = Some(Outage { started_at: status.down_since.unwrap_or(cx.now), ..Outage::default() });
    if status.down_since.is_some() {
        status.end_outage_step("stopped by its pin", cx.now);
    }
    status.edits.clear();
    status.enter(Phase::Stopping, cx.now, "Fencing the claim and stopping the workload.");
}

pub(super) fn next(cx: &Context) -> Flow {
    vitals::all(cx)?;
    if cx.status.writers.is_none() && cx.purpose() == Purpose::Recovery {
        raise_fence(cx)?;
        restore::write_off_pods(cx)?;
    }
    if cx.status.writers.is_none() {
        cx.handling().await_bystanders(cx)?;
        raise_fence(cx)?;
        list_writers(cx)?;
    }
    fence_holds(cx)?;
    let unstopped = || cx.status.writers().iter().filter(|writer| writer.stop.is_none());
    let running =
        || unstopped().filter_map(|writer| pod_of(cx, writer)).filter(|pod| !pod.meta.is_deleting());
    if let Some(pod) = running().find(|pod| !pod.meta.has_finalizer(names::FINALIZER)) {
        act(Action::HoldPod(pod.meta.clone()))?;
    }
    cx.handling().stop(cx, running().next())?;
    let writers = await_stops(cx, |_| true)?;
    cx.record(|status| {
        record_stops(status, writers);
        status.end_outage_step("stop", cx.now);
        let message = match cx.purpose() {
            Purpose::Move => "Copying the last changes.",
            Purpose::LiveArchive | Purpose::FencedArchive => "Writing the archive.",
            Purpose::Restore | Purpose::Recovery => {
                if status.verified {
                    "Getting ready to switch."
                } else {
                    "Filling the new volume."
                }
            }
        };
        status.enter(Phase::Finishing, cx.now, message);
    })
}

fn raise_fence(cx: &Context) -> Flow {
    let sides = || cx.status.volumes.iter().filter_map(|volume| cx.claim(volume).zip(cx.source(volume)));
    if let Some((_, source)) = sides().find(|(_, source)| source.claim_uid().is_some()) {
        act(Action::Fence(source.meta.version()))?;
    }
    let unsettled = sides()
        .find(|(claim, source)| claim.phase != ClaimPhase::Lost || source.phase != VolumePhase::Available);
    let Some((claim, source)) = unsettled else { return Continue(()) };
    let deadline = cx.deadline(cx.status.phase_began(), FENCE_SECONDS);
    if cx.now >= deadline {
        let message =
            format!("The claim {} could not be fenced: Kubernetes did not mark it Lost.", claim.meta.name);
        cx.fail(Problem::new(
            Reason::ApiError,
            message,
            "Check that the controller manager runs, then retry.",
        ))?;
    }
    match source.phase {
        VolumePhase::Available => cx.nudge(Action::NudgeClaim(claim.meta.version())),
        _ => wait_until(deadline),
    }
}

/// No pod can start behind the fence, so a fresh list now is complete, but for pods that were force-deleted.
fn list_writers(cx: &Context) -> Flow {
    let Some((pods, kubelet)) = &cx.observed.listed else { return act(Action::ListWriters) };
    // A static pod runs under another UID than its mirror has.
    let is_mirror = |pod: &Pod| pod.owner.as_ref().is_some_and(|owner| owner.kind == "Node");
    let has_object = |uid: &String, name: &String| {
        pods.iter().any(|p| p.meta.uid == *uid || is_mirror(p) && p.meta.name == *name)
    };
    let mut running = kubelet.running.iter().filter(|(_, key)| key.namespace == cx.namespace());
    if let Some((_, ghost)) = running.find(|(uid, key)| !has_object(uid, &key.name)) {
        let message =
            format!("The pod {} was force-deleted, but still runs on {}.", ghost.name, cx.source_node());
        if cx.now >= cx.deadline(cx.status.phase_began(), GHOST_SECONDS) {
            cx.fail(Problem::new(Reason::Interference, &message, "Retry once it has ended."))?;
        }
        cx.say(format!("{message} Waiting for it to end."))?;
        ask_when_due(cx, kubelet.at, Action::ListWriters)?;
    }
    let is_caught = |pod: &Pod| {
        let has_process = pod.is_running() || kubelet.running.contains_key(&pod.meta.uid);
        let is_overdue = cx.now >= cx.deadline(cx.status.phase_began(), JOB_START_SECONDS);
        pod.is_of_job() && pod.node.is_some() && pod.is_live() && !has_process && is_overdue
    };
    let (users, bystanders): (Vec<_>, Vec<_>) = pods
        .iter()
        .filter(|pod| uses_claims(pod, cx.status))
        .partition(|pod| cx.handling().stops(pod) || is_caught(pod));
    if let Some(busy) =
        bystanders.iter().find(|pod| pod.node.is_some() && (!pod.finished || pod.is_running()))
    {
        cx.say(format!("Waiting for the pod {}, which shares the claim, to end.", busy.meta.name))?;
        ask_when_due(cx, kubelet.at, Action::ListWriters)?;
    }
    if let Some(bare) = users.iter().find(|pod| pod.node.is_some() && pod.owner.is_none() && pod.is_live()) {
        cx.interfered(format!("The pod {}, which nothing would recreate, took the claim", bare.meta.name))?;
    }
    let writers = users.iter().filter_map(|pod| {
        // A pod that its pin keeps off the source has written nothing, but shows that the workload is meant to run.
        let is_kept_off = pod.owner.is_some()
            && !pod.is_running()
            && pod.node.as_ref().map_or(cx.status.down_since.is_some(), |node| node != cx.source_node());
        let stop = is_kept_off.then_some(Stop { seen_at: cx.now, killed: false });
        (is_kept_off || pod.node.is_some()).then(|| Writer { stop, ..as_writer(pod) })
    });
    cx.record(|status| {
        record_writers(cx, status, writers.collect());
        // A slow fence is no outage as long as every pod has kept running.
        let mut scheduled = users.iter().filter(|pod| pod.is_on(cx.source_node()));
        let is_up = status.down_since.is_none() && scheduled.all(|pod| pod.is_live() && pod.is_running());
        if let Some(outage) = status.outage.as_mut().filter(|_| is_up) {
            outage.started_at = outage.started_at.max(units::after(cx.now, -0.5));
        }
        status.end_outage_step("fence", cx.now);
        status.message = "Waiting for the workload to stop.".into();
    })
}

pub(super) fn as_writer(pod: &Pod) -> Writer {
    let (uid, owner) = (pod.meta.uid.clone(), pod.owner.clone());
    Writer { pod: pod.meta.name.clone(), uid, owner, was_live: pod.is_live(), stop: None }
}

pub(super) fn record_writers(cx: &Context, status: &mut MigrationStatus, writers: Vec<Writer>) {
    (status.writers, status.holds_pods) = (Some(writers), false);
    for volume in &mut status.volumes {
        volume.fenced_version = cx.source(volume).map(|source| source.meta.resource_version.clone());
    }
}

/// Waits out a view of the source from before the fence, and fails if the fence was lifted since.
pub(super) fn fence_holds(cx: &Context) -> Flow {
    await_fenced_view(cx)?;
    match cx
        .status
        .volumes
        .iter()
        .find(|volume| cx.source(volume).is_some_and(|source| source.claim_uid().is_some()))
    {
        Some(volume) => cx.interfered(format!("The fence on the claim {} was lifted", volume.claim)),
        None => Continue(()),
    }
}

pub(super) fn await_fenced_view(cx: &Context) -> Flow {
    let is_stale = cx.status.volumes.iter().any(|volume| {
        let fenced = volume.fenced_version.as_ref().and_then(|version| version.parse().ok());
        cx.source(volume).is_some_and(|source| Some(source.meta.revision()) < fenced)
    });
    if is_stale { wait() } else { Continue(()) }
}

pub(super) fn pod_of<'a>(cx: &Context<'a>, writer: &Writer) -> Option<&'a Pod> {
    cx.cluster.pods.get(cx.namespace(), &writer.pod).filter(|pod| pod.meta.uid == writer.uid)
}

/// Continues with all writers once each chosen one has a stop that the kubelet reported.
pub(super) fn await_stops(cx: &Context, is_chosen: impl Fn(&Writer) -> bool) -> Flow<Vec<Writer>> {
    let mut writers = cx.status.writers().to_vec();
    for writer in writers.iter_mut().filter(|writer| writer.stop.is_none() && is_chosen(writer)) {
        let killed = match (pod_of(cx, writer), &cx.observed.kubelet) {
            (Some(pod), _) if pod.is_reported_stopped() => pod.was_killed(),
            (Some(_), _) => wait()?,
            // An object that is gone proves nothing.
            (None, Some(kubelet)) if !kubelet.running.contains_key(&writer.uid) => false,
            (None, Some(kubelet)) => return ask_when_due(cx, kubelet.at, Action::AskKubelet),
            (None, None) => act(Action::AskKubelet)?,
        };
        writer.stop = Some(Stop { seen_at: cx.now, killed });
    }
    Continue(writers)
}

fn ask_when_due<T>(cx: &Context, asked_at: jiff::Timestamp, action: Action) -> Flow<T> {
    let due = units::after(asked_at, ASK_KUBELET_SECONDS);
    Flow::Break(if cx.now < due { Step::Wait(Some(due)) } else { Step::Act(action) })
}

pub(super) fn record_stops(status: &mut MigrationStatus, writers: Vec<Writer>) {
    for writer in writers.iter().filter(|writer| writer.stop.as_ref().is_some_and(|stop| stop.killed)) {
        let message = format!("The pod {} did not exit within its grace period, and was killed.", writer.pod);
        let remedy = "What it had written is safe, but not what it had yet to save. Raise terminationGracePeriodSeconds.";
        let warning = Problem::new(Reason::WorkloadKilled, message, remedy);
        if !status.warnings.contains(&warning) {
            status.warnings.push(warning);
        }
    }
    status.writers = Some(writers);
}

/// Lets go of the writers' objects. One with a recorded stop need not wait for the kubelet to tidy up.
pub(super) fn release_writers(cx: &Context) -> Flow {
    for (writer, pod) in cx.status.writers().iter().filter_map(|writer| Some((writer, pod_of(cx, writer)?))) {
        if pod.meta.has_finalizer(names::FINALIZER) {
            act(Action::ReleasePod(pod.meta.clone()))?;
        }
        if writer.stop.is_some() && !cx.observed.removed.contains(&pod.meta.uid) {
            act(Action::RemoveStoppedPod(pod.meta.version()))?;
        }
    }
    Continue(())
}

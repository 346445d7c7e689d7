//! Stopping the workload: fence the claims, list the pods that have them, stop those, and wait for the kubelet's report.

use std::ops::ControlFlow::Continue;

use jiff::Timestamp;

use super::{
    context::{Context, Flow, act, wait, wait_until},
    fence,
};
use crate::{
    Phase, Problem, Reason,
    cluster::Pod,
    effects::{Query, Write},
    migration::{MigrationStatus, Outage, Stop, Writer},
    names, units,
};

const FORCE_DELETED_SECONDS: f64 = 120.0;
/// A job's pod that has not started by then was caught by the fence, and never will.
const JOB_START_SECONDS: f64 = 10.0;
/// The kubelet is asked only about pods that have no object to watch.
const ASK_KUBELET_SECONDS: f64 = 0.3;

/// Enters `Stopping`. The intent to fence is recorded before the fence goes up.
pub(crate) fn begin(cx: &Context, status: &mut MigrationStatus) {
    status.fenced = true;
    status.outage = Some(Outage { started_at: status.down_since.unwrap_or(cx.now), ..Outage::default() });
    if status.down_since.is_some() {
        status.end_outage_step("stopped by its pin", cx.now);
    }
    status.edits.clear();
    status.enter(Phase::Stopping, cx.now, "Fencing the claim and stopping the workload.");
}

/// Raises the fence, and then records the pods that have the claims.
pub(crate) fn fence_and_list_writers(cx: &Context) -> Flow {
    if cx.status.writers.is_none() {
        cx.workload.await_other_pods(cx)?;
        fence::raise(cx)?;
        list_writers(cx)?;
    }
    Continue(())
}

/// Stops the recorded writers. Once the kubelet has reported all of them stopped, enters `Finishing` with this message.
pub(crate) fn stop_writers(cx: &Context, message: &str) -> Flow {
    fence::check(cx)?;
    let unstopped = || cx.status.writers().iter().filter(|writer| writer.stop.is_none());
    let running =
        || unstopped().filter_map(|writer| pod_of(cx, writer)).filter(|pod| !pod.meta.is_deleting());
    if let Some(pod) = running().find(|pod| !pod.meta.has_finalizer(names::FINALIZER)) {
        act(Write::AddPodFinalizer(pod.meta.clone()))?;
    }
    cx.workload.stop(cx, running().next())?;
    let writers = await_stops(cx, |_| true)?;
    cx.record(|status| {
        record_stops(status, writers);
        status.end_outage_step("stop", cx.now);
        status.enter(Phase::Finishing, cx.now, message);
    })
}

/// Fails the attempt if the fence was lifted, or if a pod has got past it.
pub(crate) fn check_still_stopped(cx: &Context) -> Flow {
    fence::check(cx)?;
    match late_pods(cx).find(|pod| pod.is_running()) {
        Some(pod) => cx.interfered(format!("The pod {} started in spite of the fence", pod.meta.name)),
        None => Continue(()),
    }
}

/// No pod can start behind the fence, so a fresh list now is complete, but for pods that were force-deleted.
fn list_writers(cx: &Context) -> Flow {
    let Some((pods, kubelet)) = &cx.observed.listed else { return act(Query::ListWriters) };
    // A static pod runs under another UID than its mirror has.
    let is_mirror = |pod: &Pod| pod.owner.as_ref().is_some_and(|owner| owner.kind == "Node");
    let has_object = |uid: &String, name: &String| {
        pods.iter().any(|p| p.meta.uid == *uid || is_mirror(p) && p.meta.name == *name)
    };
    let mut running = kubelet.running.iter().filter(|(_, key)| key.namespace == cx.namespace());
    if let Some((_, deleted)) = running.find(|(uid, key)| !has_object(uid, &key.name)) {
        let node = if cx.cluster.has_shared_source(cx.migration) { "its node" } else { cx.source_node() };
        let message = format!("The pod {} was force-deleted, but still runs on {node}.", deleted.name);
        if cx.now >= cx.deadline(cx.status.phase_began(), FORCE_DELETED_SECONDS) {
            cx.fail(Problem::new(Reason::Interference, &message, "Retry once it has ended."))?;
        }
        cx.say(format!("{message} Waiting for it to end."))?;
        ask_when_due(cx, kubelet.at, Query::ListWriters)?;
    }
    let is_caught = |pod: &Pod| {
        let has_process = pod.is_running() || kubelet.running.contains_key(&pod.meta.uid);
        let is_overdue = cx.now >= cx.deadline(cx.status.phase_began(), JOB_START_SECONDS);
        pod.is_of_job() && pod.node.is_some() && pod.is_live() && !has_process && is_overdue
    };
    let (users, others): (Vec<_>, Vec<_>) = pods
        .iter()
        .filter(|pod| cx.migration.is_used_by(pod))
        .partition(|pod| cx.workload.stops(pod) || is_caught(pod));
    if let Some(busy) = others.iter().find(|pod| pod.node.is_some() && (!pod.finished || pod.is_running())) {
        cx.say(format!("Waiting for the pod {}, which shares the claim, to end.", busy.meta.name))?;
        ask_when_due(cx, kubelet.at, Query::ListWriters)?;
    }
    if let Some(bare) = users.iter().find(|pod| pod.node.is_some() && pod.owner.is_none() && pod.is_live()) {
        cx.interfered(format!("The pod {}, which nothing would recreate, took the claim", bare.meta.name))?;
    }
    let writers = users.iter().filter_map(|pod| {
        // A pod that its pin keeps off the source has written nothing, but shows that the workload is meant to run.
        let is_kept_off = pod.owner.is_some()
            && !pod.is_running()
            && !cx.can_reach_source(pod)
            && (pod.node.is_some() || cx.status.down_since.is_some());
        let stop = is_kept_off.then_some(Stop { seen_at: cx.now, killed: false });
        (is_kept_off || pod.node.is_some()).then(|| Writer { stop, ..as_writer(pod) })
    });
    cx.record(|status| {
        record_writers(cx, status, writers.collect());
        // A slow fence is no outage as long as every pod has kept running.
        let mut scheduled = users.iter().filter(|pod| cx.can_reach_source(pod));
        let is_up = status.down_since.is_none() && scheduled.all(|pod| pod.is_live() && pod.is_running());
        if let Some(outage) = status.outage.as_mut().filter(|_| is_up) {
            outage.started_at = outage.started_at.max(units::after(cx.now, -0.5));
        }
        status.end_outage_step("fence", cx.now);
        status.message = "Waiting for the workload to stop.".into();
    })
}

pub(crate) fn as_writer(pod: &Pod) -> Writer {
    let (uid, owner) = (pod.meta.uid.clone(), pod.owner.clone());
    Writer { pod: pod.meta.name.clone(), uid, owner, was_live: pod.is_live(), stop: None }
}

pub(crate) fn record_writers(cx: &Context, status: &mut MigrationStatus, writers: Vec<Writer>) {
    (status.writers, status.watches_pods) = (Some(writers), false);
    for volume in &mut status.volumes {
        volume.fenced_version = cx.source_volume(volume).map(|source| source.meta.resource_version.clone());
    }
}

pub(crate) fn pod_of<'a>(cx: &Context<'a>, writer: &Writer) -> Option<&'a Pod> {
    cx.cluster.pods.get(cx.namespace(), &writer.pod).filter(|pod| pod.meta.uid == writer.uid)
}

/// Continues with all writers once each chosen one has a stop that the kubelet reported.
pub(crate) fn await_stops(cx: &Context, is_chosen: impl Fn(&Writer) -> bool) -> Flow<Vec<Writer>> {
    let mut writers = cx.status.writers().to_vec();
    for writer in writers.iter_mut().filter(|writer| writer.stop.is_none() && is_chosen(writer)) {
        let killed = match (pod_of(cx, writer), &cx.observed.kubelet) {
            (Some(pod), _) if pod.is_reported_stopped() => pod.was_killed(),
            (Some(_), _) => wait()?,
            // An object that is gone proves nothing.
            (None, Some(kubelet)) if !kubelet.running.contains_key(&writer.uid) => false,
            (None, Some(kubelet)) => return ask_when_due(cx, kubelet.at, Query::AskKubelet),
            (None, None) => act(Query::AskKubelet)?,
        };
        writer.stop = Some(Stop { seen_at: cx.now, killed });
    }
    Continue(writers)
}

fn ask_when_due<T>(cx: &Context, asked_at: Timestamp, query: Query) -> Flow<T> {
    let due = units::after(asked_at, ASK_KUBELET_SECONDS);
    if cx.now < due { wait_until(due) } else { act(query) }
}

pub(crate) fn record_stops(status: &mut MigrationStatus, writers: Vec<Writer>) {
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
pub(crate) fn release_writers(cx: &Context) -> Flow {
    for (writer, pod) in cx.status.writers().iter().filter_map(|writer| Some((writer, pod_of(cx, writer)?))) {
        if pod.meta.has_finalizer(names::FINALIZER) {
            act(Write::RemovePodFinalizer(pod.meta.clone()))?;
        }
        if writer.stop.is_some() && !cx.observed.removed_pods.contains(&pod.meta.uid) {
            act(Write::RemoveStoppedPod(pod.meta.version()))?;
        }
    }
    Continue(())
}

/// Pods that were given a node after the fence went up. The kubelet does not start them.
pub(crate) fn late_pods<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a Pod> + use<'a> {
    let writers = cx.status.writers();
    cx.pods().filter(|pod| pod.node.is_some() && !writers.iter().any(|writer| writer.uid == pod.meta.uid))
}

/// A late pod on the source would keep the old claim from going, and could never start.
pub(crate) fn remove_late_pods(cx: &Context) -> Flow {
    let is_being_replaced =
        |volume| cx.claim_after(volume).is_some_and(|claim| claim.meta.uid == volume.claim_uid);
    // The target node may also be the source node.
    let is_on_source = |pod: &Pod| {
        !pod.is_on(cx.target_node()) && !cx.runs_anywhere()
            || (cx.can_reach_source(pod) || cx.runs_anywhere())
                && cx.status.volumes.iter().any(is_being_replaced)
    };
    // A pod that names its node would be back at once.
    let can_go = |pod: &Pod| {
        (cx.workload.stops(pod) || pod.is_of_job() && pod.is_live()) && pod.shape.pinned_to.is_none()
    };
    match late_pods(cx).find(|pod| can_go(pod) && is_on_source(pod) && !pod.meta.is_deleting()) {
        Some(pod) => act(Write::DeletePod(pod.meta.version())),
        None => Continue(()),
    }
}

//! Starting: wait until the workload is Ready on the target, and stays so.

use super::{
    context::{Context, Flow, wait_until},
    locks, movers, stop,
};
use crate::{
    Phase, Problem, Reason,
    cluster::Pod,
    group,
    migration::{MigrationStatus, Side, Writer},
    names, plan,
    problem::sentence,
    units,
};

/// A container without a probe is Ready for a moment even if it crashes at once.
const SETTLE_SECONDS: f64 = 2.0;
const SCHEDULE_SECONDS: f64 = 60.0;
const READY_SECONDS: f64 = 900.0;

pub(crate) fn begin(cx: &Context, status: &mut MigrationStatus) {
    let place = if cx.runs_anywhere() { String::new() } else { format!(" on {}", cx.target_node()) };
    status.enter(Phase::Starting, cx.now, format!("Waiting for the workload to be Ready{place}."));
}

/// Enters `Succeeded` once the workload is Ready. `done` begins the last message, as in "Moved".
pub(crate) fn run(cx: &Context, done: &str) -> Flow {
    let (node, began) = (cx.target_node(), cx.status.phase_began());
    if let Some(volume) = cx.status.volumes.iter().find(|volume| !cx.is_bound_to_target(volume)) {
        // An engine that has just taken over may not have seen the new claim yet.
        if cx.claim_after(volume).is_some_and(|claim| claim.meta.uid == volume.claim_uid)
            || cx.now < cx.deadline(None, 2.0)
        {
            wait_until(units::after(cx.now, 1.0))?;
        }
        cx.interfered(format!("The claim {} was deleted or given another volume", volume.claim_after()))?;
    }
    let ended_at = cx.status.outage.as_ref().and_then(|outage| outage.ended_at);
    if !is_ready_on(cx, node) {
        if ended_at.is_some() {
            cx.record(|status| {
                status.outage.iter_mut().for_each(|outage| outage.ended_at = None);
                status.downtime_seconds = None;
            })?;
        }
        stop::remove_late_pods(cx)?;
        let deadline = cx.deadline(
            began,
            if pods_on(cx, node).next().is_some() { READY_SECONDS } else { SCHEDULE_SECONDS },
        );
        if let Some(problem) = trouble(cx, cx.now >= deadline) {
            cx.fail(problem)?;
        }
        cx.workload.expedite_pods(cx, node, began)?;
        wait_until(deadline)?;
    }
    let is_of_job = |writer: &Writer| writer.owner.as_ref().is_some_and(|owner| owner.kind == "Job");
    let was_running = !cx.status.writers().iter().all(is_of_job);
    if was_running && ended_at.is_none() {
        cx.record(|status| status.end_outage("start", cx.now))?;
    }
    movers::remove_helpers(cx)?;
    if let Some(settled) =
        ended_at.map(|at| units::after(at, SETTLE_SECONDS)).filter(|settled| cx.now < *settled)
    {
        wait_until(settled)?;
    }
    locks::unlock(cx)?;
    cx.record(|status| {
        let place = if cx.runs_anywhere() { names::SHARED_STORAGE } else { node };
        let message = match status.downtime_seconds.filter(|_| was_running) {
            Some(seconds) => format!("{done} to {place}, with an outage of {}.", units::duration(seconds)),
            None => {
                (status.outage, status.downtime_seconds) = (None, Some(0.0));
                format!("{done} to {place}. The workload was not running.")
            }
        };
        if let Some((group, node)) =
            group::of_record(cx.cluster, cx.migration).ok().zip(cx.cluster.nodes.named(node))
        {
            status.warnings.extend(plan::pins::cron_warnings(cx.cluster, &group, node));
        }
        status.enter(Phase::Succeeded, cx.now, message);
    })
}

fn trouble(cx: &Context, is_overdue: bool) -> Option<Problem> {
    let node = cx.target_node();
    if !cx.cluster.is_online(node) && !cx.runs_anywhere() {
        let problem = plan::unreachable(Side::Target, node, "went offline after the switch");
        return Some(Problem {
            remedy: "Start it again, then retry: its disk has the true copy.".into(),
            ..problem
        });
    }
    let known = pods_on(cx, node).find_map(|pod| {
        let crash = pod
            .crash()
            .map(|(name, code)| format!("the container {name} keeps exiting, last with code {code}."));
        crash.or_else(|| pod.image_error().map(sentence))
    });
    let overdue = || match cx.pods().find(|pod| pod.is_live() && !pod.ready && !pod.is_of_job()) {
        Some(pod) => pod
            .unschedulable
            .as_deref()
            .map_or_else(|| format!("the pod {} is still not Ready.", pod.meta.name), sentence),
        None => "its controller has not created a new pod.".into(),
    };
    let cause = known.or_else(|| is_overdue.then(overdue))?;
    let remedy = "Its data is whole there. Mend the workload and retry, or move it back.";
    Some(Problem::new(
        Reason::WorkloadNotReady,
        format!("The workload does not run on {node}: {cause}"),
        remedy,
    ))
}

/// The workload's own live pods on a node, or on any if its data is on shared storage.
pub(crate) fn pods_on<'a>(cx: &Context<'a>, node: &'a str) -> impl Iterator<Item = &'a Pod> + use<'a> {
    let (workload, anywhere) = (cx.workload, cx.runs_anywhere());
    cx.pods().filter(move |pod| {
        (pod.is_on(node) || anywhere && pod.node.is_some()) && pod.is_live() && workload.stops(pod)
    })
}

pub(crate) fn is_ready_on<'a>(cx: &Context<'a>, node: &'a str) -> bool {
    pods_on(cx, node).filter(|pod| pod.ready).count() >= cx.workload.expected_pods(cx)
}

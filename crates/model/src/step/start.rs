//! Starting: wait until the workload is Ready on the target, and stays so.

use std::ops::ControlFlow::Continue;

use jiff::Timestamp;

use super::{Action, Context, Flow, Step, act, cleanup, finish, group_of, switch, wait_until};
use crate::{
    Phase, Problem, Reason,
    cluster::{Owner, Pod},
    migration::{MigrationStatus, Side, Writer},
    plan,
    problem::sentence,
    units,
};

/// A container without a probe is Ready for a moment even if it crashes at once.
const SETTLE_SECONDS: f64 = 2.0;
const SCHEDULE_SECONDS: f64 = 60.0;
const READY_SECONDS: f64 = 900.0;
const REPLACEMENTS_PER_POD: u32 = 3;

pub(super) fn begin(cx: &Context, status: &mut MigrationStatus) {
    status.enter(
        Phase::Starting,
        cx.now,
        format!("Waiting for the workload to be Ready on {}.", cx.target_node()),
    );
}

pub(super) fn next(cx: &Context) -> Flow {
    let (node, began) = (cx.target_node(), cx.status.phase_began());
    if let Some(volume) = cx.status.volumes.iter().find(|volume| !switch::is_bound_to_target(cx, volume)) {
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
        finish::remove_latecomers(cx)?;
        let deadline =
            cx.deadline(began, if on(cx, node).next().is_some() { READY_SECONDS } else { SCHEDULE_SECONDS });
        if let Some(problem) = trouble(cx, cx.now >= deadline) {
            cx.fail(problem)?;
        }
        cx.handling().hurry(cx, node, began)?;
        wait_until(deadline)?;
    }
    let is_of_job = |writer: &Writer| writer.owner.as_ref().is_some_and(|owner| owner.kind == "Job");
    let was_running = !cx.status.writers().iter().all(is_of_job);
    if was_running && ended_at.is_none() {
        cx.record(|status| status.end_outage("start", cx.now))?;
    }
    cleanup::remove_helpers(cx)?;
    if let Some(settled) =
        ended_at.map(|at| units::after(at, SETTLE_SECONDS)).filter(|settled| cx.now < *settled)
    {
        wait_until(settled)?;
    }
    cleanup::unlock(cx)?;
    cx.record(|status| {
        let restored =
            status.restored_from.as_ref().map(|it| &it.id).or(status.restored_copy.as_ref().map(|it| &it.id));
        let done = restored.map_or("Moved".into(), |id| format!("Restored {id}"));
        let message = match status.downtime_seconds.filter(|_| was_running) {
            Some(seconds) => format!("{done} to {node}, with an outage of {}.", units::duration(seconds)),
            None => {
                (status.outage, status.downtime_seconds) = (None, Some(0.0));
                format!("{done} to {node}. The workload was not running.")
            }
        };
        if let Some((group, node)) = group_of(cx.cluster, cx.migration).ok().zip(cx.cluster.nodes.named(node))
        {
            status.warnings.extend(plan::pins::cron_warnings(cx.cluster, &group, node));
        }
        status.enter(Phase::Succeeded, cx.now, message);
    })
}

fn trouble(cx: &Context, is_overdue: bool) -> Option<Problem> {
    let node = cx.target_node();
    if !cx.cluster.is_online(node) {
        let problem = plan::unreachable(Side::Target, node, "went offline after the switch");
        return Some(Problem {
            remedy: "Start it again, then retry: its disk has the true copy.".into(),
            ..problem
        });
    }
    let known = on(cx, node).find_map(|pod| {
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

/// The stopped pods that their controllers still want.
fn expected<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a Writer> {
    let is_wanted = |writer: &&Writer| match &writer.owner {
        Some(owner) => match cx.cluster.controller_of(cx.namespace(), owner) {
            Some(controller) => controller.wants(&writer.pod),
            None if owner.kind == "Job" => false,
            None => writer.was_live && !(owner.kind == "StatefulSet" && owner.api_version == "apps/v1"),
        },
        None => false,
    };
    cx.status.writers().iter().filter(is_wanted)
}

/// How many pods to wait for. A Deployment may have been scaled down, or been stopped in mid-rollout.
pub(super) fn expected_count(cx: &Context) -> usize {
    let mut counts = std::collections::BTreeMap::new();
    for owner in expected(cx).filter_map(|writer| writer.owner.as_ref()) {
        let controller = cx.cluster.controller_of(cx.namespace(), owner);
        let count: &mut u32 = counts.entry(controller.map_or(&owner.name, |c| &c.meta.name)).or_default();
        *count = (*count + 1).min(controller.map_or(u32::MAX, |controller| controller.replicas));
    }
    counts.values().sum::<u32>() as usize
}

fn on<'a>(cx: &Context<'a>, node: &'a str) -> impl Iterator<Item = &'a Pod> + use<'a> {
    let handling = cx.handling();
    cx.pods().filter(move |pod| pod.is_on(node) && pod.is_live() && handling.stops(pod))
}

pub(super) fn is_ready_on<'a>(cx: &Context<'a>, node: &'a str) -> bool {
    on(cx, node).filter(|pod| pod.ready).count() >= cx.handling().expected_pods(cx)
}

/// Gets the replacement pods onto `node` without waiting out a controller's or the scheduler's back-off.
pub(super) fn hurry<'a>(cx: &Context<'a>, node: &'a str, since: Option<Timestamp>) -> Flow {
    if on(cx, node).count() >= expected_count(cx) {
        return Continue(());
    }
    let after = |seconds| {
        let due = cx.deadline(since, seconds);
        if cx.now < due { Flow::Break(Step::Wait(Some(due))) } else { Continue(()) }
    };
    // A change of its pin gives a Deployment another ReplicaSet, beside one whose pods fit only the other node.
    let controller = |owner: &Option<Owner>| {
        cx.cluster.controller_of(cx.namespace(), owner.as_ref()?).map(|it| &it.meta.uid)
    };
    let is_replacement = |pod: &&Pod| {
        let succeeds = |old: &Writer| {
            old.owner == pod.owner
                || controller(&old.owner).is_some_and(|it| Some(it) == controller(&pod.owner))
        };
        let fits = cx.cluster.nodes.named(node).is_none_or(|node| pod.shape.allows(node));
        pod.node.is_none() && pod.is_live() && fits && expected(cx).any(succeeds)
    };
    let Some(pod) = cx.pods().find(is_replacement) else {
        let is_known = |owner: &&Owner| owner.api_version == "apps/v1";
        let lacks_pod = |writer: &&Writer| !on(cx, node).any(|pod| pod.owner == writer.owner);
        let writer = expected(cx).find(lacks_pod).or(expected(cx).next());
        let Some(owner) = writer.and_then(|writer| writer.owner.as_ref()).filter(is_known) else {
            return Continue(());
        };
        after(0.2)?;
        return cx.nudge(Action::NudgeController { namespace: cx.namespace().into(), owner: owner.clone() });
    };
    let is_shut = cx.cluster.nodes.named(node).filter(|node| node.ready).is_some_and(|node| {
        node.cordoned
            || crate::admission::is_waiting(cx.cluster, node)
            || node.taints.iter().any(|taint| taint.effect == "NoSchedule" && !pod.shape.tolerates(taint))
    });
    if is_shut {
        act(Action::Bind { pod: pod.meta.version(), node: node.into() })?;
    }
    let replace = Action::ReplacePod(pod.meta.version());
    if pod.unschedulable.is_none()
        || cx.observed.nudge_count(&replace) >= REPLACEMENTS_PER_POD * expected_count(cx) as u32
    {
        return Continue(());
    }
    after(0.05)?;
    cx.nudge(replace)
}

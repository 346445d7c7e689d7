//! The ordinary kind of workload: pods that a controller makes again, on claims that keep their names.

use std::ops::ControlFlow::Continue;

use jiff::Timestamp;

use super::{
    context::{Context, Flow, Workload, act, wait_until},
    start, switch,
};
use crate::{
    admission,
    cluster::{Owner, Pod},
    effects::{Query, Write},
    migration::{Accept, Writer},
};

const REPLACEMENTS_PER_POD: u32 = 3;

pub(crate) struct Pods;

impl Workload for Pods {
    fn stops(&self, pod: &Pod) -> bool {
        !pod.runs_its_course()
    }

    fn stop(&self, cx: &Context, running: Option<&Pod>) -> Flow {
        let passes_budget = cx.migration.spec.accept.contains(&Accept::DisruptionBudget);
        let stopping = if passes_budget { Write::DeletePod } else { Write::Evict };
        running.map_or(Continue(()), |pod| act(stopping(pod.meta.version())))
    }

    fn new_claims(&self, cx: &Context) -> Flow<Vec<String>> {
        cx.observed.new_claims.clone().map_or_else(|| act(Query::ReadClaims), Continue)
    }

    fn switch(&self, cx: &Context) -> Flow {
        switch::rebind(cx)
    }

    fn expected_pods(&self, cx: &Context) -> usize {
        expected_count(cx)
    }

    fn expedite_pods(&self, cx: &Context, node: &str, since: Option<Timestamp>) -> Flow {
        expedite(cx, node, since)
    }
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
fn expected_count(cx: &Context) -> usize {
    let mut counts = std::collections::BTreeMap::new();
    for owner in expected(cx).filter_map(|writer| writer.owner.as_ref()) {
        let controller = cx.cluster.controller_of(cx.namespace(), owner);
        let count: &mut u32 = counts.entry(controller.map_or(&owner.name, |c| &c.meta.name)).or_default();
        *count = (*count + 1).min(controller.map_or(u32::MAX, |controller| controller.replicas));
    }
    counts.values().sum::<u32>() as usize
}

/// Gets the replacement pods onto `node` without waiting out a controller's or the scheduler's back-off.
fn expedite<'a>(cx: &Context<'a>, node: &'a str, since: Option<Timestamp>) -> Flow {
    if start::pods_on(cx, node).count() >= expected_count(cx) {
        return Continue(());
    }
    let after = |seconds| {
        let due = cx.deadline(since, seconds);
        if cx.now < due { wait_until(due) } else { Continue(()) }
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
        let lacks_pod = |writer: &&Writer| !start::pods_on(cx, node).any(|pod| pod.owner == writer.owner);
        let writer = expected(cx).find(lacks_pod).or(expected(cx).next());
        let Some(owner) = writer.and_then(|writer| writer.owner.as_ref()).filter(is_known) else {
            return Continue(());
        };
        after(0.2)?;
        return cx.nudge(Write::NudgeController { namespace: cx.namespace().into(), owner: owner.clone() });
    };
    let is_unschedulable = cx.cluster.nodes.named(node).filter(|node| node.ready).is_some_and(|node| {
        node.cordoned
            || admission::is_waiting(cx.cluster, node)
            || node.taints.iter().any(|taint| taint.effect == "NoSchedule" && !pod.shape.tolerates(taint))
    });
    if is_unschedulable {
        act(Write::Bind { pod: pod.meta.version(), node: node.into() })?;
    }
    let replace = Write::ReplacePod(pod.meta.version());
    if pod.unschedulable.is_none()
        || cx.observed.nudge_count(&replace) >= REPLACEMENTS_PER_POD * expected_count(cx) as u32
    {
        return Continue(());
    }
    after(0.05)?;
    cx.nudge(replace)
}

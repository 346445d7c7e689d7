//! A workload whose spec pins it to its node. Only its owner may change the pin, and its own controller may stop it
//! as soon as that happens.

use std::ops::ControlFlow::Continue;

use jiff::Timestamp;

use super::context::{Context, Flow, act};
use crate::{Phase, cluster::Pod, effects::Write, group, migration::Edit, names, plan};

/// How the workload's pins stand to the two nodes.
#[derive(Default)]
pub(crate) struct Pins {
    /// What keeps it off the target.
    pub ahead: Vec<Edit>,
    /// What keeps it off the source, since its pin has been changed.
    pub back: Vec<Edit>,
    /// An operator has removed the pod, and only the next will show its pin.
    is_unknown: bool,
}

impl Pins {
    pub(crate) fn of(cx: &Context) -> Self {
        let Ok(group) = group::of_record(cx.cluster, cx.migration) else { return Self::default() };
        let edits = |node: &str| {
            let node = cx.cluster.nodes.named(node).filter(|_| group.managed.is_none());
            let own = node.map(|node| plan::pins::edits(cx.cluster, &group, node)).unwrap_or_default();
            let jobs =
                node.filter(|_| !own.is_empty()).map(|node| plan::pins::cron_edits(cx.cluster, &group, node));
            [own, jobs.unwrap_or_default()].concat()
        };
        Self {
            ahead: edits(cx.target_node()),
            back: edits(cx.source_node()),
            is_unknown: cx.status.watches_pods
                && group.slots.is_empty()
                && !group.pods.iter().any(|pod| pod.is_live()),
        }
    }

    pub(crate) fn allow_cutover(&self) -> bool {
        self.ahead.is_empty() && !self.is_unknown
    }
}

/// Keeps the evidence of a stop that Drover did not ask for, and notes when that was.
pub(crate) fn watch(cx: &Context, pins: &Pins) -> Flow {
    let status = cx.status;
    let own = || cx.pods().filter(|pod| !pod.is_of_job());
    let is_up = own().any(|pod| pod.is_on(cx.source_node()) && pod.is_live() && pod.is_running());
    let has_changed = !pins.back.is_empty() || status.watches_pods && pins.ahead.is_empty();
    let down_since = status.down_since.or_else(|| stopped_at(cx, own())).filter(|_| has_changed && !is_up);
    if down_since != status.down_since {
        cx.record(|status| status.down_since = down_since)?;
    }
    if !pins.ahead.is_empty() && !status.watches_pods && (status.verified || status.phase == Phase::Synced) {
        cx.record(|status| status.watches_pods = true)?;
    }
    for pod in own().filter(|pod| status.watches_pods && pod.is_on(cx.source_node())) {
        let has_finalizer = pod.meta.has_finalizer(names::FINALIZER);
        if pod.is_live() && !has_finalizer {
            act(Write::AddPodFinalizer(pod.meta.clone()))?;
        }
        // A pod that stopped for another reason must make way for its successor.
        if has_finalizer && pod.is_reported_stopped() && (pins.back.is_empty() || !pins.ahead.is_empty()) {
            act(Write::RemovePodFinalizer(pod.meta.clone()))?;
        }
    }
    if status.watches_pods && status.phase == Phase::Synced && status.edits != pins.ahead && !pins.is_unknown
    {
        cx.record(|status| status.edits = pins.ahead.clone())?;
    }
    Continue(())
}

/// If the stopped pod is gone, its waiting successor tells about when that was.
fn stopped_at<'a>(cx: &Context, pods: impl Iterator<Item = &'a Pod>) -> Option<Timestamp> {
    let (stopped, waiting): (Vec<_>, Vec<_>) =
        pods.partition(|pod| pod.is_on(cx.source_node()) && !pod.is_live());
    let stop = stopped.iter().filter_map(|pod| pod.stopping_since).min();
    let waiting = waiting.iter().filter(|pod| pod.is_live()).map(|pod| pod.meta.creation_timestamp);
    stop.or(waiting.min()).map(|time| time.min(cx.now))
}

/// Removes the finalizers that [`watch`] added. Runs after a failure or a cancel.
pub(crate) fn release(cx: &Context) -> Flow {
    let has_finalizer =
        |pod: &&Pod| cx.status.watches_pods && !cx.status.fenced && pod.meta.has_finalizer(names::FINALIZER);
    cx.pods().find(has_finalizer).map_or(Continue(()), |pod| act(Write::RemovePodFinalizer(pod.meta.clone())))
}

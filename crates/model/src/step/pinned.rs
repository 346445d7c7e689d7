//! A pinned workload. The move waits for its owner to change the pin, upon which its own controller may stop it.

use std::ops::ControlFlow::Continue;

use jiff::Timestamp;

use super::{Action, Context, Flow, act, group_of};
use crate::{Phase, cluster::Pod, migration::Edit, names, plan::pins};

/// How the workload's pins stand to the two nodes.
#[derive(Default)]
pub(super) struct Pins {
    /// What keeps it off the target.
    pub ahead: Vec<Edit>,
    /// What keeps it off the source, since its pin has been changed.
    pub back: Vec<Edit>,
    /// An operator has removed the pod, and only the next will show its pin.
    is_unknown: bool,
}

impl Pins {
    pub fn of(cx: &Context) -> Self {
        let Ok(group) = group_of(cx.cluster, cx.migration) else { return Self::default() };
        let edits = |node: &str| {
            let node = cx.cluster.nodes.named(node).filter(|_| group.server.is_none());
            let own = node.map(|node| pins::edits(cx.cluster, &group, node)).unwrap_or_default();
            let jobs =
                node.filter(|_| !own.is_empty()).map(|node| pins::cron_edits(cx.cluster, &group, node));
            [own, jobs.unwrap_or_default()].concat()
        };
        Self {
            ahead: edits(cx.target_node()),
            back: edits(cx.source_node()),
            is_unknown: cx.status.holds_pods
                && group.slots.is_empty()
                && !group.pods.iter().any(|pod| pod.is_live()),
        }
    }

    pub fn allow_cutover(&self) -> bool {
        self.ahead.is_empty() && !self.is_unknown
    }
}

/// Keeps the evidence of a stop that Drover did not ask for, and notes when that was.
pub(super) fn watch(cx: &Context, pins: &Pins) -> Flow {
    let status = cx.status;
    let own = || cx.pods().filter(|pod| !pod.is_of_job());
    let is_up = own().any(|pod| pod.is_on(cx.source_node()) && pod.is_live() && pod.is_running());
    let has_changed = !pins.back.is_empty() || status.holds_pods && pins.ahead.is_empty();
    let down_since = status.down_since.or_else(|| stopped_at(cx, own())).filter(|_| has_changed && !is_up);
    if down_since != status.down_since {
        cx.record(|status| status.down_since = down_since)?;
    }
    if !pins.ahead.is_empty() && !status.holds_pods && (status.verified || status.phase == Phase::Synced) {
        cx.record(|status| status.holds_pods = true)?;
    }
    for pod in own().filter(|pod| status.holds_pods && pod.is_on(cx.source_node())) {
        let is_held = pod.meta.has_finalizer(names::FINALIZER);
        if pod.is_live() && !is_held {
            act(Action::HoldPod(pod.meta.clone()))?;
        }
        // A pod that stopped for another reason must make way for its successor.
        if is_held && pod.is_reported_stopped() && (pins.back.is_empty() || !pins.ahead.is_empty()) {
            act(Action::ReleasePod(pod.meta.clone()))?;
        }
    }
    if status.holds_pods && status.phase == Phase::Synced && status.edits != pins.ahead && !pins.is_unknown {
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

/// After a failure or a cancel.
pub(super) fn release(cx: &Context) -> Flow {
    let is_held =
        |pod: &&Pod| cx.status.holds_pods && !cx.status.fenced && pod.meta.has_finalizer(names::FINALIZER);
    cx.pods().find(is_held).map_or(Continue(()), |pod| act(Action::ReleasePod(pod.meta.clone())))
}

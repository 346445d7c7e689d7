//! What a recovery does about a node that an admin has confirmed dead.

use std::ops::ControlFlow::Continue;

use crate::{
    Problem, Reason,
    archive::Receipt,
    cluster::Pod,
    effects::Write,
    kept::KeptCopy,
    migration::{Stop, Writer},
    names, recovery,
    steps::{
        context::{Context, Flow, act},
        fence, fill, stop,
    },
};

/// Fails the attempt if the confirmation is missing or has lapsed.
pub(crate) fn check_confirmed(cx: &Context) -> Flow {
    // Once its pods are removed, a node that comes back runs nothing.
    let objection = recovery::objection(cx.cluster, cx.source_node()).filter(|_| cx.status.writers.is_none());
    objection.map_or(Continue(()), |problem| cx.fail(problem))
}

/// Raises the fence, and records the node's pods as stopped. The admin's word takes the place of the kubelet's.
pub(crate) fn fence_and_write_off_pods(cx: &Context) -> Flow {
    if cx.status.writers.is_some() {
        return Continue(());
    }
    fence::raise(cx)?;
    let node = cx.cluster.nodes.named(cx.source_node());
    let is_own = |pod: &Pod| cx.pods().any(|own| own.meta.uid == pod.meta.uid);
    // Taking it out of service removes every pod from the node, so it needs an admin's word on all of them.
    let may_take_out = |node| {
        recovery::is_given_up(node)
            || recovery::bystanders(cx.cluster, cx.source_node(), is_own).next().is_none()
    };
    if node.is_some_and(|node| !recovery::is_out_of_service(node) && may_take_out(node)) {
        let by = cx.migration.meta.annotation(names::REQUESTED_BY).unwrap_or("a recovery");
        act(Write::TakeOutOfService { node: cx.source_node().into(), by: by.into() })?;
    }
    // A pod that waits for a node counts too, since it shows that the workload is meant to run.
    let is_written_off =
        |pod: &&Pod| cx.workload.stops(pod) || pod.node.is_some() && !pod.is_reported_stopped();
    let pods = cx.pods().filter(is_written_off).filter(|pod| pod.node.is_some() || pod.owner.is_some());
    let stop = Some(Stop { seen_at: cx.now, killed: false });
    let writers = pods.map(|pod| Writer { stop: stop.clone(), ..stop::as_writer(pod) }).collect();
    cx.record(|status| {
        stop::record_writers(cx, status, writers);
        if let Some((outage, since)) = status.outage.as_mut().zip(node.and_then(recovery::down_since)) {
            outage.started_at = outage.started_at.min(since);
        }
        status.end_outage_step("node offline", cx.now);
    })
}

/// Warns of each kept copy that is newer than the archive.
pub(crate) fn newer_copies(cx: &Context, archive: &Receipt) -> Vec<Problem> {
    let is_newer = |copy: &KeptCopy| copy.kept_at > Some(archive.taken_at);
    let warning = |copy: KeptCopy| {
        let message = format!("The kept copy {} on {} is newer than the archive.", copy.volume, copy.node);
        Problem::new(
            Reason::InUse,
            message,
            format!(
                "It is not used. `drover copies restore {}` would put it in the archive's place.",
                copy.volume
            ),
        )
    };
    fill::kept_copies(cx).map(|(_, copy)| copy).filter(is_newer).map(warning).collect()
}

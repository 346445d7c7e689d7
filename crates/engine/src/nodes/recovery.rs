//! Confirming that a node is dead, taking it out of service, and letting it be checked again.

use std::time::Duration;

use drover_model::{Key, Problem, Reason, Timestamp, admission, cluster::Node, names, recovery};
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::json;

use super::{decide, find_node};
use crate::{Engine, Result, access, kubelet};

/// Kubernetes takes up to a minute to notice a dead node.
const NOTICE: Duration = Duration::from_secs(100);
/// A kubelet that has missed its heartbeats for most of a minute answers at once if it is back, or else not at all.
const LAST_LOOK: Duration = Duration::from_secs(1);

/// Whether the node is offline, removed or silent, so that nothing can be read from it.
pub async fn seems_dead(engine: &Engine, node: &str) -> Result<bool> {
    Ok(!engine.read(|cluster| cluster.is_online(node)) || kubelet::is_silent(engine, node).await?)
}

/// Records an admin's confirmation that the node is off. It holds until the node is heard from again.
pub async fn confirm_off(engine: &Engine, name: &str, by: &str) -> Result<()> {
    let alive = |sign: &str| {
        let remedy = "Power it off first, or move its workloads, which loses nothing.";
        Problem::new(Reason::SourceReturned, format!("{name} is not off: {sign}."), remedy)
    };
    let Some(known) = engine.read(|cluster| cluster.nodes.named(name).cloned()) else { return Ok(()) };
    if engine.read(|cluster| recovery::objection(cluster, name).is_none()) {
        return Ok(());
    }
    let patience = if known.ready { Duration::MAX } else { LAST_LOOK };
    if !tokio::time::timeout(patience, kubelet::is_silent(engine, name)).await.unwrap_or(Ok(true))? {
        return Err(alive("its kubelet answers"));
    }
    let noticed = engine.wait_for(|cluster| (!cluster.is_online(name)).then_some(()));
    let _ = tokio::time::timeout(NOTICE, noticed).await;
    let heartbeat = engine.get::<Lease>(&Key::new("kube-node-lease", name)).await;
    let heard = heartbeat.ok().and_then(|lease| Some(lease.spec?.renew_time?.0));
    decide::change_node(engine, &known, |node, _| {
        let confirmation = node.confirmation().ok_or_else(|| alive("it still reports to the cluster"))?;
        let annotations = json!({ names::CONFIRMED_OFF: confirmation, names::LAST_HEARD: heard });
        Ok(Some(json!({ "metadata": { "annotations": annotations } })))
    })
    .await?;
    access::record_activity(engine, by, "", format!("Confirmed that {name} is off.")).await;
    Ok(())
}

/// Records, after a confirmation, that all of the node's workloads are to be recovered.
pub(crate) async fn mark_for_recovery(engine: &Engine, name: &str) -> Result<()> {
    let Some(known) = engine.read(|cluster| cluster.nodes.named(name).cloned()) else { return Ok(()) };
    let mark =
        |node: &Node| json!({ "metadata": { "annotations": { names::GIVEN_UP: node.confirmation() } } });
    decide::change_node(engine, &known, |node, _| Ok(Some(mark(node)))).await.map(drop)
}

pub(crate) async fn take_out_of_service(engine: &Engine, name: &str, by: &str) -> Result<()> {
    decide::change_node(engine, &find_node(engine, name, None)?, |node, taints| {
        match node.is_confirmed_off() {
            true => Ok(Some(recovery::taking_out(node, taints, by, Timestamp::now()))),
            false => Err(recovery::unconfirmed(name)),
        }
    })
    .await
    .map(drop)
}

/// Lifts the out-of-service taint of a node that is back. Its quarantine stays.
pub(super) async fn readmit(engine: &Engine, node: &Node) -> Result<()> {
    if !admission::has_returned(node) {
        return Ok(());
    }
    decide::change_node(engine, node, |node, taints| {
        Ok(admission::has_returned(node).then(|| recovery::readmitting(taints)))
    })
    .await
    .map(drop)
}

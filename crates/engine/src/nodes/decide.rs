//! Approve, reject, revoke, cordon and uncordon. With a `uid`, each acts only on that Node object.

use drover_model::{
    Key, Timestamp,
    admission::{self, Action, Decision, Rejection, decision, invitation},
    cluster::{Labels, Node},
    view::{self, NodeView},
};
use k8s_openapi::api::core::v1 as core;
use kube::api::{DeleteParams, Patch, PatchParams};
use serde_json::{Value, json};

use super::{catch_up, checks, find_node, gate, invite, policies, recovery, replaced, retrying};
use crate::{Engine, Result, access, api, index::Indexed};

/// Runs or awaits the checks, unless they have just passed, and then lifts the quarantine in one write.
/// If an override `reason` is given, failed checks are recorded with it and do not block the approval.
pub async fn approve(
    engine: &Engine,
    name: &str,
    uid: Option<&str>,
    reason: Option<&str>,
    by: &str,
) -> Result<NodeView> {
    reason.map(decision::check_reason).transpose()?;
    let node = find_node(engine, name, uid)?;
    if admission::is_approved(&node) && !node.has_quarantine_taint() {
        gate::sync_gate_node_list(engine).await?;
        return Ok(engine.read(|cluster| view::node(cluster, &node)));
    }
    engine.read(|cluster| decision::permit(cluster, &node, Action::Approved))?;
    ensure_may_patch(engine, &node).await?;
    recovery::readmit(engine, &node).await?;
    gate::sync_gate_node_list(engine).await?;
    if admission::runs_only_etcd(&node) {
        gate::update_gate(engine).await?;
    }

    let usable = engine.read(|cluster| {
        drover_model::admission::decision::usable_report(cluster, &node, reason.is_some(), Timestamp::now())
    });
    let report = match usable {
        Some(report) => report,
        None => checks::check_node(engine, name, Some(&node.meta.uid)).await?,
    };
    let approval = Decision::approval(&report, reason, by, Timestamp::now())?;
    let invited = engine.read(|cluster| invitation::of(cluster, &node));
    let mut labels = invited.map(|invitation| invitation.labels_at_approval).unwrap_or_default();
    if node.is_control_plane() {
        // Every invitation carries the worker role, even if a server joins with it.
        labels.remove(decision::WORKER_ROLE);
    } else {
        labels.entry(decision::WORKER_ROLE.into()).or_insert("true".into());
    }
    let approved = decide(engine, &node, &approval, &labels).await?;

    // The node is approved even if these two steps fail, and the leader's upkeep repeats the first.
    if let Err(problem) = invite::remove_invitations(engine, |invitation| invitation.was_for(&node)).await {
        tracing::warn!("{problem}");
    }
    gate::await_schedulable(engine, name).await;
    Ok(approved)
}

/// Quarantines a node again. What runs there is left running.
pub async fn revoke(engine: &Engine, name: &str, uid: Option<&str>, by: &str) -> Result<NodeView> {
    decide_now(engine, name, uid, Action::Revoked, by).await
}

/// Sets or lifts a cordon. Lifting it also ends a drain.
pub async fn cordon(engine: &Engine, name: &str, cordoned: bool, by: &str) -> Result<NodeView> {
    decide_now(engine, name, None, if cordoned { Action::Cordoned } else { Action::Uncordoned }, by).await
}

/// Removes a quarantined node, and has the API server refuse its name until it is invited again.
pub async fn reject(engine: &Engine, name: &str, uid: Option<&str>, by: &str) -> Result<Rejection> {
    let node = find_node(engine, name, uid)?;
    engine.read(|cluster| decision::permit(cluster, &node, Action::Rejected))?;
    engine.delete::<core::Node>(&node.meta.version(), DeleteParams::default().dry_run()).await?;
    let rejection = Rejection { node: name.into(), by: by.into(), at: Timestamp::now() };
    policies::set_rejection(engine, name, Some(&rejection)).await?;
    invite::remove_invitations(engine, |invitation| invitation.node == name).await?;
    engine.delete::<core::Node>(&node.meta.version(), DeleteParams::default()).await?;
    catch_up(engine, |cluster| cluster.nodes.named(name).is_none_or(|now| now.meta.uid != node.meta.uid))
        .await;
    access::record_activity(engine, by, "", format!("Rejected {name}.")).await;
    gate::sync_gate_node_list(engine).await?;
    Ok(rejection)
}

/// Makes a dry-run patch, so that a missing right is reported before the checks run.
async fn ensure_may_patch(engine: &Engine, node: &Node) -> Result<()> {
    let (name, nothing) = (&node.meta.name, Patch::Merge(json!({})));
    let request = api::requests::<core::Node>("").patch(name, &PatchParams::default().dry_run(), &nothing);
    engine.send::<Value>(&format!("change the Node {name}"), request).await.map(drop)
}

async fn decide_now(
    engine: &Engine,
    name: &str,
    uid: Option<&str>,
    action: Action,
    by: &str,
) -> Result<NodeView> {
    let node = find_node(engine, name, uid)?;
    decide(engine, &node, &Decision::new(action, by, Timestamp::now()), &Labels::new()).await
}

pub(super) async fn decide(
    engine: &Engine,
    node: &Node,
    decision: &Decision,
    labels: &Labels,
) -> Result<NodeView> {
    let decided = change_node(engine, node, |node, taints| {
        engine.read(|cluster| decision::permit(cluster, node, decision.action))?;
        Ok((!decision.action.is_in_effect(node)).then(|| decision.patch(node, taints, labels)))
    });
    let decided = decided.await?;
    if decision::history(&decided).last() == Some(decision) {
        access::record_activity(engine, &decision.by, "", decision.describe(&node.meta.name)).await;
    }
    Ok(engine.read(|cluster| view::node(cluster, &decided)))
}

/// Taints a node, unless it has been approved meanwhile.
pub(super) async fn quarantine(engine: &Engine, node: &Node) -> Result<()> {
    let is_due = |node: &Node| !admission::is_approved(node) && decision::lacks_quarantine(node);
    change_node(engine, node, |node, taints| Ok(is_due(node).then(|| decision::quarantine(node, taints))))
        .await
        .map(drop)
}

/// Patches a node, retrying on conflicts. `patch` gets the live node and its taints, since a merge patch
/// replaces the whole list.
pub(super) async fn change_node(
    engine: &Engine,
    known: &Node,
    patch: impl Fn(&Node, &[Value]) -> Result<Option<Value>>,
) -> Result<Node> {
    retrying(|| async {
        let object = engine.get::<core::Node>(&Key::new("", &known.meta.name)).await?;
        let node = object.fact();
        if node.meta.uid != known.meta.uid {
            return Err(replaced(&known.meta.name));
        }
        let taints = object.spec.and_then(|spec| spec.taints).unwrap_or_default();
        match patch(&node, &Vec::from_iter(taints.iter().map(|taint| json!(taint))))? {
            Some(patch) => Ok(engine.patch::<core::Node>(&node.meta.version(), patch).await?.fact()),
            None => Ok(node),
        }
    })
    .await
}

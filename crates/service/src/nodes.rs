//! Inviting, checking, approving and cordoning nodes, and the gate that keeps pods off new ones.

use drover_engine::nodes;
use drover_model::admission::{
    self, AdmissionView, Invitation, Invite, InviteRequest, Rejection, Report, Resident,
};
use drover_model::rights::Right;
use drover_model::view::{self, NodeView};

use crate::{Caller, Done, Result, Snapshot};

/// Names a node. If it has a UID, an action is refused once another Node object has taken the name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NodeId<'a> {
    pub name: &'a str,
    pub uid: Option<&'a str>,
}

impl<'a> NodeId<'a> {
    pub fn named(name: &'a str) -> Self {
        Self { name, uid: None }
    }

    /// Reads `NAME` or `NAME/UID`.
    pub fn parse(text: &'a str) -> Self {
        text.split_once('/').map_or(Self::named(text), |(name, uid)| Self { name, uid: Some(uid) })
    }
}

pub async fn list(caller: &Caller, snapshot: &Snapshot) -> Result<Vec<NodeView>> {
    caller.require(Right::SeeNodes, "").await?;
    Ok(snapshot.nodes().to_vec())
}

pub async fn show(caller: &Caller, name: &str) -> Result<NodeView> {
    caller.require(Right::SeeNodes, "").await?;
    caller.engine.read(|cluster| Ok(view::node(cluster, cluster.node(name)?)))
}

pub async fn pods(caller: &Caller, name: &str) -> Result<Vec<Resident>> {
    caller.require_cluster_wide(&[Right::SeeNodes, Right::See]).await?;
    caller.engine.read(|cluster| Ok(admission::residents(cluster, &cluster.node(name)?.meta.name)))
}

/// The gate, the open invitations and the rejected names.
pub async fn admission(caller: &Caller) -> Result<AdmissionView> {
    caller.require(Right::SeeNodes, "").await?;
    Ok(nodes::admission(&caller.engine))
}

/// The result is the only place where the join token is ever shown.
pub async fn invite(caller: &Caller, request: &InviteRequest) -> Result<Done<Invite>> {
    caller.require(Right::InviteNodes, "").await?;
    let value = nodes::invite(&caller.engine, request, &caller.name().await).await?;
    Ok(Done { message: format!("{} is invited.", value.invitation.node), value })
}

pub async fn revoke_invitation(caller: &Caller, id_or_node: &str) -> Result<Done<Vec<Invitation>>> {
    caller.require(Right::InviteNodes, "").await?;
    let value = nodes::revoke_invitation(&caller.engine, id_or_node, &caller.name().await).await?;
    let rejections = nodes::admission(&caller.engine).rejections;
    let message = match rejections.iter().find(|rejection| value.iter().any(|it| it.node == rejection.node)) {
        Some(rejection) => format!("The invitation is revoked, and {} is rejected again.", rejection.node),
        None => "The invitation is revoked.".into(),
    };
    Ok(Done { value, message })
}

/// Starts a node's checks, and returns without waiting for them.
pub async fn start_checks(caller: &Caller, NodeId { name, uid }: NodeId<'_>) -> Result<Done> {
    caller.require(Right::ManageNodes, "").await?;
    nodes::start_checks(&caller.engine, name, uid).await?;
    Ok(Done::saying(format!("The checks of {name} have begun.")))
}

/// Runs a node's checks, and returns the report whether or not they passed.
pub async fn check(caller: &Caller, NodeId { name, uid }: NodeId<'_>) -> Result<Report> {
    caller.require(Right::ManageNodes, "").await?;
    Ok(nodes::check_node(&caller.engine, name, uid).await?)
}

/// Runs or awaits the checks, and approves the node. With `override_reason`, failed checks do not block it.
pub async fn approve(
    caller: &Caller,
    NodeId { name, uid }: NodeId<'_>,
    override_reason: Option<&str>,
) -> Result<Done<NodeView>> {
    caller.require(Right::ManageNodes, "").await?;
    let value = nodes::approve(&caller.engine, name, uid, override_reason, &caller.name().await).await?;
    Ok(Done { value, message: format!("{name} is approved.") })
}

pub async fn reject(caller: &Caller, NodeId { name, uid }: NodeId<'_>) -> Result<Done<Rejection>> {
    caller.require(Right::RejectNodes, "").await?;
    let value = nodes::reject(&caller.engine, name, uid, &caller.name().await).await?;
    Ok(Done { value, message: format!("{name} is rejected and removed.") })
}

pub async fn revoke(caller: &Caller, NodeId { name, uid }: NodeId<'_>) -> Result<Done<NodeView>> {
    caller.require(Right::ManageNodes, "").await?;
    let value = nodes::revoke(&caller.engine, name, uid, &caller.name().await).await?;
    Ok(Done { value, message: format!("{name} is revoked, and takes no new pods.") })
}

/// Sets or lifts a cordon. Lifting it also ends a drain.
pub async fn cordon(caller: &Caller, name: &str, cordoned: bool) -> Result<Done<NodeView>> {
    caller.require(Right::ManageNodes, "").await?;
    let value = nodes::cordon(&caller.engine, name, cordoned, &caller.name().await).await?;
    let state = if cordoned { "cordoned" } else { "no longer cordoned" };
    Ok(Done { value, message: format!("{name} is {state}.") })
}

/// `adopts` lists the nodes that the caller was told would be approved. If there are more, the gate stays off.
pub async fn gate_on(caller: &Caller, adopts: &[String], exempt_namespaces: &[String]) -> Result<Done> {
    caller.require(Right::ManageNodes, "").await?;
    nodes::gate_on(&caller.engine, adopts, exempt_namespaces, &caller.name().await).await?;
    Ok(Done::saying("The gate is on."))
}

pub async fn gate_off(caller: &Caller) -> Result<Done> {
    caller.require(Right::ManageNodes, "").await?;
    nodes::gate_off(&caller.engine, &caller.name().await).await?;
    Ok(Done::saying("The gate is off."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_id_may_have_a_uid() {
        assert_eq!(NodeId::parse("worker-1"), NodeId::named("worker-1"));
        assert_eq!(NodeId::parse("worker-1/7f"), NodeId { name: "worker-1", uid: Some("7f") });
    }
}

//! Routes about nodes, and who may be one.

use drover_app::backend::{Action, Done, NodeId};
use drover_app::refusal::Refusal;
use drover_app::rights::Right;
use drover_model::admission::{self, AdmissionView, InviteRequest, Resident};
use drover_model::operations::drain::Drain;
use drover_model::view::{self, NodeView};
use schemars::JsonSchema;
use serde::Deserialize;

use super::table::Method::{Delete, Get, Post};
use super::table::{Call, Nothing, Table};

pub fn routes(table: Table) -> Table {
    let node = |rest: &str| format!("/nodes/{{name}}/{rest}");
    table
        .add(Get, "/nodes", "List the nodes, waiting ones first", list)
        .add(Get, "/nodes/{name}", "Show a node, with its checks", show)
        .add(Get, &node("pods"), "List the pods on a node", pods)
        .add(Post, &node("checks"), "Start a node's checks", |call, shown| decide(call, shown, Action::Check))
        .add(Post, &node("approve"), "Run or await a node's checks, and approve it", approve)
        .add(Post, &node("reject"), "Remove a quarantined node, and keep its name out", |call, shown| {
            decide(call, shown, Action::Reject)
        })
        .add(Post, &node("revoke"), "Quarantine a node again", |call, shown| {
            decide(call, shown, Action::Revoke)
        })
        .add(Post, &node("cordon"), "Keep new pods off a node", |call, Nothing {}| act(call, Action::Cordon))
        .add(Post, &node("uncordon"), "Lift a cordon, and end a drain", |call, Nothing {}| {
            act(call, Action::Uncordon)
        })
        .add(Get, &node("drain"), "Show what a drain would do, or has left to do", drain_plan)
        .add(Post, &node("drain"), "Cordon a node and move its workloads away", |call, Nothing {}| {
            act(call, Action::Drain)
        })
        .add(Delete, &node("drain"), "End a drain, and leave the cordon", |call, Nothing {}| {
            act(call, Action::StopDrain)
        })
        .add(Get, "/admission", "Show the gate, the open invitations and the rejected names", show_admission)
        .add(Post, "/invitations", "Invite a node. Only this reply has the token", invite)
        .add(Delete, "/invitations/{id}", "Revoke an invitation", |call, Nothing {}| {
            act(call, Action::Uninvite)
        })
        .add(Post, "/gate", "Turn the gate on", gate_on)
        .add(Delete, "/gate", "Turn the gate off", gate_off)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Shown {
    /// Refuse if another Node object has the name by now.
    uid: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Approval {
    /// Refuse if another Node object has the name by now.
    uid: Option<String>,
    /// Approve despite failed checks, and record this reason.
    override_reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewInvitation {
    node: String,
    /// Ten minutes by default.
    #[schemars(range(min = 1, max = 86_400))]
    ttl_seconds: Option<f64>,
    /// Each as `KEY=VALUE`.
    #[serde(default)]
    labels: Vec<String>,
    /// Where the new machine reaches a server, if not at the control plane's own address.
    server: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct GateTerms {
    /// The `gate.adopts` that you have seen. If there are more by now, the gate stays off.
    #[serde(default)]
    adopts: Vec<String>,
    /// Besides those that are exempt by default.
    #[serde(default)]
    exempt_namespaces: Vec<String>,
}

async fn decide(call: Call, Shown { uid }: Shown, action: fn(NodeId) -> Action) -> Result<Done, Refusal> {
    call.viewer.run(action(NodeId { name: call.name(0), uid })).await
}

async fn approve(call: Call, Approval { uid, override_reason }: Approval) -> Result<Done, Refusal> {
    call.viewer.run(Action::Approve(NodeId { name: call.name(0), uid }, override_reason)).await
}

async fn invite(
    call: Call,
    NewInvitation { node, ttl_seconds, labels, server }: NewInvitation,
) -> Result<Done, Refusal> {
    call.viewer.run(Action::Invite(InviteRequest { node, ttl_seconds, labels, server })).await
}

async fn gate_on(call: Call, terms: GateTerms) -> Result<Done, Refusal> {
    call.viewer.run(Action::GateOn { adopts: terms.adopts, exempt: terms.exempt_namespaces }).await
}

async fn gate_off(call: Call, _: Nothing) -> Result<Done, Refusal> {
    call.viewer.run(Action::GateOff).await
}

async fn show_admission(call: Call, _: Nothing) -> Result<AdmissionView, Refusal> {
    call.viewer.require(Right::SeeNodes, "").await?;
    Ok(call.engine().admission())
}

async fn pods(call: Call, _: Nothing) -> Result<Vec<Resident>, Refusal> {
    call.viewer.require(Right::SeeNodes, "").await?;
    call.viewer.require(Right::See, "").await?;
    call.engine().read(|cluster| Ok(admission::residents(cluster, &cluster.node(&call.name(0))?.meta.name)))
}

async fn act(call: Call, action: fn(String) -> Action) -> Result<Done, Refusal> {
    call.viewer.run(action(call.name(0))).await
}

async fn list(call: Call, _: Nothing) -> Result<Vec<NodeView>, Refusal> {
    call.viewer.require(Right::SeeNodes, "").await?;
    Ok(call.viewer.backend.snapshot().nodes().to_vec())
}

async fn show(call: Call, _: Nothing) -> Result<NodeView, Refusal> {
    call.viewer.require(Right::SeeNodes, "").await?;
    call.engine().read(|cluster| Ok(view::node(cluster, cluster.node(&call.name(0))?)))
}

async fn drain_plan(call: Call, _: Nothing) -> Result<Drain, Refusal> {
    call.viewer.require(Right::SeeNodes, "").await?;
    call.viewer.require(Right::See, "").await?;
    Ok(call.engine().drain_plan(&call.name(0))?)
}

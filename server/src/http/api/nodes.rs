//! Routes about nodes, and who may be one.

use drover_app::refusal::Refusal;
use drover_model::admission::{AdmissionView, InviteRequest, Resident};
use drover_model::view::NodeView;
use drover_service::nodes::{self, NodeId};
use schemars::JsonSchema;
use serde::Deserialize;

use super::replies::Done;
use super::table::Method::{Delete, Get, Post};
use super::table::{Call, Nothing, Table};

type Reply = Result<Done, Refusal>;

pub(super) fn routes(table: Table) -> Table {
    let node = |rest: &str| format!("/nodes/{{name}}/{rest}");
    table
        .add(Get, "/nodes", "List the nodes, waiting ones first", list)
        .add(Get, "/nodes/{name}", "Show a node, with its checks", show)
        .add(Get, &node("pods"), "List the pods on a node", pods)
        .add(Post, &node("checks"), "Start a node's checks", start_checks)
        .add(Post, &node("approve"), "Run or await a node's checks, and approve it", approve)
        .add(Post, &node("reject"), "Remove a quarantined node, and keep its name out", reject)
        .add(Post, &node("revoke"), "Quarantine a node again", revoke)
        .add(Post, &node("cordon"), "Keep new pods off a node", |call, Nothing {}| cordon(call, true))
        .add(Post, &node("uncordon"), "Lift a cordon, and end a drain", |call, Nothing {}| {
            cordon(call, false)
        })
        .add(Get, "/admission", "Show the gate, the open invitations and the rejected names", show_admission)
        .add(Post, "/invitations", "Invite a node. Only this reply has the token", invite)
        .add(Delete, "/invitations/{id}", "Revoke an invitation", revoke_invitation)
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

async fn list(call: Call, _: Nothing) -> Result<Vec<NodeView>, Refusal> {
    Ok(nodes::list(&call.caller, &call.service.snapshot()).await?)
}

async fn show(call: Call, _: Nothing) -> Result<NodeView, Refusal> {
    Ok(nodes::show(&call.caller, &call.name(0)).await?)
}

async fn pods(call: Call, _: Nothing) -> Result<Vec<Resident>, Refusal> {
    Ok(nodes::pods(&call.caller, &call.name(0)).await?)
}

async fn show_admission(call: Call, _: Nothing) -> Result<AdmissionView, Refusal> {
    Ok(nodes::admission(&call.caller).await?)
}

async fn start_checks(call: Call, Shown { uid }: Shown) -> Reply {
    let node = NodeId { name: &call.name(0), uid: uid.as_deref() };
    Ok(Done::message(nodes::start_checks(&call.caller, node).await?))
}

async fn reject(call: Call, Shown { uid }: Shown) -> Reply {
    let node = NodeId { name: &call.name(0), uid: uid.as_deref() };
    Ok(Done::message(nodes::reject(&call.caller, node).await?))
}

async fn revoke(call: Call, Shown { uid }: Shown) -> Reply {
    let node = NodeId { name: &call.name(0), uid: uid.as_deref() };
    Ok(Done::message(nodes::revoke(&call.caller, node).await?))
}

async fn approve(call: Call, Approval { uid, override_reason }: Approval) -> Reply {
    let node = NodeId { name: &call.name(0), uid: uid.as_deref() };
    Ok(Done::message(nodes::approve(&call.caller, node, override_reason.as_deref()).await?))
}

async fn cordon(call: Call, cordoned: bool) -> Reply {
    Ok(Done::message(nodes::cordon(&call.caller, &call.name(0), cordoned).await?))
}

async fn revoke_invitation(call: Call, _: Nothing) -> Reply {
    Ok(Done::message(nodes::revoke_invitation(&call.caller, &call.name(0)).await?))
}

async fn gate_on(call: Call, terms: GateTerms) -> Reply {
    Ok(Done::message(nodes::gate_on(&call.caller, &terms.adopts, &terms.exempt_namespaces).await?))
}

async fn gate_off(call: Call, _: Nothing) -> Reply {
    Ok(Done::message(nodes::gate_off(&call.caller).await?))
}

async fn invite(call: Call, NewInvitation { node, ttl_seconds, labels, server }: NewInvitation) -> Reply {
    Ok(Done::invite(nodes::invite(&call.caller, &InviteRequest { node, ttl_seconds, labels, server }).await?))
}

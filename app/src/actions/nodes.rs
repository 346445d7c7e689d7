//! Admitting nodes, and taking them out of service. A `node` is `NAME`, or `NAME/UID` for a decision about it.

use drover_model::units;
use leptos::prelude::*;
#[cfg(feature = "ssr")]
use {
    super::field::words,
    crate::address::Address,
    crate::backend::{Visit, perform},
    crate::refusal::Code,
    drover_model::admission::InviteRequest,
    drover_service::disks,
    drover_service::nodes::{self, NodeId},
};

use super::Outcome;
use super::field::{Field, explain, optional};
use crate::refusal::Refusal;

pub(crate) static NAME: Field<String> = Field::any("name");
pub(crate) static LASTS: Field<Option<f64>> =
    Field { name: "lasts", parse: |text| optional(text, |text| units::parse_seconds(text).map_err(explain)) };
pub(crate) static LABELS: Field<String> = Field::any("labels");
pub(crate) static SERVER: Field<String> = Field::any("server");
pub(crate) static REASON: Field<String> = Field::any("reason");
pub(crate) static EXEMPT: Field<String> = Field::any("exempt");

#[server(prefix = "/fn", endpoint = "invite")]
pub async fn invite_node(
    name: String,
    lasts: String,
    labels: String,
    server: String,
) -> Result<Outcome, Refusal> {
    let from: Address = expect_context::<Visit>().from;
    perform(|caller| async move {
        let request = InviteRequest {
            node: NAME.read(&name)?,
            ttl_seconds: LASTS.read(&lasts)?,
            labels: words(&labels),
            server: Some(SERVER.read(&server)?).filter(|server| !server.is_empty()),
        };
        let done = nodes::invite(&caller, &request).await?;
        let invitation = &done.value.invitation;
        let replaced = invitation.replaces.as_deref().unwrap_or_default();
        let next = Some(from.asking("invited", &invitation.node).with("to", replaced));
        Ok(Outcome { next, invitation: Some(Box::new(done.value)), ..Outcome::saying(done.message) })
    })
    .await
}

#[server(prefix = "/fn", endpoint = "uninvite")]
pub async fn revoke_invitation(id: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move { Ok(nodes::revoke_invitation(&caller, &id).await?.into()) }).await
}

#[server(prefix = "/fn", endpoint = "check")]
pub async fn check_node(node: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move { Ok(nodes::start_checks(&caller, NodeId::parse(&node)).await?.into()) })
        .await
}

#[server(prefix = "/fn", endpoint = "approve")]
pub async fn approve_node(node: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move { Ok(nodes::approve(&caller, NodeId::parse(&node), None).await?.into()) })
        .await
}

/// Approves a node whose checks have failed.
#[server(prefix = "/fn", endpoint = "override")]
pub async fn override_checks(node: String, reason: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move { Ok(nodes::approve(&caller, NodeId::parse(&node), Some(&reason)).await?.into()) })
        .await
}

#[server(prefix = "/fn", endpoint = "reject")]
pub async fn reject_node(node: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        Ok(Outcome::from(nodes::reject(&caller, NodeId::parse(&node)).await?).leading_to("/nodes"))
    })
    .await
}

#[server(prefix = "/fn", endpoint = "revoke")]
pub async fn revoke_node(node: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let node = NodeId::parse(&node);
        Ok(Outcome::from(nodes::revoke(&caller, node).await?).leading_to(&format!("/nodes/{}", node.name)))
    })
    .await
}

#[server(prefix = "/fn", endpoint = "cordon")]
pub async fn cordon_node(node: String, cordoned: bool) -> Result<Outcome, Refusal> {
    perform(|caller| async move { Ok(nodes::cordon(&caller, &node, cordoned).await?.into()) }).await
}

#[server(prefix = "/fn", endpoint = "measure")]
pub async fn measure_node(node: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let done = disks::measure(&caller, &node).await?;
        match done.value.usage.as_ref().is_some_and(|usage| usage.problem.is_some()) {
            true => Err(Refusal::new(Code::Refused, done.message)),
            false => Ok(done.into()),
        }
    })
    .await
}

/// `adopts` lists the nodes that the dialog said would be approved.
#[server(prefix = "/fn", endpoint = "gate-on")]
pub async fn turn_gate_on(adopts: String, exempt: String) -> Result<Outcome, Refusal> {
    perform(
        |caller| async move { Ok(nodes::gate_on(&caller, &words(&adopts), &words(&exempt)).await?.into()) },
    )
    .await
}

#[server(prefix = "/fn", endpoint = "gate-off")]
pub async fn turn_gate_off() -> Result<Outcome, Refusal> {
    perform(|caller| async move { Ok(nodes::gate_off(&caller).await?.into()) }).await
}

//! A node's name, its state and its buttons.

use drover_model::rights::Right;
use drover_model::view::{Approval, NodeView, Role};
use leptos::prelude::*;

use crate::actions::maintenance::StopDrain;
use crate::actions::nodes::{ApproveNode, CordonNode};
use crate::live::lacks;
use crate::ui::*;

/// `NAME/UID`, so that a decision never reaches a later machine of the same name.
pub(crate) fn node_id(node: &NodeView) -> String {
    format!("{}/{}", node.name, node.uid)
}

pub(crate) fn role(node: &NodeView) -> &'static str {
    match node.role {
        Role::ControlPlane => "Control plane",
        Role::Worker => "Worker",
    }
}

pub(crate) fn may_not_manage_nodes() -> Option<String> {
    lacks(Right::ManageNodes, "")
}

#[component]
pub(crate) fn NodeLink<'a>(node: &'a str) -> AnyView {
    match node {
        "" => view! { <Muted text="Not known yet" /> }.erase(),
        node => view! { <Link href=format!("/nodes/{node}")><Name text=node /></Link> }.erase(),
    }
}

#[component]
pub(crate) fn NodeTitle<'a>(node: &'a NodeView) -> AnyView {
    view! { <Titled href=format!("/nodes/{}", node.name) title=&node.name about=role(node) /> }.erase()
}

#[component]
pub(crate) fn NodeState<'a>(node: &'a NodeView) -> AnyView {
    let approval = match node.approval {
        _ if node.recovered => Some((Tone::Warn, "Taken out by a recovery")),
        Approval::Waiting => Some((Tone::Warn, "Waiting for approval")),
        Approval::Revoked => Some((Tone::Warn, "Revoked")),
        Approval::Approved | Approval::NotRequired => None,
    };
    let checks = (node.admitted && node.failed_checks.is_some()).then_some((Tone::Bad, "Checks failed"));
    let health = match (node.ready, node.draining, node.cordoned) {
        (false, ..) => Some((Tone::Bad, if node.out_of_service { "Out of service" } else { "Offline" })),
        (_, true, _) => Some((Tone::Busy, "Draining")),
        _ if node.returning => Some((Tone::Busy, "Returning")),
        (_, _, true) => Some((Tone::Warn, "Cordoned")),
        _ => (node.admitted && checks.is_none()).then_some((Tone::Good, "Ready")),
    };
    let badges =
        [approval, health, checks].into_iter().flatten().map(|(tone, word)| view! { <Badge tone word /> });
    view! { <Group class="flex flex-wrap gap-1.5">{Vec::from_iter(badges)}</Group> }.erase()
}

/// After a failed check, it asks for a reason first.
#[component]
pub(crate) fn ApproveButton<'a>(node: &'a NodeView) -> AnyView {
    let has_failed =
        node.checks.as_ref().is_some_and(|report| report.finished_at.is_some() && !report.has_passed());
    let does =
        if has_failed { ask("override", &node_id(node)) } else { call(ApproveNode { node: node_id(node) }) };
    let unless = may_not_manage_nodes().or((!node.ready).then(|| format!("{} is offline.", node.name)));
    let primary = !has_failed && (node.approval == Approval::Waiting || node.recovered);
    view! { <Button label="Approve" icon=Icon::Check about=&node.name primary unless does /> }.erase()
}

#[component]
pub(crate) fn RejectButton<'a>(node: &'a NodeView) -> AnyView {
    let (unless, does) = (lacks(Right::RejectNodes, ""), ask("reject", &node_id(node)));
    (node.role == Role::Worker)
        .then(|| view! { <Button label="Reject" about=&node.name unless does /> })
        .erase()
}

#[component]
pub(crate) fn DrainButton<'a>(node: &'a NodeView) -> AnyView {
    let (label, does, unless) = match node.draining {
        true => ("Stop draining", call(StopDrain { node: node.name.clone() }), None),
        false => ("Drain", ask("drain", &node.name), lacks(Right::Move, "")),
    };
    view! { <Button label about=&node.name unless=may_not_manage_nodes().or(unless) does /> }.erase()
}

#[component]
pub(crate) fn CordonButton<'a>(node: &'a NodeView) -> AnyView {
    let label = if node.cordoned { "Uncordon" } else { "Cordon" };
    let does = call(CordonNode { node: node.name.clone(), cordoned: !node.cordoned });
    view! { <Button label about=&node.name unless=may_not_manage_nodes() does /> }.erase()
}

//! How a node looks wherever it appears, and its buttons.

use drover_model::cluster::Disk;
use drover_model::rights::Right;
use drover_model::units;
use drover_model::view::{Approval, NodeView, Role};
use leptos::prelude::*;

use crate::command::Verb;
use crate::screen::Screen;
use crate::ui::*;

pub(crate) fn node_link(node: &str) -> AnyView {
    if node.is_empty() { muted("Not known yet") } else { link(&format!("/nodes/{node}"), name(node)) }
}

pub(crate) fn node_state(node: &NodeView) -> AnyView {
    let health = match (node.ready, node.draining, node.cordoned) {
        (false, ..) => badge(Tone::Bad, if node.out_of_service { "Out of service" } else { "Offline" }),
        (_, true, _) => badge(Tone::Busy, "Draining"),
        (_, _, true) => badge(Tone::Warn, "Cordoned"),
        _ if !node.admitted => nothing(),
        _ => badge(Tone::Good, "Ready"),
    };
    let approval = match node.approval {
        Approval::Waiting => badge(Tone::Warn, "Waiting for approval"),
        Approval::Revoked => badge(Tone::Warn, "Revoked"),
        Approval::Approved | Approval::NotRequired => nothing(),
    };
    group("flex flex-wrap gap-1.5", vec![approval, health])
}

pub(crate) fn role(node: &NodeView) -> &'static str {
    match node.role {
        Role::ControlPlane => "Control plane",
        Role::Worker => "Worker",
    }
}

pub(crate) fn disk(node: &str, disk: Option<Disk>) -> AnyView {
    let Some(Disk { capacity_bytes, free_bytes, .. }) = disk else { return note("Disk not measured yet") };
    let nearly_full = free_bytes < capacity_bytes / 10;
    let (tone, remark) = if nearly_full { (Tone::Warn, "Nearly full: ") } else { (Tone::Plain, "") };
    let used = meter(
        tone,
        &format!("Disk used on {node}"),
        capacity_bytes.saturating_sub(free_bytes),
        capacity_bytes,
    );
    let free =
        note(&format!("{remark}{} free of {}", units::bytes(free_bytes), units::bytes(capacity_bytes)));
    group("grid min-w-36 gap-1.5", vec![free, used])
}

/// A button that changes a node, for those who may.
pub(crate) fn node_button(screen: &Screen, label: &str, node: &str) -> Button {
    Button::new(label).about(node).unless(screen.rights.obstacle(Right::ManageNodes, ""))
}

/// `NAME/UID`, so that a decision never reaches a later machine of the same name.
pub(crate) fn node_id(node: &NodeView) -> String {
    format!("{}/{}", node.name, node.uid)
}

/// After a failed check, it asks for a reason first.
pub(crate) fn approve_button(screen: &Screen, node: &NodeView) -> AnyView {
    let offline = (!node.ready).then(|| format!("{} is offline.", node.name));
    let button = node_button(screen, "Approve", &node.name).icon(Icon::Check).unless(offline);
    if node.checks.as_ref().is_some_and(|report| report.finished_at.is_some() && !report.has_passed()) {
        return button.opens(&screen.here.asking("override", &node_id(node)));
    }
    let button = if node.approval == Approval::Waiting { button.primary() } else { button };
    button.does(&screen.here, Verb::Approve, &node_id(node))
}

pub(crate) fn reject_button(screen: &Screen, node: &NodeView) -> AnyView {
    let button =
        Button::new("Reject").about(&node.name).unless(screen.rights.obstacle(Right::RejectNodes, ""));
    when(node.role == Role::Worker, || button.opens(&screen.here.asking("reject", &node_id(node))))
}

pub(crate) fn drain_button(screen: &Screen, node: &NodeView) -> AnyView {
    let (here, name) = (&screen.here, node.name.as_str());
    if node.draining {
        return node_button(screen, "Stop draining", name).does(here, Verb::StopDrain, name);
    }
    node_button(screen, "Drain", name)
        .unless(screen.rights.obstacle(Right::Move, ""))
        .opens(&here.asking("drain", name))
}

pub(crate) fn cordon_button(screen: &Screen, node: &NodeView) -> AnyView {
    let (label, verb) = if node.cordoned { ("Uncordon", Verb::Uncordon) } else { ("Cordon", Verb::Cordon) };
    node_button(screen, label, &node.name).does(&screen.here, verb, &node.name)
}

//! How a node, a workload and a move look wherever they appear.

use drover_model::cluster::Disk;
use drover_model::view::{Actions, Approval, NodeView, Role, WorkloadState, WorkloadView};
use drover_model::{Key, Phase, Subject, units};
use leptos::prelude::*;

use crate::command::Verb;
use crate::rights::Right;
use crate::screen::Screen;
use crate::ui::*;

pub fn node_link(node: &str) -> AnyView {
    if node.is_empty() { muted("Not known yet") } else { link(&format!("/nodes/{node}"), name(node)) }
}

pub fn node_state(node: &NodeView) -> AnyView {
    let health = match (node.ready, node.draining, node.cordoned) {
        (false, ..) => badge(Tone::Bad, "Offline"),
        (_, true, _) => badge(Tone::Busy, "Draining"),
        (_, _, true) => badge(Tone::Warn, "Cordoned"),
        _ if node.approval == Approval::Waiting => nothing(),
        _ => badge(Tone::Good, "Ready"),
    };
    let approval = when(node.approval == Approval::Waiting, || badge(Tone::Warn, "Waiting for approval"));
    group("flex flex-wrap gap-1.5", vec![approval, health])
}

pub fn role(node: &NodeView) -> &'static str {
    match node.role {
        Role::ControlPlane => "Control plane",
        Role::Worker => "Worker",
    }
}

pub fn disk(node: &str, disk: Option<Disk>) -> AnyView {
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
pub fn node_button(screen: &Screen, label: &str, node: &str) -> Button {
    Button::new(label).about(node).unless(screen.rights.obstacle(Right::ManageNodes, ""))
}

/// The one thing most worth doing to a node.
pub fn node_action(screen: &Screen, node: &NodeView) -> AnyView {
    let (here, name) = (&screen.here, node.name.as_str());
    if node.approval == Approval::Waiting {
        node_button(screen, "Approve", name).primary().icon(Icon::Check).does(here, Verb::Approve, name)
    } else if node.draining {
        node_button(screen, "Stop draining", name).does(here, Verb::Uncordon, name)
    } else if node.cordoned {
        node_button(screen, "Uncordon", name).does(here, Verb::Uncordon, name)
    } else {
        node_button(screen, "Drain", name).opens(&here.asking("drain", name))
    }
}

/// `NAMESPACE/KIND/NAME`
pub fn workload_id(workload: &WorkloadView) -> String {
    format!("{}/{}", workload.namespace, workload.workload)
}

/// A name that leads somewhere, over a line of small print.
pub fn titled(href: &str, title: &str, about: &str) -> AnyView {
    group("grid justify-items-start", vec![link(href, span("name font-medium", title)), note(about)])
}

pub fn kind_and_namespace(namespace: &str, workload: &Subject) -> String {
    format!("{:?} in {namespace}", workload.kind)
}

pub fn workload_title(workload: &WorkloadView) -> AnyView {
    let about = kind_and_namespace(&workload.namespace, &workload.workload);
    titled(&format!("/workloads/{}", workload_id(workload)), &workload.workload.name, &about)
}

pub fn workload_state(workload: &WorkloadView) -> AnyView {
    match (&workload.migration, workload.state) {
        (Some(current), _) if !current.phase.is_final() => badge(Tone::Busy, "Moving"),
        (_, WorkloadState::Running) => badge(Tone::Good, "Running"),
        (_, WorkloadState::Starting) => badge(Tone::Warn, "Starting"),
        (_, WorkloadState::Crashing) => badge(Tone::Bad, "Crashing"),
        (_, WorkloadState::Stopped) => badge(Tone::Plain, "Stopped"),
        (_, WorkloadState::Stranded) => badge(Tone::Bad, "Node offline"),
    }
}

/// What its volumes hold, if all have been measured.
pub fn used_bytes(workload: &WorkloadView) -> Option<u64> {
    workload.claims.iter().map(|claim| claim.used_bytes).sum()
}

pub fn requested_bytes(workload: &WorkloadView) -> u64 {
    workload.claims.iter().map(|claim| claim.requested_bytes).sum()
}

pub fn size(used: Option<u64>, requested: u64) -> AnyView {
    match used {
        Some(used) => figure(&units::bytes(used)),
        None => span("figure whitespace-nowrap text-muted", &format!("{} claimed", units::bytes(requested))),
    }
}

/// Move, or the way to the move that has its lock.
pub fn workload_action(screen: &Screen, workload: &WorkloadView, style: fn(Button) -> Button) -> AnyView {
    let (namespace, name) = (&workload.namespace, &workload.workload.name);
    if let Some(current) = &workload.migration {
        let label = if current.phase == Phase::Failed { "See failed move" } else { "See move" };
        return Button::new(label)
            .about(&format!("of {name}"))
            .goes_to(&format!("/migrations/{namespace}/{}", current.name));
    }
    let button = Button::new("Move")
        .icon(Icon::Arrow)
        .about(name)
        .unless(screen.rights.obstacle(Right::Move, namespace));
    style(button).opens(&screen.here.asking("move", &workload_id(workload)))
}

pub fn phase_badge(phase: Phase) -> AnyView {
    let tone = match phase {
        Phase::Succeeded => Tone::Good,
        Phase::Failed => Tone::Bad,
        Phase::Cancelled => Tone::Plain,
        Phase::Synced => Tone::Warn,
        _ => Tone::Busy,
    };
    badge(tone, &format!("{phase:?}"))
}

pub fn route(source: &str, target: &str) -> AnyView {
    let arrow = group("text-muted", vec![icon(Icon::Arrow), span("sr-only", " to ")]);
    group("flex flex-wrap items-center gap-x-1.5", vec![node_link(source), arrow, node_link(target)])
}

/// The button that a waiting move is waiting for.
pub fn move_action(screen: &Screen, key: &Key, actions: &Actions) -> AnyView {
    let button =
        |label| Button::new(label).primary().unless(screen.rights.obstacle(Right::Control, &key.namespace));
    if actions.cutover {
        button("Cut over").opens(&screen.here.asking("cutover", &key.to_string()))
    } else if actions.retry {
        button("Retry").icon(Icon::Retry).does(&screen.here, Verb::Retry, &key.to_string())
    } else {
        nothing()
    }
}

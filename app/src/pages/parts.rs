//! How a workload and a move look wherever they appear.

use drover_model::rights::Right;
use drover_model::view::{Actions, WorkloadState, WorkloadView};
use drover_model::{Key, Phase, Subject, units};
use leptos::prelude::*;

pub(crate) use super::node_parts::*;
use crate::command::Verb;
use crate::screen::Screen;
use crate::ui::*;

/// `NAMESPACE/KIND/NAME`
pub(crate) fn workload_id(workload: &WorkloadView) -> String {
    format!("{}/{}", workload.namespace, workload.workload)
}

/// A name that leads somewhere, over a line of small print.
pub(crate) fn titled(href: &str, title: &str, about: &str) -> AnyView {
    group("grid justify-items-start", vec![link(href, span("name font-medium", title)), note(about)])
}

pub(crate) fn kind_and_namespace(namespace: &str, workload: &Subject) -> String {
    format!("{:?} in {namespace}", workload.kind)
}

pub(crate) fn workload_title(workload: &WorkloadView) -> AnyView {
    let about = kind_and_namespace(&workload.namespace, &workload.workload);
    titled(&format!("/workloads/{}", workload_id(workload)), &workload.workload.name, &about)
}

pub(crate) fn workload_state(workload: &WorkloadView) -> AnyView {
    match (&workload.migration, workload.state) {
        (Some(current), _) if !current.phase.is_final() => badge(Tone::Busy, "Moving"),
        _ if workload.archiving.is_some() && workload.state != WorkloadState::Stranded => {
            badge(Tone::Busy, "Archiving")
        }
        (_, WorkloadState::Running) => badge(Tone::Good, "Running"),
        (_, WorkloadState::Starting) => badge(Tone::Warn, "Starting"),
        (_, WorkloadState::Crashing) => badge(Tone::Bad, "Crashing"),
        (_, WorkloadState::Stopped) => badge(Tone::Plain, "Stopped"),
        (_, WorkloadState::Stranded) => badge(Tone::Bad, "Node offline"),
    }
}

/// What its volumes hold, if all have been measured.
pub(crate) fn used_bytes(workload: &WorkloadView) -> Option<u64> {
    workload.claims.first()?;
    workload.claims.iter().map(|claim| claim.used_bytes).sum()
}

pub(crate) fn requested_bytes(workload: &WorkloadView) -> u64 {
    workload.claims.iter().map(|claim| claim.requested_bytes).sum()
}

pub(crate) fn size(used: Option<u64>, requested: u64) -> AnyView {
    match used {
        Some(used) => figure(&units::bytes(used)),
        None if requested == 0 => muted("Not measured"),
        None => span("figure whitespace-nowrap text-muted", &format!("{} claimed", units::bytes(requested))),
    }
}

/// Move, or the way to the move that has its lock.
pub(crate) fn workload_action(
    screen: &Screen,
    workload: &WorkloadView,
    style: fn(Button) -> Button,
) -> AnyView {
    let (namespace, name) = (&workload.namespace, &workload.workload.name);
    if let Some(current) = &workload.migration {
        let label = if current.phase == Phase::Failed { "See failed move" } else { "See move" };
        return Button::new(label)
            .about(&format!("of {name}"))
            .goes_to(&format!("/migrations/{namespace}/{}", current.name));
    }
    if let Some(record) = &workload.archiving {
        return Button::new("See archive")
            .about(&format!("of {name}"))
            .goes_to(&format!("/archives/{namespace}/{record}"));
    }
    let button = Button::new("Move")
        .icon(Icon::Arrow)
        .about(name)
        .unless(screen.rights.obstacle(Right::Move, namespace));
    style(button).opens(&screen.here.asking("move", &workload_id(workload)))
}

pub(crate) fn phase_badge(phase: Phase) -> AnyView {
    let tone = match phase {
        Phase::Succeeded => Tone::Good,
        Phase::Failed => Tone::Bad,
        Phase::Cancelled => Tone::Plain,
        Phase::Synced => Tone::Warn,
        _ => Tone::Busy,
    };
    badge(tone, &format!("{phase:?}"))
}

pub(crate) fn route(source: &str, target: &str) -> AnyView {
    let arrow = group("text-muted", vec![icon(Icon::Arrow), span("sr-only", " to ")]);
    group("flex flex-wrap items-center gap-x-1.5", vec![node_link(source), arrow, node_link(target)])
}

/// The button that a waiting move is waiting for.
pub(crate) fn move_action(screen: &Screen, key: &Key, actions: &Actions) -> AnyView {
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

//! Confirmations of what stops a workload, deletes data or empties a node.

use drover_model::kept::KeptCopy;
use drover_model::operations::drain::Drain;
use drover_model::view::{MigrationView, WorkloadState};
use drover_model::{Migration, Problem, units};
use leptos::prelude::*;

use super::ask::input;
use crate::command::Verb;
use crate::format::counted;
use crate::pages::node::drain_items;
use crate::screen::{Input, Screen};
use crate::ui::*;

pub(super) fn cancel(screen: &Screen, view: &MigrationView, objection: Option<&Problem>) -> AnyView {
    let Migration { spec, status, .. } = &view.migration;
    let (source, target) =
        (if status.source_node.is_empty() { "its node" } else { &status.source_node }, &spec.target_node);
    let fate = match view.workload_state {
        Some(WorkloadState::Stranded) => {
            format!("The workload stays with {source}, which is offline. Drover cannot see its data.")
        }
        _ if status.down_since.is_some() => {
            format!("The workload is down, and stays so until its pin is changed back to {source}.")
        }
        _ if view.migration.is_disrupting() => format!("The workload is started again on {source}."),
        _ => format!("The workload stays as it is on {source}."),
    };
    let staged = match objection {
        Some(objection) => {
            callout(Tone::Warn, &format!("What was copied to {target} is kept."), &objection.message)
        }
        None => note(&format!(
            "What was copied to {target} is deleted once Drover has seen a better copy, and is kept otherwise."
        )),
    };
    let body = vec![paragraph(&fate), staged, note("This move cannot be resumed afterwards.")];
    let title = format!("Cancel the move of {}?", spec.workload.name);
    question(&screen.here, &title, body, Verb::Cancel, Button::new("Cancel the move").danger())
}

pub(super) fn cutover(screen: &Screen, view: &MigrationView) -> AnyView {
    let Migration { spec, status, .. } = &view.migration;
    let (source, target) = (&status.source_node, &spec.target_node);
    let outage = maybe(status.expected_outage_seconds, |seconds| {
        let title = format!("Expect an outage of about {}.", units::duration(seconds));
        callout(Tone::Warn, &title, "It is longer if the workload is slow to stop or to start.")
    });
    let body = vec![
        paragraph(&format!(
            "The workload stops on {source}, its last changes are copied and verified, and it starts on {target}."
        )),
        outage,
    ];
    let title = format!("Cut {} over to {target}?", spec.workload.name);
    question(&screen.here, &title, body, Verb::Cutover, Button::new("Stop and cut over").primary())
}

pub(super) fn discard(
    screen: &Screen,
    copy: &KeptCopy,
    objection: Option<&Problem>,
    is_node_removed: bool,
) -> AnyView {
    let size = copy.bytes.map_or("its files".into(), units::bytes);
    let consequence = match is_node_removed {
        true => format!(
            "{} was removed, so Drover only forgets this copy. Its folder stays on that disk.",
            copy.node
        ),
        false => format!("This deletes {size} from {}, and cannot be undone.", copy.node),
    };
    let safeguard = objection
        .map_or("Drover first looks for a better copy, and refuses if it sees none.", |it| &it.message);
    let body = vec![
        callout(Tone::Bad, &consequence, safeguard),
        facts(vec![("Copy of", name(&copy.claim.to_string())), ("Folder", span("name text-xs", &copy.path))]),
        when(objection.is_some(), || input(&Input::last_copy())),
    ];
    let confirm =
        Button::new("Delete this copy").danger().unless(copy.in_use.as_ref().map(ToString::to_string));
    question(&screen.here, &format!("Discard the copy on {}?", copy.node), body, Verb::Discard, confirm)
}

pub(super) fn drain(screen: &Screen, drain: &Drain) -> AnyView {
    let consequence = match drain.remaining.len() {
        0 => "Drover cordons the node, so that it takes no new pods. It has no stateful workloads to move."
            .into(),
        count => format!(
            "Drover cordons the node, so that it takes no new pods. Then it moves {}, one at a time and each with a short outage.",
            counted(count, "workload")
        ),
    };
    let body = vec![paragraph(&consequence), drain_items(drain), note("Other pods stay where they are.")];
    question(
        &screen.here,
        &format!("Drain {}?", drain.node),
        body,
        Verb::Drain,
        Button::new("Cordon and drain").primary(),
    )
}

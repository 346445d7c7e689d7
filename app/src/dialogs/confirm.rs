//! Confirmations of what stops a workload, deletes data or empties a node.

use drover_model::drain::Drain;
use drover_model::kept::KeptCopy;
use drover_model::view::MigrationView;
use drover_model::{Migration, units};
use leptos::prelude::*;

use crate::command::Verb;
use crate::format::counted;
use crate::pages::node::drain_items;
use crate::screen::Screen;
use crate::ui::*;

pub fn cancel(screen: &Screen, view: &MigrationView) -> AnyView {
    let Migration { spec, status, .. } = &view.migration;
    let source = if status.source_node.is_empty() { "its node" } else { &status.source_node };
    let fate = if view.migration.is_disrupting() { "is started again" } else { "stays as it is" };
    let body = vec![
        paragraph(&format!("The workload {fate} on {source}, with all its data.")),
        note(&format!(
            "What was copied to {} is never used. This move cannot be resumed afterwards.",
            spec.target_node
        )),
    ];
    let title = format!("Cancel the move of {}?", spec.workload.name);
    question(&screen.here, &title, body, Verb::Cancel, Button::new("Cancel the move").danger())
}

pub fn cutover(screen: &Screen, view: &MigrationView) -> AnyView {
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

pub fn discard(screen: &Screen, copy: &KeptCopy) -> AnyView {
    let size = copy.bytes.map_or("its files".into(), units::bytes);
    let consequence = format!("This deletes {size} from {}, and cannot be undone.", copy.node);
    let body = vec![
        callout(
            Tone::Bad,
            &consequence,
            "No claim uses this copy. If the workload has been deleted or restored since, it may have writes that exist nowhere else.",
        ),
        facts(vec![("Copy of", name(&copy.claim.to_string())), ("Folder", span("name text-xs", &copy.path))]),
    ];
    let confirm =
        Button::new("Delete this copy").danger().unless(copy.in_use.as_ref().map(ToString::to_string));
    question(&screen.here, &format!("Discard the copy on {}?", copy.node), body, Verb::Discard, confirm)
}

pub fn drain(screen: &Screen, drain: &Drain) -> AnyView {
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

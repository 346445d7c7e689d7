//! Confirmations of a cancel and of a cutover.

use drover_model::view::{MigrationView, WorkloadState};
use drover_model::{Migration, units};
use leptos::prelude::*;

use crate::actions::moves::{CancelMove, CutOver};
use crate::address::use_address;
use crate::data::{CancelDialog, parse_key};
use crate::dialogs::Asking;
use crate::live::{Data, With};
use crate::queries;
use crate::ui::*;

fn subject_of(record: &drover_model::Migration) -> String {
    format!("{} in {}", record.spec.workload.name, record.meta.namespace)
}

#[component]
pub(crate) fn Cancel(migration: String) -> AnyView {
    let then_move = Some(use_address().read().get("then").to_owned()).filter(|workload| !workload.is_empty());
    let label = if then_move.is_some() { "Cancel, and choose a node" } else { "Cancel the move" };
    view! {
        <Asking query=queries::Cancel(parse_key(&migration)) let:dialog>
            <Question
                title=format!("Cancel the move of {}?", subject_of(&dialog.once().view.migration))
                call=Call::new(CancelMove { migration: migration.clone(), then_move: then_move.clone() })
                confirm=view! { <Button label danger=true /> }
            >
                <With data=dialog let:dialog><Aftermath dialog /></With>
                <Note text="This move cannot be resumed afterwards." />
            </Question>
        </Asking>
    }
    .erase()
}

#[component]
fn Aftermath<'a>(dialog: &'a CancelDialog) -> AnyView {
    let record @ Migration { spec, status, .. } = &dialog.view.migration;
    let (source, target) =
        (if status.source_node.is_empty() { "its node" } else { &status.source_node }, &spec.target_node);
    let fate = match dialog.view.workload_state {
        Some(WorkloadState::Stranded) => {
            format!("The workload stays with {source}, which is offline. Drover cannot see its data.")
        }
        _ if status.down_since.is_some() => {
            format!("The workload is down, and stays so until its pin is changed back to {source}.")
        }
        _ if record.is_disrupting() => format!("The workload is started again on {source}."),
        _ => format!("The workload stays as it is on {source}."),
    };
    let staged = match &dialog.objection {
        Some(objection) => {
            let title = format!("What was copied to {target} is kept.");
            view! { <Callout tone=Tone::Warn title detail=&objection.message /> }.erase()
        }
        None => {
            let text = format!(
                "What was copied to {target} is deleted once Drover has seen a better copy, and is kept otherwise."
            );
            view! { <Note text /> }.erase()
        }
    };
    view! { <Paragraph>{fate}</Paragraph> {staged} }.erase()
}

#[component]
pub(crate) fn Cutover(migration: String) -> AnyView {
    view! { <Asking query=queries::Cutover(parse_key(&migration)) let:view><CutoverQuestion view /></Asking> }
        .erase()
}

#[component]
fn CutoverQuestion(view: Data<MigrationView>) -> AnyView {
    let Migration { meta, spec, status, .. } = &view.once().migration;
    let (source, target) = (&status.source_node, &spec.target_node);
    let outage = |view: &MigrationView| {
        view.migration.status.expected_outage_seconds.map(|seconds| {
            let title = format!("Expect an outage of about {}.", units::duration(seconds));
            view! { <Callout tone=Tone::Warn title detail="It is longer if the workload is slow to stop or to start." /> }
        })
    };
    view! {
        <Question
            title=format!("Cut {} over to {target}?", subject_of(&view.once().migration))
            call=Call::new(CutOver { migration: meta.key().to_string() })
            confirm=view! { <Button label="Stop and cut over" primary=true /> }
        >
            <Paragraph>
                {format!("The workload stops on {source}, its last changes are copied and verified, and it starts on {target}.")}
            </Paragraph>
            <With data=view children=outage />
        </Question>
    }
    .erase()
}

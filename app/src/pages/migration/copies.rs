//! The two ends of a move, and which of them holds the data that counts.

use drover_model::kept::KeptCopy;
use drover_model::migration::Side;
use drover_model::view::{MigrationView, WorkloadState};
use drover_model::{Migration, Phase};
use leptos::prelude::*;

use crate::data::MigrationPage;
use crate::ui::*;
use crate::widgets::NodeLink;

#[component]
pub(super) fn Copies<'a>(page: &'a MigrationPage) -> AnyView {
    view! {
        <Group class="grid grid-cols-1 gap-3">
            <Group class="grid grid-cols-1 gap-2 md:grid-cols-[minmax(0,1fr)_auto_minmax(0,1fr)] md:gap-3">
                <End page side=Side::Source />
                <Group class="onward text-muted"><Glyph icon=Icon::Arrow /></Group>
                <End page side=Side::Target />
            </Group>
            {page.superseded.then(|| view! { <Callout tone=Tone::Plain title=whereabouts(page) /> })}
        </Group>
    }
    .erase()
}

#[component]
fn End<'a>(page: &'a MigrationPage, side: Side) -> AnyView {
    let Migration { spec, status, .. } = &page.view.migration;
    let (label, node) = match side {
        Side::Source => ("Source", &status.source_node),
        Side::Target => ("Target", &spec.target_node),
    };
    let (class, tone, icon, word, remark) = if side == status.true_copy && !page.superseded {
        let (tone, news) = workload_news(&page.view);
        let remark = view! { <Mark tone icon=tone.icon() /> {news} }.erase();
        ("card true-copy grid content-start gap-3 p-4", Tone::Good, Icon::Safe, "True copy", remark)
    } else {
        let (word, text) = other_copy(page, side);
        ("card grid content-start gap-3 p-4", Tone::Plain, Icon::Disk, word, view! { <Muted text /> }.erase())
    };
    let content = view! {
        <Group class="flex items-center gap-3">
            <Tile tone icon />
            <Group class="min-w-0 flex-1"><Note text=label /> <Group class="text-base font-medium"><NodeLink node /></Group></Group>
            <Badge tone word />
        </Group>
        <Group class="flex gap-2 text-[13px]">{remark}</Group>
    };
    view! { <section class=class aria-label=label>{content.erase()}</section> }.into_any()
}

/// A word and a sentence for the end that the workload does not use.
fn other_copy(page: &MigrationPage, side: Side) -> (&'static str, &'static str) {
    let (status, restores) =
        (&page.view.migration.status, page.view.migration.operation().reads_earlier_copy());
    let is_on_side = |copy: &&KeptCopy| {
        status.volumes.iter().any(|it| it.source_volume == copy.volume) == (side == Side::Source)
    };
    let kept = page.view.kept.iter().find(is_on_side);
    let has_volume = status.volumes.iter().any(|volume| volume.target_volume.is_some());
    match (side, status.phase) {
        _ if side == status.true_copy => ("Superseded", "The claim no longer uses this copy."),
        (Side::Source, phase) if kept.is_some() || !phase.is_final() => match restores {
            true => ("Kept", "It has the writes that the restored copy lacks."),
            false => ("Kept", "The data as it was at the switch. Nothing writes to it."),
        },
        (Side::Source, _) => ("Not kept", "This copy has been discarded, or put to another use."),
        (Side::Target, _) if !has_volume => ("Empty", "Nothing has been copied here."),
        (Side::Target, Phase::Synced) if restores => {
            ("Restored", "It equals the copy that was chosen, and is not in use yet.")
        }
        (Side::Target, Phase::Synced) => ("In sync", "It follows the source, and is not in use yet."),
        (Side::Target, Phase::Failed) if status.is_resumable() => {
            ("Partial", "What was copied stays, and a retry goes on from it.")
        }
        (Side::Target, phase) if !phase.is_final() => {
            ("Filling", "Nothing uses it until it is complete and verified.")
        }
        (Side::Target, _) if kept.is_some() => {
            ("Incomplete", "No better copy was seen, so it is kept. It may be torn.")
        }
        (Side::Target, _) => ("Not used", "The workload never ran on this copy."),
    }
}

pub(super) fn whereabouts(page: &MigrationPage) -> String {
    match (&page.view.data_node, page.superseded, page.view.migration.status.true_copy) {
        (None, true, _) => "The claim has been deleted since this move.".into(),
        (None, false, _) => "The move has not touched it.".into(),
        (Some(node), true, _) => {
            format!("The claim has had another volume since this move. Its data is now on {node}.")
        }
        (Some(node), false, Side::Source) => format!("It is on {node}, where Drover has not changed it."),
        (Some(node), false, Side::Target) => format!("It is on {node}, complete and verified."),
    }
}

/// Whether the workload runs, as last observed.
pub(super) fn workload_news(view: &MigrationView) -> (Tone, String) {
    let node = view.data_node.as_deref().unwrap_or_default();
    let trouble = view.pods.iter().find_map(|pod| pod.trouble.as_deref()).unwrap_or_default();
    match view.workload_state {
        None => (Tone::Plain, "The workload's state is not known.".into()),
        Some(WorkloadState::Stranded) => {
            (Tone::Bad, format!("Nothing is known of the workload, since {node} is offline."))
        }
        Some(WorkloadState::Crashing) => {
            (Tone::Bad, format!("The workload is crashing on {node}. {trouble}"))
        }
        Some(WorkloadState::Running) => (Tone::Good, format!("The workload is running on {node}.")),
        Some(_) if !view.edits().is_empty() && view.migration.status.phase.is_final() => {
            (Tone::Bad, format!("The workload is down, since its pin keeps it off {node}."))
        }
        Some(_) if view.migration.is_disrupting() => {
            (Tone::Warn, "The workload is down for the switch.".into())
        }
        Some(WorkloadState::Starting) => {
            (Tone::Warn, format!("The workload is not ready on {node}. {trouble}"))
        }
        Some(WorkloadState::Stopped) => (Tone::Plain, "The workload is stopped.".into()),
    }
}

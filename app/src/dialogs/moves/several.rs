//! Sends the selected workloads to one node.

use drover_model::view::WorkloadView;
use leptos::prelude::*;

use super::{MoveOptions, TargetChoice, Targets};
use crate::actions::moves;
use crate::address::use_address;
use crate::data::{SeveralDialog, workload_id};
use crate::dialogs::Asking;
use crate::format::counted;
use crate::live::{Data, With};
use crate::queries;
use crate::ui::*;
use crate::widgets::WorkloadSize;

/// `workloads` has their ids between commas.
#[component]
pub(crate) fn MoveSeveral(workloads: String) -> AnyView {
    let query =
        queries::MoveSeveral(workloads.split(',').filter(|id| !id.is_empty()).map(Into::into).collect());
    view! { <Asking query let:dialog><SeveralQuestion dialog /></Asking> }.erase()
}

#[component]
fn SeveralQuestion(dialog: Data<SeveralDialog>) -> AnyView {
    // One that was left out does not join in while the admin is about to confirm the rest.
    let dialog = Data::new(move |before: Option<&SeveralDialog>| {
        let mut now = SeveralDialog::clone(&dialog.get());
        let earlier = before.iter().flat_map(|it| &it.left_out);
        for (id, _) in earlier {
            if now.workloads.extract_if(.., |it| workload_id(it) == *id).count() > 0 {
                now.left_out.push((id.clone(), "It can be moved again now. Select it anew for that.".into()));
            }
        }
        now
    });
    let here = use_address();
    let chosen = dialog.map(move |it| it.targets.iter().position(|node| node == here.read().get("to")));
    let targets = move |dialog: &SeveralDialog| {
        let chosen = *chosen.get();
        let choice = |(place, node): (usize, &String)| {
            view! { <TargetChoice node is_chosen={Some(place) == chosen} /> }.erase()
        };
        view! { <Targets choices=dialog.targets.iter().enumerate().map(choice).collect() chosen /> }.erase()
    };
    let confirm = move |dialog: &SeveralDialog| {
        let to = chosen.get().and_then(|place| dialog.targets.get(place));
        let unless = match to {
            _ if dialog.workloads.is_empty() => Some("None of them can be moved now".into()),
            None => Some("Choose a node first".into()),
            Some(_) => None,
        };
        view! {
            <Hidden name="to" value=to.cloned().unwrap_or_default() />
            <Button label=to.map_or("Move".into(), |to| format!("Move to {to}")) primary=true unless />
        }
        .erase()
    };
    let title = view! { <With data=dialog let:it>{format!("Move {}", counted(it.workloads.len(), "workload"))}</With> };
    view! {
        <Question title call={Call::to::<moves::MoveSeveral>()} confirm=view! { <With data=dialog children=confirm /> }>
            <With data=dialog let:dialog><Selected dialog /></With>
            <With data=dialog children=targets />
            <Note text="Each is checked and moved by itself, with a short outage of its own. Any that cannot go there stays, and you are told why." />
            <MoveOptions />
        </Question>
    }
    .erase()
}

#[component]
fn Selected<'a>(dialog: &'a SeveralDialog) -> AnyView {
    let line = |workload: &WorkloadView| {
        view! {
            <Group class="flex items-baseline gap-4 px-4 py-2">
                <Hidden name="workloads[]" value=workload_id(workload) />
                <Group class="min-w-0 flex-1"><Name text=&workload.workload.name /> <Muted text=format!(" in {}", workload.namespace) /></Group>
                <Muted text=format!("on {}", workload.node) />
                <WorkloadSize workload />
            </Group>
        }
        .erase()
    };
    let left_out = |(id, detail): &(String, String)| {
        view! { <Callout tone=Tone::Warn title=format!("{id} is left out.") detail /> }
    };
    view! {
        {(!dialog.workloads.is_empty()).then(|| view! { <Card>{Vec::from_iter(dialog.workloads.iter().map(line))}</Card> })}
        {Vec::from_iter(dialog.left_out.iter().map(left_out))}
    }
    .erase()
}

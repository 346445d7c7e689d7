//! Discarding kept copies.

use drover_model::units;
use leptos::prelude::*;

use super::Asking;
use crate::actions::copies::DiscardCopy;
use crate::data::DiscardDialog;
use crate::live::{Data, When, With};
use crate::queries;
use crate::ui::*;

#[component]
pub(super) fn Discard(volume: String) -> AnyView {
    view! { <Asking query=queries::Discard(volume) let:dialog><DiscardQuestion dialog /></Asking> }.erase()
}

#[component]
fn DiscardQuestion(dialog: Data<DiscardDialog>) -> AnyView {
    let copy = &dialog.once().copy;
    let consequence = |DiscardDialog { copy, objection, is_node_removed }: &DiscardDialog| {
        let (node, size) = (&copy.node, copy.used_bytes.map_or("its files".into(), units::bytes));
        let title = match is_node_removed {
            true => format!(
                "{node} was removed, so Drover only forgets this copy. Its folder stays on that disk."
            ),
            false => format!("This deletes {size} from {node}, and cannot be undone."),
        };
        let safeguard = "Drover first looks for a better copy, and refuses if it sees none.";
        view! { <Callout tone=Tone::Bad title detail=objection.as_ref().map_or(safeguard, |it| &it.message) /> }.erase()
    };
    let confirm = view! {
        <With data=dialog let:it>
            <Button label="Delete this copy" danger=true unless=it.copy.in_use.as_ref().map(ToString::to_string) />
        </With>
    };
    view! {
        <Question title=format!("Discard the copy on {}?", copy.node) call={Call::to::<DiscardCopy>().with("volume", &copy.volume)} confirm>
            <With data=dialog children=consequence />
            <Terms>
                <Fact label="Copy of"><Name text=copy.claim.to_string() /></Fact>
                <Fact label="Folder"><Span class="name text-xs" text=&copy.path /></Fact>
            </Terms>
            <When test=dialog.map(|it| it.objection.is_some())><LastCopyConsent required=true /></When>
        </Question>
    }
    .erase()
}

#[component]
pub(super) fn LastCopyConsent(required: bool) -> AnyView {
    let detail = "Unless a better one comes back, its data is lost for good.";
    view! { <Checkbox name="last_copy" label="Delete the last reachable copy" detail required /> }.erase()
}

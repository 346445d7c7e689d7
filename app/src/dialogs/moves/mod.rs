//! Starting and steering moves.

mod control;
mod plan;
mod several;

use std::sync::Arc;

use drover_model::migration::Accept;
use leptos::prelude::*;

pub(super) use self::control::{Cancel, Cutover};
pub(super) use self::plan::Move;
pub(super) use self::several::MoveSeveral;
use crate::actions::moves::{ARCHIVE_SECRET, ARCHIVE_STORE, LIMIT};
use crate::format::counted;
use crate::live::{Data, When};
use crate::ui::*;

/// Targets beyond these are folded away.
const TARGETS_SHOWN: usize = 5;

/// A checkbox for each obstacle that the admin may accept.
#[component]
pub(super) fn Acceptances(offered: Data<Vec<Accept>>, required: bool) -> AnyView {
    let checkbox = |obstacle: Accept| {
        view! {
            <When test=offered.map(move |all| all.contains(&obstacle))>
                <Checkbox name="accept[]" value=obstacle.word() label=format!("Accept {}", obstacle.word()) detail=obstacle.consequence() required />
            </When>
        }
    };
    Vec::from(Accept::ALL.map(checkbox)).erase()
}

/// `limit` follows the field of the rate limit.
#[component]
fn MoveOptions(#[prop(optional)] limit: RwSignal<String>) -> AnyView {
    let pair = "grid items-start gap-4 sm:grid-cols-[minmax(0,1fr)_10.5rem]";
    view! {
        <Group class="grid gap-4 sm:gap-2">
            <Group class=pair>
                <Group class="sm:mt-5">
                    <Checkbox name="options[hold]" label="Hold before the cutover" detail="Keep the copy in sync until you say so." />
                </Group>
                <TextField field=&LIMIT label="Rate limit, per second" example="None, or 64MiB" typed=limit />
            </Group>
            <Checkbox name="options[track_writes]" label="Track writes" detail="Keep the outage short however large a busy file is. It needs a privileged pod." />
            <MoreFields label="Take an archive first">
                <Group class=pair>
                    <TextField field=&ARCHIVE_STORE label="Store" example="None, file:///srv/archives or s3://bucket" />
                    <TextField field=&ARCHIVE_SECRET label="Secret with S3's keys" example="None" />
                </Group>
            </MoreFields>
        </Group>
    }
    .erase()
}

/// `choices` are [`TargetChoice`]s, and `chosen` is the place of the chosen one among them.
#[component]
pub(super) fn Targets(choices: Vec<AnyView>, chosen: Option<usize>) -> AnyView {
    let mut choices = choices;
    let rest = choices.split_off(choices.len().min(TARGETS_SHOWN));
    let (label, open) = (counted(rest.len(), "more node"), chosen >= Some(TARGETS_SHOWN));
    choices.push((!rest.is_empty()).then(|| view! { <Folded label open>{rest}</Folded> }).erase());
    view! { <nav aria-label="Target" class="grid grid-cols-1 gap-1.5">{choices}</nav> }.into_any()
}

/// The choice is part of the address. An empty name stands for any node. The children follow the name.
#[component]
pub(super) fn TargetChoice<'a>(
    node: &'a str,
    #[prop(optional, into)] about: String,
    is_chosen: bool,
    #[prop(optional)] children: Content,
) -> AnyView {
    let (class, text) =
        if node.is_empty() { ("font-medium", "Any node") } else { ("name font-medium", node) };
    let face = view! {
        <Group class="grid min-w-0 flex-1"><Span class text /> <Note text=about /></Group>
        {children.view()}
    };
    let node = node.to_owned();
    let href = href(Arc::new(move |here| here.with("to", &node)));
    view! { <a class="choice" href=href aria-current=is_chosen.then_some("true") data-noscroll=true>{face.erase()}</a> }
        .into_any()
}

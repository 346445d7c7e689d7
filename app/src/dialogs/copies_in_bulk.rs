//! Discarding the kept copies of a node, of a workload, or of some age.

use std::sync::Arc;

use drover_model::kept::KeptCopy;
use drover_model::units;
use leptos::prelude::*;

use super::not_possible;
use crate::actions::copies::DiscardCopies;
use crate::address::use_address;
use crate::data::{Candidate, DiscardSeveralDialog, Fate};
use crate::format::relative;
use crate::live::{Data, Each, Live, When, With, use_clock};
use crate::queries;
use crate::ui::*;

const AGES: &[Filter] = &[("Any age", ""), ("Over a day", "1"), ("Over a week", "7"), ("Over 30 days", "30")];

#[component]
pub(super) fn DiscardSeveral(scope: String) -> AnyView {
    let here = use_address();
    let query =
        move || queries::DiscardSeveral((scope.clone(), here.read().get("older").parse().unwrap_or(0)));
    view! { <Live query refused=not_possible let:dialog><SeveralQuestion dialog /></Live> }.erase()
}

#[component]
fn SeveralQuestion(dialog: Data<DiscardSeveralDialog>) -> AnyView {
    let rows = dialog.map(|it| it.candidates.clone());
    // A copy that appears while the admin reads the list is not ticked for them.
    let ticked = Data::new(move |before: Option<&(u64, Arc<Vec<Candidate>>)>| {
        let days = dialog.get().days;
        before.filter(|(then, _)| *then == days).cloned().unwrap_or_else(|| (days, rows.get()))
    });
    let here = use_address();
    let unticked = StoredValue::new(Vec::new());
    let remember = move |event| {
        if !event_target_checked(&event) {
            unticked.write_value().push(event_target_value(&event));
        }
    };
    let line = move |candidate: &Candidate| {
        // Nor is one that the page's search hides.
        let KeptCopy { claim, node, .. } = &candidate.copy;
        let search = here.read_untracked().get("q").to_lowercase();
        let is_shown = search.split_whitespace().all(|word| format!("{claim} {node}").contains(word));
        let is_spared = unticked.read_value().contains(&candidate.copy.volume);
        let checked =
            is_shown && !is_spared && ticked.get().1.iter().any(|it| it.copy.volume == candidate.copy.volume);
        view! { <div on:change=remember><CandidateLine candidate checked /></div> }.into_any()
    };
    let confirm = |any: &bool| {
        view! { <Button label="Delete the ticked copies" danger=true unless=(!any).then(|| "None matches".into()) /> }
    };
    let more = |more: &usize| {
        (*more > 0)
            .then(|| view! { <Note text=format!("{more} older ones are listed once these are gone.") /> })
    };
    view! {
        <Question title="Discard kept copies?" call={Call::to::<DiscardCopies>()} confirm=view! { <With data=rows.has_any() children=confirm /> }>
            <Callout tone=Tone::Bad title="This cannot be undone." detail="Drover first looks for a better copy of each, and keeps it if it sees none." />
            <Group class="flex"><QueryTabs label="Age" parameter="older" tabs=AGES /></Group>
            <When test=rows.has_any() otherwise=|| view! { <Note text="No kept copy matches." /> }>
                <Card><Each rows children=line /></Card>
            </When>
            <With data=dialog.map(|it| it.more) children=more />
        </Question>
    }
    .erase()
}

#[component]
fn CandidateLine<'a>(candidate: &'a Candidate, checked: bool) -> AnyView {
    let Candidate { copy, fate } = candidate;
    let (label, value) = (format!("{} on {}", copy.claim, copy.node), &copy.volume);
    let age = copy.kept_at.map(|time| format!("kept {}", relative(time, use_clock().get_untracked())));
    let facts = Vec::from_iter([copy.used_bytes.map(units::bytes), age].into_iter().flatten()).join(", ");
    let line = match fate {
        Fate::Goes => view! { <Checkbox name="volumes[]" value label detail=facts checked /> }.erase(),
        Fate::Last(why) => {
            let detail = format!("{why} If you tick it, its data may be lost for good.");
            view! { <Checkbox name="last_copies[]" value label=format!("{label}, the last reachable copy") detail /> }.erase()
        }
        Fate::Stays(why) => view! { <Titled title=label about=why /> }.erase(),
    };
    view! { <Group class="px-4 py-2.5">{line}</Group> }.erase()
}

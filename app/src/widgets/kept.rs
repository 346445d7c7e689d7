//! The copies that moves have left behind.

use drover_model::kept::KeptCopy;
use drover_model::rights::Right;
use drover_model::{Timestamp, units};
use leptos::prelude::*;

use super::{Measured, NodeLink};
use crate::format::relative;
use crate::live::{Data, Each, When, With, clock_while, lacks};
use crate::ui::*;

pub(crate) const ABOUT_KEPT_COPIES: &str =
    "A move never deletes the data it leaves. A copy takes up disk until you discard it.";
const COLUMNS: &[Column] =
    &[("Copy of", "name"), ("State", ""), ("Node", "node"), ("Size", "size"), ("Kept", "kept")];

/// It shows nothing if there are none. With a `scope`, it offers to discard those of `node/NAME` or `workload/ID`.
#[component]
pub(crate) fn KeptSection(
    rows: Data<Vec<KeptCopy>>,
    #[prop(optional)] scope: Option<Data<String>>,
) -> AnyView {
    let in_bulk =
        |scope: &String| view! { <Group class="flex"><DiscardSeveralButton scope /></Group> }.erase();
    view! {
        <When test=rows.has_any()>
            <Section title="Kept copies" about=ABOUT_KEPT_COPIES>
                <KeptTable rows />
                {scope.map(|data| view! { <With data children=in_bulk /> })}
            </Section>
        </When>
    }
    .erase()
}

#[component]
pub(crate) fn DiscardSeveralButton<'a>(scope: &'a str) -> AnyView {
    view! { <Button label="Discard several" icon=Icon::Discard does=ask("discard-several", scope) /> }.erase()
}

#[component]
pub(crate) fn KeptTable(rows: Data<Vec<KeptCopy>>, #[prop(optional)] sortable: bool) -> AnyView {
    view! { <Table columns=COLUMNS sortable><Each rows let:copy><KeptRow copy now=clock_while(copy.discard_at.is_some()) /></Each></Table> }.erase()
}

#[component]
fn KeptRow<'a>(copy: &'a KeptCopy, now: Timestamp) -> AnyView {
    let KeptCopy { claim, node, volume, .. } = copy;
    let due = copy.discard_at;
    let obstacle = due.and_then(|_| copy.held_back(now));
    let is_going = obstacle.is_none() && due.is_some_and(|time| time.as_second() <= now.as_second() + 1);
    let (tone, word) = match due {
        _ if obstacle.is_some() => (Tone::Warn, "Due, but kept".into()),
        _ if is_going => (Tone::Busy, "Discarding".into()),
        Some(time) => (Tone::Plain, format!("Discarded {}", relative(time, now))),
        None if copy.in_use.is_some() => (Tone::Plain, "In use".into()),
        None if copy.newest => (Tone::Warn, "Newest copy".into()),
        None if copy.incomplete => (Tone::Plain, "Incomplete".into()),
        None => (Tone::Plain, "Kept".to_owned()),
    };
    let href = match copy.migration.as_str() {
        "" => format!("/nodes/{node}"),
        migration => format!("/migrations/{}/{migration}", claim.namespace),
    };
    let about = format!("{} on {node}", claim.name);
    let in_use = copy.in_use.as_ref().map(ToString::to_string);
    let actions = (!is_going).then(|| {
        view! {
            <Button label="Restore" icon=Icon::Back about=format!("the copy of {about}") unless=lacks(Right::Move, &claim.namespace) does=ask("restore-copy", volume) />
            <Button label="Discard" icon=Icon::Discard about unless=lacks(Right::Discard, &claim.namespace).or(in_use) does=ask("discard", volume) />
        }
    });
    view! {
        <Row columns=COLUMNS actions>
            <Titled href title=&claim.name about=format!("Claim in {}", claim.namespace) />
            <Reasoned tone word cause=obstacle.map(|it| it.to_string()).unwrap_or_default() />
            <NodeLink node />
            <Measured at=copy.measured_at><Figure text=copy.used_bytes.map(units::bytes) absent="Not measured" /></Measured>
            {copy.kept_at.map(|time| view! { <Moment time /> })}
        </Row>
    }
    .erase()
}

//! A move's phase and its next step, and a table of moves.

use drover_model::rights::Right;
use drover_model::view::{Actions, MoveRow};
use drover_model::{Key, Phase, units};
use leptos::prelude::*;

use super::NodeLink;
use crate::actions::moves::RetryMove;
use crate::live::{Data, Each, lacks};
use crate::ui::*;

const COLUMNS: &[Column] = &[
    ("Workload", "name"),
    ("State", ""),
    ("Route", ""),
    ("Data", "size"),
    ("Outage", "outage"),
    ("Started", "started"),
];

#[component]
pub(crate) fn PhaseBadge(phase: Phase) -> AnyView {
    let tone = match phase {
        Phase::Succeeded => Tone::Good,
        Phase::Failed => Tone::Bad,
        Phase::Cancelled => Tone::Plain,
        Phase::Synced => Tone::Warn,
        _ => Tone::Busy,
    };
    view! { <Badge tone word=format!("{phase:?}") /> }.erase()
}

/// The button that a waiting move is waiting for.
#[component]
pub(crate) fn NextStepButton<'a>(migration: &'a Key, actions: &'a Actions) -> AnyView {
    let (unless, migration) = (lacks(Right::Control, &migration.namespace), migration.to_string());
    if actions.cutover {
        return view! { <Button label="Cut over" primary=true unless does=ask("cutover", &migration) /> }
            .erase();
    }
    let does = call(RetryMove { migration, accept: None });
    actions
        .retry
        .then(|| view! { <Button label="Retry" icon=Icon::Retry primary=true unless does /> })
        .erase()
}

#[component]
pub(crate) fn MoveProgress<'a>(row: &'a MoveRow) -> AnyView {
    let label = format!("Copy of {}", row.workload.name);
    view! { <Copied label done=row.bytes_done total=row.bytes_total /> }.erase()
}

#[component]
pub(crate) fn MovesTable(rows: Data<Vec<MoveRow>>, #[prop(optional)] sortable: bool) -> AnyView {
    view! { <Table columns=COLUMNS sortable><Each rows let:row><MoveLine row /></Each></Table> }.erase()
}

#[component]
fn MoveLine<'a>(row: &'a MoveRow) -> AnyView {
    let MoveRow { key, actions, .. } = row;
    let data = match row.bytes_total {
        1.. if !row.phase.is_final() => view! { <MoveProgress row /> }.erase(),
        total => view! { <Figure text=(total > 0).then(|| units::bytes(row.bytes_copied)) /> }.erase(),
    };
    view! {
        <Row columns=COLUMNS actions=view! { <NextStepButton migration=key actions /> }>
            <Titled href=format!("/migrations/{key}") title=&row.workload.name about=format!("{} in {}", key.name, key.namespace) />
            <PhaseBadge phase=row.phase />
            <Group class="flex flex-wrap items-center gap-x-1.5">
                <NodeLink node=&row.source />
                <Group class="text-muted"><Glyph icon=Icon::Arrow /> <Span class="sr-only" text=" to " /></Group>
                <NodeLink node=&row.target />
            </Group>
            {data}
            <Figure text=row.downtime_seconds.map(units::duration) />
            <Moment time=row.started />
        </Row>
    }
    .erase()
}

//! A workload's name, state and size, and a table of workloads.

use std::sync::Arc;

use drover_model::rights::Right;
use drover_model::view::{WorkloadState as State, WorkloadView};
use drover_model::{Phase, Subject, units};
use jiff::Timestamp;
use leptos::prelude::*;

use super::NodeLink;
use crate::address::{Address, use_address};
use crate::data::workload_id;
use crate::live::{Data, Each, lacks};
use crate::ui::*;

const COLUMNS: &[Column] = &[
    ("Workload", "name"),
    ("State", ""),
    ("Node", "node"),
    ("Size", "size"),
    ("Archived", "archived"),
    ("Claims", ""),
];

pub(crate) fn kind_and_namespace(namespace: &str, workload: &Subject) -> String {
    format!("{:?} in {namespace}", workload.kind)
}

pub(crate) fn requested_bytes(workload: &WorkloadView) -> u64 {
    workload.claims.iter().map(|claim| claim.requested_bytes).sum()
}

pub(crate) fn workload_path(workload: &WorkloadView) -> String {
    format!("/workloads/{}", workload_id(workload))
}

#[component]
pub(crate) fn WorkloadState<'a>(workload: &'a WorkloadView) -> AnyView {
    let (tone, word) = match (&workload.migration, workload.state) {
        (Some(current), _) if !current.phase.is_final() => (Tone::Busy, "Moving"),
        (_, State::Stranded) => (Tone::Bad, "Node offline"),
        _ if workload.archiving.is_some() => (Tone::Busy, "Archiving"),
        (_, State::Running) => (Tone::Good, "Running"),
        (_, State::Starting) => (Tone::Warn, "Starting"),
        (_, State::Crashing) => (Tone::Bad, "Crashing"),
        (_, State::Stopped) => (Tone::Plain, "Stopped"),
    };
    view! { <Badge tone word /> }.erase()
}

/// What its volumes hold, or else what they claim.
#[component]
pub(crate) fn WorkloadSize<'a>(workload: &'a WorkloadView) -> AnyView {
    match (workload.used_bytes, requested_bytes(workload)) {
        (None, requested @ 1..) => {
            let text = format!("{} claimed", units::bytes(requested));
            view! { <Span class="figure whitespace-nowrap text-muted" text /> }.erase()
        }
        (used, _) => view! { <Figure text=used.map(units::bytes) absent="Not measured" /> }.erase(),
    }
}

/// A size over the age of its reading.
#[component]
pub(crate) fn Measured(at: Option<Timestamp>, children: Content) -> AnyView {
    let age = at.map(|time| view! { <Group class="text-[11px] text-muted"><Ago time /></Group> });
    view! { <Group class="grid">{children.view()} {age}</Group> }.erase()
}

/// Move, or the way to the operation that has its lock.
#[component]
pub(crate) fn WorkloadButton<'a>(workload: &'a WorkloadView, #[prop(optional)] primary: bool) -> AnyView {
    let (namespace, name) = (&workload.namespace, &workload.workload.name);
    let (label, path) = match (&workload.migration, &workload.archiving) {
        (Some(current), _) => (
            if current.phase == Phase::Failed { "See failed move" } else { "See move" },
            format!("/migrations/{namespace}/{}", current.name),
        ),
        (None, Some(record)) => ("See archive", format!("/archives/{namespace}/{record}")),
        (None, None) => {
            let (unless, does) = (lacks(Right::Move, namespace), ask("move", &workload_id(workload)));
            return view! { <Button label="Move" icon=Icon::Arrow about=name primary unless does /> }.erase();
        }
    };
    view! { <Button label about=format!("of {name}") does=visit(path) /> }.erase()
}

/// On the list of all workloads, rows can also be sorted and selected.
#[component]
pub(crate) fn WorkloadsTable(rows: Data<Vec<WorkloadView>>, #[prop(optional)] sortable: bool) -> AnyView {
    view! {
        <Table columns=COLUMNS sortable>
            <Each rows let:workload><WorkloadRow workload selectable=sortable /></Each>
        </Table>
    }
    .erase()
}

#[component]
fn WorkloadRow<'a>(workload: &'a WorkloadView, selectable: bool) -> AnyView {
    let shared = workload.shared_claims.iter().map(|claim| format!("{claim} (shared)"));
    let folders = workload.host_folders.iter().map(|folder| format!("{folder} (host folder)"));
    let claims = workload.claims.iter().map(|claim| claim.name.clone()).chain(shared).chain(folders);
    let archived = match &workload.archive {
        Some(archive) => view! { <Moment time=archive.taken_at /> }.erase(),
        None => view! { <Muted text="Never" /> }.erase(),
    };
    let (name, about) =
        (&workload.workload.name, kind_and_namespace(&workload.namespace, &workload.workload));
    view! {
        <Row columns=COLUMNS actions=view! { <WorkloadButton workload /> }>
            <Group class="flex items-center gap-3">
                {selectable.then(|| view! { <Tick id=workload_id(workload) name /> })}
                <Titled href=workload_path(workload) title=name about />
            </Group>
            <WorkloadState workload />
            <NodeLink node=&workload.node />
            <Measured at=workload.measured_at><WorkloadSize workload /></Measured>
            {archived}
            <Group class="grid">{Vec::from_iter(claims.map(|text| view! { <Span class="name text-muted" text /> }))}</Group>
        </Row>
    }
    .erase()
}

/// The selection is in the address, so a row that shifts keeps its own tick.
#[component]
fn Tick<'a>(id: String, name: &'a str) -> AnyView {
    let (here, own) = (use_address(), id.clone());
    let is_ticked = move || here.read().list("pick").contains(&own.as_str()).to_string();
    let toggled = move |here: &Address| {
        let mut picked = here.list("pick");
        match picked.iter().position(|other| *other == id) {
            Some(place) => _ = picked.remove(place),
            None => picked.push(&id),
        }
        here.with("pick", &picked.join(","))
    };
    view! {
        <a class="tick" role="checkbox" aria-checked=is_ticked aria-label=format!("Select {name}") href=href(Arc::new(toggled)) data-noscroll=true>
            <Glyph icon=Icon::Check />
        </a>
    }
    .into_any()
}

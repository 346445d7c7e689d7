//! Archives: those that the cluster knows of, those in a store, and the schedules.

use drover_model::rights::Right;
use drover_model::units;
use drover_model::view::WorkloadView;
use drover_model::view::archive::{ArchiveState, ArchiveView};
use leptos::prelude::*;

use super::declared;
use super::parts::{kind_and_namespace, titled, workload_id};
use crate::address::Address;
use crate::command::Verb;
use crate::format::moment;
use crate::screen::{ArchivesPage, Line, Screen};
use crate::ui::{self, *};

const COLUMNS: &[Column] =
    &[("Archive of", "name"), ("State", ""), ("Size", "size"), ("Taken", "taken"), ("Store", "")];
const SCHEDULES: &[Column] = &[("Schedule", ""), ("State", ""), ("Terms", "")];
const FILTERS: &[(&str, &str)] =
    &[("All", ""), ("Stored", "stored"), ("Running", "running"), ("In trouble", "trouble")];

pub(super) fn page(screen: &Screen, ArchivesPage { known, schedules, in_store }: &ArchivesPage) -> AnyView {
    let (here, store) = (&screen.here, screen.here.get("store"));
    let body = if !store.is_empty() {
        section(&format!("In {store}"), "", store_contents(screen, in_store.as_ref()))
    } else if known.total == 0 {
        let how = "Open a workload and press Archive, or give it a schedule. If its node dies, its newest archive is what can be recovered.";
        empty(Icon::Archive, "No archives yet", how, Button::new("Go to workloads").goes_to("/workloads"))
    } else {
        listing(here, known, "archives", FILTERS, archives_table(screen, Some(here), &known.rows))
    };
    let is_reader = (!screen.rights.has_anywhere(Right::Archive)).then(|| Right::Archive.lacking(""));
    let actions = vec![
        when(!store.is_empty(), || Button::new("Show the cluster's").goes_to("/archives")),
        Button::new("Look in a store").icon(Icon::Search).unless(is_reader).opens(&here.asking("look", "")),
    ];
    let schedules =
        Vec::from_iter(schedules.iter().filter(|_| store.is_empty()).map(|line| schedule(screen, line)));
    ui::page(vec![
        heading(
            text("Archives"),
            nothing(),
            "Copies of workloads in a folder or in S3, for the day a node dies.",
            actions,
        ),
        body,
        when(!schedules.is_empty(), || section("Schedules", "", table(None, SCHEDULES, schedules))),
    ])
}

fn store_contents(screen: &Screen, contents: Option<&(Vec<ArchiveView>, Vec<String>)>) -> AnyView {
    let Some((archives, notes)) = contents else { return callout(Tone::Busy, "Reading the store…", "") };
    let mut parts: Vec<_> = notes.iter().map(|note| callout(Tone::Warn, note, "")).collect();
    parts.push(match archives.is_empty() {
        true => when(notes.is_empty(), || {
            empty(Icon::Archive, "It has no archives", "Check its address and the namespace.", nothing())
        }),
        false => archives_table(screen, None, archives),
    });
    group("grid grid-cols-1 gap-2", parts)
}

fn schedule(screen: &Screen, line: &Line) -> Row {
    let end = Button::new("End")
        .about(&line.about)
        .unless(screen.rights.obstacle(Right::Unschedule, &line.key.namespace));
    let mut row = declared::row(line, None);
    row.cells.truncate(2);
    let (workload, namespace) = line.about.split_at(line.about.find(' ').unwrap_or(line.about.len()));
    row.cells[0] = group("grid", vec![span("name font-medium", workload), note(namespace.trim_start())]);
    row.cells.extend(line.cells.iter().map(|terms| text(terms)));
    Row { actions: vec![end.does(&screen.here, Verb::Unschedule, &line.key.to_string())], ..row }
}

/// A workload's own archives, and the way to more.
pub(super) fn of_workload(
    screen: &Screen,
    workload: &WorkloadView,
    archives: &[ArchiveView],
    schedule: Option<&str>,
) -> AnyView {
    let ask = |label, right, dialog| {
        let button = Button::new(label).unless(screen.rights.obstacle(right, &workload.namespace));
        button.opens(&screen.here.asking(dialog, &workload_id(workload)))
    };
    let (symbol, title) = match schedule {
        Some(_) => (tile(Tone::Good, Icon::Archive), "Archived on a schedule"),
        None => (tile(Tone::Plain, Icon::Archive), "No schedule"),
    };
    let detail =
        note(schedule.unwrap_or("If its node dies, it loses what it wrote after its newest archive."));
    let actions =
        vec![ask("Schedule", Right::Schedule, "schedule"), ask("Archive now", Right::Archive, "archive")];
    let parts = vec![
        rows(vec![item(symbol, text(title), detail, actions)]),
        when(!archives.is_empty(), || archives_table(screen, None, archives)),
    ];
    section("Archives", "", group("grid grid-cols-1 gap-3", parts))
}

fn archives_table(screen: &Screen, sorted_by: Option<&Address>, archives: &[ArchiveView]) -> AnyView {
    table(sorted_by, COLUMNS, archives.iter().map(|archive| row(screen, archive)).collect())
}

fn row(screen: &Screen, archive: &ArchiveView) -> Row {
    let ArchiveView { namespace, workload, receipt, .. } = archive;
    let about = kind_and_namespace(namespace, workload);
    let title = match &archive.record {
        Some(record) => titled(&format!("/archives/{namespace}/{record}"), &workload.name, &about),
        None => group("grid", vec![span("name font-medium", &workload.name), note(&about)]),
    };
    let tone = match archive.state {
        ArchiveState::Stored => Tone::Good,
        ArchiveState::Running | ArchiveState::Verifying => Tone::Busy,
        ArchiveState::Damaged | ArchiveState::Failed => Tone::Bad,
        ArchiveState::Cancelled => Tone::Plain,
    };
    let state = vec![
        badge(tone, &format!("{:?}", archive.state)),
        when(!archive.message.is_empty(), || note(&archive.message)),
    ];
    let size = match receipt {
        _ if tone == Tone::Busy && archive.bytes_total > 0 => {
            let (done, total) = (archive.bytes_done, archive.bytes_total);
            let counts = reading(&format!("{} of {}", units::bytes(done), units::bytes(total)));
            group(
                "grid min-w-36 gap-1.5",
                vec![counts, meter(tone, &format!("Archive of {}", workload.name), done, total)],
            )
        }
        Some(receipt) => figure(&units::bytes(receipt.bytes())),
        None => muted("–"),
    };
    let how = maybe(receipt.as_ref(), |receipt| note(if receipt.live { "Live" } else { "While stopped" }));
    let taken = group("grid", vec![moment(archive.taken_at, screen.now), how]);
    let cells = vec![
        title,
        group("reasoned", state),
        size,
        taken,
        span("name text-xs text-muted", &archive.store.url),
    ];
    Row { cells, actions: actions(screen, archive) }
}

fn actions(screen: &Screen, archive: &ArchiveView) -> Vec<AnyView> {
    let (here, id) = (&screen.here, format!("{}/{}", archive.namespace, archive.id));
    let button = |label, right| {
        Button::new(label).about(&archive.id).unless(screen.rights.obstacle(right, &archive.namespace))
    };
    let is_idle = !matches!(archive.state, ArchiveState::Running | ArchiveState::Verifying);
    let is_stored = is_idle && archive.receipt.is_some();
    vec![
        when(archive.can_cancel, || {
            button("Cancel", Right::ControlArchives).does(here, Verb::CancelArchive, &id)
        }),
        when(archive.can_retry, || {
            button("Retry", Right::ControlArchives).primary().does(here, Verb::RetryArchive, &id)
        }),
        when(is_stored, || button("Verify", Right::Archive).does(here, Verb::Verify, &id)),
        when(is_stored, || button("Restore", Right::Move).opens(&here.asking("restore", &id))),
        when(is_idle, || button("Delete", Right::DeleteArchives).opens(&here.asking("delete-archive", &id))),
    ]
}

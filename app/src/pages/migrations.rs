//! Every move, newest first, and the copies that they left behind.

use drover_model::units;
use drover_model::view::MoveRow;
use leptos::prelude::*;

use super::kept;
use super::parts::*;
use crate::address::Address;
use crate::format::moment;
use crate::platform;
use crate::screen::{KeptCopies, Line, Listing, Screen};
use crate::ui::{self, *};

const COLUMNS: &[Column] = &[
    ("Workload", "name"),
    ("State", ""),
    ("Route", ""),
    ("Data", "size"),
    ("Outage", "outage"),
    ("Started", "started"),
];
const FILTERS: &[(&str, &str)] = &[
    ("All", ""),
    ("Running", "running"),
    ("Succeeded", "succeeded"),
    ("Failed", "failed"),
    ("Cancelled", "cancelled"),
];

pub(super) fn page(
    screen: &Screen,
    moves: &Listing<MoveRow>,
    kept: &KeptCopies,
    platform_operations: &[Line],
) -> AnyView {
    let body = if moves.total == 0 {
        let how = "Pick a workload and press Move. You see the plan before anything happens.";
        empty(
            Icon::Migration,
            "Nothing has been moved yet",
            how,
            Button::new("Go to workloads").goes_to("/workloads"),
        )
    } else {
        listing(
            &screen.here,
            moves,
            "migrations",
            FILTERS,
            moves_table(screen, Some(&screen.here), &moves.rows),
        )
    };
    let all_kept = || Button::new(&format!("See all {} kept copies", kept.total)).goes_to("/kept-copies");
    ui::page(vec![
        heading(text("Migrations"), nothing(), "Moves from one node to another, now and before.", vec![]),
        body,
        platform::operations_section(platform_operations),
        kept::section(screen, &kept.newest),
        when(kept.total > kept.newest.len(), all_kept),
    ])
}

pub(super) fn moves_table(screen: &Screen, sorted_by: Option<&Address>, moves: &[MoveRow]) -> AnyView {
    table(sorted_by, COLUMNS, moves.iter().map(|each| row(screen, each)).collect())
}

fn row(screen: &Screen, row: &MoveRow) -> Row {
    let data = match row.bytes_total {
        0 => muted("–"),
        total if row.phase.is_final() => figure(&units::bytes(total)),
        total => {
            let copied = reading(&format!("{} of {}", units::bytes(row.bytes_done), units::bytes(total)));
            group(
                "grid min-w-36 gap-1.5",
                vec![
                    copied,
                    meter(Tone::Busy, &format!("Copy of {}", row.workload.name), row.bytes_done, total),
                ],
            )
        }
    };
    let cells = vec![
        titled(
            &format!("/migrations/{}", row.key),
            &row.workload.name,
            &format!("{} in {}", row.key.name, row.key.namespace),
        ),
        phase_badge(row.phase),
        route(&row.source, &row.target),
        data,
        row.downtime_seconds.map_or_else(|| muted("–"), |seconds| figure(&units::duration(seconds))),
        moment(row.started, screen.now),
    ];
    Row { cells, actions: vec![move_action(screen, &row.key, &row.actions)] }
}

//! Everything that has data on a node's own disk.

use drover_model::view::WorkloadView;
use leptos::prelude::*;

use super::declared;
use super::parts::*;
use crate::format::{counted, moment};
use crate::screen::{Line, Listing, Screen};
use crate::ui::{self, *};

const COLUMNS: &[Column] = &[
    ("Workload", "name"),
    ("State", ""),
    ("Node", "node"),
    ("Size", "size"),
    ("Archived", "archived"),
    ("Claims", ""),
];
const SHARED_COLUMNS: &[Column] = &[("Workload", ""), ("State", ""), ("Nodes", ""), ("Claims", "")];
const FILTERS: &[(&str, &str)] = &[
    ("All", ""),
    ("Running", "running"),
    ("Moving", "moving"),
    ("Stopped", "stopped"),
    ("In trouble", "trouble"),
];

pub(super) fn page(
    screen: &Screen,
    workloads: &Listing<WorkloadView>,
    shared: Option<&Listing<Line>>,
) -> AnyView {
    let here = &screen.here;
    let body = if workloads.total > 0 {
        let rows =
            workloads.rows.iter().map(|workload| row(screen, workload, picker(screen, workload))).collect();
        let local = listing(here, workloads, "workloads", FILTERS, table(Some(here), COLUMNS, rows));
        ui::page(vec![local, maybe(shared.filter(|shared| shared.matching > 0), shared_section)])
    } else if let Some(shared) = shared {
        listing(here, shared, "workloads", &[], shared_section(shared))
    } else {
        let how = "Create a StatefulSet or a Deployment with a claim on a node's own disk, such as k3s's \
            local-path class gives. It appears here by itself.";
        empty(Icon::Workload, "No stateful workloads yet", how, nothing())
    };
    let picked = here.list("pick").len();
    let actions = vec![
        when(picked > 0, || Button::new("Clear selection").opens(&here.with("pick", ""))),
        when(picked > 0, || {
            let label = format!("Move {}", counted(picked, "workload"));
            Button::new(&label)
                .primary()
                .icon(Icon::Arrow)
                .opens(&here.asking("move-several", here.get("pick")))
        }),
    ];
    ui::page(vec![
        heading(text("Workloads"), nothing(), "Pods whose data lies on one node's disk.", actions),
        body,
    ])
}

fn shared_section(shared: &Listing<Line>) -> AnyView {
    let mut about =
        "Any node can mount these volumes, so there is nothing to copy. A drain just evicts the pods."
            .to_owned();
    if shared.matching > shared.rows.len() {
        about += &format!(" Search to find the other {}.", shared.matching - shared.rows.len());
    }
    let rows = shared.rows.iter().map(|line| declared::row(line, None)).collect();
    section("On shared volumes", &about, table(None, SHARED_COLUMNS, rows))
}

pub(super) fn plain_table(screen: &Screen, workloads: &[WorkloadView]) -> AnyView {
    table(None, COLUMNS, workloads.iter().map(|workload| row(screen, workload, nothing())).collect())
}

fn row(screen: &Screen, workload: &WorkloadView, picker: AnyView) -> Row {
    let shared = workload.shared_claims.iter().map(|claim| format!("{claim} (shared)"));
    let folders = workload.host_folders.iter().map(|folder| format!("{folder} (host folder)"));
    let claims = workload.claims.iter().map(|claim| claim.name.clone()).chain(shared).chain(folders);
    let cells = vec![
        group("flex items-center gap-3", vec![picker, workload_title(workload)]),
        workload_state(workload),
        node_link(&workload.node),
        size(used_bytes(workload), requested_bytes(workload)),
        workload
            .archive
            .as_ref()
            .map_or_else(|| muted("Never"), |archive| moment(archive.taken_at, screen.now)),
        group("grid", claims.map(|claim| span("name text-muted", &claim)).collect()),
    ];
    Row { cells, actions: vec![workload_action(screen, workload, |button| button)] }
}

/// The selection is in the address, so a row that shifts keeps its own tick.
fn picker(screen: &Screen, workload: &WorkloadView) -> AnyView {
    let (id, mut picked) = (workload_id(workload), screen.here.list("pick"));
    let ticked = picked.contains(&id.as_str());
    if ticked {
        picked.retain(|other| *other != id);
    } else {
        picked.push(&id);
    }
    view! {
        <a
            class="tick"
            role="checkbox"
            aria-checked=ticked.to_string()
            aria-label=format!("Select {}", workload.workload.name)
            href=screen.here.with("pick", &picked.join(",")).to_string()
            data-noscroll=true
        >
            {icon(Icon::Check)}
        </a>
    }
    .into_any()
}

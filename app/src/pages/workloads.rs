//! Everything that has data on a node's own disk.

use drover_model::view::WorkloadView;
use leptos::prelude::*;

use super::parts::*;
use crate::format::counted;
use crate::screen::{Listing, Screen};
use crate::ui::{self, *};

const COLUMNS: &[Column] =
    &[("Workload", "name"), ("State", ""), ("Node", "node"), ("Size", "size"), ("Claims", "")];
const FILTERS: &[(&str, &str)] = &[
    ("All", ""),
    ("Running", "running"),
    ("Moving", "moving"),
    ("Stopped", "stopped"),
    ("In trouble", "trouble"),
];

pub fn page(screen: &Screen, workloads: &Listing<WorkloadView>) -> AnyView {
    let here = &screen.here;
    let body = if workloads.total == 0 {
        let how = "Create a StatefulSet or a Deployment with a claim on a node's own disk, such as k3s's \
            local-path class gives. It appears here by itself.";
        empty(Icon::Workload, "No stateful workloads yet", how, nothing())
    } else {
        let rows =
            workloads.rows.iter().map(|workload| row(screen, workload, picker(screen, workload))).collect();
        listing(here, workloads, "workloads", FILTERS, table(Some(here), COLUMNS, rows))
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

pub fn plain_table(screen: &Screen, workloads: &[WorkloadView]) -> AnyView {
    table(None, COLUMNS, workloads.iter().map(|workload| row(screen, workload, nothing())).collect())
}

fn row(screen: &Screen, workload: &WorkloadView, picker: AnyView) -> Row {
    let cells = vec![
        group("flex items-center gap-3", vec![picker, workload_title(workload)]),
        workload_state(workload),
        node_link(&workload.node),
        size(used_bytes(workload), requested_bytes(workload)),
        group("grid", workload.claims.iter().map(|claim| span("name text-muted", &claim.name)).collect()),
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

//! Every node, with those that wait first.

use leptos::prelude::*;

use super::parts::*;
use crate::screen::{Listing, NodeRow, Screen};
use crate::ui::{self, *};

const COLUMNS: &[Column] = &[
    ("Node", "name"),
    ("State", ""),
    ("Address", ""),
    ("Version", "version"),
    ("Disk", "free"),
    ("Workloads", "workloads"),
];
const FILTERS: &[(&str, &str)] =
    &[("All", ""), ("Waiting", "waiting"), ("Cordoned", "cordoned"), ("Offline", "offline")];

pub fn page(screen: &Screen, nodes: &Listing<NodeRow>) -> AnyView {
    let rows = nodes.rows.iter().map(|node| row(screen, node)).collect();
    ui::page(vec![
        heading(text("Nodes"), nothing(), "The cluster's machines, and those asking to join.", vec![]),
        listing(&screen.here, nodes, "nodes", FILTERS, table(Some(&screen.here), COLUMNS, rows)),
    ])
}

fn row(screen: &Screen, NodeRow { node, workloads }: &NodeRow) -> Row {
    let cells = vec![
        titled(&format!("/nodes/{}", node.name), &node.name, role(node)),
        node_state(node),
        group("grid", node.addresses.iter().map(|address| span("name whitespace-nowrap", address)).collect()),
        group("grid", vec![figure(&node.version), note(&node.architecture)]),
        disk(&node.name, node.disk),
        figure(&workloads.to_string()),
    ];
    Row { cells, actions: vec![node_action(screen, node)] }
}

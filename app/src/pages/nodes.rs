//! Every node, with those that wait first.

use drover_model::admission::AdmissionView;
use drover_model::rights::Right;
use drover_model::view::Approval;
use leptos::prelude::*;

use super::parts::*;
use super::{admission, checks};
use crate::platform;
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

pub(super) fn page(screen: &Screen, nodes: &Listing<NodeRow>, view: &AdmissionView) -> AnyView {
    let rows = nodes.rows.iter().map(|node| row(screen, node)).collect();
    let add =
        Button::new("Add a node").icon(Icon::Add).unless(screen.rights.obstacle(Right::InviteNodes, ""));
    let about = "The cluster's machines, and those asking to join.";
    ui::page(vec![
        heading(text("Nodes"), nothing(), about, vec![add.opens(&screen.here.asking("invite", ""))]),
        listing(&screen.here, nodes, "nodes", FILTERS, table(Some(&screen.here), COLUMNS, rows)),
        admission::invitations(screen, &view.invitations),
        admission::rejections(screen, &view.rejections),
        admission::gate(screen, view),
    ])
}

fn row(screen: &Screen, NodeRow { node, workloads }: &NodeRow) -> Row {
    let is_waiting = node.approval == Approval::Waiting;
    let cells = vec![
        titled(&format!("/nodes/{}", node.name), &node.name, role(node)),
        group(
            "grid justify-items-start gap-1",
            vec![
                node_state(node),
                when(is_waiting, || note(&checks::summary(node))),
                platform::node_note(node),
            ],
        ),
        group("grid", node.addresses.iter().map(|address| span("name whitespace-nowrap", address)).collect()),
        group("grid", vec![figure(&node.version), note(&node.architecture)]),
        disk(&node.name, node.disk),
        figure(&workloads.to_string()),
    ];
    let actions = match node.approval {
        Approval::Waiting => vec![reject_button(screen, node), approve_button(screen, node)],
        Approval::Revoked if *workloads == 0 => vec![approve_button(screen, node)],
        _ if node.cordoned && !node.draining => vec![cordon_button(screen, node)],
        _ => vec![drain_button(screen, node)],
    };
    Row { cells, actions }
}

//! One node: what it is, what lives on it, and its drain.

use drover_model::drain::{Drain, DrainItem, DrainState};
use drover_model::view::NodeView;
use leptos::prelude::*;

use super::parts::*;
use super::{kept, workloads};
use crate::command::Verb;
use crate::format::{counted, moment, relative};
use crate::screen::{NodePage, Screen};
use crate::ui::{self, *};

pub fn page(screen: &Screen, NodePage { node, workloads, kept, drain }: &NodePage) -> AnyView {
    let about = format!("{} that joined {}.", role(node), relative(node.joined_at, screen.now));
    let residents = if workloads.is_empty() {
        let how = "A workload appears here once it has a volume on this node's disk.";
        empty(Icon::Workload, "No stateful workloads", how, nothing())
    } else {
        workloads::plain_table(screen, workloads)
    };
    ui::page(vec![
        trail("Nodes", "/nodes", &node.name),
        heading(name(&node.name), node_state(node), &about, actions(screen, node)),
        maybe(drain.as_ref(), |drain| section("Drain", &drain_summary(drain), drain_items(drain))),
        section("Workloads", "", residents),
        kept::section(screen, kept),
        section("Details", "", details(screen, node)),
    ])
}

fn actions(screen: &Screen, node: &NodeView) -> Vec<AnyView> {
    let (here, name) = (&screen.here, node.name.as_str());
    let in_service = node.approval != drover_model::view::Approval::Waiting;
    vec![
        when(in_service && !node.cordoned, || {
            node_button(screen, "Cordon", name).does(here, Verb::Cordon, name)
        }),
        when(in_service && node.cordoned && !node.draining, || {
            node_button(screen, "Drain", name).opens(&here.asking("drain", name))
        }),
        node_action(screen, node),
    ]
}

fn details(screen: &Screen, node: &NodeView) -> AnyView {
    let names = |names: Vec<String>| match names.as_slice() {
        [] => muted("None"),
        names => group("grid", names.iter().map(|each| name(each)).collect()),
    };
    let measured =
        maybe(node.disk, |disk| note(&format!("Measured {}", relative(disk.measured_at, screen.now))));
    facts(vec![
        ("Addresses", names(node.addresses.clone())),
        ("Kubernetes", figure(&node.version)),
        ("Architecture", text(&node.architecture)),
        ("Disk", group("grid max-w-xs gap-1.5", vec![disk(&node.name, node.disk), measured])),
        ("Taints", names(node.taints.iter().map(ToString::to_string).collect())),
        ("Joined", moment(node.joined_at, screen.now)),
    ])
}

fn drain_summary(drain: &Drain) -> String {
    format!("{} still to move, one at a time.", counted(drain.remaining.len(), "workload"))
}

pub fn drain_items(drain: &Drain) -> AnyView {
    when(!drain.remaining.is_empty(), || rows(drain.remaining.iter().map(drain_item).collect()))
}

fn drain_item(entry: &DrainItem) -> AnyView {
    let state = match entry.state {
        DrainState::Queued => badge(Tone::Plain, "Queued"),
        DrainState::Moving => badge(Tone::Busy, "Moving"),
        DrainState::Waiting => badge(Tone::Warn, "Waiting"),
        DrainState::Blocked => badge(Tone::Bad, "Blocked"),
    };
    let href = match &entry.migration {
        Some(migration) => format!("/migrations/{}/{migration}", entry.namespace),
        None => format!("/workloads/{}/{}", entry.namespace, entry.workload),
    };
    let target = entry.target.as_ref().map(|target| format!(", to {target}")).unwrap_or_default();
    let about = note(&format!("{}{target}", kind_and_namespace(&entry.namespace, &entry.workload)));
    let detail =
        group("grid", vec![about, maybe(entry.problem.as_ref(), |problem| note(&problem.to_string()))]);
    item(nothing(), link(&href, name(&entry.workload.name)), detail, vec![state])
}

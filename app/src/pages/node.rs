//! One node: what it is, what lives on it, and its drain.

use drover_model::admission::{Decision, Resident};
use drover_model::operations::drain::{Drain, DrainItem, DrainState};
use drover_model::view::{Approval, NodeView, Role};
use leptos::prelude::*;

use super::parts::*;
use super::{checks, kept, workloads};
use crate::format::{counted, moment, relative};
use crate::platform;
use crate::screen::{NodePage, Screen};
use crate::ui::{self, *};

pub(crate) fn page(
    screen: &Screen,
    NodePage { node, workloads, kept, drain, residents }: &NodePage,
) -> AnyView {
    let about = format!("{} that joined {}.", role(node), relative(node.joined_at, screen.now));
    let is_quarantined = node.approval <= Approval::Revoked;
    let stateful = if workloads.is_empty() {
        let how = "A workload appears here once it has a volume on this node's disk.";
        when(!is_quarantined, || {
            section("Workloads", "", empty(Icon::Workload, "No stateful workloads", how, nothing()))
        })
    } else {
        section("Workloads", "", workloads::plain_table(screen, workloads))
    };
    ui::page(vec![
        trail("Nodes", "/nodes", &node.name),
        heading(name(&node.name), node_state(node), &about, actions(screen, node)),
        standing(screen, node, residents),
        platform::node_advice(node),
        maybe(drain.as_ref(), |drain| section("Drain", &drain_summary(drain), drain_items(drain))),
        stateful,
        when(!residents.is_empty(), || {
            section("Pods still here", "", rows(residents.iter().map(resident).collect()))
        }),
        kept::section(screen, kept),
        checks::section(screen, node),
        group("columns", vec![section("Details", "", details(screen, node)), decisions(screen, node)]),
    ])
}

fn actions(screen: &Screen, node: &NodeView) -> Vec<AnyView> {
    let revoke =
        || node_button(screen, "Revoke", &node.name).opens(&screen.here.asking("revoke", &node_id(node)));
    let uncordon = when(node.cordoned, || cordon_button(screen, node));
    match node.approval {
        Approval::Waiting => vec![uncordon, reject_button(screen, node), approve_button(screen, node)],
        Approval::Revoked => vec![
            uncordon,
            reject_button(screen, node),
            drain_button(screen, node),
            approve_button(screen, node),
        ],
        _ => vec![
            when(node.role == Role::Worker, revoke),
            cordon_button(screen, node),
            drain_button(screen, node),
        ],
    }
}

/// What an admin should know before deciding.
fn standing(screen: &Screen, node: &NodeView, residents: &[Resident]) -> AnyView {
    match (node.approval, &node.invitation) {
        (Approval::Waiting, Some(invitation)) => {
            let title = format!(
                "{} invited this name {}.",
                invitation.by,
                relative(invitation.created_at, screen.now)
            );
            callout(Tone::Plain, &title, "Check that its address is that of your machine, and approve it.")
        }
        (Approval::Waiting, None) => callout(
            Tone::Warn,
            "Drover has no invitation for this name.",
            "Approve it only if you know the machine at its address.",
        ),
        (Approval::Revoked, _) if residents.is_empty() => {
            callout(Tone::Plain, "It takes no new pods.", "Reject it to remove it, or approve it again.")
        }
        (Approval::Revoked, _) => {
            let title = format!("It takes no new pods, and still has {}.", counted(residents.len(), "pod"));
            callout(Tone::Warn, &title, "Drain it to move those with data on its disk.")
        }
        _ => nothing(),
    }
}

fn resident(Resident { pod, owner, has_local_data }: &Resident) -> AnyView {
    let about = format!(
        "{} in {}",
        owner.as_ref().map_or("Pod".into(), |owner| format!("Pod of a {owner}")),
        pod.namespace
    );
    let fate = if *has_local_data { "A drain moves it" } else { "No data here" };
    item(nothing(), name(&pod.name), note(&about), vec![badge(Tone::Plain, fate)])
}

fn decisions(screen: &Screen, node: &NodeView) -> AnyView {
    let line = |decision: &Decision| {
        let what = span("min-w-0 flex-1 break-words", &decision.to_string());
        group("flex items-baseline gap-4 px-4 py-2.5", vec![what, moment(decision.at, screen.now)])
    };
    when(!node.decisions.is_empty(), || {
        section("Decisions", "", rows(node.decisions.iter().rev().map(line).collect()))
    })
}

fn details(screen: &Screen, node: &NodeView) -> AnyView {
    let names = |names: Vec<String>| match names.as_slice() {
        [] => muted("None"),
        names => group("grid", names.iter().map(|each| name(each)).collect()),
    };
    let measured = maybe(node.disk, |disk| {
        note(&format!(
            "Read {}; the node's own figure can lag by a minute",
            relative(disk.measured_at, screen.now)
        ))
    });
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

pub(crate) fn drain_items(drain: &Drain) -> AnyView {
    when(!drain.remaining.is_empty(), || rows(drain.remaining.iter().map(drain_item).collect()))
}

fn drain_item(entry: &DrainItem) -> AnyView {
    let state = match entry.state {
        DrainState::Queued => badge(Tone::Plain, "Queued"),
        DrainState::Moving => badge(Tone::Busy, if entry.evict { "Stopping" } else { "Moving" }),
        DrainState::Waiting => badge(Tone::Warn, "Waiting"),
        DrainState::Blocked => badge(Tone::Bad, "Blocked"),
    };
    let href = match &entry.migration {
        Some(migration) => format!("/migrations/{}/{migration}", entry.namespace),
        None if entry.evict => format!("/workloads?q={}", entry.namespace),
        None => format!("/workloads/{}/{}", entry.namespace, entry.workload),
    };
    let target = match &entry.target {
        Some(target) => format!(", to {target}"),
        None if entry.evict => ". Its volumes are shared, so it is just evicted.".into(),
        None => String::new(),
    };
    let about = note(&format!("{}{target}", kind_and_namespace(&entry.namespace, &entry.workload)));
    let folders = (!entry.host_folders.is_empty())
        .then(|| format!("Its host folder {} is not copied.", entry.host_folders.join(" and ")));
    let detail = group(
        "grid",
        vec![about, maybe(entry.problem.as_ref().map(ToString::to_string).or(folders), |why| note(&why))],
    );
    item(nothing(), link(&href, name(&entry.workload.name)), detail, vec![state])
}

//! One node: what it is, what lives on it, and its drain.

mod checks;
mod disk;

use drover_model::admission::{Decision, Resident};
use drover_model::rights::Right;
use drover_model::view::{Approval, NextStep, NodeView, Role};
use leptos::prelude::*;

use self::checks::Checks;
use self::disk::DiskSection;
use super::use_parameter;
use crate::actions::maintenance::StopReturn;
use crate::data;
use crate::format::counted;
use crate::live::{Data, Each, Live, When, With, clock_while, lacks};
use crate::platform::PlatformAdvice;
use crate::queries;
use crate::ui::*;
use crate::widgets::*;

#[component]
pub(crate) fn NodePage() -> AnyView {
    let name = use_parameter("name");
    view! { <Live query=move || queries::Node(name()) let:page><Node page /></Live> }.erase()
}

#[component]
fn Node(page: Data<data::NodePage>) -> AnyView {
    let (node, workloads) = (page.map(|it| it.node.clone()), page.map(|it| it.workloads.clone()));
    let is_away = page.map(|it| it.has_workloads_away);
    let residents = page.map(|it| it.residents.clone());
    let drain = page.map(|it| it.drain.as_ref().map(|drain| drain.remaining.clone()).unwrap_or_default());
    let to_move = |items: &Vec<_>| format!("{} still to go.", counted(items.len(), "workload"));
    let progress = move |title: &str| {
        view! { <Section title about=view! { <With data=drain children=to_move /> }><DrainItems rows=drain /></Section> }.erase()
    };
    let none = || {
        let how = "A workload appears here once it has a volume on this node's disk.";
        view! { <Empty icon=Icon::Workload title="No stateful workloads" how /> }
    };
    view! {
        <Page title=move || node.get().name.clone()>
            <With data=node let:node><Top node has_workloads_away=*is_away.get() /> <Standing node /> <PlatformAdvice node /></With>
            <When test=page.map(|it| it.drain.is_some() && !it.node.returning)>{progress("Drain")}</When>
            <When test=page.map(|it| it.drain.is_some() && it.node.returning)>{progress("Return")}</When>
            <When test=page.map(|it| it.node.approval > Approval::Revoked || !it.workloads.is_empty())>
                <With data=node let:node><DiskSection node /></With>
                <Section title="Workloads"><When test=workloads.has_any() otherwise=none><WorkloadsTable rows=workloads /></When></Section>
            </When>
            <When test=residents.has_any()>
                <Section title="Pods still here"><Card><Each rows=residents let:resident><ResidentPod resident /></Each></Card></Section>
            </When>
            <KeptSection rows=page.map(|it| it.kept.clone()) scope=node.map(|it| format!("node/{}", it.name)) />
            <With data=node let:node><Checks node now=clock_while(node.checks.as_ref().is_some_and(|it| it.finished_at.is_none())) /></With>
            <With data=node let:node>
                <Group class="columns"><Details node /> <Decisions decisions=&node.decisions /></Group>
            </With>
        </Page>
    }
    .erase()
}

#[component]
fn Top<'a>(node: &'a NodeView, has_workloads_away: bool) -> AnyView {
    let is_quarantined = node.approval <= Approval::Revoked;
    let revoke = || {
        view! { <Button label="Revoke" about=&node.name unless=may_not_manage_nodes() does=ask("revoke", &node_id(node)) /> }
    };
    let retire = || {
        let unless = lacks(Right::RejectNodes, "").or_else(may_not_manage_nodes);
        view! { <Button label="Retire" about=&node.name unless does=ask("retire", &node_id(node)) /> }
    };
    let about = view! { {format!("{} that joined ", role(node))} <Ago time=node.joined_at /> "." };
    view! {
        <Breadcrumb section="Nodes" href="/nodes" name=&node.name />
        <Heading title=view! { <Name text=&node.name /> } state=view! { <NodeState node /> } about>
            {(node.approval != Approval::Waiting && node.role == Role::Worker).then(retire)}
            {(!is_quarantined && node.role == Role::Worker).then(revoke)}
            {(!is_quarantined || node.cordoned).then(|| view! { <CordonButton node /> })}
            {is_quarantined.then(|| view! { <RejectButton node /> })}
            {(node.approval != Approval::Waiting).then(|| view! { <DrainButton node /> })}
            {(!is_quarantined && (has_workloads_away || node.returning)).then(|| view! { <ReturnButton node /> })}
            {is_quarantined.then(|| view! { <ApproveButton node /> })}
        </Heading>
    }
    .erase()
}

#[component]
fn ReturnButton<'a>(node: &'a NodeView) -> AnyView {
    let (label, does, unless) = match node.returning {
        true => ("Stop the return", call(StopReturn { node: node.name.clone() }), None),
        false => ("Bring workloads back", ask("return", &node.name), lacks(Right::Move, "")),
    };
    view! { <Button label unless=may_not_manage_nodes().or(unless) does /> }.erase()
}

/// What an admin should know before deciding.
#[component]
fn Standing<'a>(node: &'a NodeView) -> AnyView {
    let (tone, title, detail) = match (&node.advice, node.approval, &node.invitation, &node.failed_checks) {
        (Some(advice), ..) => {
            let tone = if advice.step == NextStep::Reject { Tone::Plain } else { Tone::Warn };
            (tone, advice.message.clone(), advice.remedy.as_str())
        }
        _ if node.recovered => return ().erase(),
        (_, Approval::Waiting, Some(invitation), _) => (
            Tone::Plain,
            format!("{} invited this name.", invitation.by),
            "Check that its address is that of your machine, and approve it.",
        ),
        (_, Approval::Waiting, None, _) => (
            Tone::Warn,
            "Drover has no invitation for this name.".into(),
            "Approve it only if you know the machine at its address.",
        ),
        (.., Some(failure)) => (Tone::Bad, failure.message.clone(), failure.remedy.as_str()),
        _ => return ().erase(),
    };
    view! { <Callout tone title detail /> }.erase()
}

#[component]
fn ResidentPod<'a>(resident: &'a Resident) -> AnyView {
    let Resident { pod, owner, has_local_data } = resident;
    let kind = owner.as_ref().map_or("Pod".into(), |owner| format!("Pod of a {owner}"));
    view! {
        <Item title=view! { <Name text=&pod.name /> } detail=format!("{kind} in {}", pod.namespace)>
            <Badge tone=Tone::Plain word=if *has_local_data { "A drain moves it" } else { "No data here" } />
        </Item>
    }
    .erase()
}

#[component]
fn Decisions<'a>(decisions: &'a [Decision]) -> AnyView {
    let line = |decision: &Decision| {
        view! {
            <Group class="flex items-baseline gap-4 px-4 py-2.5">
                <Span class="min-w-0 flex-1 break-words" text=decision.to_string() />
                <Moment time=decision.at />
            </Group>
        }
    };
    let lines = Vec::from_iter(decisions.iter().rev().map(line));
    (!lines.is_empty()).then(|| view! { <Section title="Decisions"><Card>{lines}</Card></Section> }).erase()
}

#[component]
fn Details<'a>(node: &'a NodeView) -> AnyView {
    let taints = Vec::from_iter(node.taints.iter().map(ToString::to_string)).join("\n");
    view! {
        <Section title="Details">
            <Terms>
                <Fact label="Addresses"><Values text=node.addresses.join("\n") /></Fact>
                <Fact label="Kubernetes"><Figure text=node.version.clone() /></Fact>
                <Fact label="Architecture">{node.architecture.as_str()}</Fact>
                <Fact label="Taints"><Values text=taints /></Fact>
                <Fact label="Joined"><Moment time=node.joined_at /></Fact>
            </Terms>
        </Section>
    }
    .erase()
}

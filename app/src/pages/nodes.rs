//! Every node, with those that wait first.

use drover_model::rights::Right;
use drover_model::view::Approval;
use leptos::prelude::*;

use super::admission::{Gate, Invitations, Rejections};
use super::use_list_options;
use crate::data::{self, NodeRow};
use crate::live::{Data, Each, Live, With, lacks};
use crate::platform::PlatformNote;
use crate::queries;
use crate::ui::*;
use crate::widgets::*;

const COLUMNS: &[Column] = &[
    ("Node", "name"),
    ("State", ""),
    ("Address", ""),
    ("Version", "version"),
    ("Disk", "free"),
    ("Workloads", "workloads"),
];
const FILTERS: &[Filter] =
    &[("All", ""), ("Waiting", "waiting"), ("Cordoned", "cordoned"), ("Offline", "offline")];

#[component]
pub(crate) fn NodesPage() -> AnyView {
    let options = use_list_options();
    view! { <Live query=move || queries::Nodes(options()) let:page><Nodes page /></Live> }.erase()
}

#[component]
fn Nodes(page: Data<data::NodesPage>) -> AnyView {
    let (nodes, admission) = (page.map(|it| it.nodes.clone()), page.map(|it| it.admission.clone()));
    view! {
        <Page title="Nodes">
            <Heading title="Nodes" about="The cluster's machines, and those asking to join.">
                <Button label="Add a node" icon=Icon::Add unless=lacks(Right::InviteNodes, "") does=ask("invite", "") />
            </Heading>
            <Searchable paging=nodes.paging() noun="nodes" filters=FILTERS>
                <Table columns=COLUMNS sortable=true><Each rows=nodes.rows() let:row><NodeLine row /></Each></Table>
            </Searchable>
            <Invitations rows=admission.map(|it| it.invitations.clone()) />
            <Rejections rows=admission.map(|it| it.rejections.clone()) />
            <With data=admission let:admission><Gate admission /></With>
        </Page>
    }
    .erase()
}

#[component]
fn NodeLine<'a>(row: &'a NodeRow) -> AnyView {
    let NodeRow { node, workloads } = row;
    let actions = match node.approval {
        Approval::Waiting => view! { <RejectButton node /> <ApproveButton node /> }.erase(),
        Approval::Revoked if *workloads == 0 || node.recovered => view! { <ApproveButton node /> }.erase(),
        _ if node.cordoned && !node.draining => view! { <CordonButton node /> }.erase(),
        _ => view! { <DrainButton node /> }.erase(),
    };
    let shows_checks = node.approval == Approval::Waiting || node.failed_checks.is_some();
    view! {
        <Row columns=COLUMNS actions>
            <NodeTitle node />
            <Group class="grid justify-items-start gap-1">
                <NodeState node />
                {shows_checks.then(|| view! { <Note text=checks_headline(node) /> })}
                <PlatformNote node />
            </Group>
            <Values text=node.addresses.join("\n") />
            <Group class="grid"><Figure text=node.version.clone() /> <Note text=&node.architecture /></Group>
            <DiskSummary node />
            <Figure text=workloads.to_string() />
        </Row>
    }
    .erase()
}

//! Everything that has data on a node's own disk.

use leptos::prelude::*;

use super::use_list_options;
use crate::address::use_address;
use crate::data::{self, Line, Listing};
use crate::format::counted;
use crate::live::{Data, Live, When, With};
use crate::queries;
use crate::ui::*;
use crate::widgets::{LinesTable, WorkloadsTable};

const SHARED_COLUMNS: &[Column] = &[("Workload", ""), ("State", ""), ("Nodes", ""), ("Claims", "")];
const FILTERS: &[Filter] = &[
    ("All", ""),
    ("Running", "running"),
    ("Moving", "moving"),
    ("Stopped", "stopped"),
    ("In trouble", "trouble"),
];

#[component]
pub(crate) fn WorkloadsPage() -> AnyView {
    let options = use_list_options();
    view! { <Live query=move || queries::Workloads(options()) let:page><Workloads page /></Live> }.erase()
}

#[component]
fn Workloads(page: Data<data::WorkloadsPage>) -> AnyView {
    let (local, shared) = (page.map(|it| it.local.clone()), page.map(|it| it.shared.clone()));
    let none = || {
        let how = "Create a StatefulSet or a Deployment with a claim on a node's own disk, such as k3s's \
            local-path class gives. It appears here by itself.";
        view! { <Empty icon=Icon::Workload title="No stateful workloads yet" how /> }
    };
    let only_shared = move || {
        view! {
            <When test=shared.has_any() otherwise=none>
                <Searchable paging=shared.paging() noun="workloads"><OnSharedVolumes shared /></Searchable>
            </When>
        }
    };
    view! {
        <Page title="Workloads">
            <Heading title="Workloads" about="Pods whose data lies on one node's disk."><Selection /></Heading>
            <When test=local.has_any() otherwise=only_shared>
                <Searchable paging=local.paging() noun="workloads" filters=FILTERS>
                    <WorkloadsTable rows=local.rows() sortable=true />
                </Searchable>
                <When test=shared.rows().has_any()><OnSharedVolumes shared /></When>
            </When>
        </Page>
    }
    .erase()
}

/// What can be done with the ticked rows. It stays in sight while the list scrolls.
#[component]
fn Selection() -> AnyView {
    let here = use_address();
    let picked = Data::new(move |_| here.read().list("pick").len());
    let buttons = |picked: &usize| {
        let several = change(|here| here.asking("move-several", here.get("pick")));
        (*picked > 0).then(|| {
            view! {
                <Group class="selection">
                    <Button label="Clear selection" does=change(|here| here.with("pick", "")) />
                    <Button label=format!("Move {}", counted(*picked, "workload")) primary=true icon=Icon::Arrow does=several />
                </Group>
            }
            .erase()
        })
    };
    view! { <With data=picked children=buttons /> }.erase()
}

#[component]
fn OnSharedVolumes(shared: Data<Listing<Line>>) -> AnyView {
    let rest = |it: &Listing<Line>| match it.paging.matching - it.rows.len() {
        0 => String::new(),
        more => format!(" Search to find the other {more}."),
    };
    let about = view! {
        "Any node can mount these volumes, so there is nothing to copy. A drain just evicts the pods."
        <With data=shared children=rest />
    };
    view! { <Section title="On shared volumes" about><LinesTable columns=SHARED_COLUMNS lines=shared.rows() /></Section> }
        .erase()
}

//! Every move, newest first, and the copies that they left behind.

use leptos::prelude::*;

use super::use_list_options;
use crate::data;
use crate::live::{Data, Live, When, With};
use crate::platform::PlatformOperations;
use crate::queries;
use crate::ui::*;
use crate::widgets::{KeptSection, MovesTable};

const FILTERS: &[Filter] = &[
    ("All", ""),
    ("Running", "running"),
    ("Succeeded", "succeeded"),
    ("Failed", "failed"),
    ("Cancelled", "cancelled"),
];

#[component]
pub(crate) fn MigrationsPage() -> AnyView {
    let options = use_list_options();
    view! { <Live query=move || queries::Migrations(options()) let:page><Migrations page /></Live> }.erase()
}

#[component]
pub(super) fn MigrationTabs(current: &'static str) -> AnyView {
    view! { <PageTabs label="Moves and copies" tabs=&[("Moves", "/migrations"), ("Kept copies", "/kept-copies")] current /> }
        .erase()
}

#[component]
fn Migrations(page: Data<data::MigrationsPage>) -> AnyView {
    let moves = page.map(|it| it.moves.clone());
    let none = || {
        view! {
            <Empty icon=Icon::Migration title="Nothing has been moved yet" how="Pick a workload and press Move. You see the plan before anything happens.">
                <Button label="Go to workloads" does=visit("/workloads") />
            </Empty>
        }
    };
    let all_kept = |total: &Option<usize>| {
        total.map(|total| view! { <Button label=format!("See all {total} kept copies") does=visit("/kept-copies") /> })
    };
    view! {
        <Page title="Migrations">
            <MigrationTabs current="/migrations" />
            <Heading title="Migrations" about="Moves from one node to another, now and before." />
            <When test=moves.has_any() otherwise=none>
                <Searchable paging=moves.paging() noun="migrations" filters=FILTERS>
                    <MovesTable rows=moves.rows() sortable=true />
                </Searchable>
            </When>
            <PlatformOperations lines=page.map(|it| it.platform_operations.clone()) />
            <KeptSection rows=page.map(|it| it.newest_kept.clone()) />
            <With data=page.map(|it| Some(it.kept).filter(|total| *total > it.newest_kept.len())) children=all_kept />
        </Page>
    }
    .erase()
}

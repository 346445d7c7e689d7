//! Archives: those that the cluster knows of, those in a store, and the schedules.

use drover_model::rights::Right;
use leptos::prelude::*;

use super::use_list_options;
use crate::address::use_address;
use crate::data::{self, Line, OpenStore, StoreContents};
use crate::live::{Data, Each, Live, When, With, lacks, use_rights};
use crate::queries;
use crate::ui::*;
use crate::widgets::ArchivesTable;

const SCHEDULES: &[Column] = &[("Schedule", ""), ("State", ""), ("Terms", "")];
const FILTERS: &[Filter] =
    &[("All", ""), ("Stored", "stored"), ("Running", "running"), ("In trouble", "trouble")];

#[component]
pub(crate) fn ArchivesPage() -> AnyView {
    let (options, here) = (use_list_options(), use_address());
    let query = move || queries::Archives((options(), OpenStore::of(&here.read())));
    view! { <Live query let:page><Archives page /></Live> }.erase()
}

#[component]
fn Archives(page: Data<data::ArchivesPage>) -> AnyView {
    let shows_store = page.map(|it| it.in_store.is_some());
    let unless = (!use_rights().has_anywhere(Right::Archive)).then(|| Right::Archive.lacking(""));
    view! {
        <Page title="Archives">
            <Heading title="Archives" about="Copies of workloads in a folder or in S3, for the day a node dies.">
                <When test=shows_store><Button label="Show the cluster's" does=visit("/archives") /></When>
                <Button label="Look in a store" icon=Icon::Search unless does=ask("look", "") />
            </Heading>
            <When test=shows_store otherwise=move || view! { <InCluster page /> }>
                <InStore store=page.map(|it| it.in_store.clone().unwrap_or_default()) />
            </When>
        </Page>
    }
    .erase()
}

#[component]
fn InCluster(page: Data<data::ArchivesPage>) -> AnyView {
    let (known, schedules) = (page.map(|it| it.known.clone()), page.map(|it| it.schedules.clone()));
    let none = || {
        let how = "Open a workload and press Archive now, or give it a schedule. If its node dies, its newest archive \
            is what can be recovered.";
        view! {
            <Empty icon=Icon::Archive title="No archives yet" how><Button label="Go to workloads" does=visit("/workloads") /></Empty>
        }
    };
    view! {
        <When test=known.has_any() otherwise=none>
            <Searchable paging=known.paging() noun="archives" filters=FILTERS>
                <ArchivesTable rows=known.rows() sortable=true />
            </Searchable>
        </When>
        <When test=schedules.has_any()>
            <Section title="Schedules">
                <Table columns=SCHEDULES><Each rows=schedules let:line><ScheduleRow line /></Each></Table>
            </Section>
        </When>
    }
    .erase()
}

#[component]
fn ScheduleRow<'a>(line: &'a Line) -> AnyView {
    let Line { key, tone, .. } = line;
    let (unless, does) = (lacks(Right::Unschedule, &key.namespace), ask("unschedule", &key.to_string()));
    let about = format!("{} in {}", key.name, key.namespace);
    view! {
        <Row columns=SCHEDULES actions=view! { <Button label="End" about unless does /> }>
            <Titled href=&line.href title=&key.name about=&line.about />
            <Reasoned tone=*tone word=&line.state cause=if *tone == Tone::Good { "" } else { &line.message } />
            {line.cells.concat()}
        </Row>
    }
    .erase()
}

#[component]
fn InStore(store: Data<StoreContents>) -> AnyView {
    let rows = store.map(|it| it.archives.clone());
    let remarks = |store: &StoreContents| {
        match (store.is_reading, &store.problems[..], &store.archives[..]) {
        (true, ..) => view! { <Callout tone=Tone::Busy title="Reading the store…" /> }.erase(),
        (_, [], []) => {
            view! { <Empty icon=Icon::Archive title="It has no archives" how="Check its address and the namespace." /> }.erase()
        }
        (_, problems, _) => Vec::from_iter(problems.iter().map(|title| view! { <Callout tone=Tone::Warn title /> })).erase(),
    }
    };
    view! {
        <With data=store.map(|it| it.url.clone()) let:url>
            <Section title=format!("In {url}")>
                <With data=store children=remarks />
                <When test=rows.has_any()><ArchivesTable rows /></When>
            </Section>
        </With>
    }
    .erase()
}

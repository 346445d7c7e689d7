//! Tables, with their search, filter, order and pages.

use std::sync::Arc;

use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::use_navigate;

use super::{
    Button, Content, Deferred, Empty, Erase, Glyph, Group, Hidden, Icon, Note, change, href, reactive,
};
use crate::address::{Address, use_address};
use crate::data::Paging;
use crate::live::{Data, When, With};

/// A heading, and the name of its order in the address, which is empty if it has none.
pub(crate) type Column = (&'static str, &'static str);
/// A tab's label, and its name in the address.
pub(crate) type Filter = (&'static str, &'static str);

/// The children are [`Row`]s.
#[component]
pub(crate) fn Table(
    columns: &'static [Column],
    #[prop(optional)] sortable: bool,
    children: Content,
) -> AnyView {
    let heading = |&(label, order): &Column| match sortable && !order.is_empty() {
        true => view! { <SortingHeading label order /> }.erase(),
        false => view! { <th scope="col">{label}</th> }.into_any(),
    };
    let headings = Vec::from_iter(columns.iter().map(heading));
    view! {
        <div class="card relative overflow-x-auto">
            <table class="list">
                <thead><tr>{headings}<th scope="col"><span class="sr-only">"Actions"</span></th></tr></thead>
                <tbody>{children.view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}

#[component]
fn SortingHeading(label: &'static str, order: &'static str) -> AnyView {
    let state = move |here: &Address| match here.get("sort") {
        sort if sort == order => (Some(("ascending", Icon::Up)), format!("-{order}")),
        sort if sort.strip_prefix('-') == Some(order) => (Some(("descending", Icon::Down)), String::new()),
        _ => (None, order.to_owned()),
    };
    let here = use_address();
    let direction = move || state(&here.read()).0;
    let next = href(Arc::new(move |here| here.with("sort", &state(here).1).with("page", "")));
    view! {
        <th scope="col" aria-sort=move || direction().map(|(word, _)| word)>
            <a class="inline-flex items-center gap-1 rounded-sm hover:text-ink" href=next data-noscroll=true>
                {label}
                {reactive(move || direction().map(|(_, icon)| view! { <Glyph icon /> }))}
            </a>
        </th>
    }
    .into_any()
}

/// Each child is a cell. The first names the row, and the others carry their column's label for a phone.
#[component]
pub(crate) fn Row(
    columns: &'static [Column],
    #[prop(optional, into)] actions: Content,
    children: Content,
) -> AnyView {
    let labels = columns.iter().enumerate().map(|(index, (label, _))| (index > 0).then_some(*label));
    let cell = |(label, cell)| view! { <td data-label=label><div>{cell}</div></td> }.into_any();
    let cells = Vec::from_iter(labels.zip(children.into_parts()).map(cell));
    view! { <tr>{cells}<td class="actions"><div>{actions.view()}</div></td></tr> }.into_any()
}

/// A search, filter tabs and a pager around a table.
#[component]
pub(crate) fn Searchable(
    paging: Data<Paging>,
    noun: &'static str,
    #[prop(optional)] filters: &'static [Filter],
    children: Deferred,
) -> AnyView {
    let no_match = move || {
        view! {
            <Empty icon=Icon::Search title=format!("No {noun} match") how="Try another search or filter.">
                <Button label="Show all" does=change(|here| Address::parse(&here.path())) />
            </Empty>
        }
    };
    view! {
        <Group class="grid grid-cols-1 gap-3">
            <Group class="flex flex-wrap items-center justify-between gap-3">
                <SearchBox noun />
                {(!filters.is_empty()).then(|| view! { <QueryTabs label="Filter" parameter="show" tabs=filters /> })}
            </Group>
            <When test=paging.map(|it| it.matching > 0) otherwise=no_match>{children.view()}</When>
            <With data=paging let:paging><Pager paging=*paging /></With>
        </Group>
    }
    .erase()
}

#[component]
fn SearchBox(noun: &'static str) -> AnyView {
    let (here, navigate, label) = (use_address(), use_navigate(), format!("Search {noun}"));
    let search = move |event| {
        let next = here.read_untracked().with("q", &event_target_value(&event)).with("page", "");
        navigate(&next.to_string(), NavigateOptions { replace: true, scroll: false, ..Default::default() });
    };
    let kept = |name: &'static str| reactive(move || view! { <Hidden name value=here.read().get(name) /> });
    let words = move || here.read().get("q").to_owned();
    view! {
        <form role="search" method="get" class="relative flex w-full items-center sm:w-72" on:submit=|event| event.prevent_default()>
            <span class="pointer-events-none absolute left-2.5 text-muted"><Glyph icon=Icon::Search /></span>
            <input
                class="field w-full pl-8"
                type="search"
                name="q"
                value=untrack(words)
                prop:value=words
                aria-label=label.clone()
                placeholder=label
                autocomplete="off"
                on:input=search
            />
            {kept("show")}
            {kept("sort")}
        </form>
    }
    .into_any()
}

/// Links that each give a parameter of the address a value.
#[component]
pub(crate) fn QueryTabs(label: &'static str, parameter: &'static str, tabs: &'static [Filter]) -> AnyView {
    let here = use_address();
    let tab = |&(label, key): &Filter| {
        let next = href(Arc::new(move |here| here.with(parameter, key).with("page", "")));
        let is_current = move || (here.read().get(parameter) == key).then_some("true");
        view! { <a href=next aria-current=is_current data-noscroll=true>{label}</a> }.into_any()
    };
    view! { <nav class="tabs" aria-label=label>{Vec::from_iter(tabs.iter().map(tab))}</nav> }.into_any()
}

#[component]
fn Pager(paging: Paging) -> AnyView {
    let Paging { page, pages, matching, .. } = paging;
    let turn = move |label: &str, to: usize| {
        let beyond = (to < 1 || to > pages).then(|| "There is no such page".to_owned());
        view! { <Button label unless=beyond does=change(move |here| here.with("page", &to.to_string())) /> }
    };
    let pager = || {
        view! {
            <Group class="flex items-center justify-between">
                <Note text=format!("Page {page} of {pages} · {matching} in all") />
                <Group class="flex gap-2">{turn("Previous", page - 1)} {turn("Next", page + 1)}</Group>
            </Group>
        }
    };
    (pages > 1).then(pager).erase()
}

//! Tables, with their search, filter, order and pages.

use leptos::prelude::*;

use super::{Button, Icon, empty, group, hidden, icon, maybe, note, nothing, when};
use crate::address::Address;
use crate::screen::Listing;

/// A heading, and the name of its order in the address, which is empty if it has none.
pub(crate) type Column = (&'static str, &'static str);

pub(crate) struct Row {
    /// The first cell names the row.
    pub cells: Vec<AnyView>,
    pub actions: Vec<AnyView>,
}

/// Without an address, the headings do not sort.
pub(crate) fn table(here: Option<&Address>, columns: &[Column], rows: Vec<Row>) -> AnyView {
    let headings: Vec<_> = columns.iter().map(|column| column_heading(here, *column)).collect();
    let rows: Vec<_> = rows.into_iter().map(|cells| row(columns, cells)).collect();
    view! {
        <div class="card relative overflow-x-auto">
            <table class="list">
                <thead><tr>{headings}<th scope="col"><span class="sr-only">"Actions"</span></th></tr></thead>
                <tbody>{rows}</tbody>
            </table>
        </div>
    }
    .into_any()
}

fn column_heading(here: Option<&Address>, (label, key): Column) -> AnyView {
    let Some(here) = here.filter(|_| !key.is_empty()) else {
        return view! { <th scope="col">{label}</th> }.into_any();
    };
    let (order, arrow, next) = match here.get("sort") {
        sort if sort == key => (Some("ascending"), Some(Icon::Up), format!("-{key}")),
        sort if sort.strip_prefix('-') == Some(key) => (Some("descending"), Some(Icon::Down), String::new()),
        _ => (None, None, key.to_owned()),
    };
    let href = here.with("sort", &next).with("page", "").to_string();
    view! {
        <th scope="col" aria-sort=order>
            <a class="inline-flex items-center gap-1 rounded-sm hover:text-ink" href=href data-noscroll=true>
                {label}
                {maybe(arrow, icon)}
            </a>
        </th>
    }
    .into_any()
}

fn row(columns: &[Column], Row { cells, actions }: Row) -> AnyView {
    let labels = columns.iter().enumerate().map(|(index, (label, _))| (index > 0).then_some(*label));
    let cells: Vec<_> = labels
        .zip(cells)
        .map(|(label, cell)| view! { <td data-label=label><div>{cell}</div></td> })
        .collect();
    view! { <tr>{cells}<td class="actions"><div>{actions}</div></td></tr> }.into_any()
}

/// A searchable table. `filters` are the tabs, each a label and its name in the address.
pub(crate) fn listing<T>(
    here: &Address,
    listing: &Listing<T>,
    noun: &'static str,
    filters: &[(&'static str, &'static str)],
    table: AnyView,
) -> AnyView {
    let body = if listing.rows.is_empty() {
        let clear = Button::new("Show all").goes_to(&here.path());
        empty(Icon::Search, &format!("No {noun} match"), "Try another search or filter.", clear)
    } else {
        table
    };
    let bar = group(
        "flex flex-wrap items-center justify-between gap-3",
        vec![search(here, noun), tabs(here, filters)],
    );
    group(
        "grid grid-cols-1 gap-3",
        vec![bar, body, pager(here, listing.page, listing.pages, listing.matching)],
    )
}

fn search(here: &Address, noun: &str) -> AnyView {
    let label = format!("Search {noun}");
    view! {
        <form role="search" method="get" action=here.path() class="relative flex w-full items-center sm:w-72">
            <span class="pointer-events-none absolute left-2.5 text-muted">{icon(Icon::Search)}</span>
            <input
                class="field w-full pl-8"
                type="search"
                name="q"
                value=here.get("q").to_owned()
                aria-label=label.clone()
                placeholder=label
                autocomplete="off"
            />
            {hidden("show", here.get("show"))}
            {hidden("sort", here.get("sort"))}
        </form>
    }
    .into_any()
}

fn tabs(here: &Address, filters: &[(&'static str, &'static str)]) -> AnyView {
    let tab = |&(label, key): &(&'static str, &'static str)| {
        let href = here.with("show", key).with("page", "").to_string();
        view! { <a href=href aria-current=(here.get("show") == key).then_some("true")>{label}</a> }
    };
    when(!filters.is_empty(), || {
        view! { <nav class="tabs" aria-label="Filter">{filters.iter().map(tab).collect::<Vec<_>>()}</nav> }
            .into_any()
    })
}

fn pager(here: &Address, page: usize, pages: usize, matching: usize) -> AnyView {
    if pages < 2 {
        return nothing();
    }
    let turn = |label, to: usize| {
        let beyond = (to < 1 || to > pages).then(|| "There is no such page".to_owned());
        Button::new(label).unless(beyond).goes_to(&here.with("page", &to.to_string()).to_string())
    };
    let buttons = group("flex gap-2", vec![turn("Previous", page - 1), turn("Next", page + 1)]);
    let place = note(&format!("Page {page} of {pages} · {matching} in all"));
    group("flex items-center justify-between", vec![place, buttons])
}

//! Headings, cards and the other frames of a page.

use leptos::prelude::*;

use super::{Icon, Tone, icon, link, note, tile};

pub(crate) fn group(class: &'static str, children: Vec<AnyView>) -> AnyView {
    view! { <div class=class>{children}</div> }.into_any()
}

pub(crate) fn nothing() -> AnyView {
    ().into_any()
}

pub(crate) fn when(shown: bool, view: impl FnOnce() -> AnyView) -> AnyView {
    if shown { view() } else { nothing() }
}

pub(crate) fn maybe<T>(value: Option<T>, view: impl FnOnce(T) -> AnyView) -> AnyView {
    value.map_or_else(nothing, view)
}

pub(crate) fn page(parts: Vec<AnyView>) -> AnyView {
    group("grid grid-cols-1 gap-6", parts)
}

pub(crate) fn heading(title: AnyView, state: AnyView, about: &str, actions: Vec<AnyView>) -> AnyView {
    view! {
        <header class="flex flex-wrap items-start justify-between gap-x-6 gap-y-3">
            <div class="grid min-w-0 gap-1">
                <div class="flex flex-wrap items-center gap-x-3 gap-y-1">
                    <h1 class="text-xl font-semibold tracking-tight">{title}</h1>
                    {state}
                </div>
                <p class="text-muted">{about.to_owned()}</p>
            </div>
            {group("flex flex-wrap gap-2", actions)}
        </header>
    }
    .into_any()
}

pub(crate) fn trail(section: &str, href: &str, here: &str) -> AnyView {
    view! {
        <nav aria-label="Breadcrumb" class="-mb-3 flex items-center gap-1 text-[13px] text-muted">
            {link(href, super::text(section))} {icon(Icon::Next)} {super::name(here)}
        </nav>
    }
    .into_any()
}

pub(crate) fn section(title: &str, about: &str, body: AnyView) -> AnyView {
    view! {
        <section aria-label=title.to_owned() class="grid grid-cols-1 content-start gap-2.5">
            <div>
                <h2 class="font-semibold">{title.to_owned()}</h2>
                {when(!about.is_empty(), || note(about))}
            </div>
            {body}
        </section>
    }
    .into_any()
}

pub(crate) fn rows(rows: Vec<AnyView>) -> AnyView {
    group("card rows", rows)
}

/// A row with a symbol, two lines of text and buttons.
pub(crate) fn item(symbol: AnyView, title: AnyView, detail: AnyView, actions: Vec<AnyView>) -> AnyView {
    view! {
        <div class="flex flex-wrap items-center gap-3 px-4 py-3">
            {symbol}
            <div class="min-w-0 flex-1 basis-48 break-words">
                <div class="font-medium">{title}</div>
                {detail}
            </div>
            {group("flex flex-wrap items-center gap-2", actions)}
        </div>
    }
    .into_any()
}

/// Stands in for a list with nothing in it, and says how to fill it.
pub(crate) fn empty(symbol: Icon, title: &str, how: &str, action: AnyView) -> AnyView {
    view! {
        <div class="card grid justify-items-center gap-3 px-6 py-12 text-center">
            {tile(Tone::Plain, symbol)}
            <div class="grid max-w-md gap-1">
                <p class="font-medium">{title.to_owned()}</p>
                {note(how)}
            </div>
            {action}
        </div>
    }
    .into_any()
}

fn term(class: &'static str, label: &str, value: AnyView) -> AnyView {
    view! {
        <div class=class>
            <dt class="text-[13px] text-muted">{label.to_owned()}</dt>
            <dd class="min-w-0 break-words">{value}</dd>
        </div>
    }
    .into_any()
}

/// Labelled values, one a line.
pub(crate) fn facts(facts: Vec<(&str, AnyView)>) -> AnyView {
    let line = "grid grid-cols-[7.5rem_minmax(0,1fr)] items-baseline gap-3 px-4 py-2.5";
    let facts: Vec<_> = facts.into_iter().map(|(label, value)| term(line, label, value)).collect();
    view! { <dl class="card rows">{facts}</dl> }.into_any()
}

/// Labelled numbers, side by side.
pub(crate) fn figures(class: &'static str, figures: Vec<(&str, AnyView)>) -> AnyView {
    let figures: Vec<_> =
        figures.into_iter().map(|(label, value)| term("grid content-start gap-0.5", label, value)).collect();
    view! { <dl class=class>{figures}</dl> }.into_any()
}

/// A large number, and what it is out of.
pub(crate) fn amount(value: &str, rest: &str) -> AnyView {
    let parts = vec![
        super::span("figure text-lg font-semibold tracking-tight whitespace-nowrap", value),
        when(!rest.is_empty(), || super::span("figure text-[13px] text-muted", rest)),
    ];
    group("flex flex-wrap items-baseline gap-x-1.5", parts)
}

pub(crate) fn terminal(label: &'static str, content: &str) -> AnyView {
    view! {
        <pre class="terminal max-h-80 overflow-y-auto" role="group" tabindex="0" aria-label=label>{content.trim().to_owned()}</pre>
    }
    .into_any()
}

/// Shows `content` only on request.
pub(crate) fn folded(label: &str, content: AnyView) -> AnyView {
    view! { <details><summary class="py-1 text-[13px] text-muted">{label.to_owned()}</summary>{content}</details> }.into_any()
}

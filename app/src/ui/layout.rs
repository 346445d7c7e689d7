//! Headings, cards and the other frames of a page.

use leptos::prelude::*;
use leptos::text_prop::TextProp;
use leptos_meta::Title;

use super::{Content, Erase, Glyph, Icon, Link, Name, Note, Tile, Tone, while_shown};

#[component]
pub(crate) fn Group(class: &'static str, children: Content) -> AnyView {
    view! { <div class=class>{children.view()}</div> }.into_any()
}

/// The parts of a page, one under another. `leptos_meta` does not escape the title, so it must be a constant or
/// the name of a Kubernetes object.
#[component]
pub(crate) fn Page(#[prop(into)] title: TextProp, children: Content) -> AnyView {
    let is_shown = while_shown();
    let title =
        view! { <Title text=move || if is_shown() { title.get().to_string() } else { String::new() } /> }
            .into_any();
    view! { <Group class="grid grid-cols-1 gap-6">{children.view()}</Group> {title} }.erase()
}

/// The top of a page. The children are its buttons.
#[component]
pub(crate) fn Heading(
    #[prop(into)] title: Content,
    #[prop(optional, into)] state: Content,
    #[prop(optional, into)] about: Content,
    #[prop(optional)] children: Content,
) -> AnyView {
    view! {
        <header class="flex flex-wrap items-start justify-between gap-x-6 gap-y-3">
            <div class="grid min-w-0 gap-1">
                <div class="flex flex-wrap items-center gap-x-3 gap-y-1">
                    <h1 class="text-xl font-semibold tracking-tight">{title.view()}</h1>
                    {state.view()}
                </div>
                <p class="text-muted">{about.view()}</p>
            </div>
            <Group class="flex flex-wrap gap-2">{children.view()}</Group>
        </header>
    }
    .into_any()
}

#[component]
pub(crate) fn Breadcrumb(
    section: &'static str,
    #[prop(into)] href: String,
    #[prop(into)] name: String,
) -> AnyView {
    view! {
        <nav aria-label="Breadcrumb" class="-mb-3 flex items-center gap-1 text-[13px] text-muted">
            <Link href>{section}</Link>
            <Glyph icon=Icon::Next />
            <Name text=name />
        </nav>
    }
    .into_any()
}

/// Links to sibling pages, each a label and a path.
#[component]
pub(crate) fn PageTabs(
    label: &'static str,
    tabs: &'static [(&'static str, &'static str)],
    #[prop(into)] current: String,
) -> AnyView {
    let tab = |&(label, path): &(&'static str, &'static str)| {
        view! { <a href=path aria-current=(path == current).then_some("true")>{label}</a> }.into_any()
    };
    let tabs = Vec::from_iter(tabs.iter().map(tab));
    view! { <div class="flex"><nav class="tabs" aria-label=label>{tabs}</nav></div> }.into_any()
}

#[component]
pub(crate) fn Section(
    #[prop(into)] title: String,
    #[prop(optional, into)] about: Content,
    children: Content,
) -> AnyView {
    let about = (!about.is_empty()).then(|| view! { <Note>{about.view()}</Note> }).erase();
    let label = title.clone();
    view! {
        <section aria-label=label class="grid grid-cols-1 content-start gap-2.5">
            <div>
                <h2 class="font-semibold">{title}</h2>
                {about}
            </div>
            {children.view()}
        </section>
    }
    .into_any()
}

/// A card with a line between its children.
#[component]
pub(crate) fn Card(children: Content) -> AnyView {
    view! { <Group class="card rows">{children.view()}</Group> }.erase()
}

/// A row of a card, with a symbol, a title and a detail. The children are its buttons.
#[component]
pub(crate) fn Item(
    #[prop(optional)] symbol: Option<(Tone, Icon)>,
    #[prop(into)] title: Content,
    #[prop(optional, into)] detail: Content,
    #[prop(optional)] children: Content,
) -> AnyView {
    view! {
        <Group class="flex flex-wrap items-center gap-3 px-4 py-3">
            {symbol.map(|(tone, icon)| view! { <Tile tone icon /> })}
            <Group class="min-w-0 flex-1 basis-48 break-words">
                <Group class="font-medium">{title.view()}</Group>
                <Group class="text-[13px] text-muted">{detail.view()}</Group>
            </Group>
            <Group class="flex flex-wrap items-center gap-2">{children.view()}</Group>
        </Group>
    }
    .erase()
}

/// Stands in for a list with nothing in it, and says how to fill it.
#[component]
pub(crate) fn Empty(
    icon: Icon,
    #[prop(into)] title: String,
    #[prop(into)] how: String,
    #[prop(optional)] children: Content,
) -> AnyView {
    view! {
        <Group class="card grid justify-items-center gap-3 px-6 py-12 text-center">
            <Tile tone=Tone::Plain icon />
            <Group class="grid max-w-md gap-1">
                <Group class="font-medium">{title}</Group>
                <Note text=how />
            </Group>
            {children.view()}
        </Group>
    }
    .erase()
}

/// A list of [`Fact`]s or of [`Total`]s.
#[component]
pub(crate) fn Terms(#[prop(default = "card rows")] class: &'static str, children: Content) -> AnyView {
    view! { <dl class=class>{children.view()}</dl> }.into_any()
}

/// A value beside its label.
#[component]
pub(crate) fn Fact(#[prop(into)] label: String, children: Content) -> AnyView {
    term("grid grid-cols-[7.5rem_minmax(0,1fr)] items-baseline gap-3 px-4 py-2.5", label, children)
}

/// A value under its label.
#[component]
pub(crate) fn Total(#[prop(into)] label: String, children: Content) -> AnyView {
    term("grid content-start gap-0.5", label, children)
}

fn term(class: &'static str, label: String, value: Content) -> AnyView {
    view! {
        <div class=class>
            <dt class="text-[13px] text-muted">{label}</dt>
            <dd class="min-w-0 break-words">{value.view()}</dd>
        </div>
    }
    .into_any()
}

/// Labelled values that are plain text.
#[component]
pub(crate) fn Facts<'a>(facts: &'a [(String, String)]) -> AnyView {
    let fact = |(label, value): &(String, String)| view! { <Fact label>{value.as_str()}</Fact> };
    (!facts.is_empty()).then(|| view! { <Terms>{Vec::from_iter(facts.iter().map(fact))}</Terms> }).erase()
}

/// Shows its children only on request.
#[component]
pub(crate) fn Folded(
    #[prop(into)] label: String,
    #[prop(optional)] open: bool,
    children: Content,
) -> AnyView {
    view! {
        <details open=open>
            <summary class="py-1 text-[13px] text-muted">{label}</summary>
            <Group class="mt-2 grid gap-3">{children.view()}</Group>
        </details>
    }
    .into_any()
}

//! Words, names and numbers.

use leptos::prelude::*;

use super::{Content, Erase, Group};

#[component]
pub(crate) fn Span(class: &'static str, #[prop(into)] text: String) -> AnyView {
    view! { <span class=class>{text}</span> }.into_any()
}

/// The name of something in the cluster.
#[component]
pub(crate) fn Name(#[prop(into)] text: String) -> AnyView {
    view! { <Span class="name" text /> }.erase()
}

#[component]
pub(crate) fn Muted(#[prop(into)] text: String) -> AnyView {
    view! { <Span class="text-muted" text /> }.erase()
}

/// A number. Without one, it shows `absent` or a dash.
#[component]
pub(crate) fn Figure(
    #[prop(into)] text: Option<String>,
    #[prop(default = "–")] absent: &'static str,
) -> AnyView {
    match text {
        Some(text) => view! { <Span class="figure whitespace-nowrap" text /> }.erase(),
        None => view! { <Muted text=absent /> }.erase(),
    }
}

/// A large number, and what it is out of.
#[component]
pub(crate) fn Amount(#[prop(into)] value: String, #[prop(optional, into)] rest: String) -> AnyView {
    view! {
        <Group class="flex flex-wrap items-baseline gap-x-1.5">
            <Span class="figure text-lg font-semibold tracking-tight whitespace-nowrap" text=value />
            {(!rest.is_empty()).then(|| view! { <Span class="figure text-[13px] text-muted" text=rest /> })}
        </Group>
    }
    .erase()
}

#[component]
pub(crate) fn Paragraph(children: Content) -> AnyView {
    view! { <p>{children.view()}</p> }.into_any()
}

/// A line of small print, from `text` or from its children. With neither, it shows nothing.
#[component]
pub(crate) fn Note(#[prop(optional, into)] text: String, #[prop(optional)] children: Content) -> AnyView {
    let content = match (text.is_empty(), children.is_empty()) {
        (true, true) => return ().erase(),
        (true, false) => children.view(),
        (false, _) => view! { <Prose text /> }.erase(),
    };
    view! { <p class="text-[13px] text-muted">{content}</p> }.into_any()
}

/// A sentence from the engine, which quotes commands in backticks.
#[component]
pub(crate) fn Prose(#[prop(into)] text: String) -> AnyView {
    let parts: Vec<_> = text.split('`').collect();
    if parts.len() == 1 || parts.len() % 2 == 0 {
        return text.erase();
    }
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => (!part.is_empty()).then_some(part).erase(),
        _ => view! { <code>{part.to_owned()}</code> }.into_any(),
    };
    Vec::from_iter(parts.into_iter().enumerate().map(part)).erase()
}

#[component]
pub(crate) fn Link(#[prop(into)] href: String, children: Content) -> AnyView {
    view! { <a class="link" href=href>{children.view()}</a> }.into_any()
}

/// A name over a line of small print. With `href`, the name is a link.
#[component]
pub(crate) fn Titled(
    #[prop(optional, into)] href: String,
    #[prop(into)] title: String,
    #[prop(optional, into)] about: String,
) -> AnyView {
    let title = view! { <Span class="name font-medium" text=title /> }.erase();
    let title = if href.is_empty() { title } else { view! { <Link href>{title}</Link> }.erase() };
    view! { <Group class="grid justify-items-start">{title} <Note text=about /></Group> }.erase()
}

#[component]
pub(crate) fn Terminal(label: &'static str, #[prop(into)] text: String) -> AnyView {
    view! {
        <pre class="terminal max-h-80 overflow-y-auto" role="group" tabindex="0" aria-label=label>
            {text.trim().to_owned()}
        </pre>
    }
    .into_any()
}

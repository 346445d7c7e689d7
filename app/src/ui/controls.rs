//! Links, buttons and forms. Every action is a real form, so it works before the bundle has loaded.

use leptos::prelude::*;
use leptos::server_fn::ServerFn;

use super::{Icon, icon, maybe};
use crate::address::Address;
use crate::command::{Act, Verb};

pub(crate) fn link(href: &str, content: AnyView) -> AnyView {
    view! { <a class="link" href=href.to_owned()>{content}</a> }.into_any()
}

pub(crate) struct Button {
    label: String,
    class: &'static str,
    icon: Option<Icon>,
    subject: Option<String>,
    obstacle: Option<String>,
}

impl Button {
    pub(crate) fn new(label: &str) -> Self {
        Self { label: label.into(), class: "button", icon: None, subject: None, obstacle: None }
    }

    pub(crate) fn primary(self) -> Self {
        Self { class: "button primary", ..self }
    }

    pub(crate) fn danger(self) -> Self {
        Self { class: "button danger", ..self }
    }

    pub(crate) fn icon(self, icon: Icon) -> Self {
        Self { icon: Some(icon), ..self }
    }

    /// Tells this button from its like in other rows, for those who hear the page.
    pub(crate) fn about(self, subject: &str) -> Self {
        Self { subject: Some(format!("{} {subject}", self.label)), ..self }
    }

    /// With a reason, the button cannot be used and says why. The first reason stands.
    pub(crate) fn unless(self, obstacle: Option<String>) -> Self {
        Self { obstacle: self.obstacle.or(obstacle), ..self }
    }

    pub(crate) fn goes_to(self, href: &str) -> AnyView {
        self.anchor(href.to_owned(), false)
    }

    /// Opens or closes a dialog, and leaves the page beneath where it is.
    pub(crate) fn opens(self, address: &Address) -> AnyView {
        self.anchor(address.to_string(), true)
    }

    /// A form of its own, for an action that needs no confirmation.
    pub(crate) fn does(self, here: &Address, verb: Verb, subject: &str) -> AnyView {
        form("flex", here, verb, subject, vec![self.submits()])
    }

    pub(crate) fn submits(self) -> AnyView {
        // An unusable button still takes the focus, so that its reason can be reached by keyboard.
        let kind = if self.obstacle.is_some() { "button" } else { "submit" };
        view! {
            <button
                type=kind
                class=self.class
                aria-label=self.subject
                aria-disabled=self.obstacle.as_ref().map(|_| "true")
                title=self.obstacle
            >
                {maybe(self.icon, icon)}
                {self.label}
            </button>
        }
        .into_any()
    }

    fn anchor(self, href: String, in_place: bool) -> AnyView {
        if self.obstacle.is_some() {
            return self.submits();
        }
        view! {
            <a class=self.class href=href aria-label=self.subject data-noscroll=in_place>
                {maybe(self.icon, icon)}
                {self.label}
            </a>
        }
        .into_any()
    }
}

pub(crate) fn form(
    class: &'static str,
    here: &Address,
    verb: Verb,
    subject: &str,
    fields: Vec<AnyView>,
) -> AnyView {
    view! {
        <form class=class method="post" action=Act::PATH>
            {hidden("form[verb]", &verb.to_string())}
            {hidden("form[subject]", subject)}
            {hidden("form[from]", &here.to_string())}
            {fields}
        </form>
    }
    .into_any()
}

pub(crate) fn hidden(name: &'static str, value: &str) -> AnyView {
    view! { <input type="hidden" name=name value=value.to_owned() /> }.into_any()
}

/// A line of input under its label.
pub(crate) fn field(
    label: &'static str,
    name: &'static str,
    example: &'static str,
    required: bool,
) -> AnyView {
    view! {
        <label class="grid gap-1.5">
            <span class="text-[13px] font-medium">{label}</span>
            <input class="field w-full" name=name placeholder=example required=required autocomplete="off" spellcheck="false" />
        </label>
    }
    .into_any()
}

/// One of a few words under a label. The first is chosen at the start.
pub(crate) fn select(label: &'static str, name: &'static str, words: &[&'static str]) -> AnyView {
    let options: Vec<_> = words.iter().map(|word| view! { <option>{*word}</option> }.into_any()).collect();
    view! {
        <label class="grid gap-1.5">
            <span class="text-[13px] font-medium">{label}</span>
            <select class="field w-full" name=name>{options}</select>
        </label>
    }
    .into_any()
}

pub(crate) fn checkbox(label: &'static str, name: &'static str, detail: &'static str) -> AnyView {
    view! {
        <label class="flex gap-2.5">
            <input class="mt-0.5" type="checkbox" name=name value="true" />
            <span class="grid text-[13px]">
                <span class="font-medium">{label}</span>
                <span class="text-muted">{detail}</span>
            </span>
        </label>
    }
    .into_any()
}

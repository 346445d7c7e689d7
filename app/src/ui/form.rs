//! Forms that call a server function, and their fields.

use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

use super::{Content, Erase, Folded, Group, Muted, Prose, Span, href, reactive};
use crate::actions::feedback::use_feedback;
use crate::actions::field::Input;
use crate::address::Address;
use crate::live::{Data, Each, Keyed};

/// A server function, with those of its arguments that no field asks for.
pub(crate) struct Call {
    path: &'static str,
    arguments: Vec<(String, String)>,
}

impl Call {
    /// Calls `function` with the arguments that it holds. They must be text, numbers or booleans.
    pub(crate) fn new<F: ServerFn + Serialize>(function: F) -> Self {
        let encoded = serde_urlencoded::to_string(function).expect("the arguments are flat");
        Self { path: F::PATH, arguments: form_urlencoded::parse(encoded.as_bytes()).into_owned().collect() }
    }

    pub(crate) fn to<F: ServerFn>() -> Self {
        Self { path: F::PATH, arguments: Vec::new() }
    }

    pub(crate) fn with(mut self, name: &str, value: &str) -> Self {
        self.arguments.push((name.into(), value.into()));
        self
    }
}

/// Leptos's `ActionForm` is not used. Without the bundle it carries the reply in the URL, where a link can
/// forge it, and it adds an encoder and an action for each function to the bundle.
#[component]
pub(crate) fn Form(#[prop(default = "block")] class: &'static str, call: Call, children: Content) -> AnyView {
    let Call { path, arguments } = call;
    let action = href(Arc::new(move |here| Address::parse(path).with("from", &here.to_string())));
    let arguments =
        Vec::from_iter(arguments.into_iter().map(|(name, value)| view! { <Hidden name value /> }));
    let feedback = use_feedback();
    view! {
        <form class=class method="post" action=action on:submit=move |event| feedback.submit(event)>
            {arguments.erase()}
            {children.view()}
        </form>
    }
    .into_any()
}

#[component]
pub(crate) fn Hidden(#[prop(into)] name: String, #[prop(into)] value: String) -> AnyView {
    view! { <input type="hidden" name=name value=value /> }.into_any()
}

/// A line of input under its label. It is checked when it is left, by the same code as on the server.
#[component]
pub(crate) fn TextField(
    field: &'static dyn Input,
    #[prop(into)] label: String,
    #[prop(optional)] example: &'static str,
    #[prop(optional, into)] value: String,
    #[prop(optional)] required: bool,
    /// Follows what is typed.
    #[prop(optional)]
    typed: Option<RwSignal<String>>,
) -> AnyView {
    let (feedback, name) = (use_feedback(), field.name());
    let value = feedback.entered(name).map_or(value, |values| values.concat());
    let check = move |event| {
        let text = event_target_value(&event);
        feedback.mark(name, field.check(&text).filter(|_| !text.trim().is_empty()));
    };
    let follow = move |event| {
        feedback.mark(name, None);
        typed.inspect(|typed| typed.set(event_target_value(&event)));
    };
    let control = view! {
        <input
            class="field w-full"
            name=name
            value=value
            placeholder=example
            required=required
            autocomplete="off"
            spellcheck="false"
            aria-invalid=move || feedback.mistake(name).map(|_| "true")
            aria-errormessage=format!("mistake-{name}")
            on:change=check
            on:input=follow
        />
    };
    labelled(label, name.into(), control.into_any())
}

fn labelled(label: String, name: String, control: AnyView) -> AnyView {
    let feedback = use_feedback();
    let mistake = reactive(move || {
        feedback.mistake(&name).map(|text| {
            view! { <p class="mistake" id=format!("mistake-{name}") role="alert"><Prose text /></p> }
                .into_any()
        })
    });
    view! {
        <div class="grid content-start gap-1.5">
            <label class="grid gap-1.5"><Span class="text-[13px] font-medium" text=label /> {control}</label>
            {mistake}
        </div>
    }
    .into_any()
}

/// An option of a [`SelectField`].
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub value: String,
    pub label: String,
    pub is_ruled_out: bool,
}

impl Choice {
    pub(crate) fn new(value: &str, label: impl Into<String>) -> Self {
        Self { value: value.into(), label: label.into(), is_ruled_out: false }
    }
}

impl Keyed for Choice {
    fn key(&self) -> String {
        self.value.clone()
    }
}

/// The options are keyed and `value` is read once, so what is chosen never changes by itself.
#[component]
pub(crate) fn SelectField(
    #[prop(into)] name: String,
    #[prop(into)] label: String,
    choices: Data<Vec<Choice>>,
    #[prop(optional, into)] value: String,
    /// Follows what is chosen.
    #[prop(optional)]
    chosen: Option<RwSignal<String>>,
) -> AnyView {
    let follow = move |event| _ = chosen.inspect(|chosen| chosen.set(event_target_value(&event)));
    let chosen = use_feedback().entered(&name).map_or(value, |values| values.concat());
    let option = move |Choice { value, label, is_ruled_out }: &Choice| {
        let (value, label, is_chosen) = (value.clone(), label.clone(), *value == chosen);
        view! { <option value=value selected=is_chosen disabled=*is_ruled_out>{label}</option> }.into_any()
    };
    let options = view! { <Each rows=choices children=option /> }.erase();
    let control =
        view! { <select class="field w-full" name=name.clone() on:change=follow>{options}</select> };
    labelled(label, name, control.into_any())
}

#[component]
pub(crate) fn Checkbox(
    name: &'static str,
    #[prop(into, default = "true".into())] value: String,
    #[prop(into)] label: String,
    #[prop(into)] detail: String,
    #[prop(optional)] checked: bool,
    #[prop(optional)] required: bool,
) -> AnyView {
    let checked = use_feedback().entered(name).map_or(checked, |values| values.contains(&value));
    view! {
        <label class="flex gap-2.5">
            <input class="mt-0.5" type="checkbox" name=name value=value checked=checked required=required />
            <Group class="grid text-[13px]"><Span class="font-medium" text=label /> <Muted text=detail /></Group>
        </label>
    }
    .into_any()
}

/// Two fields side by side, where there is room.
#[component]
pub(crate) fn Pair(children: Content) -> AnyView {
    view! { <Group class="grid gap-3 sm:grid-cols-2">{children.view()}</Group> }.erase()
}

/// Fields that few people need. They are open when a form comes back refused, since the mistake may be there.
#[component]
pub(crate) fn MoreFields(
    #[prop(default = "More options")] label: &'static str,
    children: Content,
) -> AnyView {
    view! { <Folded label open=use_feedback().came_back()>{children.view()}</Folded> }.erase()
}

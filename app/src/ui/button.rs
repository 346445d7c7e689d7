//! Buttons. Each is a real link or form, so it works before the bundle has loaded.

use std::sync::Arc;

use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use serde::Serialize;

use super::{Call, Erase, Form, Glyph, Icon};
use crate::address::{Address, use_address};

/// Makes the address that a link leads to from the present one.
pub(crate) type Change = Arc<dyn Fn(&Address) -> Address + Send + Sync>;

/// What pressing a button does.
#[derive(Default)]
pub(crate) enum Does {
    /// Submits the form that the button is in.
    #[default]
    Submit,
    Visit(String),
    /// Stays on the page, and changes its query.
    Change(Change),
    Call(Call),
}

pub(crate) fn visit(path: impl Into<String>) -> Does {
    Does::Visit(path.into())
}

pub(crate) fn change(next: impl Fn(&Address) -> Address + Send + Sync + 'static) -> Does {
    Does::Change(Arc::new(next))
}

/// Opens a dialog about `subject`.
pub(crate) fn ask(dialog: &'static str, subject: &str) -> Does {
    let subject = subject.to_owned();
    change(move |here| here.asking(dialog, &subject))
}

/// Calls a server function with no further question.
pub(crate) fn call(function: impl ServerFn + Serialize) -> Does {
    Does::Call(Call::new(function))
}

#[component]
pub(crate) fn Button(
    #[prop(into)] label: String,
    #[prop(optional)] does: Does,
    #[prop(optional)] primary: bool,
    #[prop(optional)] danger: bool,
    #[prop(optional)] icon: Option<Icon>,
    /// Tells this button from its like in other rows, for those who hear the page.
    #[prop(optional, into)]
    about: String,
    /// With a reason, the button cannot be used and says why.
    #[prop(optional_no_strip)]
    unless: Option<String>,
) -> AnyView {
    let class = match (danger, primary) {
        (true, _) => "button danger",
        (_, true) => "button primary",
        _ => "button",
    };
    let name = (!about.is_empty()).then(|| format!("{label} {about}"));
    let face = (icon.map(|icon| view! { <Glyph icon /> }), label).erase();
    let (next, is_in_place): (Change, _) = match does {
        // An unusable button still takes the focus, so that its reason can be reached by keyboard.
        _ if unless.is_some() => return button(class, name, unless, face),
        Does::Submit => return button(class, name, None, face),
        Does::Call(call) => {
            return view! { <Form class="flex" call>{button(class, name, None, face)}</Form> }.erase();
        }
        Does::Visit(path) => (Arc::new(move |_| Address::parse(&path)), false),
        Does::Change(next) => (next, true),
    };
    view! { <a class=class href=href(next) aria-label=name data-noscroll=is_in_place>{face}</a> }.into_any()
}

fn button(class: &'static str, name: Option<String>, obstacle: Option<String>, face: AnyView) -> AnyView {
    let (kind, is_disabled) = if obstacle.is_some() { ("button", Some("true")) } else { ("submit", None) };
    view! { <button type=kind class=class aria-label=name aria-disabled=is_disabled title=obstacle>{face}</button> }
        .into_any()
}

/// A link's `href`, which follows the address at once. Two quick clicks therefore both count.
pub(crate) fn href(next: Change) -> impl Fn() -> String + Clone + Send + Sync + 'static {
    let here = use_address();
    move || next(&here.read()).to_string()
}

//! Puts the keyboard's focus where the reader's attention is.

use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};

use super::{closest, find};
use crate::address::use_address;

pub(super) fn manage() {
    // The link is noted on the click, since the page loses its focus as soon as it turns inert.
    let opener = StoredValue::new_local(None::<HtmlElement>);
    window_event_listener(ev::click, move |event| {
        if let Some(link) = closest(&event, "main a") {
            opener.set_value(link.dyn_into().ok());
        }
    });

    let here = use_address();
    Effect::new(move |before: Option<(String, bool)>| {
        let (path, has_dialog) = (here.read().path(), !here.read().get("do").is_empty());
        match before {
            _ if has_dialog => {}
            Some((left, _)) if left != path => focus_soon(|| find("main")),
            Some((_, true)) => focus_soon(move || opener.get_value().filter(|link| link.is_connected())),
            _ => {}
        }
        (path, has_dialog)
    });

    window_event_listener(ev::keydown, |event| match event.key().as_str() {
        "Escape" => {
            if let Some(close) = find::<HtmlElement>(".dialog [aria-label=Close]") {
                close.click();
            }
        }
        "/" if closest(&event, "input").is_none() => {
            if let Some(search) = find::<HtmlElement>("input[type=search]") {
                event.prevent_default();
                _ = search.focus();
            }
        }
        " " => {
            if let Some(link) = closest(&event, "a.button, a[role=checkbox]") {
                event.prevent_default();
                link.unchecked_into::<HtmlElement>().click();
            }
        }
        _ => {}
    });
}

/// Moves the focus into the dialog that is being shown, unless it is there already.
pub(crate) fn enter_dialog() {
    focus_soon(|| {
        let dialog = find::<Element>(".dialog:not(:focus-within)")?;
        dialog.query_selector("input[required]").ok()?.unwrap_or(dialog).dyn_into().ok()
    });
}

/// Moves the focus to the first wrong field, and unfolds it.
pub(super) fn enter_mistake() {
    focus_soon(|| {
        let field = find::<Element>(".mistake")?.parent_element()?.query_selector("input, select").ok()??;
        if let Some(folded) = field.closest("details").ok()? {
            _ = folded.set_attribute("open", "");
        }
        field.dyn_into().ok()
    });
}

/// Looks for the target once the page has been drawn.
fn focus_soon(target: impl FnOnce() -> Option<HtmlElement> + 'static) {
    request_animation_frame(move || {
        let options = web_sys::FocusOptions::new();
        options.set_prevent_scroll(true);
        target().inspect(|target| _ = target.focus_with_options(&options));
    });
}

//! Puts the keyboard's focus where the reader's attention is.

use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

use super::forms::SEARCH;
use super::{closest, find};
use crate::panel::State;

pub(super) fn manage(state: State) {
    // Noted on the click, since the page loses its focus as soon as it turns inert.
    let opener = StoredValue::new_local(None::<HtmlElement>);
    window_event_listener(ev::click, move |event| {
        if let Some(link) = closest(&event, "main a") {
            opener.set_value(link.dyn_into().ok());
        }
    });

    let place = Memo::new(move |_| {
        let screen = state.screen.read();
        (screen.here.path(), screen.dialog.as_ref().map(|_| screen.here.get("do").to_owned()))
    });
    Effect::new(move |before: Option<String>| {
        let (path, dialog) = place.get();
        let same_page = before.map(|before| before == path);
        request_animation_frame(move || {
            let target = match (dialog, same_page) {
                (Some(_), _) if find::<HtmlElement>(".dialog :focus").is_some() => None,
                (Some(_), _) => find(".dialog input[required]").or_else(|| find(".dialog")),
                (None, Some(true)) => opener.get_value().filter(|link| link.is_connected()),
                (None, Some(false)) => find("main:not(:focus-within)"),
                (None, None) => None,
            };
            if let Some(target) = target {
                let options = web_sys::FocusOptions::new();
                options.set_prevent_scroll(true);
                _ = target.focus_with_options(&options);
            }
        });
        path
    });

    window_event_listener(ev::keydown, |event| match event.key().as_str() {
        "Escape" => {
            if let Some(close) = find::<HtmlElement>(".dialog [aria-label=Close]") {
                close.click();
            }
        }
        "/" if closest(&event, "input").is_none() => {
            if let Some(search) = find::<HtmlElement>(SEARCH) {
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

//! What the bundle adds to a page that already works: live data, forms without a reload, and keys.

mod focus;
mod forms;
mod live;

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use wasm_bindgen::prelude::wasm_bindgen;

use crate::panel::{App, State};

#[wasm_bindgen]
pub fn hydrate() {
    std::panic::set_hook(Box::new(|panic| leptos::logging::error!("{panic}")));
    leptos::mount::hydrate_body(App);
    if let Some(root) = document().document_element() {
        _ = root.set_attribute("data-hydrated", "");
    }
}

pub(crate) fn attach(state: State, build: String) {
    live::follow(state, build);
    forms::intercept(state);
    focus::manage(state);
    let title = Memo::new(move |_| state.screen.read().title());
    Effect::new(move || document().set_title(&title.read()));
}

fn find<T: JsCast>(selector: &str) -> Option<T> {
    document().query_selector(selector).ok()??.dyn_into().ok()
}

/// The nearest element that matches, from an event's target outwards.
fn closest(event: &web_sys::Event, selector: &str) -> Option<web_sys::Element> {
    event.target()?.dyn_into::<web_sys::Element>().ok()?.closest(selector).ok()?
}

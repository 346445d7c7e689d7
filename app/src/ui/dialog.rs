//! A dialog over the page. It is part of the address, so closing it is following a link.

use leptos::prelude::*;

use super::{Button, Icon, form, group, icon};
use crate::address::Address;
use crate::command::Verb;

pub(crate) fn dialog(here: &Address, title: &str, content: AnyView) -> AnyView {
    view! {
        <div class="veil">
            <div class="dialog" role="dialog" aria-modal="true" aria-labelledby="dialog-title" tabindex="-1">
                <div class="flex items-start justify-between gap-4 pt-4 pr-3 pl-5">
                    <h2 id="dialog-title" class="min-w-0 pt-1 text-base font-semibold tracking-tight break-words">
                        {title.to_owned()}
                    </h2>
                    <a class="button quiet square" href=here.without_dialog().to_string() aria-label="Close" data-noscroll=true>
                        {icon(Icon::Close)}
                    </a>
                </div>
                {content}
            </div>
        </div>
    }
    .into_any()
}

pub(crate) fn dialog_body(parts: Vec<AnyView>) -> AnyView {
    group("grid grid-cols-1 gap-4 px-5 pt-2 pb-5", parts)
}

pub(crate) fn dialog_footer(buttons: Vec<AnyView>) -> AnyView {
    group("flex flex-wrap justify-end gap-2 border-t border-line px-5 py-3.5", buttons)
}

/// A dialog that ends in one action.
pub(crate) fn question(
    here: &Address,
    title: &str,
    body: Vec<AnyView>,
    verb: Verb,
    confirm: Button,
) -> AnyView {
    let footer = dialog_footer(vec![Button::new("Not now").opens(&here.without_dialog()), confirm.submits()]);
    dialog(here, title, form("block", here, verb, here.get("on"), vec![dialog_body(body), footer]))
}

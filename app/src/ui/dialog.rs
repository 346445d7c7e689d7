//! A dialog over the page. It is part of the address, so closing it is following a link.

use std::sync::Arc;

use leptos::prelude::*;

use super::{Button, Call, Content, Erase, Form, Glyph, Group, Icon, change, href};
use crate::address::Address;

#[component]
pub(crate) fn Dialog(#[prop(into)] title: Content, children: Content) -> AnyView {
    #[cfg(feature = "hydrate")]
    crate::browser::focus::enter_dialog();
    let close = href(Arc::new(Address::without_dialog));
    view! {
        <div class="veil">
            <div class="dialog" role="dialog" aria-modal="true" aria-labelledby="dialog-title" tabindex="-1">
                <div class="flex items-start justify-between gap-4 pt-4 pr-3 pl-5">
                    <h2 id="dialog-title" class="min-w-0 pt-1 text-base font-semibold tracking-tight break-words">
                        {title.view()}
                    </h2>
                    <a class="button quiet square" href=close aria-label="Close" data-noscroll=true>
                        <Glyph icon=Icon::Close />
                    </a>
                </div>
                {children.view()}
            </div>
        </div>
    }
    .into_any()
}

#[component]
pub(crate) fn DialogBody(children: Content) -> AnyView {
    view! { <Group class="grid grid-cols-1 gap-4 px-5 pt-2 pb-5">{children.view()}</Group> }.erase()
}

/// A button that closes the dialog, and then the children.
#[component]
pub(crate) fn DialogFooter(close: &'static str, children: Content) -> AnyView {
    view! {
        <Group class="flex flex-wrap justify-end gap-2 border-t border-line px-5 py-3.5">
            <Button label=close does=change(Address::without_dialog) />
            {children.view()}
        </Group>
    }
    .erase()
}

/// A dialog that ends in one action. `confirm` is its button.
#[component]
pub(crate) fn Question(
    #[prop(into)] title: Content,
    call: Call,
    #[prop(into)] confirm: Content,
    children: Content,
) -> AnyView {
    view! {
        <Dialog title=title.view()>
            <Form call>
                <DialogBody>{children.view()}</DialogBody>
                <DialogFooter close="Not now">{confirm.view()}</DialogFooter>
            </Form>
        </Dialog>
    }
    .erase()
}

//! Sends forms without leaving the page.

use std::time::Duration;

use leptos::ev;
use leptos::form::FromFormData;
use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::use_navigate;
use web_sys::HtmlInputElement;

use super::{closest, find};
use crate::command::{Act, act};
use crate::panel::{Reply, State};
use crate::refusal::{Code, Refusal};

const SUCCESS_SHOWN: Duration = Duration::from_secs(6);
pub(super) const SEARCH: &str = "input[type=search]";

pub(super) fn intercept(state: State) {
    let navigate = use_navigate();
    window_event_listener(ev::submit, move |event| {
        if closest(&event, "[role=search]").is_some() {
            event.prevent_default();
        } else if let (Ok(Act { form }), Some(button)) = (Act::from_event(&event), event.submitter()) {
            event.prevent_default();
            if button.has_attribute("aria-busy") {
                return;
            }
            _ = button.set_attribute("aria-busy", "true");
            state.reply.set(None);
            let navigate = navigate.clone();
            leptos::task::spawn_local(async move {
                let from = state.screen.read_untracked().here.clone();
                let reply = act(form).await;
                _ = button.remove_attribute("aria-busy");
                let stayed = state.screen.read_untracked().here == from;
                if let Some(outcome) = reply.as_ref().ok().filter(|outcome| stayed && outcome.next != from) {
                    // Back must not lead to a dialog that has been answered.
                    let (replace, scroll) =
                        (from != from.without_dialog(), from.path() != outcome.next.path());
                    navigate(
                        &outcome.next.to_string(),
                        NavigateOptions { replace, scroll, ..Default::default() },
                    );
                }
                if reply.as_ref().is_ok_and(|outcome| outcome.invitation.is_none()) {
                    let shown = Some(reply.clone());
                    set_timeout(
                        move || {
                            state.reply.update(|now| _ = now.take_if(|now| Some(&*now) == shown.as_ref()))
                        },
                        SUCCESS_SHOWN,
                    );
                }
                state.reply.set(Some(reply));
            });
        }
    });

    window_event_listener(ev::click, move |event| {
        if closest(&event, "[data-dismiss]").is_some() {
            state.reply.set(None);
        } else if let Some(button) = closest(&event, "[data-copy]") {
            copy(button);
        } else if let Some(why) =
            closest(&event, "[aria-disabled]").and_then(|button| button.get_attribute("title"))
        {
            // A finger or a key never brings up a tooltip.
            state.reply.set(Some(Err(Refusal::new(Code::Refused, why))));
        }
    });

    // A reply is about the page or dialog that it came from or led to. An invitation is shown only once.
    let here = Memo::new(move |_| state.screen.read().here.clone());
    Effect::new(move |moved: Option<()>| {
        let here = here.get();
        let stale = |reply: &mut Reply| !reply.as_ref().is_ok_and(|outcome| outcome.next == here);
        if moved.is_some() {
            state.reply.update(|reply| _ = reply.take_if(stale));
        }
        if let Some(input) = find::<HtmlInputElement>(&format!("{SEARCH}:not(:focus)")) {
            input.set_value(here.get("q"));
        }
    });

    search_while_typing(state);
}

fn search_while_typing(state: State) {
    let navigate = use_navigate();
    window_event_listener(ev::input, move |event| {
        if closest(&event, SEARCH).is_some() {
            let here =
                state.screen.read_untracked().here.with("q", &event_target_value(&event)).with("page", "");
            navigate(
                &here.to_string(),
                NavigateOptions { replace: true, scroll: false, ..Default::default() },
            );
        }
    });
}

/// Selects the dialog's command, and copies it where the browser allows that.
fn copy(button: web_sys::Element) -> Option<()> {
    let command: web_sys::Element = find(".dialog pre")?;
    window().get_selection().ok()??.select_all_children(&command).ok()?;
    if window().is_secure_context() {
        let written = window().navigator().clipboard().write_text(&command.text_content()?);
        leptos::task::spawn_local(async move {
            if wasm_bindgen_futures::JsFuture::from(written).await.is_ok() {
                button.set_text_content(Some("Copied"));
            }
        });
    }
    Some(())
}

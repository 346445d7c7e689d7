//! Sends forms without leaving the page, and shows their replies for as long as they apply.

use std::rc::Rc;
use std::time::Duration;

use gloo_net::http::Request;
use leptos::ev;
use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::use_navigate;
use wasm_bindgen::JsCast;
use web_sys::{FormData, HtmlFormElement, UrlSearchParams};

use super::{closest, find, focus};
use crate::actions::feedback::{Feedback, use_feedback};
use crate::actions::{Outcome, Reply};
use crate::address::{Address, use_address};
use crate::live::lean;
use crate::refusal::{Code, Refusal};

const SUCCESS_SHOWN: Duration = Duration::from_secs(6);

type Navigate = Rc<dyn Fn(&str, NavigateOptions)>;

/// The router's state, for a form whose own component may be gone by the time that its reply arrives.
#[derive(Clone, Copy)]
struct Navigator {
    here: Memo<Address>,
    navigate: StoredValue<Navigate, LocalStorage>,
}

impl Feedback {
    pub(crate) fn submit(self, event: ev::SubmitEvent) {
        let form = event.target().and_then(|form| form.dyn_into::<HtmlFormElement>().ok());
        let (Some(form), Some(button), Some(navigator)) =
            (form, event.submitter(), use_context::<Navigator>())
        else {
            return;
        };
        event.prevent_default();
        if button.has_attribute("aria-busy") {
            return;
        }
        _ = button.set_attribute("aria-busy", "true");
        self.reply.set(None);
        let from = navigator.here.get_untracked();
        leptos::task::spawn_local(async move {
            let reply = send(&form).await.unwrap_or_else(|| Err(Refusal::unanswered()));
            _ = button.remove_attribute("aria-busy");
            match &reply {
                Ok(outcome) => {
                    navigator.go_on(&from, outcome);
                    self.hide_later(outcome);
                }
                Err(_) => focus::enter_mistake(),
            }
            self.show(reply.map(|outcome| Outcome { next: Some(navigator.here.get_untracked()), ..outcome }));
        });
    }

    /// A join token and a list with failures stay until they are dismissed.
    fn hide_later(self, outcome: &Outcome) {
        if outcome.invitation.is_none() && outcome.failures() == 0 {
            let message = outcome.message.clone();
            let is_same = move |reply: &mut Reply| reply.as_ref().is_ok_and(|shown| shown.message == message);
            set_timeout(move || self.reply.update(|reply| _ = reply.take_if(is_same)), SUCCESS_SHOWN);
        }
    }
}

impl Navigator {
    /// It does nothing if the reader has gone elsewhere in the meantime.
    fn go_on(self, from: &Address, outcome: &Outcome) {
        let next = outcome.destination(from);
        if self.here.get_untracked() == *from && next != *from {
            // Back must not lead to a dialog that has been answered.
            let (replace, scroll) = (*from != from.without_dialog(), from.path() != next.path());
            self.navigate.get_value()(
                &next.to_string(),
                NavigateOptions { replace, scroll, ..Default::default() },
            );
        }
    }
}

/// Posts the form as a browser without the bundle would, but asks for the reply as JSON.
async fn send(form: &HtmlFormElement) -> Option<Reply> {
    let fields =
        UrlSearchParams::new_with_str_sequence_sequence(&FormData::new_with_form(form).ok()?.into()).ok()?;
    let request = Request::post(&form.get_attribute("action")?).header("accept", "application/json");
    let response = request.body(fields).ok()?.send().await.ok()?;
    let text = response.text().await.ok()?;
    Some(if response.ok() { Ok(lean::from_str(&text)?) } else { Err(lean::from_str(&text)?) })
}

pub(super) fn manage() {
    let (feedback, here) = (use_feedback(), use_address());
    provide_context(Navigator { here, navigate: StoredValue::new_local(Rc::new(use_navigate())) });

    window_event_listener(ev::click, move |event| {
        if closest(&event, "[data-dismiss]").is_some() {
            feedback.reply.set(None);
        } else if let Some(button) = closest(&event, "[data-copy]") {
            copy(button);
        } else if let Some(why) =
            closest(&event, "[aria-disabled]").and_then(|button| button.get_attribute("title"))
        {
            // A finger or a key never brings up a tooltip.
            feedback.show(Err(Refusal::new(Code::Refused, why)));
        }
    });

    // A reply is about the page or dialog that it came from or led to. An invitation is shown only once.
    Effect::new(move |before: Option<Address>| {
        let here = here.get();
        let Some(before) = before else { return here };
        let is_stale = |reply: &mut Reply| !reply.as_ref().is_ok_and(|it| it.next.as_ref() == Some(&here));
        feedback.reply.update(|reply| _ = reply.take_if(is_stale));
        if before.get("do") != here.get("do") {
            feedback.forget_form();
        }
        here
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

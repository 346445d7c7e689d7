//! The reply to the last action.

use std::sync::Arc;

use leptos::prelude::*;

use crate::actions::feedback::use_feedback;
use crate::actions::{Reply, Verdict};
use crate::ui::*;

#[component]
pub(super) fn Toast() -> AnyView {
    let reply = use_feedback().reply;
    // An invitation's reply is shown by its dialog.
    let is_shown = |reply: &&Reply| !reply.as_ref().is_ok_and(|outcome| outcome.invitation.is_some());
    let toast =
        reactive(move || reply.read().as_ref().filter(is_shown).map(|reply| view! { <Message reply /> }));
    view! { <div role="status">{toast}</div> }.into_any()
}

#[component]
fn Message<'a>(reply: &'a Reply) -> AnyView {
    let (tone, message, results) = match reply {
        Ok(outcome) => {
            let tone = match outcome.failures() {
                0 => Tone::Good,
                failures if failures < outcome.results.len() => Tone::Warn,
                _ => Tone::Bad,
            };
            (tone, &outcome.message, outcome.results.as_slice())
        }
        Err(refusal) => (Tone::Bad, &refusal.message, &[][..]),
    };
    let result = |Verdict { subject, is_done, message }: &Verdict| {
        let tone = if *is_done { Tone::Good } else { Tone::Bad };
        view! {
            <Group class="flex gap-2 text-[13px]">
                <Mark tone icon=tone.icon() />
                <Paragraph><Name text=subject /> ": " <Prose text=message /></Paragraph>
            </Group>
        }
    };
    let body = view! {
        <Group class="grid min-w-0 flex-1 gap-2">
            <Paragraph><Prose text=message /></Paragraph>
            {Vec::from_iter(results.iter().map(result))}
        </Group>
    };
    let here = href(Arc::new(Clone::clone));
    view! {
        <div class=tone.on("callout toast") role=(tone != Tone::Good).then_some("alert")>
            <Glyph icon=tone.icon() />
            {body.erase()}
            <a class="button quiet square -my-1.5 -mr-2" href=here aria-label="Dismiss" data-dismiss=true data-noscroll=true>
                <Glyph icon=Icon::Close />
            </a>
        </div>
    }
    .into_any()
}

//! Times that follow the server's clock.

use jiff::Timestamp;
use leptos::prelude::*;

use super::{Erase, Group, Span, reactive};
use crate::format::{exact, relative};
use crate::live::use_clock;

/// A relative time inside a sentence. The exact one appears on hover.
#[component]
pub(crate) fn Ago(time: Timestamp) -> AnyView {
    let now = use_clock();
    view! {
        <time class="whitespace-nowrap" datetime=format!("{time:.0}") title=exact(time)>
            {reactive(move || relative(time, now.get()))}
        </time>
    }
    .into_any()
}

/// A relative time over the exact one.
#[component]
pub(crate) fn Moment(time: Timestamp) -> AnyView {
    view! {
        <Group class="figure grid text-muted">
            <Ago time />
            <Span class="text-[11px] whitespace-nowrap" text=exact(time) />
        </Group>
    }
    .erase()
}

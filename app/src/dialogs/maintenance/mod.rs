//! Taking a node out of service, for a while or for good.

mod drain;
mod retire;

use leptos::prelude::*;

pub(super) use self::drain::{Drain, Return};
pub(super) use self::retire::Retire;
use crate::actions::maintenance::KEEP;
use crate::actions::moves::LIMIT;
use crate::ui::*;

#[component]
fn LimitField() -> AnyView {
    view! { <TextField field=&LIMIT label="Rate limit, per second" example="None, or 64MiB" /> }.erase()
}

#[component]
fn EachMove() -> AnyView {
    view! {
        <Pair>
            <LimitField />
            <TextField field=&KEEP label="Keep each old copy for" example="Until discarded, or 7d" />
        </Pair>
    }
    .erase()
}

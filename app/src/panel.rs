//! The root component and the little state that the browser keeps.

use leptos::prelude::*;
use leptos_router::components::{Route, Router, Routes};
use leptos_router::path;
use serde::{Deserialize, Serialize};

use crate::command::Outcome;
use crate::frame;
use crate::refusal::Refusal;
use crate::screen::Screen;

/// What the server hands to the first render.
#[derive(Clone, Serialize, Deserialize)]
pub struct Opening {
    pub screen: Screen,
    /// The result of a form that was sent without the bundle.
    pub reply: Option<Reply>,
    /// Names this build's bundle.
    pub build: String,
}

pub type Reply = Result<Outcome, Refusal>;

#[derive(Clone, Copy)]
pub(crate) struct State {
    pub screen: RwSignal<Screen>,
    pub reply: RwSignal<Option<Reply>>,
    pub lost: RwSignal<bool>,
}

#[component]
pub fn App() -> impl IntoView {
    let opening = SharedValue::new(expect_context::<Opening>).into_inner();
    let state = State {
        screen: RwSignal::new(opening.screen),
        reply: RwSignal::new(opening.reply),
        lost: RwSignal::new(false),
    };
    // One route keeps the frame mounted. The server decides which page an address is.
    let panel = move || {
        #[cfg(feature = "hydrate")]
        crate::browser::attach(state, opening.build.clone());
        move || frame::frame(&state.screen.read(), state.reply.read().as_ref(), state.lost.get())
    };
    view! {
        <Router>
            <Routes fallback=|| ()>
                <Route path=path!("/*any") view=panel />
            </Routes>
        </Router>
    }
}

//! Keeps the screen equal to the server's, and says so when it cannot.

use std::time::Duration;

use futures::future::{AbortHandle, Abortable};
use futures::{StreamExt, stream};
use gloo_net::eventsource::State as Connection;
use gloo_net::eventsource::futures::EventSource;
use gloo_timers::future::{IntervalStream, sleep};
use leptos::ev;
use leptos::prelude::*;
use leptos_router::hooks::use_location;

use crate::address::Address;
use crate::command::serving_build;
use crate::panel::State;
use crate::refusal::{Code, Refusal};
use crate::screen::{HEARTBEAT, Screen};

const SECOND: Duration = Duration::from_secs(1);

pub(super) fn follow(state: State, build: String) {
    let location = use_location();
    let address =
        Memo::new(move |_| Address::parse(&format!("{}?{}", location.pathname.get(), location.search.get())));
    // A browser allows six connections to a site, so a hidden tab gives up its own.
    let visible = RwSignal::new(true);
    window_event_listener(ev::visibilitychange, move |_| visible.set(!document().hidden()));

    Effect::new(move |previous: Option<AbortHandle>| {
        if let Some(previous) = previous {
            previous.abort();
        }
        let (handle, registration) = AbortHandle::new_pair();
        if visible.get() {
            let following = Abortable::new(stay_connected(state, address.get(), build.clone()), registration);
            leptos::task::spawn_local(async move { _ = following.await });
        }
        handle
    });
}

async fn stay_connected(state: State, address: Address, build: String) {
    let url = Address::parse("/live").with("at", &address.to_string()).to_string();
    loop {
        receive(state, &url).await;
        // Leaving the page also ends the stream, which is no news.
        sleep(SECOND / 2).await;
        state.lost.set(true);
        sleep(SECOND / 2).await;
        match serving_build().await {
            Ok(serving) if serving != build => _ = window().location().reload(),
            Err(Refusal { code: Code::Unauthenticated, .. }) => _ = window().location().reload(),
            _ => {}
        }
    }
}

/// Returns when the stream breaks or falls silent.
async fn receive(state: State, url: &str) -> Option<()> {
    let mut source = EventSource::new(url).ok()?;
    let messages = source.subscribe("screen").ok()?.map(Some);
    let mut events = stream::select(messages, IntervalStream::new(1000).map(|()| None));
    let (mut heard, mut silence) = (false, Duration::ZERO);
    while silence < HEARTBEAT * 2 {
        if let Some(message) = events.next().await? {
            let screen: Screen = serde_json::from_str(&message.ok()?.1.data().as_string()?).ok()?;
            state.screen.set(screen);
            state.lost.set(false);
            (heard, silence) = (true, Duration::ZERO);
            continue;
        }
        silence += SECOND;
        if source.state() != Connection::Open && (heard || silence > SECOND * 2) {
            break;
        }
        // Ages count on from the server's clock, since the browser's may be wrong.
        if silence > SECOND {
            state.screen.update(|screen| screen.now += SECOND);
        }
    }
    None
}

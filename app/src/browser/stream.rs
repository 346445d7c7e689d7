//! Keeps every answer on screen equal to the server's, and says so when it cannot.

use std::time::Duration;

use futures::future::{AbortHandle, Abortable};
use futures::{StreamExt, stream};
use gloo_net::eventsource::State;
use gloo_net::eventsource::futures::EventSource;
use gloo_timers::future::{IntervalStream, sleep};
use leptos::ev;
use leptos::prelude::*;

use crate::address::Address;
use crate::live::{Connection, HEARTBEAT, Loaded, Message, lean, serving_build};
use crate::queries::AnyQuery;
use crate::refusal::{Code, Refusal};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
struct Subscription {
    query: Memo<AnyQuery>,
    answer: Resource<Loaded>,
}

#[derive(Clone, Copy)]
struct Subscriptions(RwSignal<Vec<Subscription>>);

/// Has the stream write to `answer`, until the calling component is removed.
pub(crate) fn subscribe(query: Memo<AnyQuery>, answer: Resource<Loaded>) {
    let Subscriptions(all) = expect_context();
    all.update(|all| all.push(Subscription { query, answer }));
    on_cleanup(move || all.update(|all| all.retain(|it| it.query != query)));
}

pub(super) fn follow(build: String) {
    let (connection, all) = (expect_context::<Connection>(), RwSignal::new(Vec::new()));
    provide_context(Subscriptions(all));
    // A browser allows six connections to a site, so a hidden tab gives up its own.
    let is_visible = RwSignal::new(true);
    window_event_listener(ev::visibilitychange, move |_| is_visible.set(!document().hidden()));

    Effect::new(move |previous: Option<AbortHandle>| {
        if let Some(previous) = previous {
            previous.abort();
        }
        let (handle, registration) = AbortHandle::new_pair();
        if is_visible.get() {
            let watched = all.get().into_iter().filter_map(|it| Some((it.query.try_get()?, it))).collect();
            let following = Abortable::new(stay_connected(connection, watched, build.clone()), registration);
            leptos::task::spawn_local(async move { _ = following.await });
        }
        handle
    });
}

async fn stay_connected(connection: Connection, watched: Vec<(AnyQuery, Subscription)>, build: String) {
    let queries = serde_json::to_string(&Vec::from_iter(watched.iter().map(|(query, _)| query)));
    let url =
        Address::parse("/live").with("watch", &queries.unwrap_or_default()).with("yield", "true").to_string();
    loop {
        if receive(connection, &url, &watched).await.is_some() {
            sleep(SECOND).await;
            continue;
        }
        // Leaving the page also ends the stream, which is no news.
        sleep(SECOND / 2).await;
        connection.is_lost.set(true);
        sleep(SECOND / 2).await;
        match serving_build().await {
            Ok(serving) if serving != build => _ = window().location().reload(),
            Err(Refusal { code: Code::Unauthenticated, .. }) => _ = window().location().reload(),
            _ => {}
        }
    }
}

/// Returns `None` when the stream breaks or falls silent, and `Some` when the server ends it on purpose.
async fn receive(connection: Connection, url: &str, watched: &[(AnyQuery, Subscription)]) -> Option<()> {
    let mut source = EventSource::new(url).ok()?;
    let messages = source.subscribe("update").ok()?.map(Some);
    let mut events = stream::select(messages, IntervalStream::new(1000).map(|()| None));
    let mut held = vec![Vec::new(); watched.len()];
    let (mut heard, mut silence) = (false, Duration::ZERO);
    while silence < HEARTBEAT * 2 {
        if let Some(message) = events.next().await? {
            let update: Message = lean::from_str(&message.ok()?.1.data().as_string()?)?;
            for ((change, lines), (query, subscription)) in
                update.changes.into_iter().zip(&mut held).zip(watched)
            {
                let Some(change) = change else { continue };
                *lines = change.apply(lines)?;
                if subscription.query.try_get_untracked().as_ref() == Some(query) {
                    subscription.answer.try_set(Some(serde_json::from_str(&lines.concat()).ok()?));
                }
            }
            connection.now.set(update.now);
            connection.is_lost.set(false);
            if update.is_last {
                return Some(());
            }
            (heard, silence) = (true, Duration::ZERO);
            continue;
        }
        silence += SECOND;
        if source.state() != State::Open && (heard || silence > SECOND * 2) {
            break;
        }
        if silence > SECOND {
            connection.now.update(|now| *now += SECOND);
        }
    }
    None
}

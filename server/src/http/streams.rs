//! Server-sent events. A stream makes its next message only when its reader has taken the last, so a
//! stalled reader delays nobody and skips straight to the present.

use std::convert::Infallible;
use std::hash::{DefaultHasher, Hasher};

use axum::Extension;
use axum::extract::State;
use axum::http::Uri;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use drover_app::address::Address;
use drover_app::backend::Viewer;
use drover_app::screen::{HEARTBEAT, Screen};
use drover_engine::access::{Review, Tokens};
use futures::{Stream, StreamExt, stream};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::Site;
use super::feed::Told;
use super::guard::Credential;

/// The panel's own stream: the screen at the address `at`, whenever it changes.
pub(super) async fn screens(
    State(site): State<Site>,
    Extension(viewer): Extension<Viewer>,
    Extension(credential): Extension<Credential>,
    uri: Uri,
) -> impl IntoResponse {
    let here = Address::parse(Address::parse(&format!("?{}", uri.query().unwrap_or_default())).get("at"));
    let start = (Pace::new(site, credential), viewer, here, None::<u64>);
    sse(stream::unfold(start, |(mut pace, viewer, here, sent)| async move {
        loop {
            let is_heartbeat = pace.next().await?;
            let mut screen = viewer.screen(&viewer.backend.service.paced_snapshot(), &here).await.ok()?;
            let hash = Some(hash_without_timestamp(&mut screen));
            if is_heartbeat || sent != hash {
                let event = Event::default().event("screen").json_data(&screen).ok()?;
                return Some((event, (pace, viewer, here, hash)));
            }
        }
    }))
}

/// Hashes the screen, ignoring its timestamp. Each stream compares hashes to detect changes, which uses less
/// memory than keeping the previous screen.
fn hash_without_timestamp(screen: &mut Screen) -> u64 {
    let (now, mut hasher) = (std::mem::take(&mut screen.now), DefaultHasher::new());
    hasher.write(&serde_json::to_vec(screen).unwrap_or_default());
    screen.now = now;
    hasher.finish()
}

/// The API's stream: every node, workload and migration that the reader may see, and then each change.
pub(super) async fn events(
    State(site): State<Site>,
    Extension(viewer): Extension<Viewer>,
    Extension(credential): Extension<Credential>,
) -> impl IntoResponse {
    let start = (Pace::new(site, credential), viewer, None::<Told>);
    let batches = stream::unfold(start, |(mut pace, viewer, before)| async move {
        pace.next().await?;
        let snapshot = viewer.backend.service.paced_snapshot();
        let rights = viewer.caller.rights(&snapshot).await.ok()?;
        let told = pace.site.feed.tell(snapshot, rights);
        Some((stream::iter(told.changes_since(before.as_ref())).map(Event::from), (pace, viewer, Some(told))))
    });
    sse(batches.flatten())
}

fn sse(events: impl Stream<Item = Event> + Send + 'static) -> impl IntoResponse {
    // The header asks a proxy such as nginx not to hold events back.
    (
        [("x-accel-buffering", "no")],
        Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()),
    )
}

/// Tells a stream when to look again, and ends it with its sign-in or with the server.
struct Pace {
    site: Site,
    credential: Credential,
    changes: watch::Receiver<()>,
    heartbeat: Instant,
}

impl Pace {
    fn new(site: Site, credential: Credential) -> Self {
        // Refresh the snapshot, so that the first message shows what the reader has just done.
        site.backend.service.snapshot();
        let mut changes = site.backend.service.changes();
        changes.mark_changed();
        Self { site, credential, changes, heartbeat: Instant::now() + HEARTBEAT }
    }

    /// Waits for a change or a heartbeat, and returns whether it was a heartbeat. Returns `None` when the
    /// stream must end.
    async fn next(&mut self) -> Option<bool> {
        let mut stopping = self.site.stopping.clone();
        loop {
            let due = tokio::select! {
                biased;
                _ = stopping.wait_for(|stop| *stop) => return None,
                () = sleep_until(self.heartbeat) => Some(true),
                changed = self.changes.changed() => Some(changed.map(|()| false).ok()?),
                // An idle stream must also notice that its sign-in has ended.
                () = sleep(Tokens::RECENT) => None,
            };
            if due == Some(true) {
                self.heartbeat = Instant::now() + HEARTBEAT;
            }
            self.credential.user(&self.site, Review::Recent).await.ok()??;
            if due.is_some() {
                return due;
            }
        }
    }
}

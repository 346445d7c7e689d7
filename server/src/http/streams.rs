//! Server-sent events. A stream makes its next message only when its reader has taken the last, so a
//! stalled reader delays nobody and skips straight to the present.

use std::convert::Infallible;

use axum::Extension;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use drover_app::backend::Viewer;
use drover_app::live::HEARTBEAT;
use drover_engine::access::{Review, Tokens};
use futures::{Stream, StreamExt, stream};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::Site;
use super::feed::Told;
use super::guard::Credential;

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

pub(super) fn sse(events: impl Stream<Item = Event> + Send + 'static) -> impl IntoResponse {
    // The header asks a proxy such as nginx not to hold events back.
    (
        [("x-accel-buffering", "no")],
        Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()),
    )
}

/// Tells a stream when to look again, and ends it with its sign-in or with the server.
pub(super) struct Pace {
    site: Site,
    credential: Credential,
    changes: watch::Receiver<()>,
    heartbeat: Instant,
}

impl Pace {
    pub(super) fn new(site: Site, credential: Credential) -> Self {
        // Refresh the snapshot, so that the first message shows what the reader has just done.
        site.backend.service.snapshot();
        let mut changes = site.backend.service.changes();
        changes.mark_changed();
        Self { site, credential, changes, heartbeat: Instant::now() + HEARTBEAT }
    }

    /// Waits for a change or a heartbeat, and returns whether it was a heartbeat. Returns `None` when the
    /// stream must end.
    pub(super) async fn next(&mut self) -> Option<bool> {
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

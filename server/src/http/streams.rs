//! Server-sent events. A stream makes its next message only when its reader has taken the last, so a
//! stalled reader delays nobody and skips straight to the present.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};

use axum::Extension;
use axum::extract::State;
use axum::http::Uri;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use drover_app::address::Address;
use drover_app::backend::{Snapshot, Viewer};
use drover_app::rights::{Right, Rights};
use drover_app::screen::{HEARTBEAT, Screen};
use futures::{Stream, StreamExt, stream};
use serde::Serialize;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::Site;
use super::guard::Credential;

/// The panel's own stream: the screen at the address `at`, whenever it changes.
pub async fn screens(
    State(site): State<Site>,
    Extension(viewer): Extension<Viewer>,
    Extension(credential): Extension<Credential>,
    uri: Uri,
) -> impl IntoResponse {
    let here = Address::parse(Address::parse(&format!("?{}", uri.query().unwrap_or_default())).get("at"));
    let start = (Pace::new(site, credential), viewer, here, None::<Screen>);
    sse(stream::unfold(start, |(mut pace, viewer, here, mut sent)| async move {
        loop {
            let is_heartbeat = pace.next().await?;
            let screen = viewer.screen(&viewer.backend.paced_snapshot(), &here).await.ok()?;
            if let Some(sent) = &mut sent {
                sent.now = screen.now;
            }
            if is_heartbeat || sent.as_ref() != Some(&screen) {
                let event = Event::default().event("screen").json_data(&screen).ok()?;
                return Some((event, (pace, viewer, here, Some(screen))));
            }
        }
    }))
}

/// The API's stream: every node, workload and migration that the reader may see, and then each change.
pub async fn events(
    State(site): State<Site>,
    Extension(viewer): Extension<Viewer>,
    Extension(credential): Extension<Credential>,
) -> impl IntoResponse {
    let start = (Pace::new(site, credential), viewer, None::<(Arc<Objects>, Rights)>);
    let batches = stream::unfold(start, |(mut pace, viewer, sent)| async move {
        pace.next().await?;
        let snapshot = viewer.backend.paced_snapshot();
        let now = (pace.site.feed.objects(&snapshot), viewer.rights(&snapshot).await.ok()?);
        let events = differences(sent.as_ref(), &now);
        Some((stream::iter(events), (pace, viewer, Some(now))))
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
        // The first message must show what its reader has just done.
        site.backend.snapshot();
        let mut changes = site.backend.changes();
        changes.mark_changed();
        Self { site, credential, changes, heartbeat: Instant::now() + HEARTBEAT }
    }

    /// Whether it is time for a heartbeat.
    async fn next(&mut self) -> Option<bool> {
        let mut stopping = self.site.stopping.clone();
        let is_heartbeat = tokio::select! {
            biased;
            _ = stopping.wait_for(|stop| *stop) => return None,
            () = sleep_until(self.heartbeat) => true,
            changed = self.changes.changed() => changed.map(|()| false).ok()?,
        };
        if is_heartbeat {
            self.heartbeat = Instant::now() + HEARTBEAT;
        }
        // A session is checked in memory, and a token by the API server.
        if is_heartbeat || matches!(self.credential, Credential::Session(_)) {
            self.credential.user(&self.site).await.ok()??;
        }
        Some(is_heartbeat)
    }
}

/// JSON by kind, namespace and name.
type Objects = BTreeMap<(&'static str, String, String), String>;

/// Serializes a snapshot once for all streams.
#[derive(Default)]
pub struct Feed(Mutex<Option<(Arc<Snapshot>, Arc<Objects>)>>);

impl Feed {
    fn objects(&self, snapshot: &Arc<Snapshot>) -> Arc<Objects> {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|(made_from, _)| !Arc::ptr_eq(made_from, snapshot));
        latest.get_or_insert_with(|| (snapshot.clone(), Arc::new(serialize(snapshot)))).1.clone()
    }
}

fn serialize(snapshot: &Snapshot) -> Objects {
    fn entry(
        kind: &'static str,
        namespace: &str,
        name: &str,
        object: &impl Serialize,
    ) -> ((&'static str, String, String), String) {
        ((kind, namespace.into(), name.into()), serde_json::to_string(object).unwrap_or_default())
    }
    let nodes = snapshot.nodes().iter().map(|node| entry("node", "", &node.name, node));
    let workloads = snapshot
        .workloads()
        .iter()
        .map(|each| entry("workload", &each.namespace, &each.workload.to_string(), each));
    let moves = snapshot.migrations().iter();
    let moves =
        moves.map(|each| entry("migration", &each.migration.meta.namespace, &each.migration.meta.name, each));
    nodes.chain(workloads).chain(moves).collect()
}

fn differences(before: Option<&(Arc<Objects>, Rights)>, now: &(Arc<Objects>, Rights)) -> Vec<Event> {
    fn visible(
        (objects, rights): &(Arc<Objects>, Rights),
    ) -> impl Iterator<Item = (&(&'static str, String, String), &String)> {
        objects.iter().filter(|((kind, namespace, _), _)| {
            rights.has(if *kind == "node" { Right::SeeNodes } else { Right::See }, namespace)
        })
    }
    let removal = |(kind, namespace, name): &(&str, String, String)| {
        Event::default()
            .event("removed")
            .data(json!({ "kind": kind, "namespace": namespace, "name": name }).to_string())
    };
    // Both sides are in order, so one walk finds every difference.
    let mut old = before.into_iter().flat_map(visible).peekable();
    let mut events = Vec::new();
    for (id, json) in visible(now) {
        while let Some((gone, _)) = old.next_if(|(old_id, _)| *old_id < id) {
            events.push(removal(gone));
        }
        if old.next_if(|(old_id, _)| *old_id == id).is_none_or(|(_, old_json)| old_json != json) {
            events.push(Event::default().event(id.0).data(json));
        }
    }
    events.extend(old.map(|(gone, _)| removal(gone)));
    events.extend(before.is_none().then(|| Event::default().event("synced").data("{}")));
    events
}

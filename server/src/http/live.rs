//! The panel's own stream, which carries the rows that have changed in the answers on one page.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use axum::Extension;
use axum::extract::State;
use axum::http::Uri;
use axum::response::IntoResponse;
use axum::response::sse::Event;
use drover_app::address::Address;
use drover_app::backend::Viewer;
use drover_app::live::Message;
use drover_app::live::delta::Sent;
use drover_app::queries::AnyQuery;
use drover_app::refusal::{Code, Refusal};
use drover_model::Timestamp;
use futures::stream;

use super::Site;
use super::guard::Credential;
use super::streams::{Pace, sse};

/// Over HTTP/1.1 a browser opens six connections to a site, and needs some of them to load pages.
const STREAMS_PER_BROWSER: usize = 4;
/// A page has its frame, its content and a dialog, and for a moment those of the page before it.
const MOST_QUERIES: usize = 8;

/// Counts the open streams of each session. Each holds one reference to its session's counter.
#[derive(Default)]
pub(super) struct OpenStreams(Mutex<HashMap<String, Weak<()>>>);

impl OpenStreams {
    /// Returns `None` if the session has its share already.
    fn take_one(&self, session: &str) -> Option<Arc<()>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, open| open.strong_count() > 0);
        let counter = all.get(session).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(session.into(), Arc::downgrade(&counter));
        (Arc::strong_count(&counter) <= STREAMS_PER_BROWSER).then_some(counter)
    }
}

struct Watcher {
    pace: Pace,
    viewer: Viewer,
    watched: Vec<(AnyQuery, Sent)>,
    /// Without a place among its session's streams, it ends after one update.
    place: Option<Arc<()>>,
}

/// `watch` lists the queries. With `yield`, the reader is a browser, which has few connections to spare.
pub(super) async fn updates(
    State(site): State<Site>,
    Extension(viewer): Extension<Viewer>,
    Extension(credential): Extension<Credential>,
    uri: Uri,
) -> Result<impl IntoResponse, Refusal> {
    let asked = Address::parse(&format!("?{}", uri.query().unwrap_or_default()));
    let queries = serde_json::from_str::<Vec<AnyQuery>>(asked.get("watch")).ok();
    let queries = queries.filter(|queries| queries.len() <= MOST_QUERIES).ok_or(Refusal::new(
        Code::Invalid,
        "This stream is for the panel's own pages. Reload the page, or read /api/v1/events.",
    ))?;
    let place = match (&credential, asked.get("yield")) {
        (Credential::Session(session), "true") => site.open_streams.take_one(session),
        _ => Some(Arc::default()),
    };
    let watched = queries.into_iter().map(|query| (query, Sent::default())).collect();
    let watcher = Watcher { pace: Pace::new(site, credential), viewer, watched, place };
    Ok(sse(stream::unfold(Some(watcher), |watcher| async move {
        let mut watcher = watcher?;
        let update = watcher.next().await?;
        Some((
            Event::default().event("update").json_data(&update).ok()?,
            (!update.is_last).then_some(watcher),
        ))
    })))
}

impl Watcher {
    async fn next(&mut self) -> Option<Message> {
        loop {
            let is_heartbeat = self.pace.next().await?;
            let snapshot = self.viewer.backend.service.paced_snapshot();
            let mut changes = Vec::new();
            for (query, sent) in &mut self.watched {
                changes.push(sent.update(&self.viewer.read_lines(&snapshot, query).await));
            }
            if is_heartbeat || changes.iter().any(Option::is_some) {
                return Some(Message { now: Timestamp::now(), changes, is_last: self.place.is_none() });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_has_its_own_few_streams_and_gets_a_closed_one_back() {
        let streams = OpenStreams::default();
        let mut open = Vec::from_iter((0..9).filter_map(|_| streams.take_one("a")));
        assert_eq!(open.len(), STREAMS_PER_BROWSER);
        assert!(streams.take_one("b").is_some());
        open.pop();
        assert!(streams.take_one("a").is_some());
    }
}

//! One request from a browser, and the replies to forms that were sent without the bundle.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::header::ACCEPT;
use axum::http::request::Parts;
use drover_service::Caller;
use leptos::prelude::*;
use leptos_axum::ResponseOptions;

use super::{Viewer, detached, lock};
use crate::actions::{Reply, Submission};
use crate::address::Address;

const REPLY_KEPT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Visit {
    pub viewer: Viewer,
    pub session: String,
    pub replies: Arc<Replies>,
    /// Names this build's bundle.
    pub build: &'static str,
    /// The page that a form was sent from.
    pub from: Address,
    /// That form's fields.
    pub entered: Vec<(String, String)>,
}

/// Replies that wait for their session's next page. They stay on the server, because anyone could forge one
/// in a URL.
#[derive(Default)]
pub struct Replies(Mutex<HashMap<String, (Instant, Submission)>>);

/// Runs the body of a server function to its end, even if the browser is closed, and delivers its reply.
pub(crate) async fn perform<Work>(action: impl FnOnce(Caller) -> Work) -> Reply
where
    Work: Future<Output = Reply> + Send + 'static,
{
    let visit: Visit = expect_context();
    let reply =
        detached(Box::pin(action(visit.viewer.caller.clone())) as futures::future::BoxFuture<_>).await;
    visit.deliver(&reply);
    reply
}

impl Visit {
    fn deliver(self, reply: &Reply) {
        let request: Parts = expect_context();
        let accepts = request.headers.get(ACCEPT).and_then(|value| value.to_str().ok());
        if accepts.is_some_and(|types| types.contains("text/html")) {
            let next = reply.as_ref().map_or(self.from.clone(), |outcome| outcome.destination(&self.from));
            let submission =
                Submission { reply: reply.clone(), entered: reply.is_err().then_some(self.entered) };
            lock(&self.replies.0).insert(self.session, (Instant::now(), submission));
            leptos_axum::redirect(&next.to_string());
        } else if let Err(refusal) = reply {
            expect_context::<ResponseOptions>().set_status(refusal.code.status());
        }
    }

    pub(crate) fn take_submission(&self) -> Option<Submission> {
        let mut replies = lock(&self.replies.0);
        replies.retain(|_, (at, _)| at.elapsed() < REPLY_KEPT);
        replies.remove(&self.session).map(|(_, submission)| submission)
    }
}

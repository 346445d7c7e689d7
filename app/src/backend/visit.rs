//! One request to a server function, and the reply to a form that was sent without the bundle.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::header::ACCEPT;
use axum::http::request::Parts;
use leptos::prelude::*;
use leptos_axum::ResponseOptions;

use super::{Viewer, lock};
use crate::address::Address;
use crate::panel::Reply;

const REPLY_KEPT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Visit {
    pub viewer: Viewer,
    pub session: String,
    pub replies: Arc<Replies>,
    pub build: &'static str,
}

/// Replies that wait for their session's next page. They stay on the server, because anyone could forge one
/// in a URL.
#[derive(Default)]
pub struct Replies(Mutex<HashMap<String, (Instant, Reply)>>);

impl Visit {
    pub(crate) fn answer(&self, reply: &Reply, from: &Address) {
        let request: Parts = expect_context();
        let accepts = request.headers.get(ACCEPT).and_then(|value| value.to_str().ok());
        if accepts.is_some_and(|types| types.contains("text/html")) {
            lock(&self.replies.0).insert(self.session.clone(), (Instant::now(), reply.clone()));
            leptos_axum::redirect(&reply.as_ref().map_or(from, |outcome| &outcome.next).to_string());
        } else if let Err(refusal) = reply {
            expect_context::<ResponseOptions>().set_status(refusal.code.status());
        }
    }

    pub fn take_reply(&self) -> Option<Reply> {
        let mut replies = lock(&self.replies.0);
        replies.retain(|_, (at, _)| at.elapsed() < REPLY_KEPT);
        replies.remove(&self.session).map(|(_, reply)| reply)
    }
}

//! Asks the API server whose a bearer token is.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use drover_model::Reason;
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewStatus};
use ring::digest::{SHA256, digest};
use serde_json::json;

use super::{KEPT, User, hexadecimal, lock, random_key};
use crate::{Engine, Result};

/// How old a review may be.
#[derive(Clone, Copy, PartialEq)]
pub enum Review {
    /// For whatever changes something.
    Now,
    /// For what is shown.
    Recent,
}

pub struct Tokens {
    engine: Engine,
    /// By the token's hash.
    accepted: Mutex<HashMap<String, (User, Instant)>>,
}

impl Tokens {
    pub const RECENT: Duration = Duration::from_secs(2);

    pub fn new(engine: Engine) -> Self {
        Self { engine, accepted: Mutex::default() }
    }

    /// Whom the API server takes a token for, if anyone.
    pub async fn user(&self, token: &str, review: Review) -> Result<Option<User>> {
        let hash = hexadecimal(digest(&SHA256, token.as_bytes()).as_ref());
        let known = lock(&self.accepted).get(&hash).filter(|_| review == Review::Recent).cloned();
        let within = |age| known.clone().filter(|(_, at)| at.elapsed() < age).map(|(user, _)| user);
        if let Some(user) = within(Self::RECENT) {
            return Ok(Some(user));
        }
        let asked_at = Instant::now();
        let user = match self.review_afresh(token).await {
            Err(problem) if problem.reason == Reason::ClusterUnreachable => {
                return within(KEPT).map(Some).ok_or(problem);
            }
            answer => answer?,
        };
        let mut accepted = lock(&self.accepted);
        accepted.retain(|other, (_, at)| *other != hash && at.elapsed() < KEPT);
        accepted.extend(user.clone().map(|user| (hash, (user, asked_at))));
        Ok(user)
    }

    /// The API server remembers a good token for 10 s, together with the audiences that were asked about. So
    /// the first review only finds its own audiences, and the second adds one that it has never seen.
    async fn review_afresh(&self, token: &str) -> Result<Option<User>> {
        if token.is_empty() {
            return Ok(None);
        }
        let mut status = self.review(token, &[]).await?;
        if let Some(mut audiences) = status.as_mut().and_then(|status| status.audiences.take()) {
            audiences.push(random_key());
            status = self.review(token, &audiences).await?;
        }
        Ok(status.and_then(|status| status.user).map(|user| User::Member {
            name: user.username.unwrap_or_default(),
            uid: user.uid,
            groups: user.groups.unwrap_or_default(),
            extra: user.extra.unwrap_or_default(),
        }))
    }

    /// Absent if the token is good for none of the audiences.
    async fn review(&self, token: &str, audiences: &[String]) -> Result<Option<TokenReviewStatus>> {
        let spec = json!({ "token": token, "audiences": audiences });
        let review: TokenReview = self.engine.create(&json!({ "spec": spec })).await?;
        Ok(review.status.filter(|status| status.authenticated == Some(true)))
    }
}

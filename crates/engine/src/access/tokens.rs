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
    /// Ask the API server now. Every write uses this.
    Now,
    /// Accept a cached review. Only reads use this.
    Recent,
}

pub struct Tokens {
    engine: Engine,
    /// The accepted tokens' users and review times, keyed by the token's hash.
    accepted: Mutex<HashMap<String, (User, Instant)>>,
}

impl Tokens {
    pub const RECENT: Duration = Duration::from_secs(2);

    pub fn new(engine: Engine) -> Self {
        Self { engine, accepted: Mutex::default() }
    }

    /// Returns the user whom the token belongs to, or `None` if the API server rejects it.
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

    /// Reviews a token past the API server's cache, which keeps a good token for 10 s per set of audiences.
    /// The first review learns the token's audiences, and the second adds a random one to miss that cache.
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

    /// Returns `None` if the token is valid for none of the audiences.
    async fn review(&self, token: &str, audiences: &[String]) -> Result<Option<TokenReviewStatus>> {
        let spec = json!({ "token": token, "audiences": audiences });
        let review: TokenReview = self.engine.create(&json!({ "spec": spec })).await?;
        Ok(review.status.filter(|status| status.authenticated == Some(true)))
    }
}

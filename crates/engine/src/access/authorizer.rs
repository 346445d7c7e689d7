//! Asks the API server whether a user may do something.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use drover_model::Reason;
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use serde::Serialize;
use serde_json::json;

use super::{KEPT, User, lock};
use crate::{Engine, Result};

const FRESH: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Permission {
    pub verb: &'static str,
    pub group: &'static str,
    pub resource: &'static str,
}

/// The API server's answers and their times, keyed by permission and namespace.
type Answers = HashMap<(Permission, String), (bool, Instant)>;

pub struct Authorizer {
    engine: Engine,
    answers: Mutex<HashMap<User, Answers>>,
}

impl Authorizer {
    pub fn new(engine: Engine) -> Self {
        Self { engine, answers: Mutex::default() }
    }

    /// Asks the API server now. An empty namespace means the whole cluster.
    pub async fn allows(&self, user: &User, permission: Permission, namespace: &str) -> Result<bool> {
        let User::Member { name, uid, groups, extra } = user else { return Ok(true) };
        let mut attributes = json!(permission);
        if let Some((resource, part)) = permission.resource.split_once('/') {
            (attributes["resource"], attributes["subresource"]) = (json!(resource), json!(part));
        }
        attributes["namespace"] = json!(namespace);
        let spec = json!({ "user": name, "uid": uid, "groups": groups, "extra": extra, "resourceAttributes": attributes });
        let review: SubjectAccessReview = self.engine.create(&json!({ "spec": spec })).await?;
        let allowed = review.status.is_some_and(|status| status.allowed);

        let mut answers = lock(&self.answers);
        answers.retain(|_, answers| answers.values().any(|(_, at)| at.elapsed() < KEPT));
        answers
            .entry(user.clone())
            .or_default()
            .insert((permission, namespace.into()), (allowed, Instant::now()));
        Ok(allowed)
    }

    /// May return a cached answer, so use it only to decide what to show. An action must ask
    /// [`Self::allows`].
    pub async fn allowed_recently(
        &self,
        user: &User,
        permission: Permission,
        namespace: &str,
    ) -> Result<bool> {
        let known = lock(&self.answers)
            .get(user)
            .and_then(|answers| answers.get(&(permission, namespace.into())).copied());
        let within = |age| known.filter(|(_, at)| at.elapsed() < age).map(|(allowed, _)| allowed);
        if let Some(allowed) = within(FRESH) {
            return Ok(allowed);
        }
        match self.allows(user, permission, namespace).await {
            Err(problem) if problem.reason == Reason::ClusterUnreachable => within(KEPT).ok_or(problem),
            answer => answer,
        }
    }
}

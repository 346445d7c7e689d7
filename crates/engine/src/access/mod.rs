//! Who is signed in, what the cluster lets them do, and what they have done. There is no user database.

mod activity;
mod authorizer;
mod sessions;

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

pub use activity::Activity;
pub use authorizer::{Authorizer, Permission};
use k8s_openapi::api::authentication::v1::TokenReview;
use ring::rand::SystemRandom;
use serde::{Deserialize, Serialize};
use serde_json::json;
pub use sessions::Sessions;

use crate::{Engine, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum User {
    /// Whoever runs the engine, and so has its rights already.
    Owner,
    Member {
        name: String,
        uid: Option<String>,
        groups: Vec<String>,
        extra: BTreeMap<String, Vec<String>>,
    },
}

impl User {
    pub fn name(&self) -> &str {
        match self {
            Self::Owner => "admin",
            Self::Member { name, .. } => name,
        }
    }
}

impl Engine {
    /// Whom the API server takes a bearer token for, if anyone.
    pub async fn user_of_token(&self, token: &str) -> Result<Option<User>> {
        if token.is_empty() {
            return Ok(None);
        }
        let review: TokenReview = self.create(&json!({ "spec": { "token": token } })).await?;
        let user =
            review.status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user);
        Ok(user.map(|user| User::Member {
            name: user.username.unwrap_or_default(),
            uid: user.uid,
            groups: user.groups.unwrap_or_default(),
            extra: user.extra.unwrap_or_default(),
        }))
    }
}

/// 192 random bits, in hexadecimal.
pub fn random_key() -> String {
    let bytes = ring::rand::generate::<[u8; 24]>(&SystemRandom::new());
    hexadecimal(&bytes.expect("the system has a source of randomness").expose())
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

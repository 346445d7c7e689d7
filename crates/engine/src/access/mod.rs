//! Who is signed in, what the cluster lets them do, and what they have done. There is no user database.

mod activity;
mod authorizer;
mod seal;
mod sessions;
mod tokens;

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub use activity::Activity;
pub(crate) use activity::{record_activity, record_activity_once};
pub use authorizer::{Authorizer, Permission};
use ring::rand::SystemRandom;
use serde::{Deserialize, Serialize};
pub use sessions::{Proof, Sessions, Which, end_sessions, list_sessions};
pub use tokens::{Review, Tokens};

/// While the API server is unreachable, an open page may use cached answers for this long.
const KEPT: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum User {
    /// The admin who runs the engine, and so already has its rights.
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

/// Returns 192 random bits, in hexadecimal.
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

//! Drover's use cases, and who may call them. The panel, the REST API and the CLI all go through this crate.
//!
//! A use case is a function that takes a [`Caller`]. It checks the caller's rights, asks the engine to do
//! the work, and says what happened. Pages and lists use a [`Reader`] instead, which filters a cached
//! [`Snapshot`] by rights that were checked a short while ago.
#![recursion_limit = "256"]
#![warn(unreachable_pub)]

pub mod archives;
mod caller;
pub mod copies;
pub mod declared;
pub mod disks;
mod error;
pub mod felis;
pub mod maintenance;
pub mod moves;
pub mod nodes;
mod reader;
pub mod restores;
mod service;
pub mod sessions;
mod snapshot;
pub mod standbys;
pub mod stores;
pub mod webhook;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use caller::Caller;
pub use error::{Error, Result};
pub use felis as platform;
pub use reader::Reader;
pub use service::Service;
pub use snapshot::Snapshot;

/// The result of a use case that changed something.
pub struct Done<T = ()> {
    pub value: T,
    /// A sentence for the user. It says what has happened, not what is expected to follow.
    pub message: String,
}

impl Done {
    fn saying(message: impl Into<String>) -> Self {
        Self { value: (), message: message.into() }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

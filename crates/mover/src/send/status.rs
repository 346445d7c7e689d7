//! What a running pass shares with whoever watches it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::events::Progress;
use crate::net::Link;
use crate::threads::lock;

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn subtract(&self, amount: u64) {
        self.0.fetch_sub(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Status {
    pub(super) bytes_total: Counter,
    pub(super) bytes_done: Counter,
    pub(super) files_total: Counter,
    pub(super) files_done: Counter,
    pub(super) bytes_read: Counter,
    pub(super) bytes_skipped: Counter,
    pub(super) bytes_changed: Counter,
    pub(super) bytes_cloned: Counter,
    pub(super) mended: Counter,
    pub(super) files_changed: Counter,
    preempted: AtomicBool,
    /// The connection, with the bytes that it had sent and the time that it had waited before this pass.
    link: Mutex<Option<(Arc<Link>, u64, Duration)>>,
}

impl Status {
    pub fn progress(&self, id: Option<String>) -> Progress {
        let (bytes_done, files_done) = (self.bytes_done.get(), self.files_done.get());
        Progress {
            id,
            bytes_total: self.bytes_total.get().max(bytes_done),
            bytes_done,
            files_total: self.files_total.get().max(files_done),
            files_done,
            bytes_sent: self.link_use().0,
        }
    }

    pub(crate) fn bytes_changed(&self) -> u64 {
        self.bytes_changed.get()
    }

    /// Ends the pass as soon as the target is in a known state. What is under way goes at full speed.
    pub fn preempt(&self) {
        self.preempted.store(true, Relaxed);
        if let Some((link, ..)) = &*lock(&self.link) {
            link.throttle.set_rate(0);
        }
    }

    pub(crate) fn is_preempted(&self) -> bool {
        self.preempted.load(Relaxed)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_preempted() { Err(Error::preempted()) } else { Ok(()) }
    }

    pub(super) fn use_link(&self, link: &Arc<Link>, limit: u64) {
        let mut current = lock(&self.link);
        link.throttle.set_rate(if self.is_preempted() { 0 } else { limit });
        *current = Some((link.clone(), link.bytes_sent(), link.throttle.waited()));
    }

    /// Bytes sent, and time spent waiting on the limit.
    pub(super) fn link_use(&self) -> (u64, Duration) {
        let current = lock(&self.link);
        let used = current
            .as_ref()
            .map(|(link, sent, waited)| (link.bytes_sent() - sent, link.throttle.waited() - *waited));
        used.unwrap_or_default()
    }
}

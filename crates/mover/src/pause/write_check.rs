//! Notices a write to what a pass reads. One that comes during a pause is from outside the frozen pods.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::drain;
use crate::disk::{Stat, exact_time};

pub struct WriteCheck {
    /// In nanoseconds since 1970.
    pub began: i64,
    was_written: AtomicBool,
}

impl WriteCheck {
    pub fn begin() -> Self {
        Self { began: exact_time(), was_written: false.into() }
    }

    /// Waits for the writes that the frozen pods have left with this disk.
    pub fn drain(&self, device: u64) {
        self.was_written.fetch_or(!drain::await_writes(device), Relaxed);
    }

    /// A ctime in the future is from before the clock was set back.
    pub fn note(&self, stat: &Stat) {
        self.was_written.fetch_or(stat.ctime > self.began && stat.ctime <= exact_time(), Relaxed);
    }

    pub fn note_write(&self) {
        self.was_written.store(true, Relaxed);
    }

    pub fn was_written(&self) -> bool {
        self.was_written.load(Relaxed)
    }
}

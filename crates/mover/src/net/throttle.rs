//! Holds a stream to a number of bytes a second.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::threads::lock;

/// Idle time that may be made up for, which also absorbs oversleeping.
const CREDIT: Duration = Duration::from_millis(50);

pub struct Throttle {
    /// Zero means no limit.
    rate: AtomicU64,
    /// When what was sent so far will have been paid for.
    due: Mutex<Instant>,
    waited_micros: AtomicU64,
}

impl Throttle {
    pub fn new() -> Self {
        Self { rate: AtomicU64::new(0), due: Mutex::new(Instant::now()), waited_micros: AtomicU64::new(0) }
    }

    pub fn set_rate(&self, rate: u64) {
        self.rate.store(rate, Relaxed);
        *lock(&self.due) = Instant::now();
    }

    pub fn rate(&self) -> Option<u64> {
        Some(self.rate.load(Relaxed)).filter(|&rate| rate > 0)
    }

    pub fn waited(&self) -> Duration {
        Duration::from_micros(self.waited_micros.load(Relaxed))
    }

    /// How much to send at once, so that no wait is long and a lifted limit takes effect soon.
    pub fn portion(&self, most: usize) -> usize {
        self.rate().map_or(most, |rate| (rate / 20).clamp(1, most as u64) as usize)
    }

    /// Waits until that many more bytes may go.
    pub fn admit(&self, bytes: usize) {
        let Some(rate) = self.rate() else { return };
        let now = Instant::now();
        let cost = Duration::from_secs_f64(bytes as f64 / rate as f64);
        let wait = {
            let mut due = lock(&self.due);
            *due = (*due).max(now.checked_sub(CREDIT).unwrap_or(now)) + cost;
            due.saturating_duration_since(now)
        };
        if !wait.is_zero() {
            // Capped, so that even an absurdly low limit is not taken for silence.
            std::thread::sleep(wait.min(Duration::from_secs(5)));
            self.waited_micros.fetch_add(now.elapsed().as_micros() as u64, Relaxed);
        }
    }
}

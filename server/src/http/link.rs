//! The one-time sign-in link. Being able to read what `drover serve` prints is the proof of being its admin.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use drover_engine::access::{Sessions, random_key};

pub(super) struct Link {
    base: String,
    unused: Mutex<Option<(String, Instant)>>,
}

impl Link {
    pub(super) fn new(base: String) -> Self {
        Self { base, unused: Mutex::default() }
    }

    /// Prints the link. Anyone may request that, so a link that still works is printed again and not
    /// replaced.
    pub(super) fn print(&self) {
        let mut unused = self.unused();
        let (code, _) = unused.get_or_insert_with(|| (random_key(), Instant::now()));
        // Stdout may be closed, and that must not stop the panel.
        let line = format!("Sign in, once, at {}/sign-in?code={code}\n", self.base);
        _ = std::io::Write::write_all(&mut std::io::stdout(), line.as_bytes());
    }

    pub(super) fn redeem(&self, given: &str) -> bool {
        self.unused().take_if(|(code, _)| equal_in_constant_time(code, given)).is_some()
    }

    fn unused(&self) -> MutexGuard<'_, Option<(String, Instant)>> {
        let mut unused = self.unused.lock().unwrap_or_else(PoisonError::into_inner);
        unused.take_if(|(_, made)| made.elapsed() > Sessions::LIFETIME);
        unused
    }
}

fn equal_in_constant_time(a: &str, b: &str) -> bool {
    a.len() == b.len() && a.bytes().zip(b.bytes()).fold(0, |differs, (a, b)| differs | (a ^ b)) == 0
}

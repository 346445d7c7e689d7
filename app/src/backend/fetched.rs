//! A cache for slow answers, such as a plan. A page shows what is cached, and is woken when more arrives.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::lock;
use crate::live::HEARTBEAT;

/// An open page asks again at every heartbeat, so an answer unused for longer has no reader.
const UNUSED: Duration = HEARTBEAT.saturating_add(Duration::from_secs(2));

pub(super) struct Fetched<T> {
    entries: Arc<Mutex<HashMap<String, Entry<T>>>>,
    changed: watch::Sender<()>,
}

struct Entry<T> {
    /// The answer, the circumstances under which it was asked for, and when it arrived.
    answer: Option<(T, String, Instant)>,
    is_fetching: bool,
    used: Instant,
}

impl<T: Clone + Send + 'static> Fetched<T> {
    pub(super) fn new(changed: watch::Sender<()>) -> Self {
        Self { entries: Arc::default(), changed }
    }

    /// Returns the cached answer. If it is too old or the circumstances have changed, starts `fetch` in the
    /// background.
    pub(super) fn get(
        &self,
        key: String,
        circumstances: String,
        max_age: Duration,
        fetch: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let mut entries = lock(&self.entries);
        entries.retain(|_, entry| entry.used.elapsed() < UNUSED);
        let entry = entries.entry(key.clone()).or_insert(Entry {
            answer: None,
            is_fetching: false,
            used: Instant::now(),
        });
        entry.used = Instant::now();
        let is_fresh = entry
            .answer
            .as_ref()
            .is_some_and(|(_, then, at)| *then == circumstances && at.elapsed() < max_age);
        if !is_fresh && !entry.is_fetching {
            entry.is_fetching = true;
            let (entries, changed) = (self.entries.clone(), self.changed.clone());
            tokio::spawn(async move {
                let answer = Some((fetch.await, circumstances, Instant::now()));
                lock(&entries).insert(key, Entry { answer, is_fetching: false, used: Instant::now() });
                changed.send_replace(());
            });
        }
        entry.answer.as_ref().map(|(answer, ..)| answer.clone())
    }
}

//! Answers that take a while, such as a plan. A screen shows what there is and is woken for the rest.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::lock;
use crate::screen::HEARTBEAT;

/// An open page asks again at every heartbeat, so an answer unused for longer has no reader.
const UNUSED: Duration = HEARTBEAT.saturating_add(Duration::from_secs(2));

pub struct Fetched<T> {
    entries: Arc<Mutex<HashMap<String, Entry<T>>>>,
    changed: watch::Sender<()>,
}

struct Entry<T> {
    /// With the circumstances under which it was asked for, and when it came.
    answer: Option<(T, String, Instant)>,
    is_fetching: bool,
    used: Instant,
}

impl<T: Clone + Send + 'static> Fetched<T> {
    pub fn new(changed: watch::Sender<()>) -> Self {
        Self { entries: Arc::default(), changed }
    }

    /// The latest answer. A new one is fetched if that is too old or the circumstances have changed.
    pub fn get(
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

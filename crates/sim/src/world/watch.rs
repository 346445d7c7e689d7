//! An engine's watches. Each kind has a stream of its own, so a view can be new in one kind and old in another.

use std::collections::VecDeque;

use drover_model::{Cluster, Key};

use super::api::{KINDS, Kind, Object, Resource};
use crate::clock::{NEVER, Time};

type Update = Box<dyn FnOnce(&mut Cluster)>;

pub struct Watch {
    streams: [Stream; KINDS.len()],
    next_due: Time,
}

#[derive(Default)]
struct Stream {
    queue: VecDeque<(Time, Update)>,
    stalled_until: Time,
    /// The stall ends with a new list, so the engine sees none of the states in between.
    skips: bool,
}

impl Default for Watch {
    fn default() -> Self {
        Self { streams: Default::default(), next_due: NEVER }
    }
}

impl Watch {
    /// `object` is absent if it has gone.
    pub(super) fn send<T: Object>(
        &mut self,
        resource: &Resource<T>,
        key: &Key,
        object: Option<&T>,
        due: Time,
    ) {
        let (table, key, object) = (resource.table_mut, key.clone(), object.cloned());
        let update = move |view: &mut Cluster| {
            let table = &mut table(view).0;
            match object {
                None => drop(table.remove(&key)),
                Some(object) if table.get(&key).is_some_and(|held| is_newer(held, &object)) => {}
                Some(object) => drop(table.insert(key, object)),
            }
        };
        let stream = &mut self.streams[resource.kind as usize];
        stream.queue.push_back((due, Box::new(update)));
        self.next_due = self.next_due.min(stream.due());
    }

    pub fn stall(&mut self, kind: Kind, until: Time, skips: bool) {
        let stream = &mut self.streams[kind as usize];
        (stream.stalled_until, stream.skips) = (until, skips);
    }

    pub fn next_due(&self) -> Time {
        self.next_due
    }

    /// Applies what is due, and returns whether anything was.
    pub fn deliver(&mut self, view: &mut Cluster, now: Time) -> bool {
        if self.next_due > now {
            return false;
        }
        for stream in self.streams.iter_mut().filter(|stream| stream.due() <= now) {
            // What a stall has held back comes one change at a time, unless it is skipped.
            let count = if std::mem::take(&mut stream.skips) { stream.queue.len() } else { 1 };
            stream.queue.drain(..count).for_each(|(_, update)| update(view));
        }
        self.next_due = self.streams.iter().map(Stream::due).min().unwrap_or(NEVER);
        true
    }
}

impl Stream {
    fn due(&self) -> Time {
        self.queue.front().map_or(NEVER, |(due, _)| self.stalled_until.max(*due))
    }
}

fn is_newer<T: Object>(one: &T, other: &T) -> bool {
    one.meta().uid == other.meta().uid && one.meta().revision() > other.meta().revision()
}

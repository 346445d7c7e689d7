//! Proof that a renamed file still has its contents.
//!
//! A rename moves the ctime, as a write does. But a write also moves the mtime, and inotify reports every call that
//! could put that back. So a file that has its old mtime and no such event holds what was read from it.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use rustix::io::Errno;

use super::content::Content;
use super::model::{Id, Model};
use crate::disk::{Node, Stat, nanos};

/// A smaller file is read again in a few milliseconds.
pub const LEAST_WATCHED_FILE: u64 = 4 << 20;
/// All of root's programs on the node share the kernel's limit, which may be as low as 8,192.
const MAX_WATCHES: usize = 2048;

pub struct Watches {
    /// It is absent if the kernel has none to spare, or has failed to deliver an event.
    inotify: Option<OwnedFd>,
    by_copy: HashMap<Id, Watch>,
}

struct Watch {
    descriptor: i32,
    stat: Stat,
    /// It stands for the digests of what was read, and is present once those are proven.
    contents: Option<blake3::Hash>,
}

impl Watches {
    pub fn new() -> Self {
        Self {
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(),
            by_copy: HashMap::new(),
        }
    }

    /// This must come before the file is proven and read.
    pub fn begin(&mut self, id: Id, node: &Node) {
        self.drain();
        self.end_where(|copy, watch| copy == id || watch.stat.id == node.stat.id);
        // A later write could be given an mtime that lies in the future.
        let is_past = nanos(node.stat.mtime.0, node.stat.mtime.1.into()) <= node.stat.ctime;
        let is_wanted = is_past && self.by_copy.len() < MAX_WATCHES;
        let Some(inotify) = self.inotify.as_ref().filter(|_| is_wanted) else { return };
        let changes = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE;
        if let Ok(descriptor) =
            inotify::add_watch(inotify, format!("/proc/self/fd/{}", node.fd.as_raw_fd()), changes)
        {
            self.by_copy.insert(id, Watch { descriptor, stat: node.stat, contents: None });
        }
    }

    /// Keeps those of the last pass's new watches whose files it has proven.
    pub fn confirm(&mut self, model: &Model) {
        for (&id, watch) in self.by_copy.iter_mut().filter(|(_, watch)| watch.contents.is_none()) {
            let copy = model.get(id).filter(|copy| copy.proven && copy.stamp == watch.stat.stamp());
            watch.contents = copy.and_then(|copy| fingerprint(&copy.content));
        }
        self.end_where(|_, watch| watch.contents.is_none());
    }

    /// Whether the file, whose status has just been taken, holds what the target has as `content`.
    pub fn is_unchanged(&mut self, id: Id, stat: &Stat, content: &Content) -> bool {
        self.drain();
        self.by_copy.get(&id).is_some_and(|Watch { stat: before, contents, .. }| {
            (before.id, before.size, before.mtime) == (stat.id, stat.size, stat.mtime)
                && contents.is_some_and(|contents| Some(contents) == fingerprint(content))
        })
    }

    /// Any event ends a file's watch, and an overflow ends all.
    fn drain(&mut self) {
        let Some(inotify) = &self.inotify else { return };
        let (mut buffer, mut changed) = ([MaybeUninit::uninit(); 4096], Vec::new());
        let mut events = Reader::new(inotify, &mut buffer);
        let is_complete = loop {
            match events.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => break false,
                Ok(event) => changed.push(event.wd()),
                Err(cause) => break cause == Errno::AGAIN,
            }
        };
        if !is_complete {
            (self.inotify, self.by_copy) = (None, HashMap::new());
        } else if !changed.is_empty() {
            self.end_where(|_, watch| changed.contains(&watch.descriptor));
        }
    }

    fn end_where(&mut self, is_over: impl Fn(Id, &Watch) -> bool) {
        for (_, watch) in self.by_copy.extract_if(|&id, watch| is_over(id, watch)) {
            // The kernel has already removed the watch of a deleted file.
            self.inotify.iter().for_each(|inotify| _ = inotify::remove_watch(inotify, watch.descriptor));
        }
    }
}

fn fingerprint(content: &Content) -> Option<blake3::Hash> {
    let hasher = postcard::to_io(content, blake3::Hasher::new()).ok().filter(|_| content.is_known())?;
    Some(hasher.finalize())
}

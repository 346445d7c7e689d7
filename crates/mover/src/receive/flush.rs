//! Puts a pass on disk.
//!
//! A few changed inodes are flushed one by one, since flushing the whole file system also waits for
//! every other program's dirty data. Many are cheaper to flush together.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use rustix::fs::{fsync, syncfs};
use rustix::process::{Resource, getrlimit};

use super::trail::{Trail, Written};
use crate::disk::{FileId, Node, Stat};
use crate::error::{Context, Result};
use crate::sys::start_write_back;
use crate::threads::{self, lock};

const MAX_SINGLE: u64 = 2048;
/// Flushes that wait at the same time share a journal commit and a flush of the disk's cache.
const FLUSH_THREADS: usize = 16;
/// Smaller writes are left for the kernel to merge, unless there are few of them.
const EAGER_BYTES: u64 = 128 << 10;
/// Bytes between two flushes in the background, which keep the disk's own cache from piling up.
const BACKGROUND_EVERY: u64 = 32 << 20;
/// What an inode counts for in that, besides its data.
const INODE_BYTES: u64 = 8 << 10;

pub struct Flusher {
    dirty: Mutex<Dirty>,
    max_single: usize,
    failed: AtomicBool,
}

#[derive(Default)]
struct Dirty {
    /// Kept open, so that the kernel keeps any write-back error for the flush to report.
    inodes: HashMap<FileId, (OwnedFd, Vec<u8>)>,
    /// By device: file systems to be flushed whole.
    file_systems: HashMap<u64, OwnedFd>,
    trail: Trail,
    since_background: u64,
    background: Option<JoinHandle<rustix::io::Result<()>>>,
}

impl Flusher {
    pub fn new() -> Self {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let max_single = MAX_SINGLE.min(descriptors / 2) as usize;
        Self { dirty: Mutex::default(), max_single, failed: AtomicBool::new(false) }
    }

    /// After a failed flush, the page cache may hold what the disk does not.
    pub fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }

    pub fn note(&self, file: BorrowedFd, id: FileId, path: &[u8]) -> Result<()> {
        self.track(file, id, path, 0).map(drop)
    }

    /// Also starts writing, so that little is left for the flush.
    pub fn note_data(&self, node: &Node, written: Range<u64>, bytes: u64, path: &[u8]) -> Result<()> {
        let len = written.end - written.start;
        let single = self.track(node.fd.as_fd(), node.stat.id, path, bytes)?;
        if len >= EAGER_BYTES || (single && len > 0) {
            start_write_back(&node.fd, written.start, len);
        }
        Ok(())
    }

    /// For data that `note_data` has heard of, in a file that this pass made.
    pub fn uncache(&self, node: Node, range: Range<u64>, path: &[u8]) -> Result<()> {
        if range.end - range.start < EAGER_BYTES {
            return Ok(());
        }
        let due = lock(&self.dirty).trail.push(Written { id: node.stat.id, file: node.fd, range });
        self.remember(due.map_or(Ok(()), Written::release).on("flush what was written before", path))
    }

    /// For what cannot be flushed by itself: a special file, or what an earlier process left behind.
    pub fn note_file_system(&self, dir: BorrowedFd) -> Result<()> {
        let device = Stat::of(dir).doing(flushing)?.id.device;
        lock(&self.dirty).add_file_system(dir, device)
    }

    /// An open descriptor would keep a removed file's space in use.
    pub fn forget(&self, id: FileId) {
        let mut dirty = lock(&self.dirty);
        dirty.inodes.remove(&id);
        dirty.trail.forget(id);
    }

    /// Returns whether the inode will be flushed by itself.
    fn track(&self, file: BorrowedFd, id: FileId, path: &[u8], bytes: u64) -> Result<bool> {
        let mut dirty = lock(&self.dirty);
        let single = dirty.inodes.len() < self.max_single || dirty.inodes.contains_key(&id);
        if !single {
            dirty.add_file_system(file, id.device)?;
        } else if let Entry::Vacant(entry) = dirty.inodes.entry(id) {
            entry.insert((file.try_clone_to_owned().on("keep open", path)?, path.to_vec()));
        }
        dirty.since_background += bytes + INODE_BYTES;
        if dirty.since_background >= BACKGROUND_EVERY
            && dirty.background.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.remember(dirty.join_background())?;
            let file = file.try_clone_to_owned().doing(flushing)?;
            dirty.background = Some(thread::spawn(move || if single { fsync(file) } else { syncfs(file) }));
            dirty.since_background = 0;
        }
        Ok(single)
    }

    /// Returns once all that was noted is on disk.
    pub fn flush(&self) -> Result<()> {
        let mut dirty = std::mem::take(&mut *lock(&self.dirty));
        let flushed = dirty.flush();
        self.remember(flushed.and(dirty.join_background()))
    }

    fn remember(&self, result: Result<()>) -> Result<()> {
        self.failed.fetch_or(result.is_err(), Relaxed);
        result
    }
}

impl Dirty {
    fn add_file_system(&mut self, file: BorrowedFd, device: u64) -> Result<()> {
        if let Entry::Vacant(entry) = self.file_systems.entry(device) {
            entry.insert(file.try_clone_to_owned().doing(flushing)?);
        }
        Ok(())
    }

    fn join_background(&mut self) -> Result<()> {
        self.background
            .take()
            .map_or(Ok(()), |flush| flush.join().expect("the flush panicked").doing(flushing))
    }

    fn flush(&self) -> Result<()> {
        for file_system in self.file_systems.values() {
            // Without a journal, ext4 writes its last metadata after `syncfs` has flushed the disk's cache.
            syncfs(file_system).and_then(|()| fsync(file_system)).doing(flushing)?;
        }
        let single: Vec<_> =
            self.inodes.iter().filter(|(id, _)| !self.file_systems.contains_key(&id.device)).collect();
        let remaining = Mutex::new(single.iter());
        let next = || lock(&remaining).next();
        threads::run(FLUSH_THREADS.min(single.len()), || {
            while let Some((_, (file, path))) = next() {
                fsync(file).on("flush", path)?;
            }
            Ok(())
        })
    }
}

fn flushing() -> String {
    "flush the target's file system".into()
}

//! A pass over a block device. Nothing proves a device unchanged, so every pass reads all of it.
//!
//! The source counts as followed by zeros up to the target's size, which is what clears the target's tail.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::content::{self, Content, Segments};
use super::model::{FileRef, Model, Replica, TOP};
use super::peer::{Batch, Peer};
use super::rehash::{Reading, hash_target};
use super::status::Status;
use crate::digest::{BLOCK, Digest, Hasher, SEGMENT};
use crate::disk::{Device, Kind, PageMap, SegmentBuffer, page_runs};
use crate::error::{Error, Result};
use crate::events::{FailureKind, PassDone, Request};
use crate::threads::{self, lock};
use crate::wire::Op;

/// The model holds the target as one file of this name.
const NAME: &[u8] = b"device";
/// A direct read has no read-ahead, so only other reads keep the disk busy meanwhile.
const MIN_THREADS: usize = 4;

pub struct DevicePass<'a> {
    pub source: &'a Device,
    pub target_bytes: u64,
    pub peer: &'a Peer,
    pub status: &'a Status,
    pub hasher: Hasher,
}

/// The target's digests, less those of the segments that threads hold.
struct Scan {
    digests: Segments,
    next: u64,
}

impl DevicePass<'_> {
    /// Does all but the last commit.
    pub fn run(&self, model: &mut Model, request: &Request) -> Result<PassDone> {
        let file = self.file(model);
        let read_target = |model: &mut Model| {
            hash_target(self.peer, self.status, model, std::slice::from_ref(&file), Reading::Device)
        };
        if !model[file.id].content.is_known() {
            read_target(model)?;
        }
        self.status.files_total.add(1);
        let mut changed = self.scan(&mut model[file.id].content)?;
        if request.read_back {
            self.peer.commit()?;
            if read_target(model)? > 0 {
                self.status.mended.add(1);
                changed = self.scan(&mut model[file.id].content)?;
            }
        }
        // Only two readings that agree show that the copy is of one moment.
        if request.seal && changed && self.scan(&mut model[file.id].content)? {
            let message =
                format!("{:?} changed during the sealing pass; stop what writes to it", self.source.path);
            return Err(Error::new(FailureKind::SourceNotQuiet, message));
        }
        self.status.files_done.add(1);
        self.status.files_changed.add(changed.into());
        Ok(PassDone { bytes_total: self.source.size, files_total: 1, ..PassDone::default() })
    }

    fn file(&self, model: &mut Model) -> FileRef {
        let (name, size) = (NAME.into(), self.target_bytes);
        let id = model.slot(TOP, NAME).map(|slot| slot.id).unwrap_or_else(|| {
            let content = Content::Unknown(size);
            model.create(TOP, &name, Replica { exists: true, size, content, ..Replica::new(Kind::File) })
        });
        FileRef { dir: TOP, id, name }
    }

    /// Sends the blocks that differ, and returns whether there were any.
    fn scan(&self, content: &mut Content) -> Result<bool> {
        self.status.bytes_total.add(self.source.size);
        let scan = Mutex::new(Scan { digests: content.take(), next: 0 });
        let (changed, failed) = (AtomicBool::new(false), AtomicBool::new(false));
        let check = || self.peer.check().and_then(|()| self.status.check());
        let work = || {
            let (mut buffer, mut batch) = (SegmentBuffer::new(), Batch::concurrent(self.peer));
            while !failed.load(Relaxed)
                && check().is_ok()
                && let Some((index, old)) = self.take_next(&scan)
            {
                let new = self.source.digests(index, &mut buffer, &self.hasher)?;
                let read = length(self.source.size, index) as u64;
                self.status.bytes_read.add(read);
                self.status.bytes_done.add(read);
                if !content::read_alike(&old, &new) {
                    changed.store(true, Relaxed);
                    self.send(index, &old, &new, buffer.bytes(), &mut batch)?;
                }
                if !new.is_empty() {
                    lock(&scan).digests.insert(index, new);
                }
            }
            batch.send()
        };
        threads::run(threads::count().max(MIN_THREADS), || {
            work().inspect_err(|_| failed.store(true, Relaxed))
        })?;
        *content = std::mem::take(&mut lock(&scan).digests).into();
        check().map(|()| changed.into_inner())
    }

    /// Every segment of the source, and then those of the target's tail that are not zeros.
    fn take_next(&self, scan: &Mutex<Scan>) -> Option<(u64, Box<[Digest]>)> {
        let Scan { digests, next } = &mut *lock(scan);
        let index = if *next < self.source.segments() { *next } else { *digests.range(*next..).next()?.0 };
        *next = index + 1;
        Some((index, digests.remove(&index).unwrap_or_default()))
    }

    fn send(&self, index: u64, old: &[Digest], new: &[Digest], data: &[u8], batch: &mut Batch) -> Result<()> {
        let (start, len) = (index * SEGMENT as u64, length(self.target_bytes, index));
        let (mut write, mut zero, mut verify) = (PageMap::default(), PageMap::default(), PageMap::default());
        for (block, verify) in verify.iter_mut().enumerate().take(len.div_ceil(BLOCK)) {
            let digest = content::block(new, block);
            // A thin volume reads as zeros until the first write, which may uncover old data all around it.
            if old.is_empty() || !digest.reads_as(&content::block(old, block)) {
                (if digest == Digest::HOLE { &mut zero } else { &mut write })[block] = 0xff;
                *verify = 0xff;
            }
        }
        for run in page_runs(&write) {
            let data = &data[run.start..run.end.min(len)];
            self.status.bytes_changed.add(data.len() as u64);
            batch.push(&Op::Write { offset: start + run.start as u64, data });
        }
        for run in page_runs(&zero) {
            batch.push(&Op::Punch {
                offset: start + run.start as u64,
                len: (run.end.min(len) - run.start) as u64,
            });
        }
        for run in page_runs(&verify) {
            let digests =
                (run.start / BLOCK..run.end / BLOCK).map(|block| content::block(new, block)).collect();
            batch.push(&Op::Verify { offset: start + run.start as u64, digests });
        }
        // The receiver waits for the disk at each operation, so small frames keep all its threads at work.
        batch.send()
    }
}

/// The part of a segment that lies within `size`.
fn length(size: u64, index: u64) -> usize {
    size.saturating_sub(index * SEGMENT as u64).min(SEGMENT as u64) as usize
}

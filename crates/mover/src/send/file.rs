//! Reads one regular file, and sends the blocks in which the target differs.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::fs::OFlags;
use rustix::io::Errno;

use super::Pass;
use super::content::{self, Content, Segments};
use super::difference::Difference;
use super::loans::Loans;
use super::model::{FileRef, Id, Model};
use super::parts::{FileMarks, SegmentMarks};
use super::peer::Batch;
use super::watches::LEAST_WATCHED_FILE;
use crate::digest::{BLOCK, Digest, PAGE, SEGMENT};
use crate::disk::{
    Cursor, Extents, Kind, LEAST_UNCACHED_FILE, Node, PageMap, SegmentBuffer, Stat, cache_room,
    leaving_cache_alone, open_for_reading, page_runs, vanished,
};
use crate::error::{Context, Result};
use crate::threads::lock;
use crate::track::Reading;
use crate::wire::{Extras, Meta, Op, RelPath};

/// The kernel breaks a lease after 45 s, unless it is told otherwise.
const LEASE_PATIENCE: Duration = Duration::from_secs(50);

/// Any number of threads may take its segments.
pub struct FileCopy {
    id: Id,
    path: Vec<u8>,
    node: Node,
    meta: Meta,
    proven: bool,
    caching: Caching,
    create: bool,
    /// The target's file is created, resized or written, after which its metadata must be set again.
    touched: AtomicBool,
    /// Some block read differently on the target.
    differed: AtomicBool,
    state: Mutex<State>,
}

/// Whether what is read from the disk stays in the page cache.
#[derive(Clone, Copy)]
enum Caching {
    Always,
    /// The last pass will read all of the file again.
    InFreeMemory,
    Never,
}

struct State {
    extents: Extents,
    /// The target's digests, less those of the segments that threads hold.
    digests: Segments,
    next: u64,
    finished: bool,
    /// What progress has still to be told of. The estimate that it was given may be off.
    uncounted: u64,
    /// Present if the file's writes are tracked.
    reading: Option<Reading>,
    marks: Option<FileMarks>,
}

pub struct Segment {
    index: u64,
    map: PageMap,
    old: Box<[Digest]>,
    marks: Option<Box<SegmentMarks>>,
    /// A bit for each block that is read. The others keep their digests.
    to_read: u32,
    /// A bit for each block that may have changed, as far as a tracker knows.
    due: u32,
}

impl Segment {
    /// Whether the target has nothing there to compare with, and that is no surprise.
    pub fn is_new(&self) -> bool {
        self.old.is_empty()
            && self.map.iter().enumerate().all(|(block, pages)| *pages == 0 || has(self.due, block))
    }
}

impl FileCopy {
    /// `None` if the file is no longer there.
    pub fn open(
        pass: &Pass,
        model: &Mutex<&mut Model>,
        cursor: &mut Cursor,
        file: &FileRef,
    ) -> Result<Option<Self>> {
        let (path, stamp, target_size, tracked) = {
            let mut model = lock(model);
            let (path, walk, copy) = (model.path(file.dir, &file.name), model.walk, &mut model[file.id]);
            (path, copy.stamp, copy.size, copy.tracked.take().filter(|tracked| tracked.walk == walk))
        };
        let opened = vanished(open_past_lease(cursor, &path)).on("read", &path)?;
        let Some(node) = opened.filter(|node| node.stat.kind == Kind::File) else {
            pass.status.files_done.add(1);
            pass.writes.iter().for_each(|writes| writes.note_write());
            return Ok(None);
        };
        let size = node.stat.size;
        let tracked = tracked.filter(|tracked| tracked.is_of(&node.stat));
        let mut reading = tracked.map(|tracked| tracked.begin(size, target_size, pass.reads_all));
        let partial = reading.as_ref().filter(|reading| reading.is_partial());
        partial.into_iter().for_each(|reading| reading.prefetch(&node, BLOCK as u64));
        let (is_sealing, can_be_watched) =
            (pass.prover.is_none(), reading.is_none() && size >= LEAST_WATCHED_FILE);
        let is_unchanged = can_be_watched
            && target_size == size
            && lock(pass.watches).is_unchanged(file.id, &node.stat, &lock(model)[file.id].content);
        if can_be_watched && !is_unchanged && !is_sealing {
            lock(pass.watches).begin(file.id, &node);
        }
        // A proof covers only what is read after it.
        let is_partial = partial.is_some();
        let mut proven = match reading.as_mut().filter(|_| is_partial) {
            // Without a proof, a standby would pause its workload for good.
            Some(reading) => pass.is_for_standby && pass.prove(&node, stamp) && reading.settle(stamp),
            None => !is_unchanged && pass.prove(&node, stamp),
        };
        let caching = if is_sealing || is_partial || size < LEAST_UNCACHED_FILE {
            Caching::Always
        } else if proven || reading.is_some() {
            Caching::Never
        } else {
            Caching::InFreeMemory
        };
        let (mut meta, dropped) = node.kept_meta(pass.keeps, &path)?;

        let mut model = lock(model);
        // A file that is changed in place, such as a database or a disk, is a whole number of pages.
        let marks = model.marks.remove(&file.id).or(size.is_multiple_of(PAGE as u64).then(FileMarks::new));
        let marks = marks.filter(|_| reading.is_some());
        let copy = &mut model[file.id];
        if copy.exists && copy.no_cow != meta.flags.has_any(Extras::NO_COW) {
            // The flag has changed since the walk. The next pass makes the file anew.
            (meta.flags, proven) =
                ((meta.flags - Extras::NO_COW) | Extras::NO_COW.only_if(copy.no_cow), false);
        }
        (copy.dropped, copy.no_cow) = (dropped, meta.flags.has_any(Extras::NO_COW));
        let mut digests = copy.content.take();
        if size < copy.size {
            content::truncate(&mut digests, size);
        }
        let uncounted = node.stat.data_bytes();
        let state = Mutex::new(State {
            extents: Extents::new(size),
            digests,
            next: if is_unchanged { u64::MAX } else { 0 },
            finished: false,
            uncounted,
            reading,
            marks,
        });
        let touched = AtomicBool::new(!copy.exists || size != copy.size);
        Ok(Some(Self {
            id: file.id,
            path,
            node,
            meta,
            proven,
            caching,
            create: !copy.exists,
            touched,
            differed: AtomicBool::new(false),
            state,
        }))
    }

    pub fn is_small(&self) -> bool {
        self.node.stat.size <= SEGMENT as u64
    }

    /// The next segment that has data on either end.
    pub fn next_segment(&self, pass: &Pass) -> Result<Option<Segment>> {
        let state = &mut *lock(&self.state);
        let next = match state.reading.as_ref().filter(|reading| reading.is_partial()) {
            Some(reading) => reading.next_segment(state.next),
            None => {
                let in_source =
                    state.extents.next_segment(&self.node.fd, state.next).on("read", &self.path)?;
                let in_target = state.digests.range(state.next..).next().map(|(&index, _)| index);
                in_source.into_iter().chain(in_target).min()
            }
        };
        let Some(index) = next else {
            state.finished = true;
            return Ok(None);
        };
        let (to_read, due) = state
            .reading
            .as_ref()
            .map_or((u32::MAX, u32::MAX), |reading| (reading.to_read(index), reading.due(index)));
        let mut map = state.extents.page_map(&self.node.fd, index).on("read", &self.path)?;
        map.iter_mut()
            .enumerate()
            .filter(|(block, _)| !has(to_read, *block))
            .for_each(|(_, pages)| *pages = 0);
        state.next = index + 1;
        let len = self.segment_len(index);
        let bytes = page_runs(&map).map(|run| (run.end.min(len) - run.start) as u64).sum();
        pass.status.bytes_read.add(bytes);
        pass.status.bytes_done.add(state.uncounted.min(bytes));
        state.uncounted = state.uncounted.saturating_sub(bytes);
        let marks = state.marks.as_mut().map(|marks| marks.remove(&index).unwrap_or_default());
        let old = state.digests.remove(&index).unwrap_or_default();
        Ok(Some(Segment { index, map, to_read, due, old, marks }))
    }

    /// Has the receiver clone it, and records that as done.
    pub fn clone_whole(self, pass: &Pass, model: &Mutex<&mut Model>, batch: &mut Batch) {
        let (bytes, meta) = (self.node.stat.data_bytes(), pass.hasher.value(&self.meta));
        {
            let copy = &mut lock(model)[self.id];
            (copy.exists, copy.size, copy.content) = (true, self.node.stat.size, Content::Unknown(bytes));
            (copy.proven, copy.meta, copy.was_proven) = (self.proven, meta, false);
        }
        batch.push(&self.open_op());
        let lent = batch.lend(self.node.fd);
        batch.push(&Op::Clone { lent, tag: self.id });
        batch.push(&Op::Finish { meta: self.meta });
        let status = pass.status;
        [&status.files_done, &status.files_changed].into_iter().for_each(|files| files.add(1));
        [&status.bytes_done, &status.bytes_cloned].into_iter().for_each(|counter| counter.add(bytes));
    }

    /// Has a receiver on this machine copy the segment itself. The digests come with its answer.
    pub fn lend(&self, pass: &Pass, segment: Segment, loans: &Loans, batch: &mut Batch) -> Result<()> {
        let Segment { index, map, .. } = segment;
        let len = self.segment_len(index);
        let bytes = page_runs(&map).map(|run| run.end.min(len) - run.start).sum();
        pass.peer.link.charge(bytes);
        pass.status.bytes_changed.add(bytes as u64);
        self.touched.store(true, Relaxed);
        self.differed.store(true, Relaxed);
        batch.push(&self.open_op());
        let lent = batch.lend(self.node.fd.try_clone().on("open", &self.path)?);
        batch.push(&Op::Fetch { lent, tag: self.id, segment: index, pages: map });
        loans.send(batch)
    }

    /// Returns whether anything was added to the batch, which then has this file open.
    pub fn copy(
        &self,
        pass: &Pass,
        segment: Segment,
        buffer: &mut SegmentBuffer,
        batch: &mut Batch,
    ) -> Result<bool> {
        let Segment { index, map, old, to_read, mut marks, .. } = segment;
        let mut read = || buffer.read(&self.node.fd, self.node.stat.size, index, &map, &pass.hasher);
        let new = match self.caching {
            Caching::Always => read(),
            Caching::InFreeMemory if cache_room() > 0 => read(),
            _ => leaving_cache_alone(&self.node.fd, index, read),
        };
        let mut new = new.on("read", &self.path)?;
        let (bytes, mut difference) = (&buffer.bytes()[..self.segment_len(index)], Difference::default());
        let mut differing = 0;
        for (block, (new, data)) in new.iter_mut().zip(bytes.chunks(BLOCK)).enumerate() {
            let old = content::block(&old, block);
            if !has(to_read, block) {
                *new = old;
                continue;
            }
            differing |= u32::from(!old.reads_as(new)) << block;
            // The buffer has not been filled where the whole block is a hole.
            let marks = marks.as_mut().map(|marks| &mut marks[block]).filter(|_| new.pages != 0);
            let marks = marks.filter(|marks| old != *new || marks.is_empty());
            let changes = marks.map(|marks| marks.update(&pass.hasher, data, &old, new));
            difference.note(block, &old, new, changes);
        }
        self.differed.fetch_or(!content::read_alike(&old, &new), Relaxed);
        let changed = !difference.is_empty();
        if changed {
            self.touched.store(true, Relaxed);
            batch.push(&self.open_op());
            pass.status.bytes_changed.add(difference.push(index * SEGMENT as u64, bytes, &new, batch));
        }
        let mut state = lock(&self.state);
        state.reading.iter_mut().for_each(|reading| reading.note_differing(index, differing));
        if new.iter().any(|digest| *digest != Digest::HOLE) {
            state.digests.insert(index, new);
            state.marks.iter_mut().zip(marks).for_each(|(all, marks)| _ = all.insert(index, marks));
        }
        Ok(changed)
    }

    /// Records the result, also of a copy that was cut short. Returns what remains to be sent, which
    /// must run after all of the file's segments.
    pub fn close(self, pass: &Pass, model: &Mutex<&mut Model>) -> Option<Closing> {
        let state = self.state.into_inner().expect("another thread panicked");
        let (touched, meta) = (self.touched.into_inner(), pass.hasher.value(&self.meta));
        if state.finished {
            pass.status.files_done.add(1);
            pass.status.bytes_done.add(state.uncounted);
            if state.reading.as_ref().is_some_and(Reading::is_partial) {
                pass.status.bytes_skipped.add(state.uncounted.max(1));
            }
        }
        if let Some(writes) = pass.writes {
            Stat::of(&self.node.fd).map_or_else(|_| writes.note_write(), |stat| writes.note(&stat));
        }
        let size = self.node.stat.size;
        let mut model = lock(model);
        model.marks.extend(state.marks.map(|marks| (self.id, marks)));
        let copy = &mut model[self.id];
        (copy.exists, copy.size, copy.content) = (true, size, state.digests.into());
        copy.tracked = state.reading.map(|reading| reading.end(state.finished));
        copy.proven = self.proven && state.finished;
        if std::mem::take(&mut copy.was_proven) && copy.stamp == self.node.stat.stamp() {
            pass.status.mended.add(self.differed.into_inner().into());
        }
        let changed = std::mem::replace(&mut copy.meta, meta) != meta || touched;
        pass.status.files_changed.add(changed.into());
        changed.then_some(Closing { path: self.path, create: self.create, size, meta: self.meta })
    }

    fn open_op(&self) -> Op<'_> {
        open_op(&self.path, self.create, self.node.stat.size, &self.meta)
    }

    fn segment_len(&self, index: u64) -> usize {
        self.node.stat.size.saturating_sub(index * SEGMENT as u64).min(SEGMENT as u64) as usize
    }
}

/// A file's length and metadata.
pub struct Closing {
    path: Vec<u8>,
    create: bool,
    size: u64,
    meta: Meta,
}

impl Closing {
    pub fn send(self, batch: &mut Batch, already_open: bool) -> Result<()> {
        if !already_open {
            batch.push(&open_op(&self.path, self.create, self.size, &self.meta));
        }
        batch.add(&Op::Finish { meta: self.meta })
    }
}

fn has(mask: u32, block: usize) -> bool {
    mask >> block & 1 == 1
}

fn open_op<'a>(path: &'a [u8], create: bool, size: u64, meta: &Meta) -> Op<'a> {
    Op::Open { path: RelPath(path), create, size, no_cow: meta.flags.has_any(Extras::NO_COW) }
}

/// A file server may hold a lease on the file, which the first attempt asks it to give up.
fn open_past_lease(cursor: &mut Cursor, path: &[u8]) -> Result<Node, Errno> {
    let (dir, name) = cursor.parent(path)?;
    let started = Instant::now();
    loop {
        match open_for_reading(dir, name, OFlags::empty()) {
            Err(Errno::WOULDBLOCK) if started.elapsed() < LEASE_PATIENCE => {
                std::thread::sleep(Duration::from_millis(10))
            }
            opened => return Node::new(opened?),
        }
    }
}

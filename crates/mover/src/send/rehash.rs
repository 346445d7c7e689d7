//! Has the receiver hash its files, and brings the model in line with the answers.

use std::collections::{BTreeSet, HashSet};

use super::Pass;
use super::content::{Content, Segments, data_bytes, read_alike};
use super::model::{FileRef, Id, Model};
use super::peer::{Batch, unexpected};
use crate::digest::SEGMENT;
use crate::error::Result;
use crate::wire::{HASH_SEGMENTS, Hashes, Op, RelPath, Reply};

const RANGE: u64 = HASH_SEGMENTS * SEGMENT as u64;
/// What a small file counts for, since opening it and waiting for the disk take time too.
const MIN_COST: u64 = 256 << 10;
/// Work asked for and not yet answered: enough to keep the receiver busy, and soon over if pre-empted.
const WINDOW: u64 = 8 * RANGE;

struct Hashing<'a> {
    pass: &'a Pass<'a>,
    model: &'a mut Model,
    batch: Batch<'a>,
    uncached: bool,
    /// The cost of what is in the batch, and of all that is unanswered.
    batched: u64,
    unanswered: u64,
    /// A file, and the segment before which there is nothing left to ask.
    answered: (Id, u64),
    differing: HashSet<Id>,
}

impl Pass<'_> {
    /// Returns how many of the files are not as the model had them.
    pub fn hash_target(&self, model: &mut Model, files: &[FileRef], uncached: bool) -> Result<u64> {
        self.status.bytes_total.add(files.iter().map(|file| model[file.id].content.data_bytes()).sum());
        let mut hashing = Hashing {
            pass: self,
            model,
            batch: Batch::concurrent(self.peer),
            uncached,
            batched: 0,
            unanswered: 0,
            answered: (0, 0),
            differing: HashSet::new(),
        };
        for file in files.iter().take_while(|_| !self.status.is_preempted()) {
            hashing.ask(file)?;
        }
        hashing.exchange(0)?;
        self.status.check()?;
        Ok(hashing.differing.len() as u64)
    }
}

impl Hashing<'_> {
    fn ask(&mut self, file: &FileRef) -> Result<()> {
        let path = self.model.path(file.dir, &file.name);
        let replica = &mut self.model[file.id];
        let (size, known) = (replica.size, replica.content.is_known());
        if !known {
            replica.content = Content::default();
        }
        let mut first_segment = 0;
        // A file is either unknown or known in full, so only a known one can be left half way.
        while first_segment < size.div_ceil(SEGMENT as u64) && !(known && self.pass.status.is_preempted()) {
            self.batch.add(&Op::Hash {
                path: RelPath(&path),
                tag: file.id,
                first_segment,
                uncached: self.uncached,
            })?;
            self.batched += cost(size, first_segment);
            self.unanswered += cost(size, first_segment);
            if self.batched >= RANGE {
                self.exchange(WINDOW)?;
            }
            first_segment += HASH_SEGMENTS;
            if self.answered.0 == file.id {
                first_segment = first_segment.max(self.answered.1);
            }
        }
        Ok(())
    }

    /// Sends the batch, and takes answers until no more than `left` is unanswered.
    fn exchange(&mut self, left: u64) -> Result<()> {
        self.batch.send()?;
        self.batched = 0;
        while self.unanswered > left {
            let Reply::Hashes(ranges) = self.pass.peer.reply()? else { return Err(unexpected()) };
            ranges.into_iter().for_each(|range| self.record(range));
        }
        Ok(())
    }

    fn record(&mut self, Hashes { tag: id, first_segment, end_segment, segments }: Hashes) {
        let replica = &mut self.model[id];
        self.unanswered = self.unanswered.saturating_sub(cost(replica.size, first_segment));
        self.answered = (id, end_segment);

        let mut known = replica.content.take();
        let mut found = Segments::from_iter(segments);
        let either = known.range(first_segment..end_segment).chain(&found);
        for index in either.map(|(&index, _)| index).collect::<BTreeSet<_>>() {
            let actual = found.remove(&index).unwrap_or_default();
            self.pass.status.bytes_done.add(data_bytes(&actual));
            let expected = known.get(&index);
            if !read_alike(expected.map_or(&[], |digests| digests), &actual) {
                replica.proven = false;
                // Only a read-back expects anything, and a seed's files would make this set large.
                self.differing.extend(self.uncached.then_some(id));
            } else if expected.is_some() {
                continue;
            }
            known.insert(index, actual);
        }
        replica.content = known.into();
    }
}

fn cost(size: u64, first_segment: u64) -> u64 {
    size.saturating_sub(first_segment * SEGMENT as u64).clamp(MIN_COST, RANGE)
}

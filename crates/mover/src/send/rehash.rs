//! Has the receiver hash its files, and brings the model in line with the answers.

use std::collections::{BTreeSet, HashSet};

use super::content::{Content, Segments, data_bytes, read_alike};
use super::model::{FileRef, Id, Model};
use super::peer::{Batch, Peer, unexpected};
use super::status::Status;
use crate::digest::SEGMENT;
use crate::error::Result;
use crate::wire::{HASH_SEGMENTS, Hashes, Op, RelPath, Reply};

const RANGE: u64 = HASH_SEGMENTS * SEGMENT as u64;
/// What a small file counts for, since opening it and waiting for the disk take time too.
const MIN_COST: u64 = 256 << 10;
/// Work asked for and not yet answered: enough to keep the receiver busy, and soon over if pre-empted.
const WINDOW: u64 = 8 * RANGE;

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// Files that were there before, which may come from the page cache.
    Seed,
    Disk,
    /// Its zeros take as long to read as its data.
    Device,
}

struct Hashing<'a> {
    peer: &'a Peer,
    status: &'a Status,
    model: &'a mut Model,
    batch: Batch<'a>,
    reading: Reading,
    /// The cost of what is in the batch, and of all that is unanswered.
    batched: u64,
    unanswered: u64,
    /// A file, and the segment before which there is nothing left to ask.
    answered: (Id, u64),
    differing: HashSet<Id>,
}

/// Returns how many of the files are not as the model had them.
pub fn hash_target(
    peer: &Peer,
    status: &Status,
    model: &mut Model,
    files: &[FileRef],
    reading: Reading,
) -> Result<u64> {
    let bytes =
        |id: Id| if reading == Reading::Device { model[id].size } else { model[id].content.data_bytes() };
    status.bytes_total.add(files.iter().map(|file| bytes(file.id)).sum());
    let mut hashing = Hashing {
        peer,
        status,
        model,
        batch: Batch::concurrent(peer),
        reading,
        batched: 0,
        unanswered: 0,
        answered: (0, 0),
        differing: HashSet::new(),
    };
    for file in files.iter().take_while(|_| !status.is_preempted()) {
        hashing.ask(file)?;
    }
    hashing.exchange(0)?;
    status.check()?;
    Ok(hashing.differing.len() as u64)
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
        while first_segment < size.div_ceil(SEGMENT as u64) && !(known && self.status.is_preempted()) {
            self.batch.add(&Op::Hash {
                path: RelPath(&path),
                tag: file.id,
                first_segment,
                uncached: self.reading != Reading::Seed,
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
            let Reply::Hashes(ranges) = self.peer.reply()? else { return Err(unexpected()) };
            ranges.into_iter().for_each(|range| self.record(range));
        }
        Ok(())
    }

    fn record(&mut self, Hashes { tag: id, first_segment, end_segment, segments }: Hashes) {
        let replica = &mut self.model[id];
        self.unanswered = self.unanswered.saturating_sub(cost(replica.size, first_segment));
        self.answered = (id, end_segment);

        if self.reading == Reading::Device {
            self.status
                .bytes_done
                .add(replica.size.saturating_sub(first_segment * SEGMENT as u64).min(RANGE));
        }

        let mut known = replica.content.take();
        let mut found = Segments::from_iter(segments);
        let either = known.range(first_segment..end_segment).chain(&found);
        for index in either.map(|(&index, _)| index).collect::<BTreeSet<_>>() {
            let actual = found.remove(&index).unwrap_or_default();
            if self.reading != Reading::Device {
                self.status.bytes_done.add(data_bytes(&actual));
            }
            let expected = known.get(&index);
            if !read_alike(expected.map_or(&[], |digests| digests), &actual) {
                (replica.proven, replica.tracked) = (false, None);
                // Only a read-back expects anything, and a seed's files would make this set large.
                self.differing.extend((self.reading != Reading::Seed).then_some(id));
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

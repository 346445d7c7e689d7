//! The operations that bring one segment of the target up to date.

use super::parts::Changes;
use super::peer::Batch;
use crate::digest::{BLOCK, Digest};
use crate::disk::{PageMap, page_runs};
use crate::wire::Op;

#[derive(Default)]
pub struct Difference {
    write: PageMap,
    punch: PageMap,
    /// The blocks that are read back whole.
    verify: PageMap,
    /// What is read back of the other blocks that differ, by its offset in the segment.
    parts: Vec<(usize, Digest)>,
    has_any: bool,
}

impl Difference {
    /// `changes` is given if the block has been compared part by part.
    pub fn note(&mut self, block: usize, old: &Digest, new: &Digest, changes: Option<Changes>) {
        if old == new {
            return;
        }
        (self.write[block], self.punch[block], self.has_any) = (new.pages, old.pages & !new.pages, true);
        match changes.filter(Changes::spares_any) {
            Some(changes) => {
                self.write[block] &= changes.pages() | !old.pages;
                self.parts.extend(changes.parts().map(|(start, digest)| (block * BLOCK + start, digest)));
            }
            None => self.verify[block] = 0xff,
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.has_any
    }

    /// The segment begins at `start` in the open file. Returns how much of its data is sent.
    pub fn push(self, start: u64, bytes: &[u8], digests: &[Digest], batch: &mut Batch) -> u64 {
        let mut sent = 0;
        for run in page_runs(&self.punch) {
            batch.push(&Op::Punch { offset: start + run.start as u64, len: run.len() as u64 });
        }
        for run in page_runs(&self.write) {
            let data = &bytes[run.start..run.end.min(bytes.len())];
            sent += data.len() as u64;
            batch.push(&Op::Write { offset: start + run.start as u64, data });
        }
        for run in page_runs(&self.verify) {
            let digests = digests[run.start / BLOCK..run.end / BLOCK].to_vec();
            batch.push(&Op::Verify { offset: start + run.start as u64, digests });
        }
        for (offset, digest) in self.parts {
            batch.push(&Op::VerifyPart { offset: start + offset as u64, digest });
        }
        sent
    }
}

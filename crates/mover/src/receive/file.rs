//! A regular file that is being changed in place.

use std::ops::Range;
use std::os::fd::BorrowedFd;

use rustix::fs::{self, FallocateFlags};
use rustix::io::{Errno, pwrite, retry_on_intr};

use super::flush::Flusher;
use crate::digest::{BLOCK, Digest, Hasher, PAGE, PART, SEGMENT};
use crate::disk::{Node, PageMap, SegmentBuffer, Stat, leaving_cache_alone, page_runs};
use crate::error::{Context, Error, Result, quote};
use crate::sys::clone_range;
use crate::wire::{Extras, Meta};

/// A clone holds up the source's writers, so a large file is cloned in steps of this size, or in `CLONE_STEPS`.
const CLONE_STEP: u64 = 256 << 20;
const CLONE_STEPS: u64 = 4096;

pub struct OpenFile<'f> {
    node: Node,
    path: &'f [u8],
    is_new: bool,
    size: u64,
    /// The length that it is known to have. Writes often make it `size` without a truncation.
    len: u64,
    /// Where data was written, and how much of it.
    written: Range<u64>,
    bytes: u64,
}

impl<'f> OpenFile<'f> {
    pub fn new(node: Node, path: &'f [u8], is_new: bool, size: u64) -> Result<Self> {
        if node.stat.size > size {
            fs::ftruncate(&node.fd, size).on("shorten", path)?;
        }
        Ok(Self { len: node.stat.size.min(size), node, path, is_new, size, written: 0..0, bytes: 0 })
    }

    pub fn set_meta(&mut self, meta: &Meta, keeps: Extras) -> Result<()> {
        self.extend()?;
        self.node.set_meta_and_flags(meta, keeps, self.path)
    }

    pub fn close(mut self, flusher: &Flusher) -> Result<()> {
        self.extend()?;
        flusher.note_data(&self.node, self.written.clone(), self.bytes, self.path)?;
        if self.is_new { flusher.uncache(self.node, self.written, self.path) } else { Ok(()) }
    }

    pub fn write(&mut self, mut offset: u64, mut data: &[u8]) -> Result<()> {
        let end = offset + data.len() as u64;
        if end > self.size {
            return Err(Error::protocol(format!("data past the end of {}", quote(self.path))));
        }
        self.written = if self.written.is_empty() {
            offset..end
        } else {
            self.written.start.min(offset)..self.written.end.max(end)
        };
        self.bytes += data.len() as u64;
        if !data.is_empty() {
            self.len = self.len.max(end);
        }
        while !data.is_empty() {
            let len = retry_on_intr(|| pwrite(&self.node.fd, data, offset)).on("write", self.path)?;
            (offset, data) = (offset + len as u64, &data[len..]);
        }
        Ok(())
    }

    pub fn punch(&mut self, offset: u64, len: u64) -> Result<()> {
        match fs::fallocate(
            &self.node.fd,
            FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
            offset,
            len,
        ) {
            Err(Errno::NOTSUP) => {
                self.write(offset, &vec![0; len.min(self.size.saturating_sub(offset)) as usize])
            }
            punched => punched.on("make a hole in", self.path),
        }
    }

    /// Returns false if the kernel refused, after which the file may hold anything.
    pub fn clone_from(&mut self, source: BorrowedFd) -> Result<bool> {
        let step = (self.size / CLONE_STEPS).max(1).next_multiple_of(CLONE_STEP);
        // The last step goes to wherever the source ends by now, as only there may a range end inside a block.
        let cloned = (0..self.size.div_ceil(step)).map(|index| index * step).try_for_each(|offset| {
            clone_range(source, &self.node.fd, offset, if self.size - offset > step { step } else { 0 })
        });
        if let Err(cause @ (Errno::NOSPC | Errno::DQUOT | Errno::IO)) = cloned {
            return Err(cause).on("clone", self.path);
        }
        let len = Stat::of(&self.node.fd).on("examine", self.path)?.size;
        if len > self.size {
            fs::ftruncate(&self.node.fd, self.size).on("shorten", self.path)?;
        }
        self.len = len.min(self.size);
        Ok(cloned.is_ok())
    }

    /// Copies pages of a segment that is a hole here, and gives their digests once they have read back equal.
    pub fn fetch(
        &mut self,
        source: BorrowedFd,
        index: u64,
        pages: &PageMap,
        hasher: &Hasher,
        [read, read_back]: &mut [SegmentBuffer; 2],
    ) -> Result<Box<[Digest]>> {
        let start = index * SEGMENT as u64;
        let len = self.size.saturating_sub(start).min(SEGMENT as u64) as usize;
        if page_runs(pages).any(|run| run.end > len.next_multiple_of(PAGE)) {
            return Err(Error::protocol(format!("data past the end of {}", quote(self.path))));
        }
        let digests =
            leaving_cache_alone(source, index, || read.read(source, self.size, index, pages, hasher));
        let digests = digests.on("read the source of", self.path)?;
        for run in page_runs(pages) {
            let (offset, data) = (start + run.start as u64, &read.bytes()[run.start..run.end.min(len)]);
            self.write(offset, data)?;
            if read_back.read_plain(&self.node.fd, offset, data.len()).on("read back", self.path)? != data {
                return Err(self.misread(offset));
            }
        }
        Ok(digests)
    }

    fn misread(&self, offset: u64) -> Error {
        Error::other(format!(
            "{} does not read back as it was sent, near byte {offset}; check the target's disk and memory",
            quote(self.path)
        ))
    }

    fn extend(&mut self) -> Result<()> {
        if self.len < self.size {
            fs::ftruncate(&self.node.fd, self.size).on("extend", self.path)?;
            self.len = self.size;
        }
        Ok(())
    }

    pub fn verify_part(
        &mut self,
        hasher: &Hasher,
        offset: u64,
        digest: &Digest,
        buffer: &mut SegmentBuffer,
    ) -> Result<()> {
        self.extend()?;
        let data = buffer.read_plain(&self.node.fd, offset, PART).on("read back", self.path)?;
        if hasher.block(data, 0).reads_as(digest) { Ok(()) } else { Err(self.misread(offset)) }
    }

    /// Hashes what the file now holds, not what came over the wire.
    pub fn verify(
        &mut self,
        hasher: &Hasher,
        offset: u64,
        digests: &[Digest],
        buffer: &mut SegmentBuffer,
    ) -> Result<()> {
        self.extend()?;
        let len = self.size.saturating_sub(offset).min((digests.len() * BLOCK) as u64) as usize;
        let data = buffer.read_plain(&self.node.fd, offset, len).on("read back", self.path)?;
        let equal = data.len() == len
            && len.div_ceil(BLOCK) == digests.len()
            && data.chunks(BLOCK).zip(digests).all(|(block, sent)| hasher.block(block, 0).reads_as(sent));
        if equal { Ok(()) } else { Err(self.misread(offset)) }
    }
}

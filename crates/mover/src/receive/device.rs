//! A block device as the target.

use std::path::Path;

use rustix::fs::{FallocateFlags, fallocate, fsync};
use rustix::io::{Errno, pwrite, retry_on_intr};

use super::{Guards, wait_for};
use crate::digest::{BLOCK, Digest, Hasher};
use crate::disk::{Device, SegmentBuffer};
use crate::error::{Context, Error, Result};
use crate::wire::{HASH_SEGMENTS, Hashes, Op, Space};

pub struct RawDevice {
    pub device: Device,
    hasher: Hasher,
}

impl RawDevice {
    pub fn open(path: &Path, hasher: Hasher, guards: Guards) -> Result<Self> {
        let claimed = if guards.exclusive { wait_for(|| Device::claim(path)) } else { Device::claim(path) }?;
        let busy = || Error::other(format!("the device {path:?} is mounted, or another receiver has it"));
        Ok(Self { device: claimed.ok_or_else(busy)?, hasher })
    }

    pub fn hash(&self, tag: u32, first_segment: u64, buffer: &mut SegmentBuffer) -> Result<Hashes> {
        let end_segment = first_segment + HASH_SEGMENTS;
        let mut segments = Vec::new();
        for index in first_segment..end_segment.min(self.device.segments()) {
            let digests = self.device.digests(index, buffer, &self.hasher)?;
            if !digests.is_empty() {
                segments.push((index, digests));
            }
        }
        Ok(Hashes { tag, first_segment, end_segment, segments })
    }

    pub fn apply(&self, op: Op, buffer: &mut SegmentBuffer) -> Result<()> {
        match op {
            Op::Write { offset, data } => {
                let aligned = &mut buffer.bytes()[..data.len()];
                aligned.copy_from_slice(data);
                self.write(offset, aligned)
            }
            Op::Punch { offset, len } => self.zero(offset, &mut buffer.bytes()[..len as usize]),
            Op::Verify { offset, digests } => self.verify(offset, &digests, buffer),
            _ => Err(Error::protocol("an operation for a folder, where the target is a device")),
        }
    }

    /// Direct writes may still be in the disk's own cache.
    pub fn commit(&self) -> Result<Space> {
        fsync(&self.device.fd).doing(|| format!("flush {:?}", self.device.path))?;
        Ok(Space { capacity_bytes: self.device.size, ..Space::default() })
    }

    fn write(&self, mut offset: u64, mut data: &[u8]) -> Result<()> {
        self.check_range(offset, data.len())?;
        while !data.is_empty() {
            let len = retry_on_intr(|| pwrite(&self.device.fd, data, offset))
                .doing(|| format!("write {:?} at byte {offset}", self.device.path))?;
            (offset, data) = (offset + len as u64, &data[len..]);
        }
        Ok(())
    }

    /// Unlike a discard, a punch succeeds only where the device promises zeros. Others are written.
    fn zero(&self, offset: u64, room: &mut [u8]) -> Result<()> {
        self.check_range(offset, room.len())?;
        let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        match fallocate(&self.device.fd, punch, offset, room.len() as u64) {
            Err(Errno::NOTSUP) => {
                room.fill(0);
                self.write(offset, room)
            }
            punched => punched.doing(|| format!("zero {:?} at byte {offset}", self.device.path)),
        }
    }

    fn verify(&self, offset: u64, digests: &[Digest], buffer: &mut SegmentBuffer) -> Result<()> {
        let data = &mut buffer.bytes()[..digests.len() * BLOCK];
        self.device.read(offset, data)?;
        if data.chunks(BLOCK).zip(digests).all(|(block, sent)| self.hasher.block(block, 0).reads_as(sent)) {
            return Ok(());
        }
        Err(Error::other(format!(
            "{:?} does not read back as it was sent, near byte {offset}; check the target's disk and memory",
            self.device.path
        )))
    }

    fn check_range(&self, offset: u64, len: usize) -> Result<()> {
        if offset + len as u64 > self.device.size {
            return Err(Error::protocol("data past the end of the device"));
        }
        Ok(())
    }
}

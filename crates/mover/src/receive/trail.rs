//! Lets a new file's data leave the page cache once it is on disk.
//!
//! A first copy then takes the same few pages again and again, and does not push the node's other
//! workloads out of memory. Later changes stay cached: they are what the workload will want first.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::ops::Range;
use std::os::fd::OwnedFd;

use rustix::fs::{Advice, fadvise};

use crate::disk::FileId;
use crate::sys::finish_write_back;

/// Writes of up to a MiB that may be on their way to the disk. With more, the writer waits.
const IN_FLIGHT: usize = 48;

pub struct Written {
    pub id: FileId,
    pub file: OwnedFd,
    pub range: Range<u64>,
}

#[derive(Default)]
pub struct Trail(VecDeque<Written>);

impl Trail {
    /// Returns the write whose turn it is to be released.
    pub fn push(&mut self, written: Written) -> Option<Written> {
        self.0.push_back(written);
        if self.0.len() > IN_FLIGHT { self.0.pop_front() } else { None }
    }

    pub fn forget(&mut self, id: FileId) {
        self.0.retain(|written| written.id != id);
    }
}

impl Written {
    /// An error must not be dropped: the kernel reports each only once.
    pub fn release(self) -> std::io::Result<()> {
        let len = self.range.end - self.range.start;
        finish_write_back(&self.file, self.range.start, len)?;
        Ok(fadvise(&self.file, self.range.start, NonZeroU64::new(len), Advice::DontNeed)?)
    }
}

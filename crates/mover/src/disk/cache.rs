//! Reading a workload's files without pushing its own pages out of memory.

use std::num::NonZeroU64;
use std::ops::Range;
use std::os::fd::AsFd;

use rustix::fs::{Advice, fadvise};

use super::FileSystem;
use crate::digest::SEGMENT;
use crate::sys::{cached_pages, memory, page_size};

/// A smaller file is left to the kernel, since looking would cost as much as reading it.
pub const LEAST_UNCACHED_FILE: u64 = 128 << 10;

/// Runs `read`, and then drops those pages of the segment that were not in the page cache before.
pub fn leaving_cache_alone<T>(file: impl AsFd, segment: u64, read: impl FnOnce() -> T) -> T {
    leaving_segments_uncached(file, segment..segment + 1, read)
}

pub fn leaving_segments_uncached<T>(file: impl AsFd, segments: Range<u64>, read: impl FnOnce() -> T) -> T {
    let (start, len) = (segments.start * SEGMENT as u64, segments.count() * SEGMENT);
    // Mapping a file has lasting costs on some other file systems, such as ZFS.
    let pages = (FileSystem::of(&file) != FileSystem::Other).then(|| cached_pages(&file, start, len).ok());
    let Some(pages) = pages.flatten().filter(|pages| pages.contains(&false)) else { return read() };
    // What the kernel reads ahead would later pass for the workload's own.
    let _ = fadvise(&file, 0, None, Advice::Random);
    let result = read();
    let mut offset = start;
    for run in pages.chunk_by(|one, next| one == next) {
        let len = (run.len() * page_size()) as u64;
        if !run[0] {
            let _ = fadvise(&file, offset, NonZeroU64::new(len), Advice::DontNeed);
        }
        offset += len;
    }
    result
}

/// How much more the page cache can take before the kernel begins to evict.
pub fn cache_room() -> u64 {
    let (free, total) = memory();
    free.saturating_sub(total / 16)
}

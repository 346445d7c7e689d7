//! Where a file's data is.

use std::ops::Range;
use std::os::fd::AsFd;

use rustix::io::Result;

use crate::disk::Extents;

/// A tar lists a file's runs before its data, so they are held in memory.
pub const MAX_RUNS: usize = 1 << 19;

/// If there are too many, the smallest holes count as data.
pub fn runs(file: impl AsFd, size: u64) -> Result<Vec<Range<u64>>> {
    let (mut extents, mut runs, mut least_hole) = (Extents::new(size), Vec::<Range<u64>>::new(), 1);
    while let Some(run) = extents.data_from(&file, runs.last().map_or(0, |last| last.end))? {
        match runs.last_mut().filter(|last| run.start - last.end < least_hole) {
            Some(last) => last.end = run.end,
            None => runs.push(run),
        }
        while runs.len() >= MAX_RUNS {
            least_hole *= 2;
            runs.dedup_by(|next, last| {
                let is_near = next.start - last.end < least_hole;
                last.end = if is_near { next.end } else { last.end };
                is_near
            });
        }
    }
    Ok(runs)
}

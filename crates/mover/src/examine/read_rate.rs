//! How fast a last pass would read a file that keeps changing.

use std::num::NonZeroU64;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::fs::{Advice, fadvise};
use rustix::io::Errno;

use crate::digest::{Hasher, SEGMENT};
use crate::disk::{Cursor, Extents, Node, Root, SegmentBuffer, leaving_segments_uncached, page_runs};
use crate::error::{Context, Result};
use crate::key::Key;
use crate::threads::{self, lock};

/// The sample is a few runs of neighbouring segments, spread over the file.
const RUNS: u64 = 8;
const SEGMENTS_PER_RUN: u64 = 16;
const PATIENCE: Duration = Duration::from_secs(1);

/// Bytes a second on all cores. `stays_cached` says that earlier passes will have left the file in memory.
pub fn sample(root: &Root, path: &[u8], stays_cached: bool) -> Result<Option<u64>> {
    let Node { fd, stat, .. } = Cursor::new(root).open(path).on("read", path)?;
    let hasher = Hasher::new(&Key::parse(Key::generate()?.as_bytes()).expect("a new key is valid"));
    let stride = (stat.size / SEGMENT as u64 / RUNS).max(SEGMENTS_PER_RUN);
    let (started, taken, total) = (Instant::now(), AtomicU64::new(0), Mutex::new((0, Duration::ZERO)));
    let is_in_time = |_: &u64| started.elapsed() < PATIENCE;
    threads::run(threads::count(), || {
        let mut buffer = SegmentBuffer::new();
        while let Some(number) = Some(taken.fetch_add(1, Relaxed)).filter(|number| *number < RUNS) {
            let run = number * stride..number * stride + SEGMENTS_PER_RUN;
            let mut timed_read = || {
                let (began, mut extents, mut bytes) = (Instant::now(), Extents::new(stat.size), 0);
                for index in run.clone().take_while(is_in_time) {
                    // The kernel reads ahead for a last pass. Here it would run past the end of the run.
                    if index + 1 < run.end {
                        let (next, len) = ((index + 1) * SEGMENT as u64, NonZeroU64::new(SEGMENT as u64));
                        let _ = fadvise(&fd, next, len, Advice::WillNeed);
                    }
                    let map = extents.page_map(&fd, index)?;
                    buffer.read(&fd, stat.size, index, &map, &hasher)?;
                    bytes += page_runs(&map).map(|run| run.len()).sum::<usize>();
                }
                Ok::<_, Errno>((bytes, began.elapsed()))
            };
            let timed = leaving_segments_uncached(&fd, run.clone(), || {
                timed_read().and_then(|first| if stays_cached { timed_read() } else { Ok(first) })
            });
            let ((bytes, took), (all_bytes, time)) = (timed.on("read", path)?, &mut *lock(&total));
            (*all_bytes, *time) = (*all_bytes + bytes, *time + took);
        }
        Ok(())
    })?;
    let (bytes, time) = *lock(&total);
    Ok((bytes > 0).then(|| ((bytes * threads::count()) as f64 / time.as_secs_f64()) as u64))
}

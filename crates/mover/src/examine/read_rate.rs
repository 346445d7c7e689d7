//! How fast a last pass would read a file that keeps changing.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::digest::{Hasher, SEGMENT};
use crate::disk::{Cursor, Extents, Node, Root, SegmentBuffer, leaving_cache_alone, page_runs};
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
    let next = || {
        let number = taken.fetch_add(1, Relaxed);
        (number < RUNS * SEGMENTS_PER_RUN && started.elapsed() < PATIENCE)
            .then_some(number / SEGMENTS_PER_RUN * stride + number % SEGMENTS_PER_RUN)
    };
    threads::run(threads::count(), || {
        let (mut buffer, mut extents) = (SegmentBuffer::new(), Extents::new(stat.size));
        while let Some(index) = next() {
            let map = extents.page_map(&fd, index).on("read", path)?;
            let mut timed_read = || {
                let began = Instant::now();
                buffer.read(&fd, stat.size, index, &map, &hasher).map(|_| began.elapsed())
            };
            let took = leaving_cache_alone(&fd, index, || {
                timed_read().and_then(|first| if stays_cached { timed_read() } else { Ok(first) })
            });
            let (bytes, time) = &mut *lock(&total);
            *bytes += page_runs(&map).map(|run| run.len()).sum::<usize>();
            *time += took.on("read", path)?;
        }
        Ok(())
    })?;
    let (bytes, time) = *lock(&total);
    Ok((bytes > 0).then(|| ((bytes * threads::count()) as f64 / time.as_secs_f64()) as u64))
}

//! The size of a folder or a device, and what a last pass over it would cost.

use std::collections::HashSet;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::{read_rate, uses::uses};
use crate::digest::SEGMENT;
use crate::disk::{self, Census, Device, FileSystem, Kind, Root, cache_room, join, walk};
use crate::error::{Context, Result};
use crate::events::Measured;
use crate::threads::lock;

const RECENT_NANOS: i64 = 60_000_000_000;
/// A shorter walk adds little to an outage, and a longer one would keep the plan waiting.
const WORTH_A_SECOND_WALK: Range<Duration> = Duration::from_millis(100)..Duration::from_secs(8);

/// `size_only` leaves out `uses`, for which every file is opened.
pub fn measure(dir: &Path, size_only: bool) -> Result<Measured> {
    let started = Instant::now();
    let root = Root::open(dir)?;
    let recent = disk::now() - RECENT_NANOS;
    let can_track = FileSystem::of(&root.fd).can_be_tracked();
    let state = Mutex::new((Measured::default(), HashSet::new(), (SEGMENT as u64, None)));
    walk(&root, (), |folder, found| {
        let (sum, linked, largest_busy) = &mut *lock(&state);
        for entry in found {
            let stat = &entry.stat;
            sum.files += 1;
            if stat.kind == Kind::Dir {
                entry.descend = Some(());
            } else if stat.links > 1 && !linked.insert(stat.id) {
                continue;
            }
            sum.allocated_bytes += stat.allocated;
            if stat.kind == Kind::File {
                sum.apparent_bytes = sum.apparent_bytes.saturating_add(stat.size);
                let changed = if stat.ctime >= recent { stat.data_bytes() } else { 0 };
                sum.recently_changed_bytes += changed;
                sum.trackable_bytes += if can_track && stat.size > SEGMENT as u64 { changed } else { 0 };
                if changed > largest_busy.0 {
                    *largest_busy = (changed, Some(join(&folder.path, &entry.name)));
                }
            }
        }
        Ok(())
    })?;
    let space = root.space()?;
    let (sum, _, (_, largest_busy)) = state.into_inner().expect("another thread panicked");
    let first_walk = started.elapsed();
    let walk_time =
        if WORTH_A_SECOND_WALK.contains(&first_walk) { warm_walk_time(&root)? } else { first_walk };
    // The copy fills the cache with both ends' data if they share a machine.
    let stays_cached = sum.recently_changed_bytes < cache_room() / 2;
    // A file that has gone meanwhile leaves the rate unknown.
    let sample = |path: Vec<u8>| read_rate::sample(&root, &path, stays_cached).ok()?;
    Ok(Measured {
        walk_seconds: walk_time.as_secs_f64(),
        read_bytes_per_second: largest_busy.and_then(sample),
        free_bytes: space.free_bytes,
        capacity_bytes: space.capacity_bytes,
        free_inodes: space.free_inodes,
        folder_id: folder_id(dir),
        empty: root.is_empty()?,
        uses: if size_only { Vec::new() } else { uses(&root)? },
        trusted_unseen: !disk::sees_trusted(),
        ..sum
    })
}

/// The last pass follows other walks, so it finds as many inodes in memory as a second walk does.
fn warm_walk_time(root: &Root) -> Result<Duration> {
    let started = Instant::now();
    Census::of(root).map(|_| started.elapsed())
}

/// Only `folder_id` is filled in.
pub fn identify(dir: &Path) -> Result<Measured> {
    Root::open(dir).map(|_| Measured { folder_id: folder_id(dir), ..Measured::default() })
}

/// Every pass reads all of a device, so all of it counts as recently changed.
pub fn measure_device(path: &Path) -> Result<Measured> {
    let Device { fd, size, .. } = Device::read_only(path)?;
    Ok(Measured {
        allocated_bytes: size,
        apparent_bytes: size,
        recently_changed_bytes: size,
        capacity_bytes: size,
        files: 1,
        sector_bytes: Some(rustix::fs::ioctl_blksszget(fd).doing(|| format!("examine the device {path:?}"))?),
        ..Measured::default()
    })
}

/// An inode's number is used again, so its time of birth is added where the file system keeps one.
pub fn folder_id(dir: &Path) -> Option<String> {
    let folder = dir.metadata().ok()?;
    let born = folder.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Some(format!("{}-{}", folder.ino(), born.unwrap_or_default().as_nanos()))
}

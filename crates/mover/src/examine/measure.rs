//! The size of a folder or a device, without reading any file.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Instant, UNIX_EPOCH};

use super::uses::uses;
use crate::digest::SEGMENT;
use crate::disk::{self, Device, FileSystem, Kind, Root, walk};
use crate::error::{Context, Result};
use crate::events::Measured;
use crate::threads::lock;

const RECENT_NANOS: i64 = 60_000_000_000;

/// `size_only` leaves out `uses`, for which every file is opened.
pub fn measure(dir: &Path, size_only: bool) -> Result<Measured> {
    let started = Instant::now();
    let root = Root::open(dir)?;
    let recent = disk::now() - RECENT_NANOS;
    let can_track = FileSystem::of(&root.fd).can_be_tracked();
    let state = Mutex::new((Measured::default(), HashSet::new()));
    walk(&root, (), |_, found| {
        let (sum, linked) = &mut *lock(&state);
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
            }
        }
        Ok(())
    })?;
    let space = root.space()?;
    let sum = lock(&state).0.clone();
    Ok(Measured {
        walk_seconds: started.elapsed().as_secs_f64(),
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
fn folder_id(dir: &Path) -> Option<String> {
    let folder = dir.metadata().ok()?;
    let born = folder.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Some(format!("{}-{}", folder.ino(), born.unwrap_or_default().as_nanos()))
}

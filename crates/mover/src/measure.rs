//! The size of a folder, without reading any file.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use crate::Result;
use crate::disk::{self, Kind, Root, walk};
use crate::events::Measured;
use crate::threads::lock;

const RECENT_NANOS: i64 = 60_000_000_000;

pub fn measure(dir: &Path) -> Result<Measured> {
    let started = Instant::now();
    let root = Root::open(dir)?;
    let recent = disk::now() - RECENT_NANOS;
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
                sum.recently_changed_bytes += if stat.ctime >= recent { stat.data_bytes() } else { 0 };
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
        ..sum
    })
}

//! Makes a folder deletable, which it is not while anything in it is immutable or append-only.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::fs::OFlags;

use crate::disk::{Kind, Root, flags, join, open_for_reading, vanished, walk};
use crate::error::{Context, Result};
use crate::wire::Extras;

/// Returns how many entries were locked.
pub fn unlock(dir: &Path) -> Result<u64> {
    let root = Root::open(dir)?;
    let count = |locks: Extras| u64::from(locks != Extras::NONE);
    let unlocked = AtomicU64::new(count(flags::unlock(&root.fd).on("unlock", b"")?));
    walk(&root, (), |folder, found| {
        for entry in found.iter_mut().filter(|entry| !entry.stat.kind.is_special()) {
            let locks = open_for_reading(folder.fd(), &entry.name, OFlags::empty()).and_then(flags::unlock);
            let locks = vanished(locks).on("unlock", &join(&folder.path, &entry.name))?;
            unlocked.fetch_add(locks.map_or(0, count), Relaxed);
            entry.descend = (entry.stat.kind == Kind::Dir).then_some(());
        }
        Ok(())
    })?;
    Ok(unlocked.into_inner())
}

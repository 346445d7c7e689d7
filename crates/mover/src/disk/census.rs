//! One number for a whole tree, from its names and their status. No file is opened.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Kind, Root, Stat, portable_hash, walk};
use crate::error::{Context, Result};

/// A sum, so that the order of the walk does not matter. It guards against accidents, not malice.
#[derive(Default)]
pub struct Census(AtomicU64);

impl Census {
    pub fn of(root: &Root) -> Result<u64> {
        let census = Self::default();
        census.add(b"", b"", &Stat::of(&root.fd).on("examine", b"")?);
        walk(root, (), |folder, found| {
            for entry in found {
                census.add(&folder.path, &entry.name, &entry.stat);
                entry.descend = (entry.stat.kind == Kind::Dir).then_some(());
            }
            Ok(())
        })?;
        Ok(census.total())
    }

    pub fn add(&self, dir: &[u8], name: &[u8], stat: &Stat) {
        let mode = if stat.kind == Kind::Symlink { 0 } else { stat.mode };
        let size = if stat.kind == Kind::File { stat.size } else { 0 };
        self.0.fetch_add(
            portable_hash(&[dir, name], (stat.kind, mode, stat.uid, stat.gid, size, stat.mtime)),
            Relaxed,
        );
    }

    pub fn total(self) -> u64 {
        self.0.into_inner()
    }
}

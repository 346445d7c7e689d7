//! Whether a source still has its data, so that a loss is not mirrored.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::disk::{Census, Kind, Root, walk};
use crate::error::{Error, Result};
use crate::events::{Contents, FailureKind};
use crate::examine::folder_id;

/// Below this, a folder that shrinks is no sign of a loss.
const SMALL_BYTES: u64 = 1 << 20;

/// Walks the folder, and opens no file.
pub fn of(dir: &Path) -> Result<Contents> {
    let (root, [bytes, files], census) = (Root::open(dir)?, [0, 0].map(AtomicU64::new), Census::default());
    census.add(b"", b"", &root.stat);
    walk(&root, (), |folder, found| {
        for entry in found {
            bytes.fetch_add(entry.stat.data_bytes() / entry.stat.links.max(1), Relaxed);
            files.fetch_add(1, Relaxed);
            census.add(&folder.path, &entry.name, &entry.stat);
            entry.descend = (entry.stat.kind == Kind::Dir).then_some(());
        }
        Ok(())
    })?;
    let (bytes, files, census) = (bytes.into_inner(), files.into_inner(), census.total());
    Ok(Contents { bytes, files, census, folder_id: folder_id(dir), source_id: String::new() })
}

/// Fails if `now` looks like a loss of what the standby has. After a loss, a program that has begun anew must not pass
/// for the data's return, so more of it is asked for then.
pub fn check_not_lost(kept: &Contents, now: &Contents, was_lost: bool) -> Result<()> {
    let least = kept.bytes / if was_lost { 2 } else { 10 };
    let fault = if kept.source_id == now.source_id && kept.folder_id != now.folder_id {
        "is another folder now".into()
    } else if now.bytes == 0 && kept.bytes > 0 || now.files == 0 && kept.files > 0 {
        "has been emptied".into()
    } else if kept.bytes > SMALL_BYTES && now.bytes < least {
        format!("has shrunk from {} KiB to {} KiB", kept.bytes >> 10, now.bytes >> 10)
    } else {
        return Ok(());
    };
    Err(Error::new(FailureKind::SourceGone, format!("the source {fault}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_that_is_emptied_replaced_or_mostly_gone_is_lost() {
        let folder = |mebibytes: u64, id: &str, source: &str| Contents {
            bytes: mebibytes << 20,
            files: 3,
            folder_id: Some(id.into()),
            source_id: source.into(),
            census: 0,
        };
        let is_lost = |now, was_lost| check_not_lost(&folder(100, "a", "pv"), &now, was_lost).is_err();
        assert_eq!([0, 9, 10].map(|size| is_lost(folder(size, "a", "pv"), false)), [true, true, false]);
        assert_eq!([49, 50].map(|size| is_lost(folder(size, "a", "pv"), true)), [true, false]);
        assert_eq!(["pv", "moved"].map(|source| is_lost(folder(100, "b", source), false)), [true, false]);
    }
}

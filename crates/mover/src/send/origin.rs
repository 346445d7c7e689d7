//! Which folder a source is, so that it is known again after a new mount and told from what lies under one.

use std::path::Path;

use rustix::fs::{AtFlags, StatxAttributes, StatxFlags, fstatvfs, statx};
use serde::{Deserialize, Serialize};

use crate::disk::{FileId, Root, Stat};
use crate::error::{Context, Error, Result};
use crate::events::FailureKind;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub id: FileId,
    /// ext4 and Btrfs derive this from their UUID, and XFS from the device's number.
    file_system: u64,
    /// An inode's number is used again, and its time of birth is not.
    born: Option<(i64, u32)>,
}

impl Origin {
    pub fn of(root: &Root) -> Result<Self> {
        let status = statx(&root.fd, "", AtFlags::EMPTY_PATH, StatxFlags::BTIME).ok();
        let born = status.filter(|status| status.stx_mask & StatxFlags::BTIME.bits() != 0);
        Ok(Self {
            id: root.stat.id,
            file_system: fstatvfs(&root.fd).on("examine", b"")?.f_fsid,
            born: born.map(|status| (status.stx_btime.tv_sec, status.stx_btime.tv_nsec)),
        })
    }

    /// A new mount may give the same folder another device number.
    pub fn is_same_folder(&self, other: &Self) -> bool {
        (self.id.inode, self.file_system, self.born) == (other.id.inode, other.file_system, other.born)
            && (self.file_system != 0 || self.id == other.id)
    }
}

pub fn check_mounted(root: &Root, dir: &Path) -> Result<()> {
    let is_mounted = match statx(&root.fd, "", AtFlags::EMPTY_PATH, StatxFlags::empty()) {
        Ok(status) if status.stx_attributes_mask.contains(StatxAttributes::MOUNT_ROOT) => {
            status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
        }
        // Before Linux 5.8 only a mount of another device can be seen.
        _ => Stat::at(&root.fd, b"..").on("examine", b"..")?.id.device != root.stat.id.device,
    };
    if is_mounted { Ok(()) } else { Err(unmounted(format!("nothing is mounted on the source {dir:?}"))) }
}

pub fn unmounted(message: String) -> Error {
    Error::new(FailureKind::SourceGone, message)
}

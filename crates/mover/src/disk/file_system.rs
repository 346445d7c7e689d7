//! The file systems whose ways the mover knows.

use std::os::fd::AsFd;

use rustix::fs::fstatfs;

#[derive(Clone, Copy, PartialEq)]
pub enum FileSystem {
    Ext4,
    Xfs,
    Btrfs,
    Other,
}

impl FileSystem {
    /// Whether its extents say where on one device a file's bytes lie.
    pub fn can_be_tracked(self) -> bool {
        matches!(self, Self::Ext4 | Self::Xfs)
    }

    pub fn of(file: impl AsFd) -> Self {
        match fstatfs(file).map(|fs| fs.f_type as u32) {
            Ok(0xef53) => Self::Ext4,
            Ok(0x5846_5342) => Self::Xfs,
            Ok(0x9123_683e) => Self::Btrfs,
            _ => Self::Other,
        }
    }
}

//! What a folder's file system and this process's rights allow, found without leaving a trace.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use rustix::fs::{self, Mode, OFlags, XattrFlags};
use rustix::io::{Errno, Result};
use rustix::thread::{CapabilitySet, capabilities};

use super::{FileSystem, flags};
use crate::wire::Extras;

/// The inode number that the kernel reserves for the machine's own user namespace.
const FIRST_USER_NAMESPACE: u64 = 0xefff_fffd;

#[derive(Clone, Copy, Default)]
pub struct Keeps {
    pub extras: Extras,
    pub reflinks: bool,
}

impl Keeps {
    /// Tries each on a file that has no name. A file system without such files is taken to keep none.
    pub fn of(dir: impl AsFd) -> Result<Self> {
        let Some(file) = supported(nameless(&dir))? else { return Ok(Self::default()) };
        let file_system = FileSystem::of(&dir);
        // ZFS has lost data in clones, so only these two are asked.
        let reflinks = matches!(file_system, FileSystem::Xfs | FileSystem::Btrfs)
            && supported(fs::ioctl_ficlone(nameless(&dir)?, &file))?.is_some();
        let trusted = supported(fs::fsetxattr(&file, "trusted.drover", b"1", XattrFlags::empty()))?;
        let mut extras = Extras::TRUSTED.only_if(trusted.is_some());
        for (flag, _) in Extras::EACH {
            if (Extras::FLAGS - Extras::DIR_SYNC).has_any(flag)
                && supported(flags::set(&file, flag, flag))?.is_some()
            {
                extras = extras | (flags::set(&file, Extras::NONE, flag)? & flag);
            }
        }
        // Only a folder takes this flag, and no folder can be nameless.
        let dir_sync = matches!(file_system, FileSystem::Ext4 | FileSystem::Btrfs);
        Ok(Self { extras: extras | Extras::DIR_SYNC.only_if(dir_sync), reflinks })
    }
}

pub fn nameless(dir: impl AsFd) -> Result<OwnedFd> {
    fs::openat(dir, ".", OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR)
}

/// Turns a refusal into `None`. A disk that is full or failing says nothing of what it can keep.
pub fn supported<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(cause @ (Errno::NOSPC | Errno::DQUOT | Errno::IO | Errno::ROFS | Errno::NOMEM)) => Err(cause),
        result => Ok(result.ok()),
    }
}

/// To any other process, the kernel lists a file as if it had no `trusted.*` attributes.
pub fn sees_trusted() -> bool {
    let namespace = std::fs::metadata("/proc/self/ns/user");
    capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_ADMIN))
        && namespace.map_or(true, |namespace| namespace.ino() == FIRST_USER_NAMESPACE)
}

//! A folder as the target.

use std::collections::HashSet;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::RwLock;

use rustix::fs::{FlockOperation, flock, fsync, ioctl_ficlone};
use rustix::io::Errno;

use super::flush::Flusher;
use super::{Guards, wait_for};
use crate::digest::Hasher;
use crate::disk::{Census, FileId, Keeps, Root, flags, nameless};
use crate::error::{Context, Error, Result};
use crate::events::FailureKind;
use crate::wire::{Extras, Space};

pub struct Folder {
    path: PathBuf,
    pub root: Root,
    pub hasher: Hasher,
    pub keeps: Keeps,
    pub flusher: Flusher,
    /// Inodes that also have a name outside the folder. Nothing may be changed until they are known.
    pub shared: RwLock<Option<HashSet<FileId>>>,
}

impl Folder {
    pub fn open(dir: &Path, hasher: Hasher, guards: Guards) -> Result<Self> {
        let root = Root::open(dir)?;
        let try_lock = || match flock(&root.fd, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::WOULDBLOCK) => Ok(None),
            locked => locked.map(Some).doing(|| format!("lock the folder {dir:?}")),
        };
        if guards.exclusive && wait_for(try_lock)?.is_none() {
            return Err(Error::other(format!(
                "another receiver has the folder {dir:?}; stop that one first"
            )));
        }
        if guards.require_empty && !root.is_empty()? {
            let message = format!("the folder {dir:?} is not empty; empty it, or choose another");
            return Err(Error::new(FailureKind::NotEmpty, message));
        }
        let keeps = with_top_unlocked(&root, || Keeps::of(&root.fd))
            .doing(|| format!("write to the folder {dir:?}"))?;
        Ok(Self { path: dir.into(), root, hasher, keeps, flusher: Flusher::new(), shared: RwLock::default() })
    }

    /// Puts all changes on disk, and meanwhile takes a census if one is wanted.
    pub fn commit(&self, census: bool) -> Result<(Space, Option<u64>)> {
        let census = std::thread::scope(|scope| {
            let counting = census.then(|| scope.spawn(|| Census::of(&self.root)));
            self.flusher.flush()?;
            counting.map(|counting| counting.join().expect("the census panicked")).transpose()
        })?;
        self.root.check_present(&self.path)?;
        Ok((self.root.space()?, census))
    }

    /// No folder can be cloned, but the kernel says so only if it could clone between the two mounts.
    pub fn can_clone_from(&self, dir: BorrowedFd) -> bool {
        self.keeps.reflinks
            && with_top_unlocked(&self.root, || ioctl_ficlone(nameless(&self.root.fd)?, dir))
                == Err(Errno::ISDIR)
    }
}

/// An earlier pass may have left the folder immutable, and then not even a nameless file can be made.
fn with_top_unlocked<T>(root: &Root, work: impl FnOnce() -> Result<T, Errno>) -> Result<T, Errno> {
    if !flags::get(&root.fd)?.has_any(Extras::IMMUTABLE) {
        return work();
    }
    let locks = flags::unlock(&root.fd)?;
    let result = work();
    flags::set(&root.fd, locks, Extras::LOCKS).and_then(|_| fsync(&root.fd)).and(result)
}

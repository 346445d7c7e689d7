//! An inode's status.

use std::os::fd::AsFd;

use rustix::fs::{self, AtFlags, FileType};
use rustix::io::Result;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use super::{FileId, Kind};

#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub id: FileId,
    pub kind: Kind,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub links: u64,
    pub device: u64,
    pub size: u64,
    pub allocated: u64,
    pub mtime: (i64, u32),
    /// Nanoseconds since 1970.
    pub ctime: i64,
}

/// One version of one inode. `proof` says when equal stamps mean equal contents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    pub ctime: i64,
    /// A hash of the rest of the status, as one of these is kept for every file.
    rest: u64,
}

impl Stamp {
    /// The same stamp, once its file system has been mounted again under another device number.
    pub fn remounted(self, from: u64, to: u64) -> Self {
        Self { rest: self.rest ^ from ^ to, ..self }
    }
}

impl Stat {
    pub fn of(file: impl AsFd) -> Result<Self> {
        fs::fstat(file).map(Self::from)
    }

    pub fn at(dir: impl AsFd, name: &[u8]) -> Result<Self> {
        fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW).map(Self::from)
    }

    pub fn stamp(&self) -> Stamp {
        let rest = portable_hash(&[], (self.size, self.mtime, self.mode, self.uid, self.gid));
        Stamp { inode: self.id.inode, ctime: self.ctime, rest: rest ^ self.id.device }
    }

    /// About how much of a file is not holes.
    pub fn data_bytes(&self) -> u64 {
        if self.kind == Kind::File { self.size.min(self.allocated) } else { 0 }
    }
}

impl From<fs::Stat> for Stat {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between architectures")]
    fn from(stat: fs::Stat) -> Self {
        Self {
            id: FileId { device: stat.st_dev as u64, inode: stat.st_ino as u64 },
            kind: match FileType::from_raw_mode(stat.st_mode) {
                FileType::Directory => Kind::Dir,
                FileType::RegularFile => Kind::File,
                FileType::Symlink => Kind::Symlink,
                FileType::Fifo => Kind::Fifo,
                FileType::CharacterDevice => Kind::CharDevice,
                FileType::BlockDevice => Kind::BlockDevice,
                FileType::Socket | FileType::Unknown => Kind::Socket,
            },
            mode: stat.st_mode & 0o7777,
            uid: stat.st_uid,
            gid: stat.st_gid,
            links: stat.st_nlink as u64,
            device: stat.st_rdev as u64,
            size: stat.st_size as u64,
            allocated: stat.st_blocks as u64 * 512,
            mtime: (stat.st_mtime as i64, stat.st_mtime_nsec as u32),
            ctime: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }
}

/// The same on every architecture, which the standard library's hash is not.
pub fn portable_hash(names: &[&[u8]], numbers: impl Serialize) -> u64 {
    let mut space = [0; 64];
    let mut hasher = blake3::Hasher::new();
    for name in names {
        hasher.update(name).update(&[0]);
    }
    hasher.update(postcard::to_slice(&numbers, &mut space).expect("a few numbers fit"));
    u64::from_le_bytes(hasher.finalize().as_bytes().as_chunks().0[0])
}

/// The clock from which local file systems take their timestamps, in nanoseconds since 1970.
pub fn now() -> i64 {
    let time = clock_gettime(ClockId::RealtimeCoarse);
    nanos(time.tv_sec, time.tv_nsec)
}

/// No file that has already been written has a later ctime than this.
pub fn exact_time() -> i64 {
    let time = clock_gettime(ClockId::Realtime);
    nanos(time.tv_sec, time.tv_nsec)
}

pub fn nanos(seconds: i64, nanoseconds: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(nanoseconds)
}

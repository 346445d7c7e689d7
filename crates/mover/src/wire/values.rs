//! The values inside messages.

use serde::{Deserialize, Serialize};

use super::Extras;
use crate::error::{Error, Result, quote};

pub const MAX_PATH: usize = 128 << 10;
/// A walk holds the path of every folder above it, so a path's length times its depth is bounded too.
const MAX_PATH_AREA: usize = 32 << 20;
pub const MAX_XATTR_BYTES: usize = 1 << 20;

/// Names joined by `/`, from the top folder. The top folder itself is empty.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RelPath<'a>(#[serde(borrow, with = "serde_bytes")] pub &'a [u8]);

impl RelPath<'_> {
    /// Accepts only a path strictly below the top folder.
    pub(crate) fn check(&self) -> Result<()> {
        let plain = |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.contains(&0);
        let names = || self.0.split(|&byte| byte == b'/');
        if self.0.len() > MAX_PATH {
            Err(Error::other(format!("the path {} is longer than 128 KiB", quote(self.0))))
        } else if self.0.len().saturating_mul(names().count()) > MAX_PATH_AREA {
            Err(Error::other(format!("the path {} is nested too deeply", quote(self.0))))
        } else if names().all(plain) {
            Ok(())
        } else {
            Err(Error::protocol(format!("the path {} does not stay inside the folder", quote(self.0))))
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Dir,
    File,
    Symlink,
    Fifo,
    Socket,
    CharDevice,
    BlockDevice,
}

impl Kind {
    pub fn is_special(self) -> bool {
        !matches!(self, Self::Dir | Self::File)
    }
}

/// Anything but a folder or a regular file. It never changes, and can only be replaced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Special {
    pub kind: Kind,
    pub device: u64,
    #[serde(with = "serde_bytes")]
    pub target: Vec<u8>,
}

impl Special {
    pub(super) fn check(&self) -> Result<()> {
        if self.kind.is_special() { Ok(()) } else { Err(Error::protocol("a special file of a plain type")) }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Meta {
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
    /// Seconds and nanoseconds.
    pub mtime: (i64, u32),
    /// ACLs and file capabilities are among these.
    pub xattrs: Xattrs,
    pub flags: Extras,
}

impl Meta {
    pub(crate) fn check(&self) -> Result<()> {
        // To the kernel, an id of -1 and some large nanosecond values mean "leave as it is".
        let valid = self.uid != u32::MAX
            && self.gid != u32::MAX
            && self.mode <= 0o7777
            && self.mtime.1 < 1_000_000_000
            && self.xattrs.is_well_formed();
        if valid { Ok(()) } else { Err(Error::protocol("an impossible owner, mode, time or attribute")) }
    }
}

/// Names and values, kept encoded so that decoding cannot multiply their size.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Xattrs(#[serde(with = "serde_bytes")] Vec<u8>);

impl Xattrs {
    /// More than fit the kernel's 64 KiB list of names.
    const MAX_COUNT: usize = 16 << 10;

    pub fn push(&mut self, name: &[u8], value: &[u8]) {
        for part in [name, value] {
            self.0.extend_from_slice(&(part.len() as u32).to_le_bytes());
            self.0.extend_from_slice(part);
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut rest = &self.0[..];
        let mut part = move || {
            let (len, tail) = rest.split_first_chunk()?;
            let (part, tail) = tail.split_at_checked(u32::from_le_bytes(*len) as usize)?;
            rest = tail;
            Some(part)
        };
        std::iter::from_fn(move || Some((part()?, part()?)))
    }

    fn is_well_formed(&self) -> bool {
        let covered: usize =
            self.iter().take(Self::MAX_COUNT).map(|(name, value)| 8 + name.len() + value.len()).sum();
        covered == self.len() && covered <= MAX_XATTR_BYTES
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Space {
    pub free_bytes: u64,
    pub capacity_bytes: u64,
    pub free_inodes: Option<u64>,
}

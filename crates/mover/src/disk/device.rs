//! A block device. All access is direct, since another program's writes may have passed the page cache by.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, Mode, OFlags, SeekFrom};
use rustix::io::Errno;

use super::{FileId, Kind, SegmentBuffer, Stat, read_at_least};
use crate::digest::{BLOCK, Digest, Hasher, SEGMENT};
use crate::error::{Context, Error, Result};

pub struct Device {
    pub fd: OwnedFd,
    pub path: PathBuf,
    /// The same through every node of this device.
    pub id: FileId,
    pub size: u64,
}

impl Device {
    pub fn read_only(path: &Path) -> Result<Self> {
        Self::open(path, OFlags::RDONLY)?.ok_or(Errno::BUSY).doing(|| format!("open the device {path:?}"))
    }

    /// `None` while it is mounted, or another program has claimed it.
    pub fn claim(path: &Path) -> Result<Option<Self>> {
        Self::open(path, OFlags::RDWR | OFlags::EXCL)
    }

    fn open(path: &Path, flags: OFlags) -> Result<Option<Self>> {
        let action = || format!("open the device {path:?}");
        let stat = Stat::from(fs::stat(path).doing(action)?);
        if stat.kind != Kind::BlockDevice {
            return Err(Error::other(format!("{path:?} is not a block device")));
        }
        let fd = match fs::open(path, flags | OFlags::DIRECT | OFlags::CLOEXEC, Mode::empty()) {
            Err(Errno::BUSY) => return Ok(None),
            opened => opened.doing(action)?,
        };
        match fs::seek(&fd, SeekFrom::End(0)).doing(action)? {
            0 => Err(Error::other(format!("the device {path:?} has no size; attach its disk"))),
            size => {
                Ok(Some(Self { fd, path: path.into(), id: FileId { device: stat.device, inode: 0 }, size }))
            }
        }
    }

    pub fn segments(&self) -> u64 {
        self.size.div_ceil(SEGMENT as u64)
    }

    /// Fills `bytes`, with zeros for whatever lies past the end.
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let (inside, past) =
            bytes.split_at_mut(self.size.saturating_sub(offset).min(bytes.len() as u64) as usize);
        past.fill(0);
        let len = inside.len();
        if read_at_least(&self.fd, inside, offset, len)
            .doing(|| format!("read {:?} at byte {offset}", self.path))?
            < len
        {
            return Err(Error::other(format!("the device {:?} has shrunk or gone", self.path)));
        }
        Ok(())
    }

    /// Reads a segment. A block of zeros counts as a hole, and a segment of them has no digests.
    pub fn digests(&self, index: u64, buffer: &mut SegmentBuffer, hasher: &Hasher) -> Result<Box<[Digest]>> {
        self.read(index * SEGMENT as u64, buffer.bytes())?;
        let digests: Box<[_]> = (buffer.bytes().chunks(BLOCK).map(|block| hasher.block(block, 0xff)))
            .map(|digest| if digest.reads_as(&Digest::HOLE) { Digest::HOLE } else { digest })
            .collect();
        Ok(if digests.iter().all(|digest| *digest == Digest::HOLE) { Box::default() } else { digests })
    }
}

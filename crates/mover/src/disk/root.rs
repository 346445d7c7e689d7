//! The top folder, and the way from it to any folder below.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;

use super::{Node, Stat};
use crate::error::{Context, Error, Result};
use crate::wire::Space;

pub const LOST_AND_FOUND: &[u8] = b"lost+found";

pub struct Root {
    pub fd: OwnedFd,
    pub stat: Stat,
}

impl Root {
    pub fn open(path: &Path) -> Result<Self> {
        let action = || format!("open the folder {path:?}");
        let fd = fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).doing(action)?;
        let root = Self { stat: Stat::of(&fd).doing(action)?, fd };
        root.check_present(path)?;
        Ok(root)
    }

    /// A deleted folder can still be opened through a bind mount, and then looks empty.
    pub fn check_present(&self, path: &Path) -> Result<()> {
        match Stat::of(&self.fd).doing(|| format!("examine the folder {path:?}"))?.links {
            0 => Err(Error::other(format!("the folder {path:?} has been deleted"))),
            _ => Ok(()),
        }
    }

    /// Whether it holds nothing but, at most, the empty `lost+found` of a new file system.
    pub fn is_empty(&self) -> Result<bool> {
        let holds_only = |dir: &[u8], allowed: &[u8]| {
            for entry in fs::Dir::new(open_for_reading(&self.fd, dir, OFlags::DIRECTORY)?)? {
                if ![b".", &b".."[..], allowed].contains(&entry?.file_name().to_bytes()) {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        Ok(holds_only(b".", LOST_AND_FOUND).on("list", b"")?
            && match holds_only(LOST_AND_FOUND, b"") {
                Err(Errno::NOENT) => true,
                Err(Errno::NOTDIR | Errno::LOOP) => false,
                listed => listed.on("list", LOST_AND_FOUND)?,
            })
    }

    pub fn space(&self) -> Result<Space> {
        let fs = fs::fstatvfs(&self.fd).doing(|| "read the free space".into())?;
        Ok(Space {
            free_bytes: fs.f_bavail.saturating_mul(fs.f_frsize),
            capacity_bytes: fs.f_blocks.saturating_mul(fs.f_frsize),
            free_inodes: (fs.f_files > 0).then_some(fs.f_favail),
        })
    }
}

/// Opens folders one name at a time, and remembers the last, since neighbours come together.
pub struct Cursor<'a> {
    root: &'a Root,
    path: Vec<u8>,
    dir: Option<OwnedFd>,
}

impl<'a> Cursor<'a> {
    pub fn new(root: &'a Root) -> Self {
        Self { root, path: Vec::new(), dir: None }
    }

    /// The folder that holds `path`, and the name in it. The top folder is `.` in itself.
    pub fn parent<'p>(&mut self, path: &'p [u8]) -> Result<(BorrowedFd<'_>, &'p [u8]), Errno> {
        let (parent, name) = split(path);
        if parent != self.path {
            let rest = match parent.strip_prefix(&self.path[..]) {
                Some([b'/', below @ ..]) => below,
                _ => {
                    self.forget();
                    parent
                }
            };
            for step in rest.split(|&byte| byte == b'/').filter(|step| !step.is_empty()) {
                self.dir = Some(open_for_reading(self.current(), step, OFlags::DIRECTORY)?);
                if !self.path.is_empty() {
                    self.path.push(b'/');
                }
                self.path.extend_from_slice(step);
            }
        }
        Ok((self.current(), name))
    }

    /// Opens a folder or a regular file for reading.
    pub fn open(&mut self, path: &[u8]) -> Result<Node, Errno> {
        let (dir, name) = self.parent(path)?;
        Node::new(open_for_reading(dir, name, OFlags::empty())?)
    }

    fn forget(&mut self) {
        self.path.clear();
        self.dir = None;
    }

    fn current(&self) -> BorrowedFd<'_> {
        self.dir.as_ref().unwrap_or(&self.root.fd).as_fd()
    }
}

/// Never follows a link or waits on a FIFO, and leaves the access time alone where it may.
pub fn open_for_reading(dir: impl AsFd, name: &[u8], flags: OFlags) -> Result<OwnedFd, Errno> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    match fs::openat(&dir, name, flags | OFlags::NOATIME, Mode::empty()) {
        Err(Errno::PERM) => fs::openat(&dir, name, flags, Mode::empty()),
        opened => opened,
    }
}

/// Turns the errors that mean "removed, or replaced by another type" into `None`.
pub fn vanished<T>(result: Result<T, Errno>) -> Result<Option<T>, Errno> {
    match result {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO) => Ok(None),
        other => other.map(Some),
    }
}

pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(|&byte| byte == b'/') {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None if path.is_empty() => (b"", b"."),
        None => (b"", path),
    }
}

pub fn join(dir: &[u8], name: &[u8]) -> Vec<u8> {
    if dir.is_empty() { name.to_vec() } else { [dir, b"/", name].concat() }
}

/// Equal on both ends when they share a kernel, and so can compare inode numbers.
pub fn machine_id() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

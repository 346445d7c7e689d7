//! One open inode of any type, and its metadata.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::fs::{
    self, AtFlags, CWD, FileType, Gid, Mode, OFlags, Timespec, Timestamps, UTIME_OMIT, Uid, XattrFlags,
};
use rustix::io::Errno;

use super::{Kind, Stat, flags, open_for_reading};
use crate::error::{Context, Error, Result, quote};
use crate::events::FailureKind;
use crate::wire::{Extras, MAX_XATTR_BYTES, Meta, Special, Xattrs};

/// These describe the host or its file system, not the data: each sets its own, and refuses another's.
const HOST_XATTRS: [&[u8]; 6] = [
    b"security.selinux",
    b"security.ima",
    b"security.evm",
    b"btrfs.compression",
    // XFS shows each ACL a second time, under these names.
    b"trusted.SGI_ACL_FILE",
    b"trusted.SGI_ACL_DEFAULT",
];
/// The kernel's limit on one value, and on a list of names.
const XATTR_MAX: usize = 64 << 10;

pub struct Node {
    pub fd: OwnedFd,
    /// As it was when the node was opened.
    pub stat: Stat,
    /// Where a descriptor from `O_PATH` can be reached, as most calls do not accept one.
    alias: Option<String>,
}

impl Node {
    pub fn new(fd: OwnedFd) -> Result<Self, Errno> {
        Ok(Self { stat: Stat::of(&fd)?, fd, alias: None })
    }

    /// Holds an inode without opening what it stands for, which is safe for a device, a FIFO or a link.
    pub fn pin(dir: impl AsFd, name: &[u8]) -> Result<Self, Errno> {
        let fd = fs::openat(dir, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { alias: Some(format!("/proc/self/fd/{}", fd.as_raw_fd())), ..Self::new(fd)? })
    }

    /// Opens an entry that was listed as special, or as plain. Gives nothing if the other sort has just replaced it.
    pub fn open_listed(dir: impl AsFd, name: &[u8], is_special: bool) -> Result<Option<Self>, Errno> {
        let node = match is_special {
            true => Self::pin(dir, name)?,
            false => Self::new(open_for_reading(dir, name, OFlags::empty())?)?,
        };
        Ok(Some(node).filter(|node| node.stat.kind.is_special() == is_special))
    }

    /// What a link, device, FIFO or socket is made from.
    pub fn special(&self, path: &[u8]) -> Result<Special> {
        let target = match self.stat.kind {
            Kind::Symlink => fs::readlinkat(&self.fd, "", Vec::new()).on("read the link", path)?.into_bytes(),
            _ => Vec::new(),
        };
        Ok(Special { kind: self.stat.kind, device: self.stat.device, target })
    }

    /// All but the inode flags.
    pub fn meta(&self, path: &[u8]) -> Result<Meta> {
        let Stat { uid, gid, mode, mtime, .. } = self.stat;
        let mut xattrs = Xattrs::default();
        for name in self.xattr_names(path)? {
            if let Some(value) = self.xattr(&name).on("read the attributes of", path)? {
                xattrs.push(&name, &value);
            }
            if xattrs.len() > MAX_XATTR_BYTES {
                return Err(Error::other(format!("{} has over 1 MiB of extended attributes", quote(path))));
            }
        }
        Ok(Meta { uid, gid, mode, mtime, xattrs, flags: Extras::NONE })
    }

    /// Its metadata as a target with these abilities holds it, and what that leaves out.
    pub fn kept_meta(&self, keeps: Extras, path: &[u8]) -> Result<(Meta, Extras)> {
        let is_trusted = |name: &[u8]| name.starts_with(b"trusted.");
        let (mut meta, flags) = (self.meta(path)?, self.flags().on("read the flags of", path)?);
        let trusted = Extras::TRUSTED.only_if(meta.xattrs.iter().any(|(name, _)| is_trusted(name)));
        let dropped = (flags | trusted) - keeps;
        if dropped.has_any(Extras::TRUSTED) {
            for (name, value) in std::mem::take(&mut meta.xattrs).iter().filter(|(name, _)| !is_trusted(name))
            {
                meta.xattrs.push(name, value);
            }
        }
        Ok((Meta { flags: flags & keeps, ..meta }, dropped))
    }

    pub fn flags(&self) -> Result<Extras, Errno> {
        match &self.alias {
            _ if self.stat.kind.is_special() => Ok(Extras::NONE),
            Some(alias) => match fs::open(alias, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()) {
                // A plain user may own a file that they cannot open.
                Err(Errno::ACCESS) => Ok(Extras::NONE),
                file => flags::get(file?),
            },
            None => flags::get(&self.fd),
        }
    }

    /// For an open folder or regular file. The flags come last, as some of them forbid the rest.
    pub fn set_meta_and_flags(&self, meta: &Meta, keeps: Extras, path: &[u8]) -> Result<()> {
        let before = flags::set(&self.fd, Extras::NONE, keeps & Extras::LOCKS).on("unlock", path)?;
        self.set_meta(meta, path)?;
        if (before - Extras::LOCKS) & keeps == meta.flags {
            return Ok(());
        }
        let set = flags::set(&self.fd, meta.flags, keeps).and_then(|_| flags::get(&self.fd));
        if set.on("set the flags of", path)? & keeps != meta.flags {
            return Err(Error::other(format!("{} did not take the source's flags", quote(path))));
        }
        Ok(())
    }

    /// The order matters: a new owner clears capabilities and setuid bits, and an ACL changes the mode.
    pub fn set_meta(&self, meta: &Meta, path: &[u8]) -> Result<()> {
        let Meta { uid, gid, mode, .. } = *meta;
        if (self.stat.uid, self.stat.gid) != (uid, gid) {
            fs::chownat(
                &self.fd,
                "",
                Some(Uid::from_raw(uid)),
                Some(Gid::from_raw(gid)),
                AtFlags::EMPTY_PATH,
            )
            .doing(|| format!("change the owner of {} to {uid}:{gid} (chown)", quote(path)))
            .map_err(|error| match error.kind {
                FailureKind::Other => cannot_keep(format!(
                    "{error}; the target must let root give files away, so on NFS export it with no_root_squash"
                )),
                _ => error,
            })?;
        }
        self.set_xattrs(&meta.xattrs, path)?;
        self.set_mode(mode).on("set the mode of", path)?;
        let times = Timestamps {
            last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
            last_modification: Timespec { tv_sec: meta.mtime.0, tv_nsec: meta.mtime.1.into() },
        };
        match &self.alias {
            Some(alias) => fs::utimensat(CWD, alias, &times, AtFlags::empty()),
            None => fs::futimens(&self.fd, &times),
        }
        .on("set the time of", path)?;

        // Some file systems, and a setgid bit without the right to it, fail without saying so.
        let now = Stat::of(&self.fd).on("examine", path)?;
        if (now.uid, now.gid) != (uid, gid) || (now.mode != mode && now.kind != Kind::Symlink) {
            return Err(cannot_keep(format!(
                "the target keeps {} as {}:{} with mode {:o}, where the source has {uid}:{gid} and {mode:o}",
                quote(path),
                now.uid,
                now.gid,
                now.mode,
            )));
        }
        if now.mtime != meta.mtime {
            let [kept, wanted] =
                [now.mtime, meta.mtime].map(|(seconds, nanos)| format!("{seconds}.{nanos:09}"));
            return Err(cannot_keep(format!(
                "the target's file system keeps the time of {} as {kept}, where the source has {wanted}; \
                 give it a time that both can hold, or choose another target",
                quote(path),
            )));
        }
        Ok(())
    }

    pub fn set_mode(&self, mode: u32) -> Result<(), Errno> {
        match &self.alias {
            _ if self.stat.kind == Kind::Symlink => Ok(()),
            Some(alias) => fs::chmod(alias, Mode::from_raw_mode(mode)),
            None => fs::fchmod(&self.fd, Mode::from_raw_mode(mode)),
        }
    }

    /// Also removes what the source lacks, such as an ACL inherited from the folder.
    fn set_xattrs(&self, wanted: &Xattrs, path: &[u8]) -> Result<()> {
        let action = |verb, name: &[u8]| format!("{verb} the attribute {} of {}", quote(name), quote(path));
        for name in self.xattr_names(path)? {
            if !wanted.iter().any(|(kept, _)| kept == name) {
                match &self.alias {
                    Some(alias) => fs::removexattr(alias, &name[..]),
                    None => fs::fremovexattr(&self.fd, &name[..]),
                }
                .doing(|| action("remove", &name))?;
            }
        }
        // Access ACLs sort before `user.*`, and may take away the right to set those.
        let (acls, plain): (Vec<_>, Vec<_>) =
            wanted.iter().partition(|(name, _)| name.starts_with(b"system."));
        for (name, value) in plain.into_iter().chain(acls) {
            match &self.alias {
                Some(alias) => fs::setxattr(alias, name, value, XattrFlags::empty()),
                None => fs::fsetxattr(&self.fd, name, value, XattrFlags::empty()),
            }
            .doing(|| action("set", name))?;
        }
        Ok(())
    }

    fn xattr_names(&self, path: &[u8]) -> Result<Vec<Vec<u8>>> {
        let list = sized(|buffer| match &self.alias {
            Some(alias) => fs::listxattr(alias, buffer),
            None => fs::flistxattr(&self.fd, buffer),
        });
        let list = match list {
            Err(Errno::NOTSUP) => Vec::new(),
            list => list.on("list the attributes of", path)?,
        };
        let mut names: Vec<_> = list
            .split(|&byte| byte == 0)
            .filter(|name| !name.is_empty() && !HOST_XATTRS.contains(name))
            .map(<[u8]>::to_vec)
            .collect();
        names.sort_unstable();
        Ok(names)
    }

    fn xattr(&self, name: &[u8]) -> Result<Option<Vec<u8>>, Errno> {
        let value = sized(|buffer| match &self.alias {
            Some(alias) => fs::getxattr(alias, name, buffer),
            None => fs::fgetxattr(&self.fd, name, buffer),
        });
        match value {
            Err(Errno::NODATA) => Ok(None),
            value => value.map(Some),
        }
    }
}

fn cannot_keep(message: String) -> Error {
    Error::new(FailureKind::CannotKeep, message)
}

/// Only its owner can use it until its metadata is set.
pub fn make_special(dir: impl AsFd, name: &[u8], special: &Special) -> Result<(), Errno> {
    let node = |kind| fs::mknodat(&dir, name, kind, Mode::RUSR | Mode::WUSR, special.device);
    match special.kind {
        Kind::Symlink => fs::symlinkat(&special.target[..], &dir, name),
        Kind::Fifo => node(FileType::Fifo),
        Kind::Socket => node(FileType::Socket),
        Kind::CharDevice => node(FileType::CharacterDevice),
        Kind::BlockDevice => node(FileType::BlockDevice),
        Kind::Dir | Kind::File => Err(Errno::INVAL),
    }
}

/// Tries a small buffer, and then the largest there can be, so a growing value cannot race the call.
fn sized(read: impl Fn(&mut [u8]) -> Result<usize, Errno>) -> Result<Vec<u8>, Errno> {
    let attempt = |buffer: &mut [u8]| read(buffer).map(|len| buffer[..len].to_vec());
    match attempt(&mut [0; 256]) {
        Err(Errno::RANGE) => attempt(&mut vec![0; XATTR_MAX]),
        other => other,
    }
}

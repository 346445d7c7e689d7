//! Inode flags, as `chattr` sets them.

use std::os::fd::AsFd;

use rustix::fs::{IFlags, OFlags, ioctl_getflags, ioctl_setflags};
use rustix::io::{Errno, Result};

use super::{Stat, open_for_reading};
use crate::wire::Extras;

const KERNEL_FLAGS: [(Extras, IFlags); 7] = [
    (Extras::IMMUTABLE, IFlags::IMMUTABLE),
    (Extras::APPEND_ONLY, IFlags::APPEND),
    (Extras::NO_COW, IFlags::NOCOW),
    (Extras::NO_DUMP, IFlags::NODUMP),
    (Extras::NO_ATIME, IFlags::NOATIME),
    (Extras::SYNC, IFlags::SYNC),
    (Extras::DIR_SYNC, IFlags::DIRSYNC),
];
/// Btrfs refuses no-copy-on-write beside "compress" or "never compress", which a new file may inherit.
const COMPRESSION: IFlags = IFlags::COMPRESSED.union(IFlags::from_bits_retain(0x400));

/// The descriptor must be of a folder or a regular file, as a device would take the call for itself.
pub fn get(file: impl AsFd) -> Result<Extras> {
    read(file).map(known)
}

/// Makes the flags within `mask` as they are in `wanted`, and returns all as they were before.
/// Some file systems ignore a flag without saying so.
pub fn set(file: impl AsFd, wanted: Extras, mask: Extras) -> Result<Extras> {
    let before = read(&file)?;
    let mut after = before;
    for (extra, flag) in KERNEL_FLAGS.into_iter().filter(|(extra, _)| mask.has_any(*extra)) {
        after.set(flag, wanted.has_any(extra));
    }
    if after != before {
        if after.contains(IFlags::NOCOW) && before.intersects(COMPRESSION) {
            ioctl_setflags(&file, before.difference(COMPRESSION))?;
            after.remove(COMPRESSION);
        }
        ioctl_setflags(&file, after)?;
    }
    Ok(known(before))
}

/// Lets an immutable or append-only inode be changed, and returns which of the two it was.
pub fn unlock(file: impl AsFd) -> Result<Extras> {
    Ok(set(file, Extras::NONE, Extras::LOCKS)? & Extras::LOCKS)
}

/// Runs `change`, which adds or removes a name of this entry, and leaves the inode as locked as it was.
pub fn past_locks(dir: impl AsFd, name: &[u8], stat: &Stat, change: impl Fn() -> Result<()>) -> Result<()> {
    match change() {
        Err(Errno::PERM) if !stat.kind.is_special() => {
            let file = open_for_reading(dir, name, OFlags::empty())?;
            let locks = unlock(&file)?;
            let changed = change();
            if Stat::of(&file)?.links > 0 {
                set(&file, locks, Extras::LOCKS)?;
            }
            changed
        }
        changed => changed,
    }
}

fn read(file: impl AsFd) -> Result<IFlags> {
    match ioctl_getflags(file) {
        Err(Errno::NOTTY | Errno::NOTSUP | Errno::INVAL | Errno::NOSYS) => Ok(IFlags::empty()),
        flags => flags,
    }
}

fn known(flags: IFlags) -> Extras {
    KERNEL_FLAGS
        .into_iter()
        .fold(Extras::NONE, |all, (extra, flag)| all | extra.only_if(flags.contains(flag)))
}

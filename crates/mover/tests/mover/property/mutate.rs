//! One random change to a tree. Names come from a small set, so that they collide often.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{
    AtFlags, CWD, FallocateFlags, FileType, Mode, RenameFlags, Timespec, Timestamps, XattrFlags, fallocate,
    lremovexattr, lsetxattr, mknodat, renameat_with, utimensat,
};

use crate::support::{MIB, Random};

const NAMES: [&[u8]; 6] = [b"a", b"b", b"c", b"d", b"\xff\n", b"e e"];

/// Tries until a change is possible, such as a write to a name that is a file.
pub fn mutate(top: &Path, random: &mut Random) {
    while attempt(top, random).is_err() {}
}

/// Links lead nowhere, so no call here can leave the tree.
fn attempt(top: &Path, random: &mut Random) -> io::Result<()> {
    let (path, other) = (pick(top, random), pick(top, random));
    match random.below(24) {
        0..3 => fs::create_dir(path),
        3..6 => File::create_new(path)?.write_all_at(&data(random), 0),
        6..9 => open(&path)?.write_all_at(&data(random), size(random) as u64),
        9 | 10 => {
            let file = open(&path)?;
            let before = file.metadata()?;
            file.write_all_at(&[random.next() as u8], random.next() % before.len().max(1))?;
            file.set_modified(before.modified()?)
        }
        11 => open(&path)?.set_len(size(random) as u64),
        12 => {
            let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            Ok(fallocate(open(&path)?, punch, size(random) as u64, size(random) as u64)?)
        }
        13 | 14 => fs::hard_link(path, other),
        15 => fs::rename(path, other),
        16 => Ok(renameat_with(CWD, path, CWD, other, RenameFlags::EXCHANGE)?),
        17 | 18 => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
        19 => match random.below(4) {
            0 => symlink(format!("nowhere/{}", random.below(3)), path),
            kind => {
                let kind = [FileType::Fifo, FileType::Socket, FileType::CharacterDevice][kind - 1];
                Ok(mknodat(CWD, path, kind, Mode::RUSR, random.below(3) as u64)?)
            }
        },
        20 => fs::set_permissions(path, fs::Permissions::from_mode(random.below(0o10000) as u32)),
        21 => lchown(path, Some(random.below(3) as u32), Some(random.below(3) as u32)),
        22 => {
            let time = Timespec { tv_sec: random.below(3) as i64, tv_nsec: random.below(2) as i64 };
            let times = Timestamps { last_access: time, last_modification: time };
            Ok(utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
        }
        _ => {
            let (name, len) = (["user.a", "user.b", "trusted.c"][random.below(3)], random.below(400));
            let set = |_| lsetxattr(&path, name, &random.bytes(len), XattrFlags::empty());
            Ok(lremovexattr(&path, name).or_else(set)?)
        }
    }
}

fn pick(top: &Path, random: &mut Random) -> PathBuf {
    let mut path = top.to_owned();
    loop {
        path.push(OsStr::from_bytes(NAMES[random.below(NAMES.len())]));
        if !path.is_dir() || random.below(5) == 0 {
            return path;
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    if !path.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    File::options().write(true).open(path)
}

/// Often at or next to the edge of a page, a block or a segment.
fn size(random: &mut Random) -> usize {
    match [0, 0, 4096, 32 << 10, 32 << 10, MIB][random.below(6)] {
        0 => random.below(10_000),
        unit => (unit * random.below(3) + random.below(3)).saturating_sub(1),
    }
}

fn data(random: &mut Random) -> Vec<u8> {
    let len = size(random);
    match random.below(4) {
        0 => vec![0; len],
        1 => vec![random.next() as u8; len],
        _ => random.bytes(len),
    }
}

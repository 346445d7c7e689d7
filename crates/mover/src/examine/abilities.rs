//! Finds what a folder can keep, by trying each feature in a folder of its own inside it.

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, Timespec, Timestamps, UTIME_OMIT, Uid, XattrFlags};
use rustix::io::Errno;

use crate::disk::{Keeps, Kind, Root, Stat, make_special, open_for_reading, supported};
use crate::error::{Context, Result};
use crate::events::{Abilities, Feature};
use crate::key::random;
use crate::sys::ignore_termination;
use crate::wire::{Extras, Special};

/// A POSIX ACL as the kernel encodes it: `rw` for the owner, `r` for user 1234 and as the mask.
const ACL: &[u8] = b"\x02\0\0\0\x01\0\x06\0\xff\xff\xff\xff\x02\0\x04\0\xd2\x04\0\0\
    \x04\0\0\0\xff\xff\xff\xff\x10\0\x04\0\xff\xff\xff\xff\x20\0\0\0\xff\xff\xff\xff";
/// `cap_net_bind_service=p`.
const CAPABILITY: &[u8] = b"\0\0\0\x02\0\x04\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
const FILE: &str = "file";

type Tried = Result<bool, Errno>;

/// Leaves no name behind, and puts the folder's mtime back.
pub fn abilities(dir: &Path) -> Result<Abilities> {
    let action = || format!("try out the folder {dir:?}");
    let root = Root::open(dir)?;
    let keeps = Keeps::of(&root.fd).doing(action)?;
    let name = format!(".drover-{:016x}", u64::from_le_bytes(random()?));
    ignore_termination();
    fs::mkdirat(&root.fd, &name, Mode::RWXU).doing(action)?;
    let tried = open_for_reading(&root.fd, name.as_bytes(), OFlags::DIRECTORY).and_then(|dir| try_all(&dir));
    std::fs::remove_dir_all(dir.join(&name)).doing(action)?;
    // Only the folder's owner may do this.
    let _ = fs::futimens(&root.fd, &mtime(root.stat.mtime));

    let mut tried = tried.doing(action)?;
    tried.push((Feature::Reflinks, keeps.reflinks));
    tried.extend(Extras::EACH.map(|(extra, feature)| (feature, keeps.extras.has_any(extra))));
    tried.sort_unstable();
    let those = |kept| tried.iter().filter(|found| found.1 == kept).map(|found| found.0).collect();
    Ok(Abilities { keeps: those(true), lacks: those(false) })
}

fn try_all(dir: &OwnedFd) -> Result<Vec<(Feature, bool)>, Errno> {
    let create = |name| {
        fs::openat(dir, name, OFlags::CREATE | OFlags::EXCL | OFlags::RDWR | OFlags::CLOEXEC, Mode::RWXU)
    };
    let file = &create(FILE)?;
    let make = |kind, target: &[u8]| {
        let name = format!("{kind:?}").into_bytes();
        make_special(dir, &name, &Special { kind, device: fs::makedev(1, 3), target: target.into() })?;
        Ok(Stat::at(dir, &name)?.kind == kind)
    };
    let specials = [Kind::Fifo, Kind::Socket, Kind::CharDevice, Kind::BlockDevice];
    let link = || fs::linkat(dir, FILE, dir, "link", AtFlags::empty());
    let precise = (1_000_000_000, 123_456_789);
    let tried = [
        (Feature::UserAttributes, attribute(file, "user.drover", b"1")),
        (Feature::Acls, attribute(file, "system.posix_acl_access", ACL)),
        (Feature::FileCapabilities, attribute(file, "security.capability", CAPABILITY)),
        (Feature::HardLinks, link().and_then(|()| Ok(Stat::of(file)?.links == 2))),
        (Feature::Symlinks, make(Kind::Symlink, b"nowhere")),
        (Feature::SpecialFiles, specials.into_iter().try_fold(true, |all, kind| Ok(all && make(kind, b"")?))),
        (Feature::CaseSensitiveNames, create("FILE").map(|_| true)),
        (
            Feature::SubsecondMtime,
            fs::futimens(file, &mtime(precise)).and_then(|()| Ok(Stat::of(file)?.mtime == precise)),
        ),
        (Feature::Owners, owner(file, 1234, 4321).and_then(|kept| Ok(kept && owner(file, 0, 0)?))),
        (Feature::Modes, mode(file, 0o6751).and_then(|kept| Ok(kept && mode(file, 0o1604)?))),
    ];
    tried.into_iter().map(|(feature, kept)| Ok((feature, supported(kept)? == Some(true)))).collect()
}

fn attribute(file: impl AsFd, name: &str, value: &[u8]) -> Tried {
    fs::fsetxattr(&file, name, value, XattrFlags::empty())?;
    let mut kept = [0; 64];
    let len = fs::fgetxattr(&file, name, &mut kept[..])?;
    Ok(kept[..len] == *value)
}

fn owner(file: impl AsFd, uid: u32, gid: u32) -> Tried {
    fs::fchown(&file, Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)))?;
    Stat::of(file).map(|stat| (stat.uid, stat.gid) == (uid, gid))
}

fn mode(file: impl AsFd, mode: u32) -> Tried {
    fs::fchmod(&file, Mode::from_raw_mode(mode))?;
    Stat::of(file).map(|stat| stat.mode == mode)
}

fn mtime((tv_sec, nanos): (i64, u32)) -> Timestamps {
    Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: Timespec { tv_sec, tv_nsec: nanos.into() },
    }
}

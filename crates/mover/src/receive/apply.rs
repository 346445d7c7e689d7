//! Carries out the operations that change the target.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::Folder;
use super::file::OpenFile;
use super::run::lent_file;
use crate::disk::{Cursor, Kind, Node, SegmentBuffer, Stat, flags, make_special, open_for_reading, split};
use crate::error::{Context, Error, Result, quote};
use crate::wire::{Extras, Meta, Op, Special, Taken};

/// Until its metadata arrives, a new entry is the receiver's alone.
const PRIVATE_FILE: Mode = Mode::RUSR.union(Mode::WUSR);
const WRITE: OFlags = OFlags::RDWR.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Lives for one frame.
pub struct Applier<'a, 'f> {
    pub target: &'a Folder,
    pub cursor: Cursor<'a>,
    file: Option<OpenFile<'f>>,
    /// The folder whose change the flusher last heard of.
    noted_dir: Option<&'f [u8]>,
}

impl<'a, 'f> Applier<'a, 'f> {
    pub fn new(target: &'a Folder) -> Self {
        Self { target, cursor: Cursor::new(&target.root), file: None, noted_dir: None }
    }

    pub fn apply(
        &mut self,
        op: Op<'f>,
        files: &[OwnedFd],
        buffers: &mut [SegmentBuffer; 2],
        taken: &mut Vec<Taken>,
    ) -> Result<()> {
        let target = self.target;
        if target.shared.read().expect("a worker panicked").is_none() {
            return Err(Error::protocol("a change before the folder was listed"));
        }
        match op {
            Op::MakeDir { path } => {
                let (dir, name) = self.parent_to_change(path.0)?;
                fs::mkdirat(dir, name, Mode::RWXU).on("make the folder", path.0)
            }
            Op::MakeSpecial { path, special } => self.make_special(path.0, &special),
            Op::Link { path, existing } => self.link(path.0, existing.0),
            Op::Rename { from, to } => self.rename(from.0, to.0),
            Op::Remove { path } => self.remove(path.0),
            Op::SetMeta { path, meta } => self.set_meta(path.0, &meta),
            Op::Open { path, create, size, no_cow } => self.open(path.0, create, size, no_cow),
            Op::Write { offset, data } => self.file()?.write(offset, data),
            Op::Punch { offset, len } => self.file()?.punch(offset, len),
            Op::Verify { offset, digests } => {
                self.file()?.verify(&target.hasher, offset, &digests, &mut buffers[0])
            }
            Op::VerifyPart { offset, digest } => {
                self.file()?.verify_part(&target.hasher, offset, &digest, &mut buffers[0])
            }
            Op::Finish { meta } => self.file()?.set_meta(&meta, target.keeps.extras),
            Op::Clone { lent, tag } => {
                let cloned = self.file()?.clone_from(lent_file(files, lent)?)?;
                taken.extend((!cloned).then_some(Taken::Refused { tag }));
                Ok(())
            }
            Op::Fetch { lent, tag, segment, pages } => {
                let digests =
                    self.file()?.fetch(lent_file(files, lent)?, segment, &pages, &target.hasher, buffers)?;
                taken.push(Taken::Fetched { tag, segment, digests });
                Ok(())
            }
            _ => unreachable!("the runner answers the others"),
        }
    }

    /// Hands the open file to the flusher. Whatever follows counts as a new change.
    pub fn close(&mut self) -> Result<()> {
        self.noted_dir = None;
        self.close_file()
    }

    fn close_file(&mut self) -> Result<()> {
        self.file.take().map_or(Ok(()), |file| file.close(&self.target.flusher))
    }

    fn file(&mut self) -> Result<&mut OpenFile<'f>> {
        self.file.as_mut().ok_or_else(|| Error::protocol("file data without a file"))
    }

    fn parent_to_change(&mut self, path: &'f [u8]) -> Result<(BorrowedFd<'_>, &'f [u8])> {
        let (dir, name) = parent(&mut self.cursor, path)?;
        let dir_path = split(path).0;
        if self.noted_dir.replace(dir_path) != Some(dir_path) {
            let stat = Stat::of(dir).on("examine", dir_path)?;
            // The folder's flags and mode are set again before the commit.
            if self.target.keeps.extras.has_any(Extras::LOCKS) {
                flags::unlock(dir).on("unlock", dir_path)?;
            }
            // Only root can change a read-only folder as it is.
            if stat.mode & 0o700 != 0o700 && !rustix::process::geteuid().is_root() {
                fs::fchmod(dir, Mode::from_raw_mode(stat.mode | 0o700)).on("unlock", dir_path)?;
            }
            self.target.flusher.note(dir, stat.id, dir_path)?;
        }
        Ok((dir, name))
    }

    fn make_special(&mut self, path: &'f [u8], special: &Special) -> Result<()> {
        let target = self.target;
        let (dir, name) = self.parent_to_change(path)?;
        make_special(dir, name, special).on("make the special file", path)?;
        target.flusher.note_file_system(dir)
    }

    fn link(&mut self, path: &'f [u8], existing: &[u8]) -> Result<()> {
        let target = self.target;
        let mut other = Cursor::new(&target.root);
        let (from_dir, from_name) = parent(&mut other, existing)?;
        let stat = own(target, Stat::at(from_dir, from_name).on("examine", existing)?, existing)?;
        let (dir, name) = self.parent_to_change(path)?;
        let link = || fs::linkat(from_dir, from_name, dir, name, AtFlags::empty());
        flags::past_locks(from_dir, from_name, &stat, link).on("make the hard link", path)?;
        if stat.kind.is_special() {
            return target.flusher.note_file_system(dir);
        }
        let file = open_for_reading(dir, name, OFlags::empty()).on("open", path)?;
        target.flusher.note(file.as_fd(), stat.id, path)
    }

    /// The cursor ends at the new name's folder, so it remembers no path that has ceased to be.
    fn rename(&mut self, from: &'f [u8], to: &'f [u8]) -> Result<()> {
        self.close_file()?;
        let target = self.target;
        let (old_dir, old_name) = self.parent_to_change(from)?;
        let old_dir = old_dir.try_clone_to_owned().on("open", from)?;
        let stat = own(target, Stat::at(&old_dir, old_name).on("rename", from)?, from)?;
        // Only root can move a read-only folder. Its mode is set again before the commit.
        if stat.kind == Kind::Dir && stat.mode & 0o200 == 0 && !rustix::process::geteuid().is_root() {
            Node::pin(&old_dir, old_name)
                .and_then(|node| node.set_mode(stat.mode | 0o200))
                .on("unlock", from)?;
        }
        let (dir, name) = self.parent_to_change(to)?;
        let rename = || fs::renameat(&old_dir, old_name, dir, name);
        flags::past_locks(&old_dir, old_name, &stat, rename).on("rename", from)?;
        if stat.kind.is_special() {
            return Ok(());
        }
        // Its flags may have been lifted and set again, and a folder names its new parent.
        match open_for_reading(dir, name, OFlags::empty()) {
            Ok(moved) => target.flusher.note(moved.as_fd(), stat.id, to),
            Err(_) => target.flusher.note_file_system(dir),
        }
    }

    fn remove(&mut self, path: &'f [u8]) -> Result<()> {
        self.close_file()?;
        let target = self.target;
        let (dir, name) = self.parent_to_change(path)?;
        let stat = Stat::at(dir, name).on("remove", path)?;
        let how = if stat.kind == Kind::Dir { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        flags::past_locks(dir, name, &stat, || fs::unlinkat(dir, name, how)).on("remove", path)?;
        if stat.kind == Kind::Dir || stat.links == 1 {
            target.flusher.forget(stat.id);
        }
        Ok(())
    }

    fn set_meta(&mut self, path: &[u8], meta: &Meta) -> Result<()> {
        let (dir, name) = parent(&mut self.cursor, path)?;
        let stat = own(self.target, Stat::at(dir, name).on("examine", path)?, path)?;
        if stat.kind.is_special() {
            Node::pin(dir, name).on("open", path)?.set_meta(meta, path)?;
            return self.target.flusher.note_file_system(dir);
        }
        let node = open_for_reading(dir, name, OFlags::empty()).and_then(Node::new).on("open", path)?;
        if stat.mode & 0o200 == 0 && !rustix::process::geteuid().is_root() {
            node.set_mode(stat.mode | 0o200).on("unlock", path)?;
        }
        node.set_meta_and_flags(meta, self.target.keeps.extras, path)?;
        // The folder may be locked again.
        self.noted_dir = None;
        self.target.flusher.note(node.fd.as_fd(), stat.id, path)
    }

    fn open(&mut self, path: &'f [u8], create: bool, size: u64, no_cow: bool) -> Result<()> {
        self.close_file()?;
        let target = self.target;
        let (dir, name) = if create { self.parent_to_change(path)? } else { parent(&mut self.cursor, path)? };
        let created = match create {
            true => fs::openat(dir, name, WRITE | OFlags::CREATE | OFlags::EXCL, PRIVATE_FILE),
            false => Err(Errno::EXIST),
        };
        let fd = match created {
            // Any of a large file's frames may be the first to arrive.
            Err(Errno::EXIST) => {
                let stat = own(target, regular(dir, name, path)?, path)?;
                match fs::openat(dir, name, WRITE, Mode::empty()) {
                    Err(Errno::ACCESS) => Node::pin(dir, name)
                        .and_then(|node| node.set_mode(stat.mode | 0o600))
                        .and_then(|()| fs::openat(dir, name, WRITE, Mode::empty())),
                    Err(Errno::PERM) => open_for_reading(dir, name, OFlags::empty())
                        .and_then(flags::unlock)
                        .and_then(|_| fs::openat(dir, name, WRITE, Mode::empty())),
                    opened => opened,
                }
            }
            created => created,
        };
        let node = fd.and_then(Node::new).on("write", path)?;
        if create && target.keeps.extras.has_any(Extras::NO_COW) {
            flags::set(&node.fd, Extras::NO_COW.only_if(no_cow), Extras::NO_COW)
                .on("set the flags of", path)?;
        }
        self.file = Some(OpenFile::new(node, path, create, size)?);
        Ok(())
    }
}

pub fn parent<'c, 'p>(cursor: &'c mut Cursor, path: &'p [u8]) -> Result<(BorrowedFd<'c>, &'p [u8])> {
    match cursor.parent(path) {
        Err(Errno::NOTDIR | Errno::LOOP) => {
            Err(Error::other(format!("the path {} leads through a symlink or a file", quote(path))))
        }
        found => found.on("reach", path),
    }
}

/// Opening anything else for its data could reach a device.
pub fn regular(dir: BorrowedFd, name: &[u8], path: &[u8]) -> Result<Stat> {
    match Stat::at(dir, name).on("examine", path)? {
        stat if stat.kind == Kind::File => Ok(stat),
        _ => Err(Error::other(format!("{} is not a regular file on the target", quote(path)))),
    }
}

fn own(target: &Folder, stat: Stat, path: &[u8]) -> Result<Stat> {
    let shared = target.shared.read().expect("a worker panicked");
    if stat.links > 1 && shared.as_ref().is_some_and(|shared| shared.contains(&stat.id)) {
        return Err(Error::other(format!("{} has a hard link outside the folder", quote(path))));
    }
    Ok(stat)
}

//! Makes each entry of an archive in a folder, and nothing outside it.

use std::fs::File;
use std::io::{BufReader, Read};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;

use rustix::fs::{AtFlags, Mode, OFlags, linkat, mkdirat, openat};
use rustix::io::Errno;

use super::entry::{self, BLOCK, Content, Entry};
use super::fingerprint::Share;
use super::input::Input;
use super::read::Reader;
use super::{BUFFER_BYTES, Meter, damaged};
use crate::digest::PAGE;
use crate::disk::{Cursor, Kind, Node, Root, Stat, flags, make_special, open_for_reading, split};
use crate::error::{Context, Error, Result, quote};
use crate::events::{Event, FailureKind};
use crate::sys;
use crate::wire::{Extras, Meta};

/// Left free on the disk.
const SPARE_BYTES: u64 = 16 << 20;
/// A window of 64 MiB, which bounds the memory that a stranger's archive can ask for.
const WINDOW_LOG: u32 = 26;
const WRITE_BACK_EVERY: u64 = 8 << 20;

/// Returns the fingerprint of what the archive holds.
pub fn fill(root: &Root, input: &mut Input, meter: &mut Meter<impl FnMut(&Event)>) -> Result<u128> {
    let starting = || "start to decompress".into();
    let mut decoder = zstd::Decoder::with_buffer(input).doing(starting)?;
    decoder.window_log_max(WINDOW_LOG).doing(starting)?;
    let top = Node::new(root.fd.try_clone().doing(starting)?).on("examine", b"")?;
    let mut filler = Filler {
        root,
        tar: Reader(BufReader::with_capacity(BUFFER_BYTES / 4, decoder)),
        open: vec![Folder { path: Vec::new(), meta: top.meta(b"")?, node: top }],
        buffer: vec![0; BUFFER_BYTES],
        room: root.space()?.free_bytes.saturating_sub(SPARE_BYTES),
        sum: 0,
        flagged: Vec::new(),
        meter,
    };
    while let Some(entry) = filler.tar.next_entry()? {
        filler.place(entry)?;
    }
    filler.tar.finish()?;
    while !filler.open.is_empty() {
        filler.leave()?;
    }
    let mut cursor = Cursor::new(root);
    for (path, wanted) in &filler.flagged {
        set_flags(&cursor.open(path).on("open", path)?.fd, *wanted);
    }
    Ok(filler.sum)
}

/// Sets each of the flags that this file system, and this mover's rights, allow.
fn set_flags(file: impl AsFd, wanted: Extras) {
    for (flag, _) in Extras::EACH.into_iter().rev().filter(|(flag, _)| wanted.has_any(*flag)) {
        let _ = flags::set(&file, flag, flag);
    }
}

/// Its metadata is set when it is left, since filling it changes its time.
struct Folder {
    path: Vec<u8>,
    meta: Meta,
    node: Node,
}

struct Filler<'a, R, F> {
    root: &'a Root,
    tar: Reader<R>,
    /// The way from the top to the latest entry. Names are made only in these, so no link is ever followed.
    open: Vec<Folder>,
    buffer: Vec<u8>,
    room: u64,
    sum: u128,
    /// Flags are set last, since some forbid a new name, and new files inherit others.
    flagged: Vec<(Vec<u8>, Extras)>,
    meter: &'a mut Meter<F>,
}

impl<R: Read, F: FnMut(&Event)> Filler<'_, R, F> {
    fn place(&mut self, Entry { path, meta, content }: Entry) -> Result<()> {
        if meta.flags != Extras::NONE && matches!(content, Content::Dir | Content::File { .. }) {
            self.flagged.push((path.clone(), meta.flags));
        }
        if path.is_empty() {
            self.open[0].meta = meta;
            return matches!(content, Content::Dir)
                .then_some(())
                .ok_or_else(|| damaged("its top is no folder"));
        }
        self.admit(&path, &content)?;
        let (parent, name) = split(&path);
        let Some(depth) = self.open.iter().rposition(|folder| folder.path == parent) else {
            let fault = "is not in a folder that the archive has just made, and could leave the volume";
            return Err(damaged(format!("the path {} {fault}", quote(&path))));
        };
        while self.open.len() > depth + 1 {
            self.leave()?;
        }
        let dir = self.open[depth].node.fd.try_clone().on("open", parent)?;
        self.remove_namesake(dir.as_fd(), name, &path)?;
        let share = match content {
            Content::Dir => {
                mkdirat(&dir, name, Mode::RWXU).on("make the folder", &path)?;
                let node =
                    open_for_reading(&dir, name, OFlags::DIRECTORY).and_then(Node::new).on("open", &path)?;
                self.open.push(Folder { path, meta, node });
                return Ok(());
            }
            Content::File { size, runs } => self.file(dir.as_fd(), &path, &meta, size, &runs)?,
            Content::Special(special) => {
                make_special(&dir, name, &special).on("make the special file", &path)?;
                Node::pin(&dir, name).on("open", &path)?.set_meta(&meta, &path)?;
                Share::new(&path, special.kind, &meta, 0, Some(&special)).finish()
            }
            Content::Link(existing) => {
                let mut cursor = Cursor::new(self.root);
                let linked = cursor
                    .parent(&existing)
                    .and_then(|(from, old)| linkat(from, old, &dir, name, AtFlags::empty()));
                linked.on("make the hard link", &path)?;
                Share::of(dir.as_fd(), name, &path, drop)?
            }
        };
        self.sum = self.sum.wrapping_add(share);
        Ok(())
    }

    /// Refuses an entry before any of it is written.
    fn admit(&mut self, path: &[u8], content: &Content) -> Result<()> {
        let (bytes, on_disk) = match content {
            Content::File { runs, .. } => (entry::length(runs), entry::length(runs).div_ceil(PAGE as u64)),
            Content::Dir => (0, 1),
            Content::Link(_) | Content::Special(_) => (0, 0),
        };
        self.room = self.room.checked_sub(on_disk.saturating_mul(PAGE as u64)).ok_or_else(|| {
            Error::new(
                FailureKind::DiskFull,
                format!("{}, of {bytes} bytes, would overfill the disk", quote(path)),
            )
        })?;
        self.meter.add(0, 1);
        let counts = &self.meter.progress;
        match counts.bytes_done + bytes > counts.bytes_total || counts.files_done > counts.files_total {
            true => Err(damaged("it holds more than its receipt says, and could overfill the disk")),
            false => Ok(()),
        }
    }

    /// A folder in use can list a name twice, when a file is renamed over it. As with tar, the later one counts.
    fn remove_namesake(&mut self, dir: BorrowedFd, name: &[u8], path: &[u8]) -> Result<()> {
        let stat = match Stat::at(dir, name) {
            Err(Errno::NOENT) => return Ok(()),
            stat => stat.on("examine", path)?,
        };
        self.sum = self.sum.wrapping_sub(Share::of(dir, name, path, drop)?);
        if stat.kind == Kind::Dir {
            let inner = open_for_reading(dir, name, OFlags::DIRECTORY).on("open", path)?;
            for found in rustix::fs::Dir::read_from(&inner).on("list", path)? {
                let found = found.on("list", path)?;
                let below = found.file_name().to_bytes();
                if !matches!(below, b"." | b"..") {
                    self.remove_namesake(inner.as_fd(), below, &crate::disk::join(path, below))?;
                }
            }
        }
        let flags = if stat.kind == Kind::Dir { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        rustix::fs::unlinkat(dir, name, flags).on("remove", path)
    }

    fn file(
        &mut self,
        dir: BorrowedFd,
        path: &[u8],
        meta: &Meta,
        size: u64,
        runs: &[Range<u64>],
    ) -> Result<u128> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = File::from(openat(dir, split(path).1, flags, Mode::RUSR | Mode::WUSR).on("create", path)?);
        // Only an empty file can take this one.
        set_flags(&file, meta.flags & Extras::NO_COW);
        let (mut share, mut flushed_to) = (Share::new(path, Kind::File, meta, size, None), 0);
        for run in runs {
            for offset in run.clone().step_by(BUFFER_BYTES) {
                let bytes = &mut self.buffer[..(run.end - offset).min(BUFFER_BYTES as u64) as usize];
                self.tar.fill(bytes)?;
                file.write_all_at(bytes, offset).on("write", path)?;
                share.data(offset, bytes);
                self.meter.add(bytes.len() as u64, 0);
                if offset - flushed_to >= WRITE_BACK_EVERY {
                    sys::start_write_back(&file, flushed_to, offset - flushed_to);
                    flushed_to = offset;
                }
            }
        }
        self.tar.fill(&mut [0; BLOCK][..entry::padding(entry::length(runs))])?;
        if runs.last().is_none_or(|last| last.is_empty() || last.end < size) {
            file.set_len(size).on("extend", path)?;
        }
        Node::new(file.into()).on("examine", path)?.set_meta(meta, path)?;
        Ok(share.finish())
    }

    fn leave(&mut self) -> Result<()> {
        let Some(Folder { path, meta, node }) = self.open.pop() else { return Ok(()) };
        self.sum = self.sum.wrapping_add(Share::new(&path, Kind::Dir, &meta, 0, None).finish());
        node.set_meta(&meta, &path)
    }
}

//! Writes a folder as an archive.

use std::cell::Cell;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use ring::digest::{Context as Digest, SHA256};
use rustix::fs::{AtFlags, Dir, FileType, statat};

use super::entry::{Content, Entry};
use super::{BUFFER_BYTES, Excludes, Inode, Links, Meter, Output, Writer, hex, sparse};
use crate::disk::{self, Kind, Node, Root, Stat, join, read_at_least, vanished};
use crate::error::{Context, Result};
use crate::events::{Event, Packed};
use crate::threads;
use crate::wire::RelPath;

/// The fastest level that still codes entropy. Its jobs take a few MiB for each thread.
const LEVEL: i32 = 1;
const MOST_THREADS: usize = 4;
/// Longer than a tick of the clock that stamps files.
const TICK: Duration = Duration::from_millis(20);

/// The folder may be in use: what vanishes is left out, and a file has the length that it had when it was opened.
pub fn pack(dir: &Path, excludes: &Excludes, output: &Output) -> Result<Packed> {
    let root = Root::open(dir)?;
    let sent = Cell::new(0);
    let send = |bytes: &[u8]| output.data(bytes).map(|()| sent.set(sent.get() + bytes.len() as u64));
    std::thread::sleep(TICK);
    compressed(&send, |tar| {
        let mut packer = Packer {
            tar,
            excludes,
            buffer: vec![0; BUFFER_BYTES],
            links: Links::default(),
            began: disk::now(),
            changed: false,
            meter: Meter::new(|event: &Event| output.tell(event)),
            sent: &sent,
        };
        packer.tree(&root)?;
        root.check_present(dir)?;
        let done = packer.meter.progress;
        let (data_bytes, files) = (done.bytes_done, done.files_done);
        Ok(Packed { data_bytes, files, changed: packer.changed, ..Packed::default() })
    })
}

pub type Tar<'a> = Writer<zstd::Encoder<'static, Sink<'a>>>;

/// Gives `send` the archive that `fill` writes, and adds its size and its digest to what `fill` returns.
pub fn compressed<'a>(
    send: &'a dyn Fn(&[u8]) -> io::Result<()>,
    fill: impl FnOnce(&mut Tar<'a>) -> Result<Packed>,
) -> Result<Packed> {
    let sink = Sink { send, digest: Digest::new(&SHA256), bytes: 0 };
    let mut tar = Writer::new(compressor(sink).doing(|| "start to compress".into())?);
    let packed = fill(&mut tar)?;
    let sink = tar.finish().and_then(zstd::Encoder::finish).doing(|| "write the archive".into())?;
    Ok(Packed { bytes: sink.bytes, sha256: hex(sink.digest.finish()), ..packed })
}

fn compressor(sink: Sink) -> io::Result<zstd::Encoder<'static, Sink>> {
    let mut encoder = zstd::Encoder::new(sink, LEVEL)?;
    encoder.include_checksum(true)?;
    encoder.multithread(threads::count().min(MOST_THREADS) as u32)?;
    Ok(encoder)
}

pub struct Sink<'a> {
    send: &'a dyn Fn(&[u8]) -> io::Result<()>,
    digest: Digest,
    bytes: u64,
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.send)(bytes)?;
        self.digest.update(bytes);
        self.bytes += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Packer<'a, 'sink, F> {
    tar: &'a mut Tar<'sink>,
    excludes: &'a Excludes,
    buffer: Vec<u8>,
    links: Links,
    began: i64,
    changed: bool,
    meter: Meter<F>,
    sent: &'a Cell<u64>,
}

impl<F: FnMut(&Event)> Packer<'_, '_, F> {
    /// Depth first, as tar expects. No folder's names are held in memory.
    fn tree(&mut self, root: &Root) -> Result<()> {
        let top = self.entry(root.fd.as_fd(), b".", b"", FileType::Directory)?;
        let mut open = Vec::from_iter(top.map(|dir| (dir, Vec::new())));
        while let Some((dir, dir_path)) = open.last_mut() {
            let found = vanished(dir.read().transpose()).on("list", dir_path)?.flatten();
            let fd = dir.fd().on("list", dir_path)?;
            let Some(found) = found else {
                self.note_change(fd, dir_path)?;
                open.pop();
                continue;
            };
            let name = found.file_name().to_bytes();
            let path = join(dir_path, name);
            let is_folder = || {
                statat(fd, name, AtFlags::SYMLINK_NOFOLLOW)
                    .is_ok_and(|it| FileType::from_raw_mode(it.st_mode as _).is_dir())
            };
            if !matches!(name, b"." | b"..") && !self.excludes.matches(&path, is_folder) {
                RelPath(&path).check()?;
                let below = self.entry(fd, name, &path, found.file_type())?;
                open.extend(below.map(|dir| (dir, path)));
            }
        }
        Ok(())
    }

    /// Returns a folder, to be entered.
    fn entry(&mut self, dir: BorrowedFd, name: &[u8], path: &[u8], listed: FileType) -> Result<Option<Dir>> {
        let Some(node) = vanished(open(dir, name, listed)).on("open", path)?.flatten() else {
            self.changed = true;
            return Ok(None);
        };
        let content = match (self.links.earlier_name(Inode::shared(&node.stat), path), node.stat.kind) {
            (Some(existing), _) => Content::Link(existing),
            (None, Kind::Dir) => Content::Dir,
            (None, Kind::File) => {
                let size = node.stat.size;
                Content::File { size, runs: sparse::runs(&node.fd, size).on("read", path)? }
            }
            (None, _) => Content::Special(node.special(path)?),
        };
        let entry = Entry { path: path.into(), meta: node.meta(path)?, content };
        self.tar.entry(&entry).doing(|| "write the archive".into())?;
        self.count(0, u64::from(!path.is_empty()));
        match entry.content {
            Content::Dir => return Dir::new(node.fd).map(Some).on("list", path),
            Content::File { runs, .. } => self.data(&node.fd, &runs, path)?,
            Content::Link(_) | Content::Special(_) => {}
        }
        self.note_change(node.fd.as_fd(), path).map(|()| None)
    }

    fn data(&mut self, file: &OwnedFd, runs: &[Range<u64>], path: &[u8]) -> Result<()> {
        for run in runs {
            for offset in run.clone().step_by(BUFFER_BYTES) {
                let len = (run.end - offset).min(BUFFER_BYTES as u64) as usize;
                let got = read_at_least(file, &mut self.buffer[..len], offset, len).on("read", path)?;
                // The header has promised this length, even if the file has shrunk since.
                self.buffer[got..len].fill(0);
                self.tar.data(&self.buffer[..len]).doing(|| "write the archive".into())?;
                self.count(len as u64, 0);
            }
        }
        Ok(())
    }

    /// If no entry had changed by the time it was read, the archive shows the folder as it was at the start.
    fn note_change(&mut self, file: BorrowedFd, path: &[u8]) -> Result<()> {
        let ctime = Stat::of(file).on("examine", path)?.ctime;
        self.changed |= (self.began..=disk::now().saturating_add(TICK.as_nanos() as i64)).contains(&ctime);
        Ok(())
    }

    fn count(&mut self, bytes: u64, files: u64) {
        self.meter.progress.bytes_sent = self.sent.get();
        self.meter.add(bytes, files);
    }
}

/// Nothing if it has just been replaced by something of another type.
fn open(dir: BorrowedFd, name: &[u8], listed: FileType) -> rustix::io::Result<Option<Node>> {
    let is_special = match listed {
        FileType::Unknown => Stat::at(dir, name)?.kind.is_special(),
        known => !matches!(known, FileType::RegularFile | FileType::Directory),
    };
    Node::open_listed(dir, name, is_special)
}

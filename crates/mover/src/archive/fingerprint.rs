//! One number for all that a tree holds, which is taken once from the archive and once from the disk.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::Mutex;

use rustix::fs::{Advice, OFlags, fadvise};

use super::{BUFFER_BYTES, Meter, sparse};
use crate::disk::{Kind, Node, Root, join, open_for_reading, read_at_least, walk};
use crate::error::{Context, Error, Result};
use crate::events::{Event, Progress, Unpacked};
use crate::threads::lock;
use crate::wire::{Meta, Special};

const PIECE: usize = 64 << 10;

/// One entry's share. A tree's fingerprint is the sum, so that the order of a walk does not matter.
pub struct Share {
    hasher: blake3::Hasher,
    /// The piece of the file that is being gathered, and which one it is.
    piece: Vec<u8>,
    index: u64,
}

impl Share {
    pub fn new(path: &[u8], kind: Kind, meta: &Meta, size: u64, special: Option<&Special>) -> Self {
        // Linux gives a link no mode of its own.
        let mode = if kind == Kind::Symlink { 0 } else { meta.mode };
        let facts = (path, kind, (meta.uid, meta.gid, mode, meta.mtime), &meta.xattrs, size, special);
        let mut hasher = blake3::Hasher::new();
        hasher.update(&postcard::to_stdvec(&facts).expect("plain values can be encoded"));
        Self { hasher, piece: Vec::new(), index: 0 }
    }

    /// Offsets must rise. Holes count as zeros, since file systems differ in what they keep as one.
    pub fn data(&mut self, mut offset: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (index, within) = (offset / PIECE as u64, (offset % PIECE as u64) as usize);
            if index != self.index {
                self.end_piece();
                self.index = index;
            }
            let (now, later) = bytes.split_at(bytes.len().min(PIECE - within));
            self.piece.resize(within, 0);
            self.piece.extend_from_slice(now);
            (offset, bytes) = (offset + now.len() as u64, later);
        }
    }

    fn end_piece(&mut self) {
        if let Some(last) = self.piece.iter().rposition(|byte| *byte != 0) {
            self.hasher
                .update(&self.index.to_le_bytes())
                .update(blake3::hash(&self.piece[..=last]).as_bytes());
        }
        self.piece.clear();
    }

    pub fn finish(mut self) -> u128 {
        self.end_piece();
        u128::from_le_bytes(self.hasher.finalize().as_bytes().as_chunks().0[0])
    }

    /// Of an entry as it is on the disk. `read` is told how many bytes were read.
    pub fn of(dir: BorrowedFd, name: &[u8], path: &[u8], mut read: impl FnMut(u64)) -> Result<u128> {
        let node = Node::pin(dir, name).on("open", path)?;
        let (kind, meta) = (node.stat.kind, node.meta(path)?);
        if kind != Kind::File {
            let special = kind.is_special().then(|| node.special(path)).transpose()?;
            return Ok(Self::new(path, kind, &meta, 0, special.as_ref()).finish());
        }
        let mut share = Self::new(path, kind, &meta, node.stat.size, None);
        let file = open_for_reading(dir, name, OFlags::empty()).on("open", path)?;
        // What has been flushed is dropped from the page cache, and so comes from the disk.
        fadvise(&file, 0, None, Advice::DontNeed).on("read", path)?;
        let mut buffer = vec![0; node.stat.size.min(BUFFER_BYTES as u64) as usize];
        for run in sparse::runs(&file, node.stat.size).on("read", path)? {
            for offset in run.clone().step_by(BUFFER_BYTES) {
                let len = (run.end - offset).min(BUFFER_BYTES as u64) as usize;
                let got = read_at_least(&file, &mut buffer[..len], offset, len).on("read", path)?;
                share.data(offset, &buffer[..got]);
                read(got as u64);
            }
        }
        Ok(share.finish())
    }
}

/// Reads every file that [`unpack`](super::unpack) wrote, and fails unless all are as the archive has them.
pub fn read_back(dir: &Path, state: &Path, tell: impl FnMut(&Event) + Send) -> Result<Unpacked> {
    let unpacked = std::fs::read(state).ok().and_then(|text| serde_json::from_slice::<Unpacked>(&text).ok());
    let unpacked =
        unpacked.ok_or_else(|| Error::other(format!("{state:?} tells of no finished unpacking")))?;
    let root = Root::open(dir)?;
    let mut meter = Meter::new(tell);
    meter.progress =
        Progress { bytes_total: unpacked.data_bytes, files_total: unpacked.files, ..Progress::default() };
    let (meter, sum) = (Mutex::new(meter), Mutex::new(Share::of(root.fd.as_fd(), b".", b"", drop)?));
    walk(&root, (), |folder, found| {
        for entry in found {
            let path = join(&folder.path, &entry.name);
            let share = Share::of(folder.fd(), &entry.name, &path, |bytes| lock(&meter).add(bytes, 0))?;
            let mut sum = lock(&sum);
            *sum = sum.wrapping_add(share);
            lock(&meter).add(0, 1);
            entry.descend = (entry.stat.kind == Kind::Dir).then_some(());
        }
        Ok(())
    })?;
    match format!("{:032x}", *lock(&sum)) == unpacked.fingerprint {
        true => Ok(unpacked),
        false => Err(Error::other("the files read back from the disk differ from those in the archive")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hole_counts_as_zeros_and_a_byte_counts_where_it_is() {
        let share = |parts: &[(u64, &[u8])]| {
            let mut share = Share::new(b"a", Kind::File, &Meta::default(), 1 << 20, None);
            parts.iter().for_each(|(offset, bytes)| share.data(*offset, bytes));
            share.finish()
        };
        let dense = [&[0; 70_000][..], b"xy", &[0; 90_000]].concat();
        assert_eq!(share(&[(0, &dense)]), share(&[(70_000, b"x"), (70_001, b"y")]));
        assert_ne!(share(&[(70_000, b"xy")]), share(&[(70_000 + PIECE as u64, b"xy")]));
    }
}

//! Hands over the folder as the manifest has it.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Counts;
use super::keeper::Keeper;
use super::link::Link;
use super::manifest::{Data, Item, Manifest};
use super::messages::{Captured, PieceId, Report};
use super::spool::Spool;
use crate::archive::{self, Content, Entry, Links, within};
use crate::digest::SEGMENT;
use crate::disk::{Cursor, Root, Stat, read_at_least, vanished};
use crate::error::{Context, Error, Result, quote};
use crate::events::{FailureKind, Packed};
use crate::wire::Extras;

/// A message ends once it has this many entries and pieces.
const LISTED_AT_ONCE: usize = 2048;

/// Offers what the spool has of the manifest's pieces, and then lists the entries.
pub fn as_pieces(manifest: &Manifest, keeper: &Keeper, link: &Link) -> Result<Packed> {
    let mut buffer = Vec::new();
    for id in manifest.entries().flat_map(|(captured, _)| captured.pieces) {
        if keeper.spool.take(&id, &mut buffer)? {
            keeper.offer(id, &buffer)?;
        }
    }
    keeper.flush()?;
    let (mut packed, mut links, mut listed, mut weight) =
        (Packed::default(), Links::default(), Vec::new(), 0);
    for (captured, _) in manifest.entries() {
        let is_link = links.earlier_name(captured.inode, &captured.entry.path).is_some();
        count(&mut packed, &captured.entry, is_link);
        weight += 1 + captured.pieces.len() + captured.entry.meta.xattrs.len() / size_of::<PieceId>();
        listed.push(captured);
        if weight >= LISTED_AT_ONCE {
            link.tell(&Report::Listed(std::mem::take(&mut listed)))?;
            weight = 0;
        }
    }
    link.tell(&Report::Listed(listed)).map(|()| packed)
}

pub fn as_tar(
    manifest: &Manifest,
    root: &Root,
    spool: &Spool,
    link: &Link,
    counts: &Counts,
) -> Result<Packed> {
    let writing = || "write the archive".into();
    let send = |bytes: &[u8]| link.tell(&Report::Tar(bytes.into())).map_err(io::Error::other);
    archive::compressed(&send, |tar| {
        let (mut packed, mut links) = (Packed::default(), Links::default());
        let (mut cursor, mut buffer) = (Cursor::new(root), Vec::new());
        for (Captured { mut entry, inode, pieces }, item) in manifest.entries() {
            entry.meta.flags = Extras::NONE;
            if let Some(existing) = links.earlier_name(inode, &entry.path) {
                entry.content = Content::Link(existing);
            }
            tar.entry(&entry).doing(writing)?;
            count(&mut packed, &entry, false);
            counts.files.store(packed.files, Relaxed);
            let Content::File { runs, .. } = &entry.content else { continue };
            let write = |bytes: &[u8]| {
                counts.bytes.fetch_add(bytes.len() as u64, Relaxed);
                tar.data(bytes).doing(writing)
            };
            match item.data {
                Data::InPlace => from_place(&mut cursor, &entry.path, item, runs, &mut buffer, write)?,
                _ => from_spool(spool, &pieces, runs, &mut buffer, write)?,
            }
        }
        Ok(packed)
    })
}

fn count(packed: &mut Packed, entry: &Entry, is_link: bool) {
    packed.files += u64::from(!entry.path.is_empty());
    if let (Content::File { runs, .. }, false) = (&entry.content, is_link) {
        packed.data_bytes += archive::length(runs);
    }
}

fn from_spool(
    spool: &Spool,
    pieces: &[PieceId],
    runs: &[Range<u64>],
    buffer: &mut Vec<u8>,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let (mut start, mut held) = (0, None);
    for id in pieces {
        if held.replace(id) != Some(id) && !spool.read(id, buffer)? {
            return Err(Error::other("the spool lacks a piece"));
        }
        for run in within(runs, start..start + buffer.len() as u64) {
            write(&buffer[(run.start - start) as usize..(run.end - start) as usize])?;
        }
        start += buffer.len() as u64;
    }
    Ok(())
}

/// Fails unless the file has its proven stamp both before and after.
fn from_place(
    cursor: &mut Cursor,
    path: &[u8],
    item: &Item,
    runs: &[Range<u64>],
    buffer: &mut Vec<u8>,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let changed = || {
        let message = format!("{} had long been at rest, and changed before it was read", quote(path));
        Error::new(FailureKind::SourceNotQuiet, message)
    };
    let opened = vanished(cursor.open(path)).on("open", path)?;
    let node = opened.filter(|node| node.stat.stamp() == item.stamp).ok_or_else(changed)?;
    for run in runs {
        for offset in run.clone().step_by(SEGMENT) {
            let len = (run.end - offset).min(SEGMENT as u64) as usize;
            buffer.resize(len, 0);
            read_at_least(&node.fd, buffer, offset, len).on("read", path)?;
            write(buffer)?;
        }
    }
    if Stat::of(&node.fd).on("examine", path)?.stamp() == item.stamp { Ok(()) } else { Err(changed()) }
}

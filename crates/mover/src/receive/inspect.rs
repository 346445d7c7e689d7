//! Tells the sender what the target holds.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rustix::fs::{Advice, OFlags, fadvise, fdatasync};
use rustix::io::Errno;

use super::Folder;
use super::apply::{parent, regular};
use super::run::Answer;
use crate::digest::{Digest, SEGMENT};
use crate::disk::{Cursor, Extents, FileSystem, Kind, Node, SegmentBuffer, join, open_for_reading, walk};
use crate::error::{Context, Result};
use crate::threads::lock;
use crate::wire::{Extras, HASH_SEGMENTS, Hashes, Listed, Reply};

const IDS_PER_REPLY: usize = 10_000;

/// `is_flushed` says that nothing has changed since the last commit.
pub fn list(target: &Folder, is_flushed: bool, reply: Answer) -> Result<()> {
    let describe = |node: &Node, name: &[u8], path: &[u8], dir| {
        let (stat, (meta, _)) = (&node.stat, node.kept_meta(target.keeps.extras, path)?);
        let special = stat.kind.is_special().then(|| node.special(path)).transpose()?;
        Ok(Listed {
            name: name.into(),
            kind: stat.kind,
            id: stat.id,
            links: stat.links,
            size: stat.size,
            data: stat.data_bytes(),
            meta: target.hasher.value(&meta),
            special: special.map_or(Digest::HOLE, |special| target.hasher.value(&special)),
            no_cow: meta.flags.has_any(Extras::NO_COW),
            dir,
        })
    };
    let top = Node::pin(&target.root.fd, b".").on("examine", b"")?;
    target.flusher.note(target.root.fd.as_fd(), top.stat.id, b"")?;
    reply(&Reply::Listing { dir: 0, entries: vec![describe(&top, b".", b"", 0)?] })?;

    let dirs = AtomicU32::new(1);
    let names_missing = Mutex::new(HashMap::new());
    walk(&target.root, 0, |folder, found| {
        let mut entries = Vec::with_capacity(found.len());
        for entry in found {
            let path = join(&folder.path, &entry.name);
            let node = Node::pin(folder.fd(), &entry.name).on("examine", &path)?;
            if node.stat.kind == Kind::Dir {
                entry.descend = Some(dirs.fetch_add(1, Relaxed));
            } else if node.stat.links > 1 {
                let mut missing = lock(&names_missing);
                let left = missing.entry(node.stat.id).or_insert(node.stat.links);
                *left -= 1;
                if *left == 0 {
                    missing.remove(&node.stat.id);
                }
            }
            entries.push(describe(&node, &entry.name, &path, entry.descend.unwrap_or(0))?);
        }
        if entries.is_empty() {
            return Ok(());
        }
        // Whoever wrote what is here may not have flushed it.
        if !is_flushed {
            target.flusher.note_file_system(folder.fd())?;
        }
        reply(&Reply::Listing { dir: folder.tag, entries })
    })?;

    let shared: Vec<_> = lock(&names_missing).keys().copied().collect();
    *target.shared.write().expect("a worker panicked") = Some(shared.iter().copied().collect());
    shared.chunks(IDS_PER_REPLY).try_for_each(|ids| reply(&Reply::Shared(ids.to_vec())))?;
    reply(&Reply::Listed)
}

pub struct HashRequest<'a> {
    pub path: &'a [u8],
    pub tag: u32,
    pub first_segment: u64,
    /// Read from the disk, not the page cache.
    pub uncached: bool,
}

pub fn hash(
    target: &Folder,
    cursor: &mut Cursor,
    request: &HashRequest,
    buffer: &mut SegmentBuffer,
) -> Result<Hashes> {
    let HashRequest { path, tag, first_segment, uncached } = *request;
    let (dir, name) = parent(cursor, path)?;
    let size = regular(dir, name, path)?.size;
    let end = first_segment + HASH_SEGMENTS;
    let mut read = |flags, evict| {
        let file = open_for_reading(dir, name, flags)?;
        if evict {
            fdatasync(&file)?;
            fadvise(&file, first_segment * SEGMENT as u64, None, Advice::DontNeed)?;
        }
        let mut extents = Extents::new(size);
        let mut segments = Vec::new();
        let mut next = first_segment;
        loop {
            let index = extents.next_segment(&file, next)?.unwrap_or(u64::MAX);
            if index >= end {
                return Ok(Hashes { tag, first_segment, end_segment: index, segments });
            }
            let map = extents.page_map(&file, index)?;
            segments.push((index, buffer.read(&file, size, index, &map, &target.hasher)?));
            next = index + 1;
        }
    };
    let hashes = if uncached || target.flusher.has_failed() {
        // Others may serve a direct read from the cache, as Btrfs does for small and compressed files.
        let truly_direct = matches!(FileSystem::of(dir), FileSystem::Ext4 | FileSystem::Xfs);
        match read(OFlags::DIRECT, !truly_direct) {
            // This file system has no direct I/O.
            Err(Errno::INVAL) => read(OFlags::empty(), true),
            direct => direct,
        }
    } else {
        read(OFlags::empty(), false)
    };
    hashes.on("read", path)
}

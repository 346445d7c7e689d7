//! After the seal: reads the whole source once more, and compares it with the digests of what was delivered.

use std::collections::HashSet;
use std::num::NonZeroU64;

use rustix::fs::{Advice, fadvise};
use rustix::io::Errno;

use super::content::{Segments, data_bytes, read_alike};
use super::model::Model;
use super::status::Status;
use crate::digest::{Hasher, SEGMENT};
use crate::disk::{Cursor, Extents, Kind, Node, Root, SegmentBuffer, vanished};
use crate::error::{Context, Result, quote};
use crate::events::PassDone;

/// A file that cannot be read hides no difference in another. A clone has no digests, and is left out.
/// The model is of no further use afterwards.
pub fn with_delivered(root: &Root, mut model: Model, hasher: &Hasher, status: &Status) -> Result<PassDone> {
    let mut seen = HashSet::new();
    let is_file = |id| model[id].kind == Kind::File && model[id].content.is_known();
    let names = model.names().filter(|(_, _, slot)| is_file(slot.id) && seen.insert(slot.id));
    let files = Vec::from_iter(names.map(|(dir, name, slot)| (dir, name.clone(), slot.id)));
    status.files_total.add(files.len() as u64);
    status.bytes_total.add(files.iter().map(|(.., id)| model[*id].content.data_bytes()).sum());

    let (mut cursor, mut buffer, mut done) = (Cursor::new(root), SegmentBuffer::new(), PassDone::default());
    let mut unreadable = None;
    for (dir, name, id) in files {
        let path = model.path(dir, &name);
        let delivered = model[id].content.take();
        let is_same = vanished(cursor.open(&path)).and_then(|node| match node {
            Some(node) if node.stat.size == model[id].size => {
                holds(&node, delivered, &mut buffer, hasher, status)
            }
            _ => Ok(false),
        });
        if !is_same.on("read", &path).unwrap_or_else(|error| {
            unreadable.get_or_insert(error);
            true
        }) {
            done.files_differing += 1;
            done.differing_example.get_or_insert_with(|| quote(&path));
        }
        status.files_done.add(1);
    }
    if let Some(error) = unreadable.filter(|_| done.files_differing == 0) {
        return Err(error);
    }
    Ok(PassDone { bytes_read: status.bytes_done.get(), files_total: status.files_done.get(), ..done })
}

fn holds(
    node: &Node,
    mut delivered: Segments,
    buffer: &mut SegmentBuffer,
    hasher: &Hasher,
    status: &Status,
) -> Result<bool, Errno> {
    let (mut extents, mut next) = (Extents::new(node.stat.size), 0);
    while let Some(index) = extents.next_segment(&node.fd, next)? {
        let found =
            buffer.read(&node.fd, node.stat.size, index, &extents.page_map(&node.fd, index)?, hasher)?;
        // Nothing will read this copy again soon, so it should not push other data out of memory.
        // The kernel drops only whole folios, which may have begun in an earlier segment.
        fadvise(&node.fd, 0, NonZeroU64::new((index + 1) * SEGMENT as u64), Advice::DontNeed)?;
        status.bytes_done.add(data_bytes(&found));
        if !read_alike(&found, &delivered.remove(&index).unwrap_or_default()) {
            return Ok(false);
        }
        next = index + 1;
    }
    Ok(delivered.values().all(|digests| read_alike(digests, &[])))
}

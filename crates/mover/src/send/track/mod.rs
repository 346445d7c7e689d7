//! Learns from the block layer which parts of large files were written, so that a pass need not read the rest.
//!
//! Whatever is in doubt is read in full. Nothing is skipped until an audit has found every difference explained.

mod disk;
mod file;
mod layout;
mod trace;

use std::os::fd::AsFd;

use rustix::fs::{AtFlags, IFlags, OFlags, StatxAttributes, StatxFlags, fcntl_setfl, ioctl_getflags, statx};

use self::disk::Disk;
pub use self::file::{Reading, TrackedFile};
use self::layout::Layout;
use self::trace::Trace;
use super::Pass;
use super::model::{FileRef, Id, Model};
use crate::digest::PAGE;
use crate::disk::{Cursor, Kind, Node, Root, SegmentBuffer, Stat, open_for_reading, read_at_least};
use crate::error::{Error, Result, quote};
use crate::sys::finish_write_back;

/// A file that is being written may have been remapped under the marker.
const MARKER_TRIES: usize = 3;

#[derive(Default)]
pub struct Tracker {
    trace: Option<Trace>,
    is_audited: bool,
    /// An audit has found a write that the trace missed, so nothing is tracked any more.
    miss: Option<String>,
    /// Why this pass reads files in full.
    doubt: Option<String>,
}

impl Tracker {
    /// Starts the trace if none runs. No earlier trace counts for anything then. An audit that begins takes the place of
    /// the last, so one that is cut short leaves none.
    pub fn begin_pass(&mut self, root: &Root, model: &mut Model, is_audit: bool) {
        self.doubt.clone_from(&self.miss);
        self.is_audited &= !is_audit;
        let disk = Disk::under(root);
        if (self.trace.is_none() || disk.is_err()) && self.miss.is_none() {
            self.restart(disk, model);
        }
    }

    pub fn doubt(&self) -> Option<String> {
        self.doubt.clone()
    }

    pub fn is_audited(&self) -> bool {
        self.is_audited
    }

    /// Flushes these files, and notes in the model which of their blocks must be read.
    /// Returns whether a full pass over them would be an audit, which it is not if all are new to the tracker.
    pub fn survey(&mut self, pass: &Pass, model: &mut Model, files: &[FileRef]) -> Result<bool> {
        let Some(trace) = &self.trace else { return Ok(false) };
        let (mut cursor, mut found, mut marked) = (Cursor::new(pass.root), Vec::new(), None);
        for file in files {
            pass.check()?;
            let path = model.path(file.dir, &file.name);
            let opened =
                cursor.parent(&path).and_then(|(dir, name)| open_for_reading(dir, name, OFlags::empty()));
            // The copy that follows says what is wrong with a file that cannot be opened.
            let Some(node) = opened.and_then(Node::new).ok().filter(|node| node.stat.kind == Kind::File)
            else {
                model[file.id].tracked = None;
                continue;
            };
            let Some(layout) = flushed_layout(trace, &node) else {
                self.doubt = Some(format!("the disk's events do not show every write to {}", quote(&path)));
                model[file.id].tracked = None;
                continue;
            };
            let can_mark = marker_in(&layout, node.stat.size).is_some();
            found.push((file.id, node.stat, layout));
            marked = can_mark.then_some(node).or(marked);
        }
        let written =
            match marked.map_or(Ok(()), |node| pass_marker(trace, &node)).and_then(|()| trace.take()) {
                Ok(written) => written,
                Err(cause) => {
                    self.doubt = Some(cause.message);
                    self.restart(Ok(trace.disk.clone()), model);
                    return Ok(false);
                }
            };
        model.tracked_files().flatten().for_each(|file| file.note_writes(&written));
        let has_none = found.is_empty();
        let known = found.into_iter().map(|(id, stat, layout)| note_layout(model, id, &stat, layout));
        Ok(known.filter(|is_known| *is_known).count() > 0 || has_none)
    }

    /// Follows a full pass over these files. A write that came during that pass shows only now.
    pub fn audit(&mut self, pass: &Pass, model: &mut Model, files: &[FileRef]) -> Result<()> {
        let needs_explaining =
            |file: &&FileRef| model[file.id].tracked.as_ref().is_some_and(|it| it.needs_explaining());
        let files = Vec::from_iter(files.iter().filter(needs_explaining).cloned());
        let is_conclusive = self.survey(pass, model, &files)?;
        let first_miss = |file: &FileRef| {
            let offset = model[file.id].tracked.as_ref()?.first_miss()?;
            let path = quote(&model.path(file.dir, &file.name));
            Some(format!("the audit found a change to {path}, near byte {offset}, that no event explains"))
        };
        self.miss = files.iter().find_map(first_miss);
        if self.miss.is_some() {
            (self.trace, self.doubt) = (None, self.miss.clone());
            model.tracked_files().for_each(|file| *file = None);
        }
        self.is_audited = is_conclusive && self.miss.is_none();
        Ok(())
    }

    fn restart(&mut self, disk: Result<Disk>, model: &mut Model) {
        self.is_audited = false;
        model.tracked_files().for_each(|file| *file = None);
        self.trace = disk.and_then(Trace::start).map_err(|cause| self.doubt = Some(cause.message)).ok();
    }
}

/// Returns whether the file was tracked before.
fn note_layout(model: &mut Model, id: Id, stat: &Stat, layout: Layout) -> bool {
    let (walk, replica) = (model.walk, &mut model[id]);
    let known = replica.tracked.take().filter(|file| file.is_of(stat));
    let is_known = known.is_some();
    let file = replica.tracked.insert(known.unwrap_or_else(|| TrackedFile::new(stat.id, stat.size).into()));
    let digests = replica.content.take();
    file.note_layout(layout, &digests);
    (file.walk, replica.content) = (walk, digests.into());
    is_known
}

/// `None` if the file's data can change with no event, or if its place is not known.
fn flushed_layout(trace: &Trace, node: &Node) -> Option<Layout> {
    let is_journalled = ioctl_getflags(&node.fd).ok()?.contains(IFlags::JOURNALING);
    let attributes = statx(&node.fd, "", AtFlags::EMPTY_PATH, StatxFlags::empty()).ok()?.stx_attributes;
    let is_plain = !is_journalled && !attributes.contains(StatxAttributes::DAX);
    if !is_plain || node.stat.id.device != trace.disk.device || node.stat.size > file::LARGEST_FILE {
        return None;
    }
    // That also write-protects mapped pages, so the next store makes them dirty again.
    finish_write_back(&node.fd, 0, 0).ok()?;
    let layout = Layout::of(node.fd.as_fd()).ok()?;
    let end = layout.extents.iter().map(|extent| extent.physical + extent.len).max();
    end.is_none_or(|end| trace.covers(end)).then_some(layout)
}

/// A whole page of data: its offset in the file, and on the device.
fn marker_in(layout: &Layout, size: u64) -> Option<(u64, u64)> {
    layout.extents.iter().find_map(|extent| {
        let offset = extent.logical.next_multiple_of(PAGE as u64);
        (offset + PAGE as u64 <= extent.end().min(size))
            .then(|| (offset, extent.physical + offset - extent.logical))
    })
}

/// Reads a page past the cache, and waits for that event. It shows that the trace is alive, and that it has the right
/// disk and the right offset.
fn pass_marker(trace: &Trace, node: &Node) -> Result<()> {
    let mut buffer = SegmentBuffer::new();
    for _ in 0..MARKER_TRIES {
        let layout = fcntl_setfl(&node.fd, OFlags::DIRECT).ok().and_then(|()| Layout::of(&node.fd).ok());
        if let Some((offset, physical)) = layout.and_then(|layout| marker_in(&layout, node.stat.size))
            && trace
                .sees(physical, || _ = read_at_least(&node.fd, &mut buffer.bytes()[..PAGE], offset, PAGE))?
        {
            return Ok(());
        }
    }
    Err(Error::other("a read of the source did not show among the disk's events"))
}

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
pub use self::layout::Layout;
use self::trace::Trace;
use crate::digest::PAGE;
use crate::disk::{Cursor, Kind, Node, Root, SegmentBuffer, read_at_least};
use crate::error::{Error, Result, quote};
use crate::sys::{finish_write_back, start_write_back};

/// A file that is being written may have been remapped under the marker.
const MARKER_TRIES: usize = 3;
/// A first pass has all files, most of which have nothing to flush.
const EARLY_FLUSHES: usize = 256;

/// What is known of the copies of a folder's large files.
pub trait Copies {
    /// It names one file.
    type Key: Clone;

    fn path_of(&self, file: &Self::Key) -> Vec<u8>;
    fn slot_of(&mut self, file: &Self::Key) -> &mut Option<Box<TrackedFile>>;
    fn slots(&mut self) -> impl Iterator<Item = &mut Option<Box<TrackedFile>>>;
    /// The size of the pieces in which the file is compared with its copy.
    fn grain_of(&self, file: &Self::Key) -> u64;
    /// Gives `tracked` its layout and this pass's number, and puts it in the file's slot.
    fn place(&mut self, file: &Self::Key, tracked: Box<TrackedFile>, layout: Layout);
}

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
    pub fn begin_pass(&mut self, root: &Root, copies: &mut impl Copies, is_audit: bool) {
        self.doubt.clone_from(&self.miss);
        self.is_audited &= !is_audit;
        let disk = Disk::under(root);
        if (self.trace.is_none() || disk.is_err()) && self.miss.is_none() {
            self.restart(disk, copies);
        }
    }

    pub fn doubt(&self) -> Option<String> {
        self.doubt.clone()
    }

    pub fn is_audited(&self) -> bool {
        self.is_audited
    }

    /// Flushes these files, and notes which of their blocks must be read. `check` fails once the pass should stop.
    /// Returns whether a full pass over them would be an audit, which it is not if all are new to the tracker.
    pub fn survey<C: Copies>(
        &mut self,
        root: &Root,
        check: impl Fn() -> Result<()>,
        copies: &mut C,
        files: &[C::Key],
    ) -> Result<bool> {
        let Some(trace) = &self.trace else { return Ok(false) };
        let (mut cursor, mut found, mut marked) = (Cursor::new(root), Vec::new(), None);
        // The disk then has all files' writes at once, and the flushes below do not wait in turn.
        for file in files.iter().take(EARLY_FLUSHES) {
            cursor.open(&copies.path_of(file)).iter().for_each(|node| start_write_back(&node.fd, 0, 0));
        }
        for file in files {
            check()?;
            let path = copies.path_of(file);
            // The copy that follows says what is wrong with a file that cannot be opened.
            let Some(node) = cursor.open(&path).ok().filter(|node| node.stat.kind == Kind::File) else {
                *copies.slot_of(file) = None;
                continue;
            };
            let Some(layout) = flushed_layout(trace, &node) else {
                self.doubt = Some(format!("the disk's events do not show every write to {}", quote(&path)));
                *copies.slot_of(file) = None;
                continue;
            };
            let can_mark = marker_in(&layout, node.stat.size).is_some();
            found.push((file, node.stat, layout));
            marked = can_mark.then_some(node).or(marked);
        }
        let written =
            match marked.map_or(Ok(()), |node| pass_marker(trace, &node)).and_then(|()| trace.take()) {
                Ok(written) => written,
                Err(cause) => {
                    self.doubt = Some(cause.message);
                    self.restart(Ok(trace.disk.clone()), copies);
                    return Ok(false);
                }
            };
        copies.slots().flatten().for_each(|file| file.note_writes(&written));
        let mut can_audit = found.is_empty();
        for (file, stat, layout) in found {
            let known = copies.slot_of(file).take().filter(|known| known.is_of(&stat));
            can_audit |= known.is_some();
            copies.place(file, known.unwrap_or_else(|| TrackedFile::new(stat.id, stat.size).into()), layout);
        }
        Ok(can_audit)
    }

    /// Follows a full pass over these files. A write that came during that pass shows only now.
    pub fn audit<C: Copies>(
        &mut self,
        root: &Root,
        check: impl Fn() -> Result<()>,
        copies: &mut C,
        files: &[C::Key],
    ) -> Result<()> {
        let needs_explaining =
            |file: &&C::Key| copies.slot_of(file).as_ref().is_some_and(|it| it.needs_explaining());
        let files = Vec::from_iter(files.iter().filter(needs_explaining).cloned());
        let is_conclusive = self.survey(root, check, copies, &files)?;
        let first_miss = |file: &C::Key| {
            let grain = copies.grain_of(file);
            let offset = copies.slot_of(file).as_ref()?.first_miss(grain)?;
            let path = quote(&copies.path_of(file));
            Some(format!("the audit found a change to {path}, near byte {offset}, that no event explains"))
        };
        self.miss = files.iter().find_map(first_miss);
        if self.miss.is_some() {
            (self.trace, self.doubt) = (None, self.miss.clone());
            copies.slots().for_each(|file| *file = None);
        }
        self.is_audited = is_conclusive && self.miss.is_none();
        Ok(())
    }

    fn restart(&mut self, disk: Result<Disk>, copies: &mut impl Copies) {
        self.is_audited = false;
        copies.slots().for_each(|file| *file = None);
        self.trace = disk.and_then(Trace::start).map_err(|cause| self.doubt = Some(cause.message)).ok();
    }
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

//! The blocks of one large file in which the target may differ.
//!
//! A flushed file holds what its extents hold. So a block is unchanged if it lies where it lay, and the disk has
//! written nothing there. That leaves a read which met something that has since gone without a trace, such as a page
//! that was written and then punched out. Two rules close that: a block in which the target has data and the source has
//! no extent is always read, and so is every block that was due, or that differed, in the pass before.

use std::num::NonZeroU64;
use std::ops::Range;

use roaring::RoaringBitmap;
use rustix::fs::{Advice, fadvise};

use super::layout::Layout;
use super::trace::Written;
use crate::digest::{BLOCK, BLOCKS_PER_SEGMENT};
use crate::disk::{FileId, Node, Stamp, Stat};

/// So many scattered blocks are asked of the disk at once, ahead of their reading.
const PREFETCHED_BLOCKS: usize = 4096;

/// Blocks are numbered in 32 bits.
pub const LARGEST_FILE: u64 = BLOCK as u64 * (u32::MAX - BLOCKS_PER_SEGMENT as u32) as u64;

pub struct TrackedFile {
    id: FileId,
    /// The walk after which the layout was last taken.
    pub walk: u32,
    layout: Layout,
    /// Blocks that have been written or remapped since they were last read.
    due: RoaringBitmap,
    /// Blocks that have been read only once since then.
    once_read: RoaringBitmap,
    /// Blocks that differed when they were last read, and were not due.
    unexplained: RoaringBitmap,
    /// An earlier pass has ended every way in which the file could change and keep this stamp.
    settled: Option<Stamp>,
}

/// One pass over a tracked file. Its masks have a bit for each block of a segment.
pub struct Reading {
    file: Box<TrackedFile>,
    /// The blocks to read, unless all are.
    scope: Option<RoaringBitmap>,
    differing: RoaringBitmap,
}

impl TrackedFile {
    /// Nothing is known of its blocks so far.
    pub fn new(id: FileId, size: u64) -> Self {
        let (mut due, layout) = (RoaringBitmap::new(), Layout::default());
        due.insert_range(blocks(0..size));
        let [once_read, unexplained] = Default::default();
        Self { id, walk: 0, layout, due, once_read, unexplained, settled: None }
    }

    pub fn is_of(&self, stat: &Stat) -> bool {
        self.id == stat.id && stat.size <= LARGEST_FILE
    }

    pub fn note_writes(&mut self, written: &Written) {
        for extent in &self.layout.extents {
            let logical = |physical| physical - extent.physical + extent.logical;
            for part in written.within(extent.physical..extent.physical + extent.len) {
                self.due.insert_range(blocks(logical(part.start)..logical(part.end)));
            }
        }
    }

    /// Must follow `note_writes`, which goes by the layout before this one. `data_in` tells where the copy has data
    /// within a part of the file.
    pub fn note_layout(&mut self, layout: Layout, data_in: impl FnMut(Range<u64>) -> Vec<Range<u64>>) {
        let moved = self.layout.differences(&layout).chain(layout.unplaced.iter().cloned());
        for part in moved.chain(layout.gaps().flat_map(data_in)) {
            self.due.insert_range(blocks(part));
        }
        self.layout = layout;
    }

    /// The file's stamp has shown that nothing changed under the last read.
    pub fn confirm(&mut self) {
        self.once_read.clear();
    }

    pub fn needs_explaining(&self) -> bool {
        !self.unexplained.is_empty()
    }

    /// The offset of a difference that nothing since the read has accounted for either. The copy is compared in
    /// pieces of `grain` bytes.
    pub fn first_miss(&self, grain: u64) -> Option<u64> {
        let mut starts = self.unexplained.iter().map(|block| u64::from(block) * BLOCK as u64 / grain * grain);
        starts.find(|&start| !touches(&self.due, start..start + grain))
    }

    /// The source has `size`, and the target `target_size`.
    pub fn begin(mut self: Box<Self>, size: u64, target_size: u64, reads_all: bool) -> Reading {
        // Truncation may have cut the target's last block.
        self.due.insert_range(blocks(size.min(target_size).saturating_sub(1)..size));
        let all = blocks(0..size);
        let mut scope = &self.due | &self.once_read;
        scope.remove_range(all.end..);
        let scope = (!reads_all && scope.len() < all.len() as u64).then_some(scope);
        Reading { file: self, scope, differing: RoaringBitmap::new() }
    }
}

impl Reading {
    pub fn is_partial(&self) -> bool {
        self.scope.is_some()
    }

    /// Asks the disk for the pieces that a partial reading covers. Reading ahead of scattered ones would fetch far
    /// more than they hold.
    pub fn prefetch(&self, node: &Node, grain: u64) {
        let _ = fadvise(&node.fd, 0, None, Advice::Random);
        for block in self.scope.iter().flatten().take(PREFETCHED_BLOCKS) {
            let start = u64::from(block) * BLOCK as u64 / grain * grain;
            let _ = fadvise(&node.fd, start, NonZeroU64::new(grain), Advice::WillNeed);
        }
    }

    /// Notes that the file has come to rest. Returns whether it had done so before the trace was last taken, so that this
    /// reading covers every write.
    pub fn settle(&mut self, stamp: Stamp) -> bool {
        self.file.settled.replace(stamp) == Some(stamp)
    }

    pub fn covers(&self, piece: Range<u64>) -> bool {
        self.scope.as_ref().is_none_or(|scope| touches(scope, piece))
    }

    /// A write to any block of a piece explains all of it.
    pub fn note_differing_piece(&mut self, piece: Range<u64>) {
        let due = Vec::from_iter(self.file.due.range(blocks(piece.clone())));
        match due.is_empty() {
            true => self.differing.extend(blocks(piece)),
            false => self.differing.extend(due),
        }
    }

    /// The first segment from `index` on in which a partial reading has something to read.
    pub fn next_segment(&self, index: u64) -> Option<u64> {
        let block = self.scope.as_ref()?.range(first_block(index)..).next()?;
        Some(u64::from(block) / BLOCKS_PER_SEGMENT as u64)
    }

    pub fn to_read(&self, index: u64) -> u32 {
        self.scope.as_ref().map_or(u32::MAX, |scope| mask(scope, index))
    }

    pub fn due(&self, index: u64) -> u32 {
        mask(&self.file.due, index)
    }

    pub fn note_differing(&mut self, index: u64, mask: u32) {
        self.differing
            .extend((0..u32::BITS).filter(|bit| mask >> bit & 1 == 1).map(|bit| first_block(index) + bit));
    }

    pub fn end(self, is_finished: bool) -> Box<TrackedFile> {
        let Self { mut file, differing, .. } = self;
        file.unexplained = &differing - &file.due;
        if is_finished {
            file.once_read = std::mem::take(&mut file.due);
        }
        file.once_read |= differing;
        file
    }
}

fn blocks(bytes: Range<u64>) -> Range<u32> {
    let [start, end] = [bytes.start, bytes.end].map(|offset| offset.min(LARGEST_FILE));
    (start / BLOCK as u64) as u32..end.div_ceil(BLOCK as u64) as u32
}

fn first_block(segment: u64) -> u32 {
    (segment * BLOCKS_PER_SEGMENT as u64) as u32
}

fn mask(blocks: &RoaringBitmap, segment: u64) -> u32 {
    let first = first_block(segment);
    blocks.range(first..first + BLOCKS_PER_SEGMENT as u32).fold(0, |mask, block| mask | 1 << (block - first))
}

fn touches(set: &RoaringBitmap, bytes: Range<u64>) -> bool {
    set.range_cardinality(blocks(bytes)) > 0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::Extent;

    const SIZE: u64 = 8 * BLOCK as u64;

    /// Blocks 0 to 3 and 7 are written, and the others are a hole.
    fn layout() -> Layout {
        let extent = |first: u64, count: u64| {
            let [logical, len] = [first, count].map(|blocks| blocks * BLOCK as u64);
            Extent { logical, physical: logical, len, flags: 0 }
        };
        Layout { extents: vec![extent(0, 4), extent(7, 1)], unplaced: Vec::new() }
    }

    /// Returns the blocks that the pass read.
    fn pass(file: &mut Box<TrackedFile>, stale: Range<u64>, differing: u32) -> u8 {
        file.note_layout(layout(), |_| Vec::from_iter(Some(stale.clone())));
        let taken = std::mem::replace(file, TrackedFile::new(file.id, 0).into());
        let mut reading = taken.begin(SIZE, SIZE, false);
        let read = reading.to_read(0);
        reading.note_differing(0, differing);
        *file = reading.end(true);
        read as u8
    }

    #[test]
    fn a_block_is_read_until_two_readings_agree_and_so_is_data_where_the_source_has_a_hole() {
        let file = &mut TrackedFile::new(FileId { device: 1, inode: 1 }, SIZE).into();
        let passes = [0xff, 0b10, 0, 0].map(|differing| pass(file, 0..0, differing));
        assert_eq!(passes, [0xff, 0xff, 0b1000_0010, 0b1000_0000]);
        assert_eq!(pass(file, 5 * BLOCK as u64..6 * BLOCK as u64, 0), 0b1010_0000);
    }

    #[test]
    fn a_piece_that_differs_is_a_miss_only_if_none_of_its_blocks_was_due() {
        const PIECE: u64 = 2 * BLOCK as u64;
        let mut file = TrackedFile::new(FileId { device: 1, inode: 1 }, SIZE).into();
        pass(&mut file, 0..0, 0);
        file.due.insert(1);
        let mut reading = file.begin(SIZE, SIZE, true);
        [0..PIECE, PIECE..2 * PIECE].into_iter().for_each(|piece| reading.note_differing_piece(piece));
        let mut file = reading.end(true);
        assert_eq!(file.first_miss(PIECE), Some(PIECE));
        file.due.insert(3);
        assert_eq!(file.first_miss(PIECE), None);
    }
}

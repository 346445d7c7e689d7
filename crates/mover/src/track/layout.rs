//! Where a file's data lies on its device.

use std::ops::Range;
use std::os::fd::AsFd;

use crate::sys::{self, Extent};

/// The flags `LAST`, `MERGED` and `SHARED` leave an extent's bytes where it says they are.
const PLAIN: u32 = 0x1 | 0x1000 | sys::SHARED;
const UNWRITTEN: u32 = 0x800;

#[derive(Default)]
pub struct Layout {
    /// The written extents, in order. What lies between them reads as zeros, unless it is unplaced.
    pub extents: Vec<Extent>,
    /// Data that is only in memory so far, is held in the inode, or is encoded.
    pub unplaced: Vec<Range<u64>>,
}

impl Layout {
    pub fn of(file: impl AsFd) -> std::io::Result<Self> {
        let (mut layout, mut next) = (Self::default(), 0);
        loop {
            let found = sys::extents_from(&file, next)?;
            let Some(end) = found.last().map(Extent::end).filter(|end| *end > next) else {
                return Ok(layout);
            };
            // An extent that has grown meanwhile may reach back into one that is already listed.
            for extent in found.iter().filter_map(|extent| extent.from(next)) {
                match extent.flags & !PLAIN {
                    0 => layout.extents.push(extent),
                    UNWRITTEN => {}
                    _ => layout.unplaced.push(extent.logical..extent.end()),
                }
            }
            next = end;
        }
    }

    /// The parts of the file that lie elsewhere in `other`, or that only one of the two has.
    pub fn differences(&self, other: &Self) -> impl Iterator<Item = Range<u64>> {
        let mut next = 0;
        let pieces = std::iter::from_fn(move || {
            let ((own, own_end), (theirs, their_end)) = (self.at(next), other.at(next));
            let piece = next..own_end.min(their_end);
            next = piece.end;
            (!piece.is_empty()).then_some((own != theirs).then_some(piece))
        });
        pieces.flatten()
    }

    /// The parts that no written extent covers.
    pub fn gaps(&self) -> impl Iterator<Item = Range<u64>> {
        let starts = [0].into_iter().chain(self.extents.iter().map(Extent::end));
        let ends = self.extents.iter().map(|extent| extent.logical).chain([u64::MAX]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty())
    }

    /// Where this byte lies, and up to where the file goes on in the same way.
    fn at(&self, offset: u64) -> (Option<u64>, u64) {
        match self.extents.get(self.extents.partition_point(|extent| extent.end() <= offset)) {
            Some(extent) if extent.logical <= offset => {
                (Some(extent.physical + offset - extent.logical), extent.end())
            }
            next => (None, next.map_or(u64::MAX, |extent| extent.logical)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(extents: &[(u64, u64, u64)]) -> Layout {
        let extents =
            extents.iter().map(|&(logical, physical, len)| Extent { logical, physical, len, flags: 0 });
        Layout { extents: extents.collect(), unplaced: Vec::new() }
    }

    #[test]
    fn extents_that_are_only_split_or_joined_do_not_differ() {
        let (whole, split) = (layout(&[(0, 100, 10)]), layout(&[(0, 100, 4), (4, 104, 6)]));
        assert_eq!(whole.differences(&split).count(), 0);
        let changed = layout(&[(0, 100, 2), (4, 500, 2), (6, 106, 6)]);
        assert_eq!(Vec::from_iter(whole.differences(&changed)), [2..4, 4..6, 10..12]);
        assert_eq!(Vec::from_iter(changed.gaps()), [2..4, 12..u64::MAX]);
    }
}

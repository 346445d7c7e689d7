//! Tells which parts of a changed block the target already has, so that one page of a database does not drag its
//! three neighbours along.
//!
//! A mark is a hash of one part together with its block's digest. So it says something only of a block that has this
//! digest, and one that has grown stale matches nothing.

use std::collections::BTreeMap;

use crate::digest::{BLOCK, BLOCKS_PER_SEGMENT, Digest, Hasher, PAGE, PART};

const PARTS: usize = BLOCK / PART;
/// The bits of a block's first part among its pages.
const PAGES_OF_PART: u8 = (1 << (PART / PAGE)) - 1;

/// The marks of one file, by segment.
pub type FileMarks = BTreeMap<u64, Box<SegmentMarks>>;
pub type SegmentMarks = [BlockMarks; BLOCKS_PER_SEGMENT];

#[derive(Clone, Copy, Default, PartialEq)]
pub struct BlockMarks([u64; PARTS]);

/// The digests of those parts of a block that differ.
pub struct Changes([Option<Digest>; PARTS]);

impl BlockMarks {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Takes the marks of `data`, whose digest is `new`, and compares it with the block whose digest is `old`.
    pub fn update(&mut self, hasher: &Hasher, data: &[u8], old: &Digest, new: &Digest) -> Changes {
        Changes(std::array::from_fn(|index| {
            let part = hasher.block(data.chunks(PART).nth(index).unwrap_or_default(), 0);
            let before = std::mem::replace(&mut self.0[index], hasher.mark(index, &part, new));
            (before != hasher.mark(index, &part, old)).then_some(part)
        }))
    }
}

impl Changes {
    pub fn spares_any(&self) -> bool {
        self.0.contains(&None)
    }

    /// A bit for each page of the block.
    pub fn pages(&self) -> u8 {
        self.parts().fold(0, |pages, (start, _)| pages | PAGES_OF_PART << (start / PAGE))
    }

    /// Each part's offset in the block, and its digest.
    pub fn parts(&self) -> impl Iterator<Item = (usize, Digest)> {
        (0..BLOCK).step_by(PART).zip(self.0).filter_map(|(start, digest)| Some((start, digest?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed_pages(marks: &mut BlockMarks, old: &[u8], new: &[u8]) -> u8 {
        let hasher = Hasher::new(&crate::Key::parse(&[7; 32]).unwrap());
        marks.update(&hasher, new, &hasher.block(old, 0xff), &hasher.block(new, 0xff)).pages()
    }

    fn block(parts: [u8; PARTS]) -> Vec<u8> {
        parts.map(|byte| [byte; PART]).concat()
    }

    #[test]
    fn a_part_is_spared_only_where_the_marked_block_has_it() {
        let marks = &mut BlockMarks::default();
        let [first, second, swapped] = [[1, 2, 3, 4], [1, 9, 3, 4], [9, 1, 3, 4]].map(block);
        assert_eq!(changed_pages(marks, &[], &first), 0xff);
        assert_eq!(changed_pages(marks, &first, &second), 0b0000_1100);
        assert_eq!(changed_pages(marks, &second, &swapped), 0b0000_1111);
        // The target has come to hold another block than the marked one.
        assert_eq!(changed_pages(marks, &first, &second), 0xff);
    }
}

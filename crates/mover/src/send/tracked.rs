//! The sender's model, as the tracker sees it.

use std::ops::Range;

use super::content::Segments;
use super::model::{FileRef, Model};
use crate::digest::{BLOCK, BLOCKS_PER_SEGMENT, Digest, PAGE, SEGMENT};
use crate::track::{Copies, Layout, TrackedFile};

impl Copies for Model {
    type Key = FileRef;

    fn path_of(&self, file: &FileRef) -> Vec<u8> {
        self.path(file.dir, &file.name)
    }

    fn slot_of(&mut self, file: &FileRef) -> &mut Option<Box<TrackedFile>> {
        &mut self[file.id].tracked
    }

    fn slots(&mut self) -> impl Iterator<Item = &mut Option<Box<TrackedFile>>> {
        self.tracked_files()
    }

    fn grain_of(&self, _: &FileRef) -> u64 {
        BLOCK as u64
    }

    fn place(&mut self, file: &FileRef, mut tracked: Box<TrackedFile>, layout: Layout) {
        let (walk, replica) = (self.walk, &mut self[file.id]);
        let digests = replica.content.take();
        tracked.note_layout(layout, |gap| blocks_with_data(&digests, gap));
        tracked.walk = walk;
        (replica.tracked, replica.content) = (Some(tracked), digests.into());
    }
}

/// The blocks of the target that have data in this part of the file.
fn blocks_with_data(target: &Segments, part: Range<u64>) -> Vec<Range<u64>> {
    let segments = target.range(part.start / SEGMENT as u64..part.end.div_ceil(SEGMENT as u64));
    let blocks = segments.flat_map(|(index, digests)| (index * BLOCKS_PER_SEGMENT as u64..).zip(digests));
    let found = blocks.filter(|(block, digest)| has_data_in(*block, digest, &part));
    found.map(|(block, _)| block * BLOCK as u64..(block + 1) * BLOCK as u64).collect()
}

fn has_data_in(block: u64, digest: &Digest, part: &Range<u64>) -> bool {
    let is_in_part = |page: u64| {
        let start = block * BLOCK as u64 + page * PAGE as u64;
        digest.pages >> page & 1 == 1 && start < part.end && start + PAGE as u64 > part.start
    };
    !digest.reads_as(&Digest::HOLE) && (0..(BLOCK / PAGE) as u64).any(is_in_part)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digest::Hasher;

    #[test]
    fn only_a_block_with_a_page_of_data_in_the_part_counts() {
        let mut digests = [Digest::HOLE; 8];
        digests[5] = Hasher::new(&crate::Key::parse(&[7; 32]).unwrap()).block(b"punched out since", 1);
        let (target, start) = (Segments::from([(0, digests.into())]), 5 * BLOCK as u64);
        assert_eq!(blocks_with_data(&target, 0..u64::MAX), Vec::from_iter(Some(start..start + BLOCK as u64)));
        assert_eq!(blocks_with_data(&target, start + PAGE as u64..u64::MAX), []);
    }
}

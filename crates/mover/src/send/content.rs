//! The digests of a file's blocks on the target.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::digest::{BLOCK, BLOCKS_PER_SEGMENT, Digest, PAGE, SEGMENT};

/// By segment. A segment or block that is absent is a hole, so a sparse file costs only its data.
pub type Segments = BTreeMap<u64, Box<[Digest]>>;

/// `Segments` at rest, in the least memory for the many small files.
#[derive(Serialize, Deserialize)]
pub enum Content {
    /// The file is a clone or a seed, and has not been hashed. It has about this much data.
    Unknown(u64),
    /// Also what a special file is made from.
    Block(Digest),
    Segment(Box<[Digest]>),
    #[allow(clippy::box_collection, reason = "keeps every inode's record small")]
    Segments(Box<Segments>),
}

impl Default for Content {
    fn default() -> Self {
        Self::Block(Digest::HOLE)
    }
}

impl Content {
    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Unknown(_))
    }

    /// In whole pages.
    pub fn data_bytes(&self) -> u64 {
        match self {
            Self::Unknown(bytes) => bytes.next_multiple_of(PAGE as u64),
            Self::Block(digest) => data_bytes(&[*digest]),
            Self::Segment(digests) => data_bytes(digests),
            Self::Segments(segments) => segments.values().map(|digests| data_bytes(digests)).sum(),
        }
    }

    pub fn take(&mut self) -> Segments {
        match std::mem::take(self) {
            Self::Unknown(_) | Self::Block(Digest::HOLE) => Segments::new(),
            Self::Block(digest) => Segments::from([(0, [digest].into())]),
            Self::Segment(digests) => Segments::from([(0, digests)]),
            Self::Segments(segments) => *segments,
        }
    }
}

impl From<Segments> for Content {
    fn from(mut segments: Segments) -> Self {
        if segments.last_key_value().is_some_and(|(&last, _)| last > 0) {
            return Self::Segments(Box::new(segments));
        }
        match segments.remove(&0) {
            None => Self::default(),
            Some(digests) if digests.len() == 1 => Self::Block(digests[0]),
            Some(digests) => Self::Segment(digests),
        }
    }
}

/// Records that the file was shortened to `size`.
pub fn truncate(segments: &mut Segments, size: u64) {
    segments.split_off(&size.div_ceil(SEGMENT as u64));
    let rest = (size % SEGMENT as u64) as usize;
    if let Some(digests) = segments.get_mut(&(size / SEGMENT as u64)) {
        *digests = digests[..digests.len().min(rest.div_ceil(BLOCK))].into();
        if !rest.is_multiple_of(BLOCK)
            && let Some(cut) = digests.get_mut(rest / BLOCK)
        {
            *cut = Digest::UNKNOWN;
        }
    }
}

pub fn data_bytes(digests: &[Digest]) -> u64 {
    digests.iter().map(|digest| u64::from(digest.pages.count_ones()) * PAGE as u64).sum()
}

pub fn block(digests: &[Digest], index: usize) -> Digest {
    digests.get(index).copied().unwrap_or(Digest::HOLE)
}

pub fn read_alike(one: &[Digest], other: &[Digest]) -> bool {
    (0..BLOCKS_PER_SEGMENT).all(|index| block(one, index).reads_as(&block(other, index)))
}

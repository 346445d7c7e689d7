//! How files are cut up, and how their pieces are compared.

use serde::{Deserialize, Serialize};

use crate::Key;

/// The unit in which holes are kept.
pub const PAGE: usize = 4096;
/// The unit that is hashed and sent: eight pages.
pub const BLOCK: usize = 8 * PAGE;
/// The unit that is sent of a file whose writes are tracked. It is the page of most databases.
pub const PART: usize = 2 * PAGE;
/// The unit of work for one thread.
pub const SEGMENT: usize = BLOCKS_PER_SEGMENT * BLOCK;
pub const BLOCKS_PER_SEGMENT: usize = 32;

/// 120 bits of keyed BLAKE3, and for a block, which of its pages are not holes.
///
/// Trailing zeros are not hashed, so a block's digest stays true when its file is extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    hash: [u8; 15],
    pub pages: u8,
}

impl Digest {
    pub const HOLE: Self = Self { hash: [0; 15], pages: 0 };
    /// Equals the digest of nothing real, so what it stands for is sent again.
    pub const UNKNOWN: Self = Self { hash: [0xff; 15], pages: 0xff };

    /// Whether both read as the same bytes. File systems differ in what they keep as a hole.
    pub fn reads_as(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

/// Keyed by the move's secret, so that no workload can prepare a collision.
#[derive(Clone, Copy)]
pub struct Hasher([u8; 32]);

impl Hasher {
    pub fn new(key: &Key) -> Self {
        Self(key.derive("drover-mover 1 digests"))
    }

    pub fn block(&self, data: &[u8], pages: u8) -> Digest {
        match without_trailing_zeros(data) {
            [] => Digest { pages, ..Digest::HOLE },
            data => Digest { pages, ..self.bytes(data) },
        }
    }

    /// Stands for a block having this part at this place.
    pub(crate) fn mark(&self, place: usize, part: &Digest, block: &Digest) -> u64 {
        let mut input = [place as u8; 31];
        input[..15].copy_from_slice(&part.hash);
        input[15..30].copy_from_slice(&block.hash);
        u64::from_le_bytes(self.bytes(&input).hash.as_chunks().0[0])
    }

    pub(crate) fn value(&self, value: &impl Serialize) -> Digest {
        self.bytes(&postcard::to_stdvec(value).expect("plain data can be encoded"))
    }

    fn bytes(&self, data: &[u8]) -> Digest {
        let mut hash = [0; 15];
        hash.copy_from_slice(&blake3::keyed_hash(&self.0, data).as_bytes()[..15]);
        Digest { hash, pages: 0 }
    }
}

fn without_trailing_zeros(mut data: &[u8]) -> &[u8] {
    while let Some((rest, last)) = data.split_last_chunk::<64>()
        && *last == [0; 64]
    {
        data = rest;
    }
    while let [rest @ .., 0] = data {
        data = rest;
    }
    data
}

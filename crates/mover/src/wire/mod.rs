//! What crosses the connection. Decoding checks all that can be checked without the disk.

mod extras;
mod frame;
mod values;

use serde::{Deserialize, Serialize};

pub use extras::Extras;
pub use frame::{Frame, Header, Inflater, MAX_FILES, MAX_FRAME};
pub use values::{FileId, Kind, MAX_PATH, MAX_XATTR_BYTES, Meta, RelPath, Space, Special, Xattrs};

use crate::digest::{BLOCK, BLOCKS_PER_SEGMENT, Digest, PART, SEGMENT};
use crate::error::{Error, Result};
use crate::events::FailureKind;

pub const VERSION: u32 = 4;
/// The most segments that one `Op::Hash` covers.
pub const HASH_SEGMENTS: u64 = 16;

/// The most that a receiver keeps for the next sender. It is enough for a volume of about 2 TiB.
pub const MAX_DEPOSIT: usize = 1 << 30;

/// Names the state of the target at a commit.
pub type Checkpoint = [u8; 16];

/// From the sender. A frame holds any number of these. A standby's journal stores them, so new ones go at the end.
#[derive(Debug, Serialize, Deserialize)]
pub enum Op<'a> {
    /// Starts every pass. Answered by `Welcome`.
    Hello {
        version: u32,
    },
    /// Answered by any number of `Listing` and `Shared`, and then `Listed`.
    List,
    /// Answered, with its neighbours, by `Hashes`.
    Hash {
        #[serde(borrow)]
        path: RelPath<'a>,
        tag: u32,
        first_segment: u64,
        uncached: bool,
    },

    MakeDir {
        path: RelPath<'a>,
    },
    MakeSpecial {
        path: RelPath<'a>,
        special: Special,
    },
    Link {
        path: RelPath<'a>,
        existing: RelPath<'a>,
    },
    /// Removes one name, or one empty folder.
    Remove {
        path: RelPath<'a>,
    },
    SetMeta {
        path: RelPath<'a>,
        meta: Meta,
    },

    /// Gives a regular file this length, and makes it the subject of what follows in the frame.
    Open {
        path: RelPath<'a>,
        create: bool,
        size: u64,
        /// A file takes this flag only while it is empty, so it cannot wait for the other metadata.
        no_cow: bool,
    },
    Write {
        offset: u64,
        #[serde(with = "serde_bytes")]
        data: &'a [u8],
    },
    Punch {
        offset: u64,
        len: u64,
    },
    /// Reads blocks back from the file, and fails unless they have these digests.
    Verify {
        offset: u64,
        digests: Vec<Digest>,
    },
    Finish {
        meta: Meta,
    },

    /// Puts all that went before on disk. Answered by `Committed`.
    Commit {
        checkpoint: Checkpoint,
        /// Also walk the target, and give its `Census`.
        census: bool,
    },
    /// Must directly follow the commit that it names. Answered by `Sealed`.
    Seal {
        checkpoint: Checkpoint,
    },

    /// Asks whether this lent folder's files can be cloned. If not, it is `Taken::Refused`.
    CanClone {
        lent: u8,
    },
    /// Makes the open file share all blocks of a lent one, or is `Taken::Refused`.
    Clone {
        lent: u8,
        tag: u32,
    },
    /// Copies these pages of a segment from a lent file to the open one, and reads them back.
    Fetch {
        lent: u8,
        tag: u32,
        segment: u64,
        pages: [u8; BLOCKS_PER_SEGMENT],
    },

    /// Adds to what the receiver keeps for the next sender, until the target changes or is committed again.
    /// An empty part completes it, and is answered by `Deposited`.
    Deposit {
        #[serde(with = "serde_bytes")]
        part: &'a [u8],
    },
    /// Answered by `Recalled` parts, of which the last is empty.
    Recall,

    /// Gives an entry, with all that is below it, a name that is free.
    Rename {
        from: RelPath<'a>,
        to: RelPath<'a>,
    },
    /// Reads one part of a block back from the file, and fails unless it has this digest.
    VerifyPart {
        offset: u64,
        digest: Digest,
    },
}

impl<'a> Op<'a> {
    pub fn encode(&self, out: &mut Vec<u8>) {
        postcard::to_io(self, out).expect("plain data can be encoded");
    }

    /// Takes the next operation off the front of a frame.
    pub fn decode(input: &mut &'a [u8]) -> Result<Self> {
        let (op, rest) = postcard::take_from_bytes::<Self>(input).map_err(Error::protocol)?;
        *input = rest;
        op.check()?;
        Ok(op)
    }

    /// Whether it may run beside other frames. These never remove or replace a name, so what one
    /// thread has checked about a path cannot be changed by another.
    pub fn is_concurrent(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Hash { .. }
                | Open { .. }
                | Write { .. }
                | Punch { .. }
                | Verify { .. }
                | VerifyPart { .. }
                | Finish { .. }
                | Clone { .. }
                | Fetch { .. }
        )
    }

    /// Whether it is part of a change to a folder, and needs nothing but its frame.
    pub fn can_be_journalled(&self) -> bool {
        use Op::*;
        matches!(
            self,
            MakeDir { .. }
                | MakeSpecial { .. }
                | Link { .. }
                | Remove { .. }
                | Rename { .. }
                | SetMeta { .. }
                | Open { .. }
                | Write { .. }
                | Punch { .. }
                | Verify { .. }
                | VerifyPart { .. }
                | Finish { .. }
        )
    }

    fn check(&self) -> Result<()> {
        let in_range = |offset: u64, len: u64, max_len: u64| {
            if len <= max_len && offset <= i64::MAX as u64 - len {
                Ok(())
            } else {
                Err(Error::protocol(format!("an oversized range of {len} bytes at {offset}")))
            }
        };
        let segment = SEGMENT as u64;
        match self {
            Self::Hello { .. } | Self::List | Self::Commit { .. } | Self::Seal { .. } => Ok(()),
            Self::CanClone { .. } | Self::Clone { .. } | Self::Deposit { .. } | Self::Recall => Ok(()),
            Self::Fetch { segment: index, .. } => in_range(index.saturating_mul(segment), segment, segment),
            Self::MakeDir { path } | Self::Remove { path } => path.check(),
            Self::MakeSpecial { path, special } => path.check().and(special.check()),
            Self::Link { path, existing } => path.check().and(existing.check()),
            Self::Rename { from, to } => from.check().and(to.check()),
            Self::SetMeta { path, meta } if path.0.is_empty() => meta.check(),
            Self::SetMeta { path, meta } => path.check().and(meta.check()),
            Self::Finish { meta } => meta.check(),
            Self::Hash { path, first_segment, .. } => {
                path.check().and(in_range(first_segment.saturating_mul(segment), 0, 0))
            }
            Self::Open { path, size, .. } => path.check().and(in_range(0, *size, i64::MAX as u64)),
            Self::Write { offset, data } => in_range(*offset, data.len() as u64, segment),
            Self::Punch { offset, len } => in_range(*offset, *len, segment),
            Self::VerifyPart { offset, .. } => in_range(*offset, PART as u64, segment),
            Self::Verify { offset, digests } => {
                in_range(*offset, digests.len() as u64 * BLOCK as u64, segment)
            }
        }
    }
}

/// From the receiver, one to a frame.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// Ends the connection.
    Failed {
        kind: FailureKind,
        message: String,
    },
    Welcome(Welcome),
    /// Some entries of the folder with this number. The top folder is 0, and comes as `.` in itself.
    Listing {
        dir: u32,
        entries: Vec<Listed>,
    },
    /// Listed inodes that also have a name outside the folder, and so must not be changed.
    Shared(Vec<FileId>),
    Listed,
    Hashes(Vec<Hashes>),
    /// Bytes a second at which frames have lately come in.
    LinkRate(u64),
    Committed {
        space: Space,
        census: Option<u64>,
    },
    Sealed,
    Taken(Vec<Taken>),
    Deposited,
    Recalled(#[serde(with = "serde_bytes")] Vec<u8>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Welcome {
    /// That of the last commit, if nothing has been changed since.
    pub checkpoint: Option<Checkpoint>,
    pub machine: Option<String>,
    /// The top folder, or the device.
    pub root: FileId,
    pub keeps: Extras,
    /// Present if the target is a device.
    pub device_bytes: Option<u64>,
}

/// What came of an operation on a lent file.
#[derive(Debug, Serialize, Deserialize)]
pub enum Taken {
    /// The digests are of what the target's file holds.
    Fetched {
        tag: u32,
        segment: u64,
        digests: Box<[Digest]>,
    },
    Refused {
        tag: u32,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    #[serde(with = "serde_bytes")]
    pub name: Vec<u8>,
    pub kind: Kind,
    pub id: FileId,
    pub links: u64,
    pub size: u64,
    /// The part of `size` that is not holes.
    pub data: u64,
    pub meta: Digest,
    pub special: Digest,
    pub no_cow: bool,
    /// For a folder, the number under which its entries come.
    pub dir: u32,
}

/// The digests of those segments, in the range asked for, that hold data.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hashes {
    pub tag: u32,
    pub first_segment: u64,
    /// Past the range asked for, if a hole follows it.
    pub end_segment: u64,
    pub segments: Vec<(u64, Box<[Digest]>)>,
}

impl Reply {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("plain data can be encoded")
    }

    pub fn decode(payload: &[u8]) -> Result<Self> {
        postcard::from_bytes(payload).map_err(Error::protocol)
    }
}

//! What the engine and a capturing mover say to each other. Each message follows its length.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::archive::{Entry, Inode};
use crate::events::{Failure, Packed, Progress};

/// The SHA-256 of a piece of a file, which is also restic's name for it.
pub type PieceId = [u8; 32];

/// No piece is longer.
pub const MAX_PIECE_BYTES: usize = crate::digest::SEGMENT;
/// Any text, such as a shell's complaint, reads as a length above this.
const MAX_MESSAGE_BYTES: usize = 128 << 20;

#[derive(Serialize, Deserialize)]
pub enum Order {
    Pass(PassKind),
    /// Answers the oldest offer that has no answer yet.
    Wanted(Vec<bool>),
    Deliver,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum PassKind {
    First,
    CatchUp,
    /// The writers are frozen, so the pass waits for nothing but the node's own disk.
    Paused,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Progress(Progress),
    Offer(Vec<PieceId>),
    Pieces(Vec<Piece>),
    Passed(Passed),
    /// The next entries, depth first and by name.
    Listed(Vec<Captured>),
    /// The next bytes of a compressed tar.
    Tar(#[serde(with = "serde_bytes")] Vec<u8>),
    Delivered(Packed),
    Failed(Failure),
}

#[derive(Serialize, Deserialize)]
pub struct Piece {
    /// One zstd frame.
    #[serde(with = "serde_bytes")]
    pub compressed: Vec<u8>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Passed {
    /// Every entry is proven to be as the pass before found it, so both show one moment.
    pub is_unchanged: bool,
    /// Something wrote to the folder during the pass.
    pub was_written: bool,
    /// File data that was read.
    pub bytes_read: u64,
    /// Why files were read in full, although their writes were to be tracked.
    pub untracked: Option<String>,
}

/// One name in the folder. Every name of a hard-linked file has all of its content.
#[derive(Serialize, Deserialize)]
pub struct Captured {
    pub entry: Entry,
    pub inode: Option<Inode>,
    /// A file's bytes in order, with its holes as zeros.
    pub pieces: Vec<PieceId>,
}

pub fn piece_id(bytes: &[u8]) -> PieceId {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().as_chunks().0[0]
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_extend(message, vec![0; 4]).expect("plain data can be encoded");
    let len = bytes.len() as u32 - 4;
    bytes[..4].copy_from_slice(&len.to_be_bytes());
    bytes
}

/// The length of the message after this header, if it is a header.
pub fn length(header: [u8; 4]) -> Option<usize> {
    Some(u32::from_be_bytes(header) as usize).filter(|len| *len <= MAX_MESSAGE_BYTES)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

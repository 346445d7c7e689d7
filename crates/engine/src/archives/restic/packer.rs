//! Adds blobs to a repository. rustic's own packer is private, and its archiver must read every byte of a changed
//! file, where a mover sends only the pieces that are new.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use drover_model::{Problem, Reason};
use drover_mover::capture::messages::{MAX_PIECE_BYTES, Piece, PieceId, piece_id};
use rustic_core::{FileType, Id};
use serde::Serialize;

use super::{
    Repository,
    cipher::compress,
    files::{PACKS, id_of},
    index::Index,
};
use crate::{Result, access::lock};

const DATA_PACK_BYTES: usize = 16 << 20;
/// A reader holds some of these in memory whole.
const TREE_PACK_BYTES: usize = 4 << 20;
const BLOBS_IN_A_PACK: usize = 10_000;
/// An index file is written after so many blobs, so that an archive which breaks off need not send those again.
const BLOBS_IN_AN_INDEX: usize = 20_000;

/// Any thread may use it. All but `wanted` block.
pub(in crate::archives) struct Packer {
    repository: Arc<Repository>,
    index: Index,
    /// The start of the id of each blob that has been asked for. The read-back finds any that never came.
    promised: Mutex<HashSet<(u64, u32, bool)>>,
    data: Mutex<Pack>,
    trees: Mutex<Pack>,
    unindexed: Mutex<Vec<IndexedPack>>,
    written_bytes: AtomicU64,
}

#[derive(Default)]
struct Pack {
    bytes: Vec<u8>,
    header: Vec<u8>,
    blobs: Vec<IndexedBlob>,
}

#[derive(Serialize)]
struct IndexedPack {
    id: Id,
    blobs: Vec<IndexedBlob>,
}

#[derive(Serialize)]
struct IndexedBlob {
    id: Id,
    r#type: &'static str,
    offset: u32,
    length: u32,
    uncompressed_length: u32,
}

impl Packer {
    pub(in crate::archives) fn new(repository: Arc<Repository>) -> Result<Self> {
        let (index, (promised, data, trees, unindexed, written_bytes)) =
            (Index::load(&repository)?, Default::default());
        Ok(Self { repository, index, promised, data, trees, unindexed, written_bytes })
    }

    /// Says which of these pieces the repository lacks. Whoever is told so must send them.
    pub(in crate::archives) fn wanted(&self, pieces: &[PieceId]) -> Vec<bool> {
        pieces.iter().map(|id| self.promise(id, false)).collect()
    }

    fn promise(&self, id: &PieceId, is_tree: bool) -> bool {
        let start =
            (u64::from_le_bytes(id.as_chunks().0[0]), u32::from_le_bytes(id.as_chunks().0[2]), is_tree);
        !self.index.has_sound(&Id::new(*id), is_tree) && lock(&self.promised).insert(start)
    }

    /// Each is stored under the hash that it really has, whatever a node has said. Returns the bytes that they take.
    pub(in crate::archives) fn add_pieces(&self, pieces: &[Piece]) -> Result<u64> {
        let damaged = |cause| {
            crate::error::failed(
                Reason::MoverFailed,
                "read what the mover sent",
                &format!("{cause}"),
                "Retry.",
            )
        };
        let (mut plain, mut total) = (Vec::with_capacity(MAX_PIECE_BYTES), 0);
        let mut decompressor = zstd::bulk::Decompressor::new().map_err(damaged)?;
        for Piece { compressed } in pieces {
            let len = decompressor.decompress_to_buffer(compressed, &mut plain).map_err(damaged)?;
            total += self.add(piece_id(&plain), false, len, compressed)?;
        }
        Ok(total)
    }

    pub(super) fn add_tree(&self, text: &[u8]) -> Result<Id> {
        let id = piece_id(text);
        if self.promise(&id, true) {
            self.add(id, true, text.len(), &compress(text))?;
        }
        Ok(Id::new(id))
    }

    fn add(&self, id: PieceId, is_tree: bool, plain_length: usize, compressed: &[u8]) -> Result<u64> {
        let sealed = self.repository.cipher.seal(compressed);
        let Ok(uncompressed_length @ 1..) = u32::try_from(plain_length) else {
            let message = "A folder's listing is over 4 GiB, or a piece is empty.";
            return Err(Problem::new(Reason::Invalid, message, "Exclude that folder, or use a store's URL."));
        };
        let (open, limit, r#type, code) = match is_tree {
            true => (&self.trees, TREE_PACK_BYTES, "tree", 3),
            false => (&self.data, DATA_PACK_BYTES, "data", 2),
        };
        let mut pack = lock(open);
        let (offset, length) = (pack.bytes.len() as u32, sealed.len() as u32);
        pack.blobs.push(IndexedBlob { id: Id::new(id), r#type, offset, length, uncompressed_length });
        pack.header
            .extend([&[code][..], &length.to_le_bytes(), &uncompressed_length.to_le_bytes(), &id].concat());
        if offset == 0 {
            pack.bytes.reserve(limit + 2 * MAX_PIECE_BYTES);
        }
        pack.bytes.extend_from_slice(&sealed);
        let full = (pack.bytes.len() >= limit || pack.blobs.len() >= BLOBS_IN_A_PACK)
            .then(|| std::mem::take(&mut *pack));
        drop(pack);
        full.map_or(Ok(()), |full| self.write_pack(full)).map(|()| length.into())
    }

    fn write_pack(&self, Pack { mut bytes, header, blobs }: Pack) -> Result<()> {
        let header = self.repository.cipher.seal(&header);
        bytes.extend([&header[..], &(header.len() as u32).to_le_bytes()].concat());
        let id = self.write(PACKS, bytes)?;
        let mut unindexed = lock(&self.unindexed);
        unindexed.push(IndexedPack { id, blobs });
        let is_due = unindexed.iter().map(|pack| pack.blobs.len()).sum::<usize>() >= BLOBS_IN_AN_INDEX;
        drop(unindexed);
        if is_due { self.write_index() } else { Ok(()) }
    }

    fn write_index(&self) -> Result<()> {
        #[derive(Serialize)]
        struct IndexFile {
            packs: Vec<IndexedPack>,
        }
        let packs = std::mem::take(&mut *lock(&self.unindexed));
        if !packs.is_empty() {
            self.write(FileType::Index.dirname(), self.repository.cipher.seal_json(&IndexFile { packs }))?;
        }
        Ok(())
    }

    fn write(&self, folder: &str, bytes: Vec<u8>) -> Result<Id> {
        let (files, id) = (&self.repository.files, id_of(&bytes));
        self.written_bytes.fetch_add(bytes.len() as u64, Relaxed);
        files.wait(files.write(folder, &id, bytes.into())).map(|()| id)
    }

    /// Puts all that has been added on the store's disk and in its index. Returns how many bytes that is in all.
    pub(in crate::archives) fn flush(&self) -> Result<u64> {
        let open = [&self.data, &self.trees].map(|pack| std::mem::take(&mut *lock(pack)));
        open.into_iter().filter(|pack| !pack.blobs.is_empty()).try_for_each(|pack| self.write_pack(pack))?;
        self.write_index().map(|()| self.written_bytes.load(Relaxed))
    }
}

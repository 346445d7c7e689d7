//! Where each blob of a repository lies.

use std::{collections::HashMap, ops::Range};

use rustic_core::{
    Id,
    repofile::{BlobType, IndexFile},
};

use super::{Repository, files::PACKS};
use crate::Result;

pub(super) struct Index {
    pub packs: Vec<Id>,
    /// They are sorted by id and type.
    pub blobs: Vec<Blob>,
}

#[derive(Clone, Copy)]
pub(super) struct Blob {
    pub id: Id,
    pub is_tree: bool,
    /// An index into the packs.
    pub pack: u32,
    offset: u32,
    length: u32,
    /// It is zero if the blob is not compressed.
    pub uncompressed_length: u32,
}

impl Blob {
    /// Its sealed bytes within its pack.
    pub(super) fn range(&self) -> Range<usize> {
        self.offset as usize..self.offset as usize + self.length as usize
    }

    pub(super) fn plain_length(&self) -> u64 {
        const SEAL_BYTES: u32 = 32;
        if self.uncompressed_length > 0 {
            self.uncompressed_length
        } else {
            self.length.saturating_sub(SEAL_BYTES)
        }
        .into()
    }
}

impl Index {
    /// It leaves out the blobs of a pack that is missing or has the wrong size, so that they are stored again.
    pub(super) fn load(repository: &Repository) -> Result<Self> {
        let failed = |error: Box<_>| repository.files.explain("read the index of", &error);
        let (mut packs, mut sizes, mut blobs) = (Vec::new(), Vec::new(), Vec::new());
        for file in repository.rustic.stream_files::<IndexFile>().map_err(failed)? {
            for pack in file.map_err(failed)?.1.packs {
                blobs.extend(pack.blobs.iter().map(|blob| Blob {
                    id: *blob.id,
                    is_tree: blob.tpe == BlobType::Tree,
                    pack: packs.len() as u32,
                    offset: blob.location.offset,
                    length: blob.location.length,
                    uncompressed_length: blob.location.uncompressed_length.map_or(0, Into::into),
                }));
                sizes.push(u64::from(pack.pack_size()));
                packs.push(*pack.id);
            }
        }
        let present: HashMap<_, _> =
            repository.files.wait(repository.files.list(PACKS))?.into_iter().collect();
        let is_whole =
            Vec::from_iter(packs.iter().zip(sizes).map(|(id, size)| present.get(id) == Some(&size)));
        blobs.retain(|blob| is_whole[blob.pack as usize]);
        blobs.sort_unstable_by(|one, other| (&one.id, one.is_tree).cmp(&(&other.id, other.is_tree)));
        blobs.shrink_to_fit();
        Ok(Self { packs, blobs })
    }

    pub(super) fn find(&self, id: &Id, is_tree: bool) -> Option<&Blob> {
        let index = self.blobs.binary_search_by(|blob| (&blob.id, blob.is_tree).cmp(&(id, is_tree))).ok()?;
        Some(&self.blobs[index])
    }
}

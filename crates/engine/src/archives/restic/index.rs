//! Where each blob of a repository lies.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use rustic_core::{
    Id,
    repofile::{BlobType, IndexFile},
};

use super::{
    Repository,
    files::{PACKS, SUSPECTS},
};
use crate::Result;

pub(super) struct Index {
    pub packs: Vec<Id>,
    /// For each pack, whether it was damaged when it was last read.
    pub is_suspect: Vec<bool>,
    /// They are sorted by id and type, and then with those in suspect packs last.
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
        let suspects = repository.suspects()?;
        let is_suspect = Vec::from_iter(packs.iter().map(|id| suspects.contains(id)));
        blobs.sort_unstable_by_key(|blob| (blob.id, blob.is_tree, is_suspect[blob.pack as usize]));
        blobs.shrink_to_fit();
        Ok(Self { packs, is_suspect, blobs })
    }

    pub(super) fn find(&self, id: &Id, is_tree: bool) -> Option<&Blob> {
        let first = self.blobs.partition_point(|blob| (&blob.id, blob.is_tree) < (id, is_tree));
        self.blobs.get(first).filter(|blob| (&blob.id, blob.is_tree) == (id, is_tree))
    }

    /// Whether a new archive can rest on the blob that is stored.
    pub(super) fn has_sound(&self, id: &Id, is_tree: bool) -> bool {
        self.find(id, is_tree).is_some_and(|blob| !self.is_suspect[blob.pack as usize])
    }
}

impl Repository {
    pub(super) fn suspects(&self) -> Result<HashSet<Id>> {
        Ok(self.files.wait(self.files.list(SUSPECTS))?.into_iter().map(|(id, _)| id).collect())
    }

    /// A store that takes no writes goes without the note.
    pub(super) fn set_suspect(&self, pack: &Id, is_suspect: bool) {
        let _ = match is_suspect {
            true => self.files.wait(self.files.write(SUSPECTS, pack, Default::default())),
            false => self.files.wait(self.files.remove(SUSPECTS, pack)),
        };
    }
}

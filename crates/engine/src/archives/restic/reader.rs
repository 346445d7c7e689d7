//! Reads an archive's trees and blobs, and checks each against its id. All of it blocks.

use std::{collections::VecDeque, sync::Mutex};

use bytes::Bytes;
use drover_model::{Problem, archive::Receipt};
use rustic_core::Id;
use serde::Deserialize;

use super::{
    Repository,
    files::{PACKS, id_of},
    index::{Blob, Index},
    node::StoredNode,
    snapshots::tree_of,
};
use crate::{Result, access::lock};

/// So many packs of trees are held, since a request for each tree would be slow.
const TREE_PACKS_HELD: usize = 8;

pub(super) struct Reader<'a> {
    pub repository: &'a Repository,
    pub index: &'a Index,
    receipt: &'a Receipt,
    tree_packs: Mutex<VecDeque<(u32, Bytes)>>,
}

#[derive(Deserialize)]
struct Tree {
    nodes: Option<Vec<StoredNode>>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(repository: &'a Repository, index: &'a Index, receipt: &'a Receipt) -> Self {
        Self { repository, index, receipt, tree_packs: Mutex::default() }
    }

    pub(super) fn damaged(&self, cause: &str) -> Problem {
        let address = self.repository.files.address();
        let remedy = format!(
            "Other archives may share that data. A new one stores it again. `restic check --read-data` on {address} says how to repair it."
        );
        Problem { remedy, ..self.receipt.damaged(cause) }
    }

    pub(super) fn blob(&self, id: &Id, is_tree: bool) -> Result<&'a Blob> {
        self.index
            .find(id, is_tree)
            .ok_or_else(|| self.damaged(&format!("the blob {id} is in no whole pack")))
    }

    pub(super) fn lost(&self, pack: u32) -> Problem {
        self.damaged(&format!(
            "the pack {} is missing or damaged",
            self.index.packs[pack as usize].to_hex().as_str()
        ))
    }

    /// `bytes` are those of the blob's pack from `start` on.
    pub(super) fn open(&self, blob: &Blob, bytes: &[u8], start: usize) -> Result<Vec<u8>> {
        let sealed = bytes.get(blob.range().start - start..blob.range().end - start);
        let plain =
            sealed.and_then(|sealed| self.repository.cipher.open(sealed)).and_then(|opened| {
                match blob.uncompressed_length {
                    0 => Some(opened),
                    len => zstd::bulk::decompress(&opened, len as usize).ok(),
                }
            });
        plain.filter(|plain| id_of(plain) == blob.id).ok_or_else(|| self.lost(blob.pack))
    }

    fn tree(&self, id: &Id) -> Result<Vec<StoredNode>> {
        let (blob, files, mut held) = (self.blob(id, true)?, &self.repository.files, lock(&self.tree_packs));
        files.check_running()?;
        let pack = match held.iter().position(|(pack, _)| *pack == blob.pack).and_then(|at| held.remove(at)) {
            Some((_, bytes)) => bytes,
            None => files.wait(files.read(PACKS, &self.index.packs[blob.pack as usize]))?.unwrap_or_default(),
        };
        held.truncate(TREE_PACKS_HELD - 1);
        held.push_front((blob.pack, pack.clone()));
        let note_damage =
            |_: &Problem| self.repository.set_suspect(&self.index.packs[blob.pack as usize], true);
        let tree = serde_json::from_slice::<Tree>(&self.open(blob, &pack, 0).inspect_err(note_damage)?).ok();
        let is_plain = |name: Vec<u8>| !matches!(&name[..], b"" | b"." | b"..") && !name.contains(&b'/');
        let nodes = tree
            .map(|tree| tree.nodes.unwrap_or_default())
            .filter(|all| all.iter().all(|it| is_plain(it.name())));
        nodes.ok_or_else(|| self.damaged(&format!("the tree {id} cannot be read")))
    }

    fn children(&self, node: &StoredNode) -> Result<Vec<StoredNode>> {
        node.node.subtree.map_or(Ok(Vec::new()), |id| self.tree(&id))
    }

    /// The entry at this path within a volume's folder, if there is one.
    pub(super) fn find(&self, volume: &str, path: &[u8]) -> Result<Option<StoredNode>> {
        let named = |nodes: Vec<StoredNode>, name: &[u8]| nodes.into_iter().find(|node| node.name() == name);
        let top = named(self.tree(&tree_of(self.receipt)?)?, volume.as_bytes());
        let mut found =
            Some(top.ok_or_else(|| self.damaged(&format!("its snapshot has no folder {volume}")))?);
        for name in path.split(|byte| *byte == b'/').filter(|name| !name.is_empty()) {
            let Some(folder) = found else { break };
            found = named(self.children(&folder)?, name);
        }
        Ok(found)
    }

    /// Visits `top`, which is at `path`, and what lies up to `depth` folders below it, depth first.
    pub(super) fn walk(
        &self,
        top: StoredNode,
        path: &[u8],
        depth: usize,
        mut visit: impl FnMut(&[u8], &StoredNode) -> Result<()>,
    ) -> Result<()> {
        visit(path, &top)?;
        let mut open = vec![(path.to_vec(), self.children(&top)?.into_iter())];
        while let Some((parent, nodes)) = open.last_mut() {
            let Some(node) = nodes.next() else {
                open.pop();
                continue;
            };
            let path =
                if parent.is_empty() { node.name() } else { [&parent[..], b"/", &node.name()].concat() };
            visit(&path, &node)?;
            if node.node.is_dir() && open.len() < depth {
                open.push((path, self.children(&node)?.into_iter()));
            }
        }
        Ok(())
    }

    /// Says for each pack whether the archive needs it. It fails if any of the archive's blobs is in none.
    pub(super) fn needed_packs(&self) -> Result<Vec<bool>> {
        let mut needed = vec![false; self.index.packs.len()];
        needed[self.blob(&tree_of(self.receipt)?, true)?.pack as usize] = true;
        for volume in &self.receipt.volumes {
            let Some(top) = self.find(&volume.file, b"")? else { continue };
            self.walk(top, b"", usize::MAX, |_, node| {
                let subtree = node.node.subtree.iter().map(|id| (&**id, true));
                node.pieces().map(|id| (id, false)).chain(subtree).try_for_each(|(id, is_tree)| {
                    self.blob(id, is_tree).map(|blob| needed[blob.pack as usize] = true)
                })
            })?;
        }
        Ok(needed)
    }
}

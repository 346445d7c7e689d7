//! Makes restic's trees from a mover's listing.

use std::sync::Arc;

use drover_model::{Problem, Reason};
use drover_mover::{archive::Content, capture::messages::Captured};
use rustic_core::Id;

use super::{node::StoredNode, packer::Packer};
use crate::Result;

/// It holds only the folders on the way to the latest entry.
pub(in crate::archives) struct TreeBuilder {
    packer: Arc<Packer>,
    /// The name of the volume's top folder in the snapshot.
    name: String,
    open: Vec<Folder>,
}

struct Folder {
    path: Vec<u8>,
    node: StoredNode,
    listing: Listing,
}

/// A tree's JSON, as far as it has been written.
#[derive(Default)]
struct Listing {
    text: Vec<u8>,
    last_name: Vec<u8>,
}

impl TreeBuilder {
    pub(in crate::archives) fn new(packer: Arc<Packer>, name: &str) -> Self {
        Self { packer, name: name.into(), open: Vec::new() }
    }

    pub(in crate::archives) fn add(&mut self, captured: Captured) -> Result<()> {
        let (path, is_folder) = (captured.entry.path.clone(), matches!(captured.entry.content, Content::Dir));
        if self.open.is_empty() && path.is_empty() && is_folder {
            let node = StoredNode::new(self.name.as_bytes(), captured);
            self.open.push(Folder { path, node, listing: Listing::default() });
            return Ok(());
        }
        let mut parts = path.rsplitn(2, |byte| *byte == b'/');
        let (name, parent) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let depth = self.open.iter().rposition(|folder| folder.path == parent).ok_or_else(out_of_order)?;
        self.close_below(depth)?;
        let node = StoredNode::new(name, captured);
        if is_folder {
            self.open.push(Folder { path, node, listing: Listing::default() });
            return Ok(());
        }
        self.open[depth].listing.add(&node)
    }

    /// Returns the volume's top folder.
    pub(in crate::archives) fn finish(mut self) -> Result<StoredNode> {
        self.close_below(0)?;
        self.open.pop().ok_or_else(out_of_order)?.close(&self.packer)
    }

    fn close_below(&mut self, depth: usize) -> Result<()> {
        while let Some(folder) = (self.open.len() > depth + 1).then(|| self.open.pop()).flatten() {
            let node = folder.close(&self.packer)?;
            self.open.last_mut().map_or(Ok(()), |parent| parent.listing.add(&node))?;
        }
        Ok(())
    }
}

/// Stores the tree that has each volume's top folder, and returns its id.
pub(in crate::archives) fn join_volumes(packer: &Packer, mut volumes: Vec<StoredNode>) -> Result<Id> {
    volumes.sort_by_key(StoredNode::name);
    let mut listing = Listing::default();
    volumes.iter().try_for_each(|volume| listing.add(volume))?;
    listing.store(packer)
}

impl Folder {
    fn close(mut self, packer: &Packer) -> Result<StoredNode> {
        self.node.node.subtree = Some(self.listing.store(packer)?.into());
        Ok(self.node)
    }
}

impl Listing {
    const START: &[u8] = br#"{"nodes":["#;

    fn add(&mut self, node: &StoredNode) -> Result<()> {
        let name = node.name();
        if name <= self.last_name || matches!(&name[..], b"." | b"..") {
            return Err(out_of_order());
        }
        self.text.extend(if self.text.is_empty() { Self::START } else { b"," });
        serde_json::to_writer(&mut self.text, node).expect("plain data can be encoded");
        self.last_name = name;
        Ok(())
    }

    fn store(mut self, packer: &Packer) -> Result<Id> {
        if self.text.is_empty() {
            self.text.extend(Self::START);
        }
        self.text.extend(b"]}\n");
        packer.add_tree(&self.text)
    }
}

fn out_of_order() -> Problem {
    Problem::new(
        Reason::MoverFailed,
        "The mover's listing is out of order.",
        "Check that --mover-image has this version.",
    )
}

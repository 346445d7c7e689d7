//! The folder as the last pass found it. There is an item for every name, so items are small.

use std::collections::HashMap;
use std::ops::Range;

use super::large::LargeFiles;
use super::messages::{Captured, PieceId};
use crate::archive::{Content, Entry, Inode};
use crate::disk::{Kind, Node, Stamp, join, split};
use crate::error::Result;
use crate::wire::{Extras, Meta, Special, Xattrs};

/// The top folder is the item of this name within itself.
const TOP: &[u8] = b".";

#[derive(Default)]
pub struct Manifest {
    /// By path.
    folders: HashMap<Vec<u8>, Folder>,
    pub large: LargeFiles,
}

#[derive(Default)]
struct Folder {
    items: Vec<Item>,
    /// So many items are in the order of their names. The pass in hand has added the rest.
    sorted: usize,
}

#[derive(Clone)]
pub struct Item {
    name: Box<[u8]>,
    pub stamp: Stamp,
    /// It equals the inode for as long as that has `stamp`.
    is_proven: bool,
    /// The pass in hand has found it.
    is_seen: bool,
    kind: Kind,
    uid: u32,
    gid: u32,
    mode: u32,
    flags: Extras,
    mtime: (i64, u32),
    pub size: u64,
    pub data: Data,
    rare: Option<Box<Rare>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Data {
    None,
    Piece(PieceId),
    /// Its pieces are among the large files'.
    Large,
    /// It has not been read, and the file still has it unless its stamp has changed.
    InPlace,
}

/// What few items have.
#[derive(Clone, Default)]
struct Rare {
    xattrs: Xattrs,
    special: Option<Special>,
    inode: Option<Inode>,
    /// Where a file with holes has its data.
    runs: Option<Vec<Range<u64>>>,
}

impl Item {
    /// Reads all but the data.
    pub fn of(node: &Node, path: &[u8], is_proven: bool, runs: Option<Vec<Range<u64>>>) -> Result<Self> {
        let (Meta { uid, gid, mode, mtime, xattrs, flags }, _) =
            node.kept_meta(Extras::FLAGS | Extras::TRUSTED, path)?;
        let (stat, inode) = (&node.stat, Inode::shared(&node.stat));
        let special = stat.kind.is_special().then(|| node.special(path)).transpose()?;
        let is_rare = xattrs.len() > 0 || special.is_some() || inode.is_some() || runs.is_some();
        Ok(Self {
            name: split(path).1.into(),
            stamp: stat.stamp(),
            is_proven,
            is_seen: true,
            kind: stat.kind,
            uid,
            gid,
            mode,
            flags,
            mtime,
            size: stat.size,
            data: Data::None,
            rare: is_rare.then(|| Rare { xattrs, special, inode, runs }.into()),
        })
    }

    /// Marks it as found, if it is proven to be what has this stamp.
    pub fn confirm(&mut self, stamp: Stamp) -> bool {
        let is_same = self.is_proven && self.stamp == stamp;
        self.is_seen |= is_same;
        is_same
    }

    pub fn piece(&self) -> Option<PieceId> {
        if let Data::Piece(id) = self.data { Some(id) } else { None }
    }
}

impl Manifest {
    /// Finds an item that an earlier pass has made.
    pub fn find(&mut self, path: &[u8]) -> Option<&mut Item> {
        let (parent, name) = split(path);
        let Folder { items, sorted } = self.folders.get_mut(parent)?;
        let index = items[..*sorted].binary_search_by(|item| (*item.name).cmp(name)).ok()?;
        Some(&mut items[index])
    }

    pub fn put(&mut self, path: &[u8], item: Item) {
        let (parent, name) = split(path);
        let item = if *item.name == *name { item } else { Item { name: name.into(), ..item } };
        match self.find(path) {
            Some(old) => *old = item,
            None => self.folders.entry(parent.into()).or_default().items.push(item),
        }
    }

    /// Ends a pass, and drops what it has not found. Returns whether there was any such thing.
    pub fn sweep(&mut self) -> bool {
        let mut has_lost = false;
        for Folder { items, sorted } in self.folders.values_mut() {
            let (has_grown, before) = (items.len() > *sorted, items.len());
            items.retain_mut(|item| std::mem::take(&mut item.is_seen));
            has_lost |= items.len() < before;
            if has_grown {
                items.sort_unstable_by(|one, other| one.name.cmp(&other.name));
                // A folder in use can list a name twice.
                items.dedup_by(|one, other| one.name == other.name);
                items.shrink_to_fit();
            }
            *sorted = items.len();
        }
        self.folders.retain(|_, folder| !folder.items.is_empty());
        let mut large = std::mem::take(&mut self.large);
        large.retain(|path| self.find(path).is_some_and(|item| item.data == Data::Large));
        self.large = large;
        has_lost
    }

    pub fn forget_proofs(&mut self) {
        self.folders
            .values_mut()
            .flat_map(|folder| &mut folder.items)
            .for_each(|item| item.is_proven = false);
    }

    /// Every entry, depth first and by name, beginning with the top folder.
    pub fn entries(&self) -> impl Iterator<Item = (Captured, &Item)> {
        let items_in = |path: &[u8]| self.folders.get(path).map_or(&[][..], |folder| &folder.items).iter();
        let top = items_in(b"").filter(|item| *item.name == *TOP);
        let mut open = vec![(Vec::new(), items_in(b""))];
        let below = std::iter::from_fn(move || {
            loop {
                let (parent, items) = open.last_mut()?;
                let Some(item) = items.find(|item| *item.name != *TOP) else {
                    open.pop();
                    continue;
                };
                let path = join(parent, &item.name);
                open.extend((item.kind == Kind::Dir).then(|| (path.clone(), items_in(&path))));
                return Some((path, item));
            }
        });
        top.map(|item| (Vec::new(), item)).chain(below).map(|(path, item)| (self.describe(path, item), item))
    }

    fn describe(&self, path: Vec<u8>, item: &Item) -> Captured {
        let Item { uid, gid, mode, flags, mtime, size, .. } = *item;
        let Rare { xattrs, special, inode, runs } = item.rare.as_deref().cloned().unwrap_or_default();
        let content = match special {
            Some(special) => Content::Special(special),
            None if item.kind == Kind::Dir => Content::Dir,
            None => Content::File { size, runs: runs.unwrap_or_else(|| Vec::from_iter(Some(0..size))) },
        };
        let pieces = match item.data {
            Data::Large => self.large.pieces_of(&path).to_vec(),
            _ => Vec::from_iter(item.piece()),
        };
        Captured {
            entry: Entry { path, meta: Meta { uid, gid, mode, mtime, xattrs, flags }, content },
            inode,
            pieces,
        }
    }
}

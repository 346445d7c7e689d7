//! What the target holds, as far as operations have been sent: its names and its inodes.
//!
//! Every operation is recorded here as it is queued, so a pass may stop between any two of them.

use std::collections::{HashMap, HashSet};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::content::Content;
use super::origin::Origin;
use super::parts::FileMarks;
use crate::digest::Digest;
use crate::disk::{Kind, LOST_AND_FOUND, Stamp, join};
use crate::events::Use;
use crate::tally::Tally;
use crate::track::TrackedFile;
use crate::wire::Extras;

pub type Id = u32;
pub type Name = Arc<[u8]>;
pub const TOP: Id = 0;

/// One inode on the target.
#[derive(Serialize, Deserialize)]
pub struct Replica {
    pub kind: Kind,
    /// False until the operation that creates it has been queued.
    pub exists: bool,
    /// It has a name outside the folder, so it can only be replaced.
    pub shared: bool,
    /// It equals the source's inode for as long as that has `stamp`.
    pub proven: bool,
    /// It is a clone that was proven until a read-back hashed it, so any difference is damage.
    pub was_proven: bool,
    /// The source's inode when the walk last came by.
    pub stamp: Stamp,
    pub meta: Digest,
    /// What the source's inode had when it was last read, and the target cannot keep.
    pub dropped: Extras,
    /// A file that holds data can neither gain nor lose this flag.
    pub no_cow: bool,
    pub size: u64,
    pub content: Content,
    pub names: u32,
    /// The last walk in which a source inode took it as its copy.
    pub claimed: u32,
    /// It rests on this process's trace, so no other sender gets it.
    #[serde(skip)]
    pub tracked: Option<Box<TrackedFile>>,
}

impl Replica {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            exists: false,
            shared: false,
            proven: false,
            was_proven: false,
            stamp: Stamp::default(),
            meta: Digest::UNKNOWN,
            dropped: Extras::NONE,
            no_cow: false,
            size: 0,
            content: Content::default(),
            names: 0,
            claimed: 0,
            tracked: None,
        }
    }

    /// Writing to a file, or to a folder's list of names, changes its time and more.
    pub fn disturb(&mut self) {
        (self.proven, self.meta) = (false, Digest::UNKNOWN);
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Slot {
    pub id: Id,
    /// The last walk that found this name in the source.
    pub seen: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Dir {
    pub parent: Id,
    pub name: Name,
    pub entries: HashMap<Name, Slot>,
}

/// A regular file, by one of its names.
#[derive(Clone)]
pub struct FileRef {
    pub dir: Id,
    pub id: Id,
    pub name: Name,
}

#[derive(Serialize, Deserialize)]
pub struct Model {
    replicas: Vec<Replica>,
    free: Vec<Id>,
    pub dirs: HashMap<Id, Dir>,
    /// Counts walks.
    pub walk: u32,
    /// The folder from which the stamps were taken.
    pub origin: Option<Origin>,
    /// Only tracked files that may be changed in place have them.
    #[serde(skip)]
    pub marks: HashMap<Id, FileMarks>,
}

impl Model {
    pub fn new() -> Self {
        let top = Replica { exists: true, names: 1, ..Replica::new(Kind::Dir) };
        let dir = Dir { parent: TOP, name: Name::default(), entries: HashMap::new() };
        Self {
            replicas: vec![top],
            free: Vec::new(),
            dirs: HashMap::from([(TOP, dir)]),
            walk: 0,
            origin: None,
            marks: HashMap::new(),
        }
    }

    pub fn get(&self, id: Id) -> Option<&Replica> {
        self.replicas.get(id as usize)
    }

    pub fn slot(&self, dir: Id, name: &[u8]) -> Option<Slot> {
        self.dirs.get(&dir)?.entries.get(name).copied()
    }

    pub fn entries(&mut self, dir: Id) -> &mut HashMap<Name, Slot> {
        &mut self.dirs.get_mut(&dir).expect("a folder's id").entries
    }

    /// Adds an inode with its first name.
    pub fn create(&mut self, dir: Id, name: &Name, replica: Replica) -> Id {
        let is_dir = replica.kind == Kind::Dir;
        let id = match self.free.pop() {
            Some(id) => {
                self[id] = replica;
                id
            }
            None => {
                self.replicas.push(replica);
                (self.replicas.len() - 1) as Id
            }
        };
        if is_dir {
            self.dirs.insert(id, Dir { parent: dir, name: name.clone(), entries: HashMap::new() });
        }
        self.link(dir, name, id);
        id
    }

    pub fn link(&mut self, dir: Id, name: &Name, id: Id) {
        let seen = self.walk;
        self.entries(dir).insert(name.clone(), Slot { id, seen });
        self[id].names += 1;
    }

    /// Moves an entry to a name that is free, and that no walk has seen.
    pub fn rename(&mut self, (old_dir, old_name): (Id, &[u8]), (dir, name): (Id, &Name)) {
        let id = self.entries(old_dir).remove(old_name).expect("a name in the model").id;
        self.entries(dir).insert(name.clone(), Slot { id, seen: 0 });
        self[old_dir].disturb();
        self[dir].disturb();
        if let Some(moved) = self.dirs.get_mut(&id) {
            (moved.parent, moved.name) = (dir, name.clone());
            self[id].disturb();
        }
    }

    /// Removes a name and all below it, children first. `removed` gets each path that the target has.
    pub fn remove<E>(
        &mut self,
        dir: Id,
        name: Name,
        mut removed: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self[dir].disturb();
        let mut stack = vec![(dir, name)];
        while let Some((dir, name)) = stack.last().cloned() {
            let id = self.slot(dir, &name).expect("a name in the model").id;
            if let Some(below) = self.dirs.get(&id).filter(|below| !below.entries.is_empty()) {
                stack.extend(below.entries.keys().map(|child| (id, child.clone())));
                continue;
            }
            stack.pop();
            if self[id].exists {
                removed(&self.path(dir, &name))?;
            }
            self.entries(dir).remove(&name);
            self[id].names -= 1;
            if self[id].names == 0 {
                self[id] = Replica::new(Kind::File);
                self.dirs.remove(&id);
                self.marks.remove(&id);
                self.free.push(id);
            }
        }
        Ok(())
    }

    pub fn dir_path(&self, mut dir: Id) -> Vec<u8> {
        let mut names = Vec::new();
        while dir != TOP {
            let entry = &self.dirs[&dir];
            names.push(&entry.name[..]);
            dir = entry.parent;
        }
        names.reverse();
        names.join(&b'/')
    }

    pub fn path(&self, dir: Id, name: &[u8]) -> Vec<u8> {
        join(&self.dir_path(dir), name)
    }

    /// Every name, with its folder.
    pub fn names(&self) -> impl Iterator<Item = (Id, &Name, Slot)> {
        self.dirs.iter().flat_map(|(&id, dir)| dir.entries.iter().map(move |(name, &slot)| (id, name, slot)))
    }

    /// Every regular file that the target has, by one of its names.
    pub fn files(&self) -> Vec<FileRef> {
        let mut seen = HashSet::new();
        self.names()
            .filter(|(_, _, slot)| self[slot.id].kind == Kind::File && self[slot.id].exists)
            .filter(|(_, _, slot)| self[slot.id].names == 1 || seen.insert(slot.id))
            .map(|(dir, name, slot)| FileRef { dir, id: slot.id, name: name.clone() })
            .collect()
    }

    pub fn name_count(&self) -> usize {
        self.dirs.values().map(|dir| dir.entries.len()).sum()
    }

    /// Whether the target holds nothing but, at most, an empty `lost+found`.
    pub fn is_empty(&self) -> bool {
        self.names().all(|(dir, name, slot)| {
            dir == TOP && &name[..] == LOST_AND_FOUND && self[slot.id].kind == Kind::Dir
        })
    }

    pub fn dropped(&self) -> Vec<Use> {
        let mut tally = Tally::default();
        if self.replicas.iter().any(|replica| replica.dropped != Extras::NONE) {
            self[TOP].dropped.features().for_each(|feature| tally.add(feature, Vec::new));
            for (dir, name, slot) in self.names() {
                self[slot.id]
                    .dropped
                    .features()
                    .for_each(|feature| tally.add(feature, || self.path(dir, name)));
            }
        }
        tally.uses()
    }

    /// Keeps the proofs only if this is the folder that they were made in.
    pub fn set_origin(&mut self, origin: Origin) {
        match self.origin.replace(origin) {
            Some(before) if before == origin => {}
            Some(before) if before.is_same_folder(&origin) => {
                for replica in &mut self.replicas {
                    replica.stamp = replica.stamp.remounted(before.id.device, origin.id.device);
                }
            }
            _ => {
                self.replicas.iter_mut().for_each(|replica| (replica.proven, replica.tracked) = (false, None))
            }
        }
    }

    pub fn tracked_files(&mut self) -> impl Iterator<Item = &mut Option<Box<TrackedFile>>> {
        self.replicas.iter_mut().map(|replica| &mut replica.tracked).filter(|tracked| tracked.is_some())
    }

    pub fn forget_proofs(&mut self) {
        self.replicas.iter_mut().for_each(|replica| replica.proven = false);
    }
}

impl Index<Id> for Model {
    type Output = Replica;

    fn index(&self, id: Id) -> &Replica {
        &self.replicas[id as usize]
    }
}

impl IndexMut<Id> for Model {
    fn index_mut(&mut self, id: Id) -> &mut Replica {
        &mut self.replicas[id as usize]
    }
}

//! Learns what the target really holds: on first contact, and for a read-back.

use std::collections::HashMap;

use super::Pass;
use super::content::Content;
use super::model::{Id, Model, Name, Replica, TOP};
use super::peer::unexpected;
use super::rehash::{Reading, hash_target};
use crate::digest::Digest;
use crate::disk::{FileId, Kind};
use crate::error::{Error, Result};
use crate::wire::{Listed, Op, Reply};

impl Pass<'_> {
    /// Builds a model from the receiver's listing. Contents are hashed later, if they are kept.
    pub fn list_target(&self) -> Result<Model> {
        let mut model = Model::new();
        let mut linked: HashMap<FileId, Id> = HashMap::new();
        let shared = self.each_listed(|dir, entry| {
            if entry.kind == Kind::Dir && self.target_root.is_some() && entry.id == self.root.stat.id {
                return Err(Error::other("the source folder is the target folder, or lies inside it"));
            }
            let name = Name::from(&entry.name[..]);
            if entry.name == b"." {
                model[TOP].meta = entry.meta;
                return Ok(TOP);
            }
            if let Some(&id) = linked.get(&entry.id) {
                model.link(dir, &name, id);
                return Ok(id);
            }
            let content = if entry.kind == Kind::File {
                Content::Unknown(entry.data)
            } else {
                Content::Block(entry.special)
            };
            let replica = Replica {
                exists: true,
                meta: entry.meta,
                size: entry.size,
                no_cow: entry.no_cow,
                content,
                ..Replica::new(entry.kind)
            };
            let id = model.create(dir, &name, replica);
            if entry.kind != Kind::Dir && entry.links > 1 {
                linked.insert(entry.id, id);
            }
            Ok(id)
        })?;
        for &id in shared.iter().filter_map(|shared| linked.get(shared)) {
            model[id].shared = true;
        }
        Ok(model)
    }

    /// Also hashes all files at once. A standby could not do so later, since its journal holds the changes back.
    pub fn learn_target(&self) -> Result<Model> {
        let mut model = self.list_target()?;
        let files = model.files();
        hash_target(self.peer, self.status, &mut model, &files, Reading::Seed).map(|_| model)
    }

    /// Compares the whole target with the model, corrects the model, and counts the differences.
    /// Returns whether the source must be looked at again, as it must for any clone.
    pub fn read_back(&self, model: &mut Model) -> Result<bool> {
        let differences = self.compare_listing(model)?;
        if differences.is_none() {
            // Dropped first, so that there are never two.
            let origin = std::mem::replace(model, Model::new()).origin;
            *model = self.list_target()?;
            model.origin = origin;
        }
        let (files, clones): (Vec<_>, Vec<_>) =
            model.files().into_iter().partition(|file| model[file.id].content.is_known());
        let contents = hash_target(self.peer, self.status, model, &files, Reading::Disk)?;
        for clone in &clones {
            model[clone.id].was_proven = std::mem::take(&mut model[clone.id].proven);
        }
        hash_target(self.peer, self.status, model, &clones, Reading::Disk)?;
        let mended = differences.map_or(1, |metadata| metadata + contents);
        self.status.mended.add(mended);
        Ok(mended > 0 || !clones.is_empty())
    }

    /// Counts differences in metadata, or gives `None` if names, types, lengths or links differ.
    fn compare_listing(&self, model: &mut Model) -> Result<Option<u64>> {
        let (mut differences, mut names, mut alike) = (0, 0, true);
        let mut linked: HashMap<Id, FileId> = HashMap::new();
        let shared = self.each_listed(|dir, entry| {
            let found =
                if entry.name == b"." { Some(TOP) } else { model.slot(dir, &entry.name).map(|slot| slot.id) };
            let Some(id) = found.filter(|&id| model[id].exists && model[id].kind == entry.kind) else {
                alike = false;
                return Ok(TOP);
            };
            let replica = &mut model[id];
            names += usize::from(id != TOP);
            alike &= match entry.kind {
                Kind::Dir => true,
                Kind::File => (replica.size, replica.no_cow) == (entry.size, entry.no_cow),
                _ => matches!(replica.content, Content::Block(special) if special == entry.special),
            };
            if entry.kind != Kind::Dir && entry.links.max(replica.names.into()) > 1 {
                alike &= entry.links == u64::from(replica.names)
                    && *linked.entry(id).or_insert(entry.id) == entry.id;
            }
            if replica.meta != entry.meta {
                // Unknown is what a pass leaves when the source's entry vanishes under it.
                differences += u64::from(replica.meta != Digest::UNKNOWN);
                replica.disturb();
            }
            Ok(id)
        })?;
        let expected = model.names().filter(|(_, _, slot)| model[slot.id].exists).count();
        Ok((alike && shared.is_empty() && names == expected).then_some(differences))
    }

    /// Gives `visit` each entry with its folder's id, and takes the entry's own. Returns the shared inodes.
    fn each_listed(&self, mut visit: impl FnMut(Id, &Listed) -> Result<Id>) -> Result<Vec<FileId>> {
        self.peer.tell(&Op::List)?;
        let mut dirs = HashMap::from([(0, TOP)]);
        let mut shared = Vec::new();
        loop {
            match self.peer.reply()? {
                Reply::Listing { dir, entries } => {
                    let dir = *dirs.get(&dir).ok_or_else(unexpected)?;
                    for entry in entries {
                        let id = visit(dir, &entry)?;
                        if entry.kind == Kind::Dir {
                            dirs.insert(entry.dir, id);
                        }
                    }
                }
                Reply::Shared(ids) => shared.extend(ids),
                Reply::Listed => return Ok(shared),
                _ => return Err(unexpected()),
            }
        }
    }
}

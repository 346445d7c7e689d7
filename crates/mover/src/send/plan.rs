//! Walks the source, and gives the target the same names.
//!
//! Renames, removals, folders and special files are sent at once. Regular files that may differ, and further
//! names for them, are left in a [`Plan`]. So space is freed before any is needed.

use std::collections::HashMap;
use std::sync::Mutex;

use super::Pass;
use super::content::{self, Content};
use super::model::{FileRef, Id, Model, Name, Replica, TOP};
use super::peer::Batch;
use super::renames::Unclaimed;
use crate::digest::SEGMENT;
use crate::disk::{Census, Cursor, FileId, Found, Kind, Node, Stat, vanished, walk};
use crate::error::{Context, Error, Result};
use crate::key::random;
use crate::threads::lock;
use crate::wire::{Extras, Op, RelPath};

#[derive(Default)]
pub struct Plan {
    /// Files to read, of at most one segment, and of more.
    pub small: Vec<FileRef>,
    pub large: Vec<FileRef>,
    /// A new name, as its folder and name, and the inode that it is for.
    pub links: Vec<(Id, Name, FileRef)>,
    /// Every folder, parents first.
    pub dirs: Vec<Id>,
    pub source_bytes: u64,
    pub source_entries: u64,
    /// Some entry is not proven to be as an earlier pass found it.
    pub has_doubt: bool,
    /// Only a standby's pass takes it.
    pub census: u64,
}

struct Planner<'a> {
    pass: &'a Pass<'a>,
    model: &'a mut Model,
    batch: Batch<'a>,
    cursor: Cursor<'a>,
    plan: Plan,
    /// The copy of each source inode that has several names.
    copies: HashMap<FileId, FileRef>,
    /// Names that wait until the walk is over, so that an inode keeps the copy it already has.
    undecided: Vec<(Id, Box<[u8]>, Stat)>,
    /// A copy from an earlier walk may yet be wanted under another name.
    follows_renames: bool,
    unclaimed_folders: Option<Unclaimed>,
}

impl Pass<'_> {
    pub fn plan(&self, model: &mut Model) -> Result<Plan> {
        model.walk += 1;
        let mut planner = Planner {
            pass: self,
            follows_renames: model.walk > 1,
            unclaimed_folders: None,
            model,
            batch: Batch::ordered(self.peer),
            cursor: Cursor::new(self.root),
            plan: Plan::default(),
            copies: HashMap::new(),
            undecided: Vec::new(),
        };
        let planned = planner.run();
        // The model already counts on these, however the walk ended.
        planner.batch.send()?;
        planned.map(|()| planner.plan)
    }
}

impl Planner<'_> {
    fn run(&mut self) -> Result<()> {
        let pass = self.pass;
        let (top, census) = (Stat::of(&pass.root.fd).on("examine", b"")?, Census::default());
        self.claim(TOP, &top);
        census.add(b"", b"", &top);
        self.plan.dirs.push(TOP);
        let shared = Mutex::new(&mut *self);
        walk(pass.root, TOP, |folder, found| {
            pass.check()?;
            for entry in found.iter().filter(|_| pass.is_for_standby) {
                census.add(&folder.path, &entry.name, &entry.stat);
            }
            let mut planner = lock(&shared);
            found.iter_mut().try_for_each(|entry| planner.visit(folder.tag, entry))
        })?;
        pass.root.check_present(pass.dir)?;
        self.plan.census = census.total();
        let undecided = std::mem::take(&mut self.undecided);
        if std::mem::take(&mut self.follows_renames) && !undecided.is_empty() {
            self.follow_files(&undecided)?;
        }
        for (dir, name, stat) in undecided {
            self.place(dir, &name, &stat)?;
        }
        let walk = self.model.walk;
        for dir in self.plan.dirs.clone() {
            let entries = self.model.entries(dir).iter();
            let gone: Vec<_> =
                entries.filter(|(_, slot)| slot.seen != walk).map(|(name, _)| name.clone()).collect();
            gone.into_iter().try_for_each(|name| self.remove(dir, name))?;
        }
        Ok(())
    }

    fn visit(&mut self, dir: Id, entry: &mut Found<Id>) -> Result<()> {
        let stat = &entry.stat;
        self.plan.source_entries += 1;
        if self.pass.target_root == Some(stat.id) {
            return Err(Error::other("the target folder lies inside the source folder"));
        }
        let current = self.model.slot(dir, &entry.name).map(|slot| &self.model[slot.id]);
        let linked = stat.kind != Kind::Dir && (stat.links > 1 || current.is_some_and(|copy| copy.names > 1));
        let is_new = current.is_none_or(|copy| copy.stamp.inode != stat.id.inode);
        if is_new && (linked || (self.follows_renames && stat.kind == Kind::File)) {
            self.undecided.push((dir, entry.name.clone(), *stat));
            return Ok(());
        }
        if is_new && self.follows_renames && stat.kind == Kind::Dir {
            let mut unclaimed =
                self.unclaimed_folders.take().unwrap_or_else(|| Unclaimed::folders(self.model));
            self.follow(&mut unclaimed, dir, &entry.name, stat)?;
            self.unclaimed_folders = Some(unclaimed);
        }
        entry.descend = self.place(dir, &entry.name, stat)?.filter(|_| stat.kind == Kind::Dir);
        Ok(())
    }

    fn follow_files(&mut self, undecided: &[(Id, Box<[u8]>, Stat)]) -> Result<()> {
        let mut unclaimed = Unclaimed::files(self.model);
        for (dir, name, stat) in undecided.iter().filter(|(.., stat)| stat.kind == Kind::File) {
            if !self.copies.contains_key(&stat.id) && self.follow(&mut unclaimed, *dir, name, stat)? {
                self.place(*dir, name, stat)?;
            }
        }
        Ok(())
    }

    /// Gives this name to the copy that its inode has under another. Returns whether there is one.
    fn follow(&mut self, unclaimed: &mut Unclaimed, dir: Id, name: &[u8], stat: &Stat) -> Result<bool> {
        let current = self.model.slot(dir, name);
        if current.is_some_and(|slot| slot.seen == self.model.walk) {
            return Ok(false);
        }
        let Some((old_dir, old_name)) = unclaimed.take(self.model, &mut self.cursor, dir, name, stat) else {
            return Ok(false);
        };
        if let Some((slot, aside)) = current.zip(self.set_aside(dir, name)?) {
            unclaimed.note_name(&self.model[slot.id], dir, &aside);
        }
        self.rename((old_dir, &old_name), (dir, &name.into()))?;
        Ok(true)
    }

    /// Frees a name. What had it stays until the end of the plan, under the name that this returns.
    fn set_aside(&mut self, dir: Id, name: &[u8]) -> Result<Option<Name>> {
        let copy = self.model.slot(dir, name).map(|slot| &self.model[slot.id]);
        if !copy.is_some_and(|copy| copy.exists && !copy.shared && !copy.kind.is_special()) {
            return self.remove(dir, name.into()).map(|()| None);
        }
        let aside = Name::from(format!(".drover-{:016x}", u64::from_ne_bytes(random()?)).as_bytes());
        self.rename((dir, name), (dir, &aside))?;
        Ok(Some(aside))
    }

    fn rename(&mut self, from: (Id, &[u8]), to: (Id, &Name)) -> Result<()> {
        let (old_path, path) = (self.model.path(from.0, from.1), self.model.path(to.0, to.1));
        self.model.rename(from, to);
        self.pass.status.files_changed.add(1);
        self.batch.add(&Op::Rename { from: RelPath(&old_path), to: RelPath(&path) })
    }

    /// Gives a name its inode on the target. Returns that inode if this name is the first to have it.
    fn place(&mut self, dir: Id, name: &[u8], stat: &Stat) -> Result<Option<Id>> {
        let walk = self.model.walk;
        let current = match self.model.entries(dir).get_mut(name) {
            Some(slot) if slot.seen == walk => return Ok(None),
            Some(slot) => {
                slot.seen = walk;
                Some(slot.id)
            }
            None => None,
        };
        let linked = stat.kind != Kind::Dir && stat.links > 1;
        if linked && let Some(copy) = self.copies.get(&stat.id).cloned() {
            if current != Some(copy.id) {
                current.map_or(Ok(()), |_| self.remove(dir, name.into()))?;
                self.plan.links.push((dir, name.into(), copy));
            }
            return Ok(None);
        }

        let usable = current.filter(|&id| {
            let copy = &self.model[id];
            copy.kind == stat.kind && copy.claimed != walk && !copy.shared
        });
        let id = match usable {
            Some(id) if self.model[id].proven && self.model[id].stamp == stat.stamp() => {
                self.model[id].claimed = walk;
                self.model[id].tracked.iter_mut().for_each(|file| file.confirm());
                id
            }
            _ if stat.kind.is_special() => match self.copy_special(dir, name, stat, usable)? {
                Some(id) => id,
                None => return Ok(None),
            },
            _ => self.prepare(dir, name, stat, usable)?,
        };
        self.plan.source_bytes += stat.data_bytes();
        if stat.kind == Kind::Dir {
            self.plan.dirs.push(id);
        } else if linked {
            self.copies.insert(stat.id, FileRef { dir, id, name: name.into() });
        }
        Ok(Some(id))
    }

    /// Makes way for a folder or a regular file that is new or may have changed.
    fn prepare(&mut self, dir: Id, name: &[u8], stat: &Stat, usable: Option<Id>) -> Result<Id> {
        let name = Name::from(name);
        let usable = usable.filter(|&id| !self.no_cow_differs(dir, &name, id));
        let id = usable.map_or_else(|| self.replace(dir, &name, stat.kind), Ok)?;
        self.claim(id, stat);
        if !self.model[id].exists {
            self.model[dir].disturb();
        }
        if stat.kind == Kind::Dir {
            if !std::mem::replace(&mut self.model[id].exists, true) {
                self.batch.add(&Op::MakeDir { path: RelPath(&self.model.path(dir, &name)) })?;
            }
            return Ok(id);
        }
        if stat.size < self.model[id].size {
            let path = self.model.path(dir, &name);
            let copy = &mut self.model[id];
            self.batch.add(&Op::Open {
                path: RelPath(&path),
                create: false,
                size: stat.size,
                no_cow: copy.no_cow,
            })?;
            copy.disturb();
            copy.size = stat.size;
            if copy.content.is_known() {
                let mut segments = copy.content.take();
                content::truncate(&mut segments, stat.size);
                copy.content = segments.into();
            }
        }
        let file = FileRef { dir, id, name };
        self.pass.status.files_total.add(1);
        self.pass.status.bytes_total.add(stat.data_bytes());
        if stat.size > SEGMENT as u64 {
            self.plan.large.push(file)
        } else {
            self.plan.small.push(file)
        }
        Ok(id)
    }

    /// A file that cannot be examined now is left to the copy, which says why.
    fn no_cow_differs(&mut self, dir: Id, name: &[u8], id: Id) -> bool {
        let copy = &self.model[id];
        if copy.kind != Kind::File || !copy.exists || !self.pass.keeps.has_any(Extras::NO_COW) {
            return false;
        }
        let path = self.model.path(dir, name);
        let flags = self.cursor.parent(&path).and_then(|(dir, name)| Node::pin(dir, name)?.flags());
        flags.is_ok_and(|flags| flags.has_any(Extras::NO_COW) != copy.no_cow)
    }

    fn copy_special(&mut self, dir: Id, name: &[u8], stat: &Stat, usable: Option<Id>) -> Result<Option<Id>> {
        let (pass, name) = (self.pass, Name::from(name));
        let path = self.model.path(dir, &name);
        let pinned = self.cursor.parent(&path).and_then(|(dir, name)| Node::pin(dir, name));
        let Some(node) = vanished(pinned).on("examine", &path)?.filter(|node| node.stat.kind == stat.kind)
        else {
            return self.remove(dir, name).map(|()| None);
        };
        let proven = pass.prove(&node, stat.stamp());
        let (special, (meta, dropped)) = (node.special(&path)?, node.kept_meta(pass.keeps, &path)?);
        let (special_digest, meta_digest) = (pass.hasher.value(&special), pass.hasher.value(&meta));
        let id = match usable
            .filter(|&id| matches!(self.model[id].content, Content::Block(old) if old == special_digest))
        {
            Some(id) => id,
            None => {
                let id = self.replace(dir, &name, stat.kind)?;
                self.batch.add(&Op::MakeSpecial { path: RelPath(&path), special })?;
                self.model[dir].disturb();
                (self.model[id].exists, self.model[id].content) = (true, Content::Block(special_digest));
                id
            }
        };
        self.claim(id, stat);
        (self.model[id].proven, self.model[id].dropped) = (proven, dropped);
        if std::mem::replace(&mut self.model[id].meta, meta_digest) != meta_digest {
            pass.status.files_changed.add(1);
            self.batch.add(&Op::SetMeta { path: RelPath(&path), meta })?;
        }
        Ok(Some(id))
    }

    fn claim(&mut self, id: Id, stat: &Stat) {
        let (walk, stamp) = (self.model.walk, stat.stamp());
        let copy = &mut self.model[id];
        copy.proven &= copy.stamp == stamp;
        copy.was_proven &= copy.stamp == stamp;
        (copy.claimed, copy.stamp) = (walk, stamp);
        self.plan.has_doubt |= !copy.proven;
        self.pass.writes.iter().for_each(|writes| writes.note(stat));
    }

    fn replace(&mut self, dir: Id, name: &Name, kind: Kind) -> Result<Id> {
        let current = self.model.slot(dir, name).map(|slot| slot.id).filter(|_| self.follows_renames);
        match current {
            Some(id) => {
                if let Some((aside, unclaimed)) =
                    self.set_aside(dir, name)?.zip(self.unclaimed_folders.as_mut())
                {
                    unclaimed.note_name(&self.model[id], dir, &aside);
                }
            }
            None => self.remove(dir, name.clone())?,
        }
        Ok(self.model.create(dir, name, Replica::new(kind)))
    }

    fn remove(&mut self, dir: Id, name: Name) -> Result<()> {
        if self.model.slot(dir, &name).is_none() {
            return Ok(());
        }
        self.model.remove(dir, name, |path| {
            self.pass.status.files_changed.add(1);
            self.batch.add(&Op::Remove { path: RelPath(path) })
        })
    }
}

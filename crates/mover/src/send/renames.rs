//! Finds the copy that a renamed file or folder already has under its old name.
//!
//! A wrong guess costs only time: the copy is compared with its source like any other.

use std::collections::HashMap;

use rustix::fs::{AtFlags, StatxFlags, statx};

use super::model::{Id, Model, Name, Replica, TOP};
use crate::disk::{Cursor, Kind, Stat, nanos};

/// The copies of one kind that no source has claimed in this walk, by the inode that each was made from.
pub struct Unclaimed(HashMap<u64, (Id, Name)>);

impl Unclaimed {
    pub fn folders(model: &Model) -> Self {
        let free = model.dirs.iter().filter(|(id, _)| **id != TOP && is_free(&model[**id], model.walk));
        Self(free.map(|(id, dir)| (model[*id].stamp.inode, (dir.parent, dir.name.clone()))).collect())
    }

    /// Only the end of a walk shows which files have lost all their names.
    pub fn files(model: &Model) -> Self {
        let free = model
            .names()
            .filter(|(.., slot)| model[slot.id].kind == Kind::File && is_free(&model[slot.id], model.walk));
        Self(free.map(|(dir, name, slot)| (model[slot.id].stamp.inode, (dir, name.clone()))).collect())
    }

    /// Hears that a copy has been given another name.
    pub fn note_name(&mut self, copy: &Replica, dir: Id, name: &Name) {
        self.0.entry(copy.stamp.inode).and_modify(|place| *place = (dir, name.clone()));
    }

    /// The folder and the name of the copy of the source's `name` in `dir`.
    pub fn take(
        &mut self,
        model: &Model,
        cursor: &mut Cursor,
        dir: Id,
        name: &[u8],
        stat: &Stat,
    ) -> Option<(Id, Name)> {
        let (old_dir, old_name) = self.0.remove(&stat.id.inode)?;
        let copy = &model[model.slot(old_dir, &old_name)?.id];
        let is_its = copy.kind == stat.kind && copy.stamp.inode == stat.id.inode && is_free(copy, model.walk);
        // A new file often gets the inode of one that was just deleted, and is better compared with its namesake.
        let is_newborn = born(cursor, &model.path(dir, name)).is_some_and(|born| born > copy.stamp.ctime);
        (is_its && !is_newborn && (old_dir, &*old_name) != (dir, name)).then_some((old_dir, old_name))
    }
}

fn is_free(copy: &Replica, walk: u32) -> bool {
    copy.exists && !copy.shared && copy.claimed != walk && copy.claimed != 0
}

/// Nanoseconds since 1970, where the file system tells.
fn born(cursor: &mut Cursor, path: &[u8]) -> Option<i64> {
    let (dir, name) = cursor.parent(path).ok()?;
    let status = statx(dir, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::BTIME).ok()?;
    let time = (status.stx_mask & StatxFlags::BTIME.bits() != 0).then_some(status.stx_btime)?;
    Some(nanos(time.tv_sec, time.tv_nsec.into()))
}

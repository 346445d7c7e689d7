//! Finds the first name of a file that has several.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::disk::{FileId, Kind, Stat};

/// An inode that has more than one name.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inode {
    pub id: FileId,
    /// It tells this inode from a later one with its number.
    pub ctime: i64,
    pub links: u64,
}

impl Inode {
    pub(crate) fn shared(stat: &Stat) -> Option<Self> {
        (stat.kind != Kind::Dir && stat.links > 1).then_some(Self {
            id: stat.id,
            ctime: stat.ctime,
            links: stat.links,
        })
    }
}

/// For each inode, its first path and how many of its names are to come.
#[derive(Default)]
pub struct Links(HashMap<Inode, (Box<[u8]>, u64)>);

impl Links {
    pub fn earlier_name(&mut self, inode: Option<Inode>, path: &[u8]) -> Option<Vec<u8>> {
        let inode = inode?;
        let (first, left) = self.0.entry(inode).or_insert_with(|| (path.into(), inode.links));
        *left = left.saturating_sub(1);
        let earlier = (**first != *path).then(|| first.to_vec());
        if *left == 0 {
            self.0.remove(&inode);
        }
        earlier
    }
}

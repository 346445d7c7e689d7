//! Folders, and the data in them.
//!
//! Every write makes a new version, whose parent is the version that it was made on. So a copy has a write if that
//! write's version is among its own version's ancestors.

use drover_model::cluster::Volume;

use super::{machines::NODES, provisioner::host_of};
use crate::clock::{NEVER, Time};

pub type FolderId = usize;
pub type Version = usize;

/// What a workload has when a run begins.
pub const FULL_BYTES: u64 = 64 << 20;
/// What it has once it has begun anew on an empty folder.
const FRESH_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Data {
    pub version: Version,
    pub quality: Quality,
    /// The serial number of the last restore that this data went through, or zero.
    pub restored_by: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quality {
    Whole,
    /// Its files are from different moments, of which `version` is the earliest.
    Torn,
    /// No pass from its source has ended yet.
    Partial,
}

pub struct Folder {
    pub node: usize,
    pub path: String,
    pub data: Data,
    /// When it was deleted, or lost. Another folder may have its path since.
    pub gone_at: Time,
    /// The last mover that wrote to it will never do so again.
    pub is_sealed: bool,
}

pub struct Disks {
    pub folders: Vec<Folder>,
    /// Each version's parent and size. A version with no parent is its own.
    versions: Vec<(Version, u64)>,
}

impl Folder {
    /// Whether every node has it, whatever its `node` says.
    pub fn is_shared(&self) -> bool {
        self.path.starts_with(super::driver::SHARED)
    }
}

impl Data {
    /// What a new folder holds.
    pub const EMPTY: Self = Self::whole(0);

    pub const fn whole(version: Version) -> Self {
        Self { version, quality: Quality::Whole, restored_by: 0 }
    }
}

impl Default for Disks {
    fn default() -> Self {
        Self { folders: Vec::new(), versions: vec![(0, 0)] }
    }
}

impl Disks {
    pub fn make(&mut self, node: usize, path: &str, data: Data) -> FolderId {
        self.folders.push(Folder { node, path: path.into(), data, gone_at: NEVER, is_sealed: false });
        self.folders.len() - 1
    }

    pub fn find(&self, node: usize, path: &str) -> Option<FolderId> {
        self.folders
            .iter()
            .position(|it| it.gone_at == NEVER && it.path == path && (it.node == node || it.is_shared()))
    }

    /// A volume with no node affinity has its folder on whichever node has that path.
    pub fn of_volume(&self, volume: &Volume) -> Option<FolderId> {
        let (path, host) = (volume.location()?, host_of(volume));
        (0..NODES.len())
            .filter(|node| host.is_none_or(|host| host == *node))
            .find_map(|node| self.find(node, path))
    }

    pub fn is_present(&self, folder: FolderId) -> bool {
        self.folders[folder].gone_at == NEVER
    }

    pub fn has_taken_anothers_path(&self, folder: FolderId) -> bool {
        let Folder { node, path, .. } = &self.folders[folder];
        self.folders[..folder].iter().any(|earlier| earlier.node == *node && earlier.path == *path)
    }

    /// Data that comes from no other.
    pub fn new_root(&mut self, bytes: u64) -> Data {
        self.versions.push((self.versions.len(), bytes));
        Data::whole(self.versions.len() - 1)
    }

    /// Returns what the folder held before.
    pub(super) fn write(&mut self, folder: FolderId) -> Data {
        let before = self.folders[folder].data;
        self.versions.push((before.version, self.bytes(before).max(FRESH_BYTES)));
        self.folders[folder].data =
            Data { version: self.versions.len() - 1, quality: Quality::Whole, ..before };
        before
    }

    pub fn bytes(&self, data: Data) -> u64 {
        self.versions[data.version].1
    }

    pub fn files(&self, data: Data) -> u64 {
        self.bytes(data).div_ceil(1 << 20)
    }

    /// Whether `later` has every write that `earlier` has.
    pub fn descends(&self, mut later: Version, earlier: Version) -> bool {
        while later > earlier && self.versions[later].0 != later {
            later = self.versions[later].0;
        }
        later == earlier
    }

    pub fn describe(&self, folder: FolderId) -> String {
        let Folder { node, path, data, .. } = &self.folders[folder];
        format!("{}:{path} ({})", NODES[*node], self.describe_data(*data))
    }

    pub fn describe_data(&self, data: Data) -> String {
        match data.quality {
            _ if self.bytes(data) == 0 => "empty".into(),
            Quality::Whole => format!("v{}", data.version),
            Quality::Torn => format!("v{}, torn", data.version),
            Quality::Partial => format!("part of v{}", data.version),
        }
    }
}

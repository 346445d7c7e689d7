//! An entry of a folder, as restic's trees have it.

use std::{ffi::OsStr, ops::Range, os::unix::ffi::OsStrExt, path::Path};

use drover_model::Timestamp;
use drover_mover::{
    archive::{self, Content, Entry, Inode},
    capture::messages::Captured,
    wire::{Extras, FileId, Kind, Meta, Special, Xattrs},
};
use rustic_core::{
    Id,
    repofile::{Metadata, Node, NodeType},
};
use serde::{Deserialize, Serialize};

/// Where Go's file mode has the setuid, setgid and sticky bits.
const SPECIAL_BITS: [(u32, u32); 3] = [(0o4000, 1 << 23), (0o2000, 1 << 22), (0o1000, 1 << 20)];
/// The seconds of the years 1 to 9998, which Go can read.
const YEARS: Range<i64> = -62_135_500_000..253_370_000_000;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::archives) struct StoredNode {
    #[serde(flatten)]
    pub(super) node: Node,
    /// What restic has no field for. It ignores this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    drover: Option<Box<Additions>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Additions {
    #[serde(skip_serializing_if = "Option::is_none")]
    flags: Option<Extras>,
    /// Where a file with holes has its data.
    #[serde(skip_serializing_if = "Option::is_none")]
    runs: Option<Vec<(u64, u64)>>,
    /// A time outside the years that restic can hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    mtime: Option<(i64, u32)>,
    /// The attributes whose names are not text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attributes: Vec<(Vec<u8>, Vec<u8>)>,
}

impl StoredNode {
    /// It has nothing that changes unless the entry does, so that an unchanged folder keeps its id.
    pub(super) fn new(
        name: &[u8],
        Captured { entry: Entry { meta, content, .. }, inode, pieces }: Captured,
    ) -> Self {
        let (mut additions, mut stored) = (Additions::default(), Metadata::default());
        let (node_type, type_bits) = match content {
            Content::File { size, runs } => {
                stored.size = size;
                additions.runs = (archive::length(&runs) < size)
                    .then(|| runs.iter().map(|it| (it.start, it.end)).collect());
                (NodeType::File, 0)
            }
            Content::Special(special) => special_type(&special),
            Content::Dir | Content::Link(_) => (NodeType::Dir, 1 << 31),
        };
        let special_bits = SPECIAL_BITS.iter().filter(|(own, _)| meta.mode & own != 0).map(|(_, go)| go);
        stored.mode = Some(meta.mode & 0o777 | type_bits | special_bits.sum::<u32>());
        (stored.uid, stored.gid) = (Some(meta.uid), Some(meta.gid));
        let (seconds, nanos) = meta.mtime;
        stored.mtime = Timestamp::new(seconds.clamp(YEARS.start, YEARS.end), nanos as i32).ok();
        // restic would set an absent access time to the year 1.
        stored.atime = stored.mtime;
        additions.mtime = (!YEARS.contains(&seconds)).then_some(meta.mtime);
        additions.flags = (meta.flags != Extras::NONE).then_some(meta.flags);
        if let Some(Inode { id, ctime, links }) = inode {
            (stored.device_id, stored.inode, stored.links) = (id.device, id.inode, links);
            stored.ctime = Timestamp::from_nanosecond(ctime.into()).ok();
        }
        for (name, value) in meta.xattrs.iter() {
            // rustic does not export the type of an attribute.
            let as_text =
                str::from_utf8(name).ok().map(|name| serde_json::json!({ "name": name, "value": null }));
            match as_text.and_then(|it| serde_json::from_value(it).ok()) {
                Some(attribute) => stored.extended_attributes.push_mut(attribute).value = Some(value.into()),
                None => additions.attributes.push((name.into(), value.into())),
            }
        }
        let mut node = Node::new_node(OsStr::from_bytes(name), node_type, stored);
        node.content = node.is_file().then(|| pieces.into_iter().map(|id| Id::new(id).into()).collect());
        Self { node, drover: (additions != Additions::default()).then(|| additions.into()) }
    }

    pub(super) fn name(&self) -> Vec<u8> {
        self.node.name().as_bytes().into()
    }

    pub(super) fn pieces(&self) -> impl Iterator<Item = &Id> {
        self.node.content.iter().flatten().map(|id| &**id)
    }

    pub(super) fn inode(&self) -> Option<Inode> {
        let Metadata { device_id, inode, links, ctime, .. } = self.node.meta;
        let ctime = ctime.map_or(0, |time| time.as_nanosecond() as i64);
        (links > 1 && !self.node.is_dir()).then_some(Inode {
            id: FileId { device: device_id, inode },
            ctime,
            links,
        })
    }

    pub(super) fn entry(&self, path: &[u8]) -> Entry {
        let (stored, additions) = (&self.node.meta, self.drover.as_deref().cloned().unwrap_or_default());
        let special = |kind, device| Content::Special(Special { kind, device, target: Vec::new() });
        let content = match &self.node.node_type {
            NodeType::File => {
                let runs = additions.runs.unwrap_or_else(|| vec![(0, stored.size)]);
                Content::File {
                    size: stored.size,
                    runs: runs.into_iter().map(|(start, end)| start..end).collect(),
                }
            }
            NodeType::Dir => Content::Dir,
            link @ NodeType::Symlink { .. } => Content::Special(Special {
                kind: Kind::Symlink,
                device: 0,
                target: link.to_link().as_os_str().as_bytes().into(),
            }),
            NodeType::Dev { device } => special(Kind::BlockDevice, *device),
            NodeType::Chardev { device } => special(Kind::CharDevice, *device),
            NodeType::Fifo => special(Kind::Fifo, 0),
            NodeType::Socket => special(Kind::Socket, 0),
        };
        let (mode, time, mut xattrs) =
            (stored.mode.unwrap_or(0), stored.mtime.unwrap_or_default().as_nanosecond(), Xattrs::default());
        for attribute in &stored.extended_attributes {
            xattrs.push(attribute.name.as_bytes(), attribute.value.as_deref().unwrap_or_default());
        }
        additions.attributes.iter().for_each(|(name, value)| xattrs.push(name, value));
        let special_bits = SPECIAL_BITS.iter().filter(|(_, go)| mode & go != 0).map(|(own, _)| own);
        let meta = Meta {
            uid: stored.uid.unwrap_or(0),
            gid: stored.gid.unwrap_or(0),
            mode: mode & 0o777 | special_bits.sum::<u32>(),
            mtime: additions
                .mtime
                .unwrap_or((time.div_euclid(1_000_000_000) as i64, time.rem_euclid(1_000_000_000) as u32)),
            xattrs,
            flags: additions.flags.unwrap_or_default(),
        };
        Entry { path: path.into(), meta, content }
    }
}

/// Returns it with its bits in Go's file mode.
fn special_type(Special { kind, device, target }: &Special) -> (NodeType, u32) {
    match kind {
        Kind::Symlink => (NodeType::from_link(Path::new(OsStr::from_bytes(target))), 1 << 27),
        Kind::BlockDevice => (NodeType::Dev { device: *device }, 1 << 26),
        Kind::CharDevice => (NodeType::Chardev { device: *device }, 1 << 26 | 1 << 21),
        Kind::Fifo => (NodeType::Fifo, 1 << 25),
        Kind::Socket | Kind::Dir | Kind::File => (NodeType::Socket, 1 << 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_restic_has_no_field_for_comes_back() {
        let mut xattrs = Xattrs::default();
        xattrs.push(b"user.a", b"\0\xff");
        xattrs.push(b"user.\xff", b"");
        for mtime in [(-86_400, 5), (1 << 40, 999_999_999), (1_800_000_000, 0)] {
            let meta =
                Meta { uid: 1, gid: 2, mode: 0o7640, mtime, xattrs: xattrs.clone(), flags: Extras::NO_COW };
            let entry = Entry {
                path: b"a/\xfe\n".into(),
                meta,
                content: Content::File { size: 9, runs: vec![1..2, 4..8] },
            };
            let node = StoredNode::new(
                b"\xfe\n",
                Captured { entry: entry.clone(), inode: None, pieces: vec![[7; 32]] },
            );
            let node: StoredNode = serde_json::from_slice(&serde_json::to_vec(&node).unwrap()).unwrap();
            assert_eq!(serde_json::json!(node.entry(&entry.path)), serde_json::json!(entry));
            assert_eq!(node.name(), b"\xfe\n");
        }
    }
}

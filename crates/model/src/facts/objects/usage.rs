//! What has been measured on one node. It is stored as JSON in a ConfigMap, so that every Drover reads the same.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Disk, Meta};
use crate::{Problem, names};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    #[serde(skip)]
    pub meta: Meta,
    /// When the last visit ended, whatever it found.
    pub visited_at: Timestamp,
    pub disk: Option<Disk>,
    /// The storage root on that disk. Without one, the disk is the kubelet's.
    pub disk_root: Option<String>,
    /// Every storage root that has had a volume.
    pub roots: Vec<String>,
    /// The readings are keyed by the volume's name.
    pub volumes: BTreeMap<String, Reading>,
    /// The folders in a storage root that no volume owns, by path.
    pub strays: BTreeMap<String, Reading>,
    /// How many more of those there are than a record holds.
    pub more_strays: usize,
    /// The oldest sample comes first.
    pub trend: Vec<DiskSample>,
    pub growth_bytes_per_day: Option<i64>,
    /// What the last visit could not do.
    pub problem: Option<Problem>,
}

/// The size of one folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reading {
    /// The volume's UID, since a later volume may have its name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    pub used: Option<Used>,
    pub tried_at: Option<Timestamp>,
    pub walk_seconds: u64,
    /// The folder is on another file system than the node's `disk`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub elsewhere: bool,
    /// Why the last try gave no size, as a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

/// The bytes that a folder had allocated on disk at one time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Used {
    pub bytes: u64,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct DiskSample {
    pub at: Timestamp,
    pub used_bytes: u64,
}

impl Usage {
    pub const PREFIX: &str = "disk-usage.";

    /// The name of a node's ConfigMap.
    pub fn name_for(node: &str) -> String {
        [Self::PREFIX, names::shorten(node, 240)].concat()
    }
}

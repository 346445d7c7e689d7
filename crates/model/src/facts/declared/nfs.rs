//! The `NFSVolume` resource.

use serde::{Deserialize, Serialize};

use super::Word;
use crate::facts::objects::{Condition, Meta};

#[derive(Clone, Debug, PartialEq)]
pub struct NfsVolume {
    pub meta: Meta,
    pub generation: i64,
    pub spec: NfsVolumeSpec,
    pub status: NfsVolumeStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NfsVolumeSpec {
    /// The server's host name or address.
    #[cfg_attr(feature = "schema", schemars(length(max = 253)))]
    pub server: String,
    /// The exported folder, from the server's root.
    #[cfg_attr(feature = "schema", schemars(length(max = 4096)))]
    pub path: String,
    /// The size that the claim shows, such as 100Gi. NFS does not enforce it.
    pub capacity: Word,
    #[serde(default = "read_write_many")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 4)))]
    pub access_modes: Vec<AccessMode>,
    /// Mount options, such as nfsvers=4.1. A change reaches the pods that start after it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(length(max = 64), inner(length(min = 1, max = 256))))]
    pub mount_options: Vec<String>,
    #[serde(default)]
    pub read_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum AccessMode {
    ReadWriteMany,
    ReadOnlyMany,
    ReadWriteOnce,
    ReadWriteOncePod,
}

fn read_write_many() -> Vec<AccessMode> {
    vec![AccessMode::ReadWriteMany]
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum NfsPhase {
    #[default]
    Pending,
    Bound,
    Replacing,
    Conflict,
    Failed,
    Deleting,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct NfsVolumeStatus {
    /// Bound when the claim and the volume are as declared, and bound to each other. The server is not contacted.
    pub phase: NfsPhase,
    /// A code for programs.
    pub reason: String,
    pub message: String,
    pub observed_generation: i64,
    /// The name of the PersistentVolume.
    pub volume: String,
    /// Whether the claim and the volume are bound, even if a change has yet to reach them.
    pub bound: bool,
    /// The pods that a replacement or the deletion waits for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<String>,
    pub conditions: Vec<Condition>,
}

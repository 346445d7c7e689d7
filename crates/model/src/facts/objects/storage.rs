use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{HOSTNAME, Meta, Node, NodeTerm, Operator, Selector};
use crate::names;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claim {
    pub meta: Meta,
    pub phase: ClaimPhase,
    pub volume: Option<String>,
    pub class: String,
    pub requested_bytes: u64,
    pub access_modes: Vec<String>,
    pub selector: Option<Selector>,
    /// A pod owns it, and takes it along when it is deleted.
    pub owned_by_pod: bool,
    /// The UID of its controller.
    pub owner: Option<String>,
    /// Its manifest names the volume, so applying that again fails after a move.
    pub volume_pinned_by_manifest: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClaimPhase {
    #[default]
    Pending,
    Bound,
    Lost,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Volume {
    pub meta: Meta,
    pub phase: VolumePhase,
    pub claim: Option<ClaimRef>,
    /// The folder of a `local` or `hostPath` volume, unless an admin has marked that as shared.
    pub path: Option<String>,
    pub is_host_path: bool,
    pub csi_driver: Option<String>,
    /// What its driver or its server calls a volume that has no `path`, as in `nas:/photos`.
    pub handle: Option<String>,
    /// When its phase last changed.
    pub phase_since: Option<Timestamp>,
    pub affinity: Vec<NodeTerm>,
    pub is_block: bool,
    pub class: String,
    pub reclaim_policy: String,
    pub capacity_bytes: u64,
    pub access_modes: Vec<String>,
    pub nfs: Option<Box<Export>>,
}

/// How one of Drover's pods reaches a volume's data.
#[derive(Clone, Debug, PartialEq)]
pub enum Mount {
    HostPath(String),
    /// A bind mount of what the kubelet has mounted for another pod on the node. It outlasts that pod.
    Borrowed {
        pod_uid: String,
        volume: String,
    },
    /// A view of the volume with this name: a second PersistentVolume for the same data, with a claim in Drover's
    /// namespace. Both are named after the pod.
    View(String),
}

/// A CSIDriver.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Driver {
    pub meta: Meta,
    /// A volume is attached to a node while pods there use it, and may be out of reach otherwise.
    pub attaches: bool,
}

/// A folder on an NFS server, and how it is mounted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Export {
    pub server: String,
    pub path: String,
    pub read_only: bool,
    pub mount_options: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum VolumePhase {
    #[default]
    Pending,
    Available,
    Bound,
    Released,
}

/// A reference without a UID reserves the volume for whichever claim has that name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClaimRef {
    pub namespace: String,
    pub name: String,
    pub uid: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Class {
    pub meta: Meta,
    pub provisioner: String,
    pub is_default: bool,
    pub reclaim_policy: String,
    /// Its `allowedTopologies`.
    pub topologies: Vec<NodeTerm>,
    /// Its mode is `WaitForFirstConsumer`, as that of node-local storage is.
    pub waits_for_pod: bool,
    /// The storage folder that it asks local-path for.
    pub node_path: Option<String>,
}

/// What a walk of a volume found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Size {
    /// Allocated on disk, so holes do not count.
    pub bytes: u64,
    pub files: u64,
    pub walk_seconds: f64,
    /// The size of the files that changed in the last minute, which a last pass has to read again.
    pub busy_bytes: u64,
    /// The part of those that it need not read if writes are tracked.
    #[serde(default)]
    pub trackable_bytes: u64,
    /// How fast the largest of the changed files was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_bytes_per_second: Option<u64>,
    pub measured_at: Timestamp,
}

/// What was found where a copy should be.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inspection {
    pub at: Timestamp,
    /// Why the copy could not be seen. The text ends a sentence about the copy.
    pub fault: Option<String>,
    /// This is `None` for an archive, and for a folder with too many files to count.
    pub files_and_bytes: Option<(u64, u64)>,
    pub folder_id: Option<String>,
    /// The node has nothing at the folder's path.
    pub is_missing: bool,
}

/// A folder that a claim's data has left, and that a manifest could bring back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StaleFolder {
    pub namespace: String,
    pub claim: String,
    pub host: String,
    pub path: String,
    /// The UID of the volume that had the folder. An admin may take that very volume back into use.
    pub uid: String,
}

impl Volume {
    pub fn reaches(&self, node: &Node) -> bool {
        NodeTerm::any_allows(&self.affinity, node)
    }

    /// The host name in an affinity of the form that local-path and the node-local CSI drivers write.
    pub(crate) fn named_host(&self) -> Option<&str> {
        let [term] = &self.affinity[..] else { return None };
        let is_host = |key: &str| key == HOSTNAME || self.csi_driver.is_some() && !is_wider_than_a_node(key);
        let host = term.labels.0.iter().find(|r| is_host(&r.key) && r.operator == Operator::In)?;
        let [name] = &host.values[..] else { return None };
        Some(name)
    }

    /// A host folder with no node affinity, as is written for a cluster of one node.
    pub(crate) fn lacks_node_affinity(&self) -> bool {
        self.path.is_some() && self.affinity.is_empty()
    }

    /// Whether it is a CSI volume that only one node can reach, such as the LVM and ZFS drivers make.
    pub fn is_node_local_csi(&self) -> bool {
        let mut keys = self.affinity.iter().flat_map(|term| &term.labels.0).map(|each| &each.key);
        self.csi_driver.is_some() && keys.any(|key| !is_wider_than_a_node(key))
    }

    /// Where its data is: a folder or a device on its node, or else its handle.
    pub fn location(&self) -> Option<&String> {
        self.path.as_ref().or(self.handle.as_ref())
    }

    /// Its folder on its node. A device is none.
    pub fn folder(&self) -> Option<&String> {
        self.path.as_ref().filter(|_| !self.is_block)
    }

    /// Whether its data is on no one node.
    pub fn is_networked(&self) -> bool {
        self.handle.is_some() && !self.is_node_local_csi()
    }

    /// When it began to hold its present data. A volume that was made by hand may be far older than that.
    pub(crate) fn began_at(&self) -> Timestamp {
        let taken_at: Option<Timestamp> =
            self.meta.annotation(names::TAKEN_AT).and_then(|time| time.parse().ok());
        taken_at.unwrap_or_default().max(self.meta.creation_timestamp)
    }

    /// Whether it has the mark [`names::HANDLED`].
    pub fn is_handled(&self) -> bool {
        self.meta.annotation(names::HANDLED).is_some()
    }

    /// Whether Drover made it for a [`Mount::View`].
    pub fn is_view(&self) -> bool {
        self.meta.label(names::TASK_LABEL) == Some(names::VIEW_TASK)
    }

    pub fn is_placeholder(&self) -> bool {
        self.meta.annotation(names::PLACEHOLDER).is_some()
    }

    pub fn points_at(&self, namespace: &str, name: &str) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.namespace == namespace && claim.name == name)
    }

    pub fn claim_uid(&self) -> Option<&str> {
        self.claim.as_ref()?.uid.as_deref()
    }

    pub fn lock(&self) -> Option<&str> {
        self.meta.annotation(names::LOCK)
    }

    /// Whether pods on several nodes can use it at once, so that a move has nothing to copy.
    pub fn is_shared(&self) -> bool {
        self.nfs.is_some()
            || self.path.is_none() && self.meta.annotation(names::SHARED).is_some()
            || self.path.is_none()
                && !self.is_node_local_csi()
                && self.access_modes.iter().any(|mode| mode.ends_with("Many"))
    }

    /// Whether a provisioner made it, and so will delete its folder.
    pub fn is_provisioned(&self) -> bool {
        self.meta.annotations.contains_key("pv.kubernetes.io/provisioned-by")
    }
}

impl Class {
    pub fn can_provision(&self) -> bool {
        self.provisioner != "kubernetes.io/no-provisioner"
    }
}

fn is_wider_than_a_node(topology_key: &str) -> bool {
    ["zone", "region", "location"].iter().any(|word| topology_key.ends_with(word))
}

/// Whether one folder is, or is inside, the other.
pub fn paths_overlap(one: &str, other: &str) -> bool {
    Path::new(one).starts_with(other) || Path::new(other).starts_with(one)
}

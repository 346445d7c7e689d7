use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Meta, Resources};
use crate::names;

pub const HOSTNAME: &str = "kubernetes.io/hostname";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub meta: Meta,
    pub ready: bool,
    /// When the node stopped being Ready. A Ready node has no such time.
    pub offline_since: Option<Timestamp>,
    pub cordoned: bool,
    pub taints: Vec<Taint>,
    /// The pressure conditions that hold, such as `DiskPressure`.
    pub pressures: Vec<String>,
    pub addresses: Vec<String>,
    pub architecture: String,
    pub kubelet_version: String,
    pub allocatable: Resources,
    pub csi_drivers: Vec<String>,
    /// The names of the busybox images that it has.
    pub busybox_images: Vec<String>,
    /// The list is empty if the container runtime does not report its handlers.
    pub runtime_handlers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

/// The file system on which a node keeps its volumes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Disk {
    pub capacity_bytes: u64,
    pub free_bytes: u64,
    /// Some file systems do not count inodes, and then this is absent.
    pub free_inodes: Option<u64>,
    pub measured_at: Timestamp,
    /// The kubelet's eviction threshold, if this is also the kubelet's disk and it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reserve: Option<Reserve>,
}

/// With less than this free, the kubelet evicts pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reserve {
    pub bytes: u64,
    pub inodes: u64,
}

impl Node {
    /// What an admin's confirmation that it is off says. It names one outage, and so lapses when the node is heard from.
    pub fn confirmation(&self) -> Option<String> {
        (!self.ready).then(|| self.offline_since.unwrap_or(self.meta.creation_timestamp).to_string())
    }

    pub fn is_confirmed_off(&self) -> bool {
        self.confirmation().is_some_and(|outage| self.meta.annotation(names::CONFIRMED_OFF) == Some(&outage))
    }

    /// A k3s server that runs only etcd is one too.
    pub fn is_control_plane(&self) -> bool {
        [
            "node-role.kubernetes.io/control-plane",
            "node-role.kubernetes.io/master",
            "node-role.kubernetes.io/etcd",
        ]
        .iter()
        .any(|label| self.meta.labels.contains_key(*label))
    }

    /// What a selector knows it by, which need not be its name.
    pub fn hostname(&self) -> &str {
        self.meta.label(HOSTNAME).unwrap_or(&self.meta.name)
    }

    /// The gate can hold a node that has no taint, so see [`crate::admission::is_waiting`].
    pub fn has_quarantine_taint(&self) -> bool {
        self.taints.iter().any(|taint| taint.key == names::QUARANTINE_TAINT)
    }
}

impl Taint {
    /// Whether it keeps off new pods that do not tolerate it.
    pub(crate) fn repels(&self) -> bool {
        self.effect != "PreferNoSchedule"
    }
}

impl std::fmt::Display for Taint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

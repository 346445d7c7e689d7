use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cluster,
    cluster::{Disk, Node, Taint},
    drain, names,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NodeView {
    pub name: String,
    pub uid: String,
    pub role: Role,
    pub ready: bool,
    pub approval: Approval,
    pub cordoned: bool,
    pub draining: bool,
    pub addresses: Vec<String>,
    pub architecture: String,
    pub version: String,
    pub taints: Vec<Taint>,
    pub joined_at: Timestamp,
    /// Absent until it has been measured.
    pub disk: Option<Disk>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    ControlPlane,
    Worker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Approval {
    Waiting,
    Approved,
    /// It was never quarantined, so it is usable as it is.
    NotRequired,
}

/// Those that wait come first.
pub fn nodes(cluster: &Cluster) -> Vec<NodeView> {
    let mut views: Vec<_> = cluster.nodes.all().map(|each| node(cluster, each)).collect();
    views.sort_by_key(|view| view.approval != Approval::Waiting);
    views
}

pub fn node(cluster: &Cluster, node: &Node) -> NodeView {
    let approval = match node.meta.label(names::APPROVED_LABEL) {
        _ if node.awaits_approval() => Approval::Waiting,
        Some("true") => Approval::Approved,
        _ => Approval::NotRequired,
    };
    NodeView {
        name: node.meta.name.clone(),
        uid: node.meta.uid.clone(),
        role: if node.is_control_plane() { Role::ControlPlane } else { Role::Worker },
        ready: node.ready,
        approval,
        cordoned: node.cordoned,
        draining: drain::started_at(node).is_some(),
        addresses: node.addresses.clone(),
        architecture: node.architecture.clone(),
        version: node.kubelet_version.clone(),
        taints: node.taints.clone(),
        joined_at: node.meta.creation_timestamp,
        disk: cluster.disks.get(&node.meta.name).copied(),
    }
}

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::usage::DiskUsage;
use crate::{
    Cluster,
    admission::{self, Decision, Invitation, Report},
    cluster::{Disk, Node, Taint},
    operations::drain,
    platforms, recovery,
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
    /// It is online, and not quarantined.
    pub admitted: bool,
    pub cordoned: bool,
    pub draining: bool,
    pub addresses: Vec<String>,
    pub architecture: String,
    pub version: String,
    pub taints: Vec<Taint>,
    pub joined_at: Timestamp,
    /// The disk is absent until it has been measured.
    pub disk: Option<Disk>,
    /// What fills that disk, and how fast.
    #[serde(default)]
    pub usage: Option<DiskUsage>,
    /// The latest run, which may still be going.
    pub checks: Option<Report>,
    /// Oldest first.
    pub decisions: Vec<Decision>,
    /// While it waits: the invitation for its name, if there was one.
    pub invitation: Option<Invitation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offline_since: Option<Timestamp>,
    /// A recovery has taken it out of service.
    #[serde(default)]
    pub out_of_service: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "felis")]
    pub platform: Option<platforms::Standing>,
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
    /// Quarantined again, after it was approved.
    Revoked,
    Approved,
    /// It was never quarantined, so it is usable as it is.
    NotRequired,
}

/// The nodes that wait for approval come first.
pub fn nodes(cluster: &Cluster) -> Vec<NodeView> {
    let mut views: Vec<_> = cluster.nodes.all().map(|each| node(cluster, each)).collect();
    views.sort_by_key(|view| view.approval.min(Approval::Approved));
    views
}

pub fn node(cluster: &Cluster, node: &Node) -> NodeView {
    let approval = if admission::is_revoked(cluster, node) {
        Approval::Revoked
    } else if admission::is_waiting(cluster, node) {
        Approval::Waiting
    } else if admission::is_approved(node) {
        Approval::Approved
    } else {
        Approval::NotRequired
    };
    let disk = cluster.disk_of(&node.meta.name);
    NodeView {
        name: node.meta.name.clone(),
        uid: node.meta.uid.clone(),
        role: if node.is_control_plane() { Role::ControlPlane } else { Role::Worker },
        ready: node.ready,
        approval,
        admitted: admission::is_admitted(cluster, node),
        cordoned: node.cordoned,
        draining: drain::started_at(node).is_some(),
        addresses: node.addresses.clone(),
        architecture: node.architecture.clone(),
        version: node.kubelet_version.clone(),
        taints: node.taints.clone(),
        joined_at: node.meta.creation_timestamp,
        disk,
        usage: disk.and_then(|disk| DiskUsage::of(cluster, &node.meta.name, &disk)),
        offline_since: node.offline_since,
        out_of_service: recovery::is_out_of_service(node),
        platform: platforms::standing(cluster, node),
        checks: admission::checks::report_of(cluster, node),
        decisions: admission::decision::history(node),
        invitation: (approval == Approval::Waiting)
            .then(|| admission::invitation::of(cluster, node))
            .flatten(),
    }
}

//! Invitations: who was asked to join, and until when.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Rejection, gate, record};
use crate::cluster::{Labels, Meta, Node};
use crate::{Cluster, units};

/// A machine that has used its token at the last moment registers within this.
const REGISTRATION_SECONDS: f64 = 120.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct InviteRequest {
    pub node: String,
    /// Ten minutes if absent, and at most a day.
    pub ttl_seconds: Option<f64>,
    /// Each label is written as `KEY=VALUE`.
    pub labels: Vec<String>,
    /// Where the new machine reaches a server, if not where Drover would guess.
    pub server: Option<String>,
}

/// All that is kept of an invitation outside its Secret's data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Invitation {
    /// The token's public half.
    pub id: String,
    pub node: String,
    pub by: String,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    /// The UID of the node that had the name at the time.
    pub replaces: Option<String>,
    /// Labels that a kubelet may not set.
    pub labels_at_approval: Labels,
    /// The rejection of the name that it has lifted. That holds again if the invitation ends unused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifted: Option<Rejection>,
}

/// The one reply that carries the token.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Invite {
    #[serde(flatten)]
    pub invitation: Invitation,
    pub token: String,
    pub server: String,
    pub command: String,
    pub warnings: Vec<String>,
}

impl fmt::Debug for Invite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invite").field("invitation", &self.invitation).finish_non_exhaustive()
    }
}

pub fn all(cluster: &Cluster) -> impl Iterator<Item = Invitation> {
    cluster.admission.invitations.all().filter_map(record)
}

/// The copies, which are kept until their node is approved.
pub fn notes(cluster: &Cluster) -> impl Iterator<Item = (&Meta, Invitation)> {
    cluster.admission.notes.all().filter_map(|meta| Some((meta, record(meta)?)))
}

/// The latest invitation under whose name, and in whose time, the node arrived.
pub fn of(cluster: &Cluster, node: &Node) -> Option<Invitation> {
    notes(cluster).map(|(_, it)| it).filter(|it| it.was_for(node)).max_by_key(|it| it.created_at)
}

/// The rejection that a new invitation of this name lifts, or that an earlier one has lifted for the time being.
pub fn rejection_of(cluster: &Cluster, name: &str) -> Option<Rejection> {
    let standing = gate::rejections(cluster).into_iter().find(|it| it.node == name);
    let earlier = notes(cluster).filter(|(_, it)| it.node == name && cluster.nodes.named(name).is_none());
    standing.or_else(|| earlier.filter_map(|(_, it)| it.lifted).next())
}

/// The rejection to put back now that these invitations of one name have ended. There is none if a node has come,
/// or if another invitation may still bring one.
pub fn rejection_to_restore(cluster: &Cluster, ended: &[Invitation], now: Timestamp) -> Option<Rejection> {
    let lifted = ended.iter().find_map(|it| it.lifted.clone())?;
    let is_live = |it: &Invitation| it.node == lifted.node && !ended.contains(it) && it.may_bring_a_node(now);
    let is_due = cluster.nodes.named(&lifted.node).is_none()
        && !notes(cluster).any(|(_, it)| is_live(&it))
        && gate::rejections(cluster).iter().all(|it| it.node != lifted.node);
    is_due.then_some(lifted)
}

impl Invitation {
    pub fn was_for(&self, node: &Node) -> bool {
        let is_new = self.replaces.as_ref() != Some(&node.meta.uid);
        self.node == node.meta.name && is_new && self.may_bring_a_node(node.meta.creation_timestamp)
    }

    pub(crate) fn may_bring_a_node(&self, at: Timestamp) -> bool {
        units::seconds_between(self.expires_at, at) < REGISTRATION_SECONDS
    }

    /// The agent may need its token until it is Ready.
    pub fn is_open(&self, cluster: &Cluster, now: Timestamp) -> bool {
        let joined = cluster.nodes.named(&self.node).filter(|node| node.ready);
        now < self.expires_at && joined.is_none_or(|node| Some(&node.meta.uid) == self.replaces.as_ref())
    }
}

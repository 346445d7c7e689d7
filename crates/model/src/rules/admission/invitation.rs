//! Invitations: who was asked to join, and until when.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record;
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

impl Invitation {
    pub fn was_for(&self, node: &Node) -> bool {
        let is_new = self.replaces.as_ref() != Some(&node.meta.uid);
        self.node == node.meta.name && is_new && self.may_bring_a_node(node.meta.creation_timestamp)
    }

    pub fn may_bring_a_node(&self, at: Timestamp) -> bool {
        units::seconds_between(self.expires_at, at) < REGISTRATION_SECONDS
    }

    /// The agent may need its token until it is Ready.
    pub fn is_open(&self, cluster: &Cluster, now: Timestamp) -> bool {
        let joined = cluster.nodes.named(&self.node).filter(|node| node.ready);
        now < self.expires_at && joined.is_none_or(|node| Some(&node.meta.uid) == self.replaces.as_ref())
    }
}

//! The copies that moves leave behind, and what uses them.

mod selection;
mod users;

use jiff::Timestamp;
pub use selection::Selection;
use serde::{Deserialize, Serialize};
pub(crate) use users::other_user_of_folder;
use users::{Mentions, user_of};

use crate::{
    Cluster, Key, Migration, Problem, Reason,
    cluster::{ClaimPhase, ClaimRef, Version, Volume, VolumePhase},
    names, units,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct KeptCopy {
    /// The PersistentVolume, which identifies the copy.
    pub volume: String,
    pub claim: Key,
    /// The move that left it, in the claim's namespace. It is empty once that very move has been deleted.
    pub migration: String,
    /// The name that this move had, which a later one may have now.
    #[serde(default)]
    pub left_by: String,
    /// Its node, or "shared storage".
    pub node: String,
    #[serde(default)]
    pub node_offline: bool,
    /// Its folder, or what its driver or its server calls it.
    pub path: String,
    /// Its size when it was last moved.
    pub bytes: Option<u64>,
    /// Its size when it was last measured, or else when it was last moved.
    #[serde(default)]
    pub used_bytes: Option<u64>,
    #[serde(default)]
    pub measured_at: Option<Timestamp>,
    /// Later writes are not in it.
    pub kept_at: Option<Timestamp>,
    /// It is the target of a move that did not finish.
    pub incomplete: bool,
    /// It was the true copy until its claim was deleted, and nothing has taken its place.
    #[serde(default)]
    pub newest: bool,
    /// Why it is still there, though it is due to be deleted.
    #[serde(rename = "heldBack", default, skip_serializing_if = "Option::is_none")]
    pub deletion_blocker: Option<Problem>,
    /// When it is deleted. A time in the past means that deleting is under way or waits for the node.
    pub discard_at: Option<Timestamp>,
    /// Why it cannot be discarded now.
    pub in_use: Option<Problem>,
}

/// Sets a volume aside as a kept copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Parking {
    pub volume: Version,
    pub claim: Key,
    pub migration: String,
    pub bytes: Option<u64>,
    pub incomplete: bool,
    /// The copy lacks later writes.
    pub moment: Timestamp,
    /// The copy is to be deleted as soon as that is safe.
    pub is_unwanted: bool,
}

impl KeptCopy {
    /// Why it is still there at this time, though it is due. A retention runs out without any change to the cluster.
    pub fn held_back(&self, now: Timestamp) -> Option<Problem> {
        let is_due = self.discard_at.is_some_and(|at| at <= now);
        self.deletion_blocker
            .clone()
            .or_else(|| (is_due && self.node_offline).then(|| node_is_away(&self.node)))
    }

    /// Describes how to set aside a copy that has outlived its claim, as a move would have.
    pub fn parking(&self, volume: Version, now: Timestamp) -> Parking {
        let Self { claim, left_by: migration, bytes, incomplete, kept_at, .. } = self.clone();
        Parking {
            volume,
            claim,
            migration,
            bytes,
            incomplete,
            moment: kept_at.unwrap_or(now),
            is_unwanted: false,
        }
    }
}

pub fn list(cluster: &Cluster) -> Vec<KeptCopy> {
    let mentions = Mentions::of(cluster);
    cluster.volumes.all().filter_map(|volume| describe_among(cluster, volume, Some(&mentions))).collect()
}

/// The list with no `in_use`, which takes a search of the whole cluster.
pub fn list_without_users(cluster: &Cluster) -> Vec<KeptCopy> {
    cluster.volumes.all().filter_map(|volume| describe_without_users(cluster, volume)).collect()
}

/// The name of a claim that never exists. Reserving a kept volume for it keeps every real claim off.
pub fn parking_name(volume: &str) -> String {
    format!("kept-{}", names::shorten(volume, 240))
}

pub(crate) fn is_parked(volume: &Volume) -> bool {
    (volume.claim.as_ref())
        .is_some_and(|it| it.namespace == names::NAMESPACE && it.name == parking_name(&volume.meta.name))
}

/// Whether it is set aside, is still bound to a claim that its workload has left, or has outlived its claim.
pub(crate) fn is_kept(cluster: &Cluster, volume: &Volume) -> bool {
    is_parked(volume) || stays_bound(cluster, volume) || is_orphaned(cluster, volume)
}

/// Whether a discard has ended. A volume that was free before a move took it is free again, and any other is deleted.
pub fn is_discarded(cluster: &Cluster, name: &str) -> bool {
    cluster.volumes.named(name).is_none_or(|volume| {
        !volume.is_provisioned()
            && !volume.meta.is_deleting()
            && volume.meta.label(names::KEPT_LABEL).is_none()
            && !is_kept(cluster, volume)
    })
}

/// A volume that Drover made `Retain`, or moved, and whose claim has gone or has not taken it.
fn is_orphaned(cluster: &Cluster, volume: &Volume) -> bool {
    let has_left = |wanted: &ClaimRef| {
        let claim = cluster.claims.get(&wanted.namespace, &wanted.name);
        let is_unclaimed = claim.is_none_or(|claim| claim.volume.as_ref() != Some(&volume.meta.name));
        wanted.namespace != names::NAMESPACE && (volume.phase == VolumePhase::Released || is_unclaimed)
    };
    let is_known = || {
        [names::HANDLED, names::SIZE_BYTES, names::LOCK]
            .iter()
            .any(|key| volume.meta.annotation(key).is_some())
    };
    let is_switching =
        || cluster.records().any(|it| volume.lock() == Some(&it.meta.uid) && it.is_disrupting());
    matches!(volume.phase, VolumePhase::Released | VolumePhase::Available)
        && (volume.reclaim_policy == "Retain" || !volume.is_provisioned())
        && volume.claim.as_ref().is_some_and(has_left)
        && is_known()
        && !is_switching()
}

/// The claim whose data a kept volume has.
pub fn claim_of(cluster: &Cluster, volume: &Volume) -> Option<Key> {
    if !is_kept(cluster, volume) || volume.is_placeholder() {
        return None;
    }
    match volume.meta.label(names::KEPT_LABEL) {
        Some(_) => volume
            .meta
            .annotation(names::KEPT_CLAIM)?
            .split_once('/')
            .map(|(namespace, name)| Key::new(namespace, name)),
        None => volume
            .claim
            .as_ref()
            .filter(|_| is_orphaned(cluster, volume))
            .map(|it| Key::new(&it.namespace, &it.name)),
    }
}

fn stays_bound(cluster: &Cluster, volume: &Volume) -> bool {
    let is_left = |claim: &ClaimRef| {
        let key = Key::new(&claim.namespace, &claim.name);
        volume.meta.annotation(names::KEPT_CLAIM) == Some(&key.to_string()) && !cluster.may_be_managed(&key)
    };
    volume.meta.annotation(names::KEPT_BOUND).is_some() && volume.claim.as_ref().is_some_and(is_left)
}

/// Whether it is to be deleted at a set time, rather than because an admin has discarded it.
pub fn has_retention(volume: &Volume) -> bool {
    volume.meta.annotation(names::DISCARD_AT).is_some()
        && volume.meta.annotation(names::REQUESTED_BY).is_none()
}

pub fn describe(cluster: &Cluster, volume: &Volume) -> Option<KeptCopy> {
    describe_among(cluster, volume, None)
}

/// The same with no `in_use`, which takes a search of the whole cluster.
pub(crate) fn describe_without_users(cluster: &Cluster, volume: &Volume) -> Option<KeptCopy> {
    describe_among(cluster, volume, Some(&Mentions::default()))
}

fn describe_among(cluster: &Cluster, volume: &Volume, mentions: Option<&Mentions>) -> Option<KeptCopy> {
    let meta = &volume.meta;
    let claim = claim_of(cluster, volume)?;
    let was_set_aside = meta.label(names::KEPT_LABEL).is_some();
    let noted = |key| meta.annotation(key).filter(|_| was_set_aside);
    let (node, path) = (cluster.place_of(volume)?, volume.location()?);
    let may_be_used = mentions.is_none_or(|mentions| mentions.touch(&meta.name, path));
    let time = |key| noted(key)?.parse().ok();
    // A copy that is reserved for its claim's name keeps the moment that was noted on it.
    let shown =
        |key| meta.annotation(key).filter(|_| was_set_aside || volume.phase == VolumePhase::Available);
    let kept_at = shown(names::KEPT_AT)
        .and_then(|at| at.parse().ok())
        .or(released_at(volume).filter(|_| !was_set_aside));
    let bytes = meta.annotation(names::SIZE_BYTES).and_then(|bytes| bytes.parse().ok());
    // A reading from before it was set aside lacks its last writes.
    let used = cluster.used(node, volume).filter(|used| bytes.is_none() || Some(used.at) >= kept_at);
    let (left_by, node_offline) = (noted(names::KEPT_BY).unwrap_or_default(), !cluster.is_online(node));
    let record = cluster.migrations.get(&claim.namespace, left_by).filter(|record| has_left(record, volume));
    let user = may_be_used.then(|| user_of(cluster, volume, node, path)).flatten();
    let in_use = |user| {
        let message = format!("The kept copy {} is in use by {user}.", meta.name);
        Problem::new(Reason::InUse, message, "Discard it once that has ended or is removed.")
    };
    Some(KeptCopy {
        volume: meta.name.clone(),
        newest: !was_set_aside && is_newest(cluster, &claim, kept_at),
        deletion_blocker: deletion_blocker(volume, node, node_offline).filter(|_| was_set_aside),
        claim,
        migration: record.map(|record| record.meta.name.clone()).unwrap_or_default(),
        left_by: left_by.into(),
        node: node.into(),
        node_offline,
        path: path.clone(),
        bytes,
        used_bytes: used.map(|used| used.bytes).or(bytes),
        measured_at: used.map(|used| used.at),
        kept_at,
        incomplete: shown(names::KEPT_INCOMPLETE).is_some(),
        discard_at: time(names::DISCARD_AT),
        in_use: user.map(in_use).or_else(|| not_erasable(volume)),
    })
}

/// Drover empties only a folder. Anything else is its provisioner's to delete, or its maker's.
fn not_erasable(volume: &Volume) -> Option<Problem> {
    (volume.folder().is_none() && !volume.is_provisioned()).then(|| {
        let name = &volume.meta.name;
        let message = format!(
            "The kept copy {name} was made by hand and is no folder on a node, so Drover does not erase it."
        );
        Problem::new(
            Reason::InUse,
            message,
            format!("Erase it yourself, then run `kubectl delete pv {name}`."),
        )
    })
}

/// A later move of the same name began after the volume was made, and never had it.
fn has_left(record: &Migration, volume: &Volume) -> bool {
    let name = &volume.meta.name;
    record
        .status
        .volumes
        .iter()
        .any(|it| it.source_volume == *name || it.target_volume.as_ref() == Some(name))
        || record.meta.creation_timestamp < volume.began_at()
}

/// Kubernetes notes this only to the second. The end of that second is taken, so that a volume which loses its claim just
/// after a switch is still newer than the copy that the switch has left.
fn released_at(volume: &Volume) -> Option<Timestamp> {
    volume.phase_since.map(|second| units::after(second, 0.999))
}

fn is_newest(cluster: &Cluster, claim: &Key, moment: Option<Timestamp>) -> bool {
    let is_later = |other: &Volume| {
        let set_aside =
            other.meta.annotation(names::KEPT_AT).filter(|_| other.phase != VolumePhase::Released);
        let own = set_aside.and_then(|at| at.parse().ok()).or(released_at(other));
        own > moment
            && other.meta.annotation(names::KEPT_INCOMPLETE).is_none()
            && claim_of(cluster, other).as_ref() == Some(claim)
    };
    cluster.claims.0.get(claim).is_none_or(|claim| claim.phase == ClaimPhase::Pending)
        && !cluster.volumes.all().any(is_later)
}

/// The list, with the reason why each copy that is due has not been deleted.
pub fn list_at(cluster: &Cluster, now: Timestamp) -> Vec<KeptCopy> {
    let mut copies = list(cluster);
    copies.iter_mut().for_each(|copy| copy.deletion_blocker = copy.held_back(now));
    copies
}

/// What holds up a copy that is known to be due, whatever the time.
fn deletion_blocker(volume: &Volume, node: &str, node_offline: bool) -> Option<Problem> {
    let noted = |key| volume.meta.annotation(key);
    noted(names::DISCARD_AT)?;
    let signs = [names::REQUESTED_BY, names::CLEARED, names::DELETION_BLOCKER, names::KEPT_INCOMPLETE];
    if node_offline {
        return signs.into_iter().find_map(noted).map(|_| node_is_away(node));
    }
    let message = noted(names::DELETION_BLOCKER).filter(|_| noted(names::CLEARED).is_none())?;
    Some(Problem::new(Reason::LastCopy, message, "It is deleted once a better copy is within reach."))
}

fn node_is_away(node: &str) -> Problem {
    let message = format!("Its node {node} is offline or removed.");
    Problem::new(Reason::SourceUnreachable, message, "It is deleted once that is back.")
}

/// The newest kept copy of a claim on a node, unless it is being discarded.
pub(crate) fn seed_for(cluster: &Cluster, claim: &Key, node: &str, now: Timestamp) -> Option<KeptCopy> {
    let name = claim.to_string();
    let of_claim =
        cluster.volumes.all().filter(|volume| volume.meta.annotation(names::KEPT_CLAIM) == Some(&name));
    of_claim
        .filter(|volume| volume.folder().is_some())
        .filter_map(|volume| describe(cluster, volume))
        .filter(|copy| {
            copy.node == node && copy.claim == *claim && copy.discard_at.is_none_or(|time| time > now)
        })
        .max_by_key(|copy| copy.kept_at)
}

#[cfg(test)]
mod tests;

//! The `NFSVolume` resource: a folder on an NFS server, as a volume and a claim that are reserved for each other.

mod decide;
pub mod fields;

pub use decide::{Action, decide};
use jiff::Timestamp;

use serde_json::{Value, json};

use super::{Report, Resource, digest};
pub use crate::facts::declared::nfs::*;
use crate::{
    Cluster, Headline, Problem, Reason,
    cluster::{Claim, Meta, Volume},
    names, units,
};

impl NfsVolume {
    /// A namespace's name has no dot, so no two resources get the same one.
    pub fn volume_name(&self) -> String {
        let name = format!("nfs.{}.{}", self.meta.namespace, self.meta.name);
        if name.len() <= 253 { name } else { format!("{}-{}", names::shorten(&name, 236), digest(&name)) }
    }

    /// The claim and the volume that it made. Others may have their names.
    pub(crate) fn own_pair<'a>(&self, cluster: &'a Cluster) -> (Option<&'a Claim>, Option<&'a Volume>) {
        let uid = &self.meta.uid;
        let is_marked = |object: &Meta| object.annotation(names::NFS_OWNER) == Some(uid);
        let (claim, volume) =
            (cluster.claims.0.get(&self.meta.key()), cluster.volumes.named(&self.volume_name()));
        (
            claim.filter(|claim| is_marked(&claim.meta) || claim.owner.as_ref() == Some(uid)),
            volume.filter(|volume| is_marked(&volume.meta)),
        )
    }

    fn capacity_bytes(&self) -> u64 {
        units::quantity(&self.spec.capacity.to_string()).unwrap_or_default().round() as u64
    }

    fn access_modes(&self) -> Vec<String> {
        let modes = std::collections::BTreeSet::from_iter(&self.spec.access_modes);
        modes.into_iter().map(|mode| format!("{mode:?}")).collect()
    }

    /// A hash of what cannot be changed in a claim.
    fn claim_revision(&self) -> String {
        digest(&format!("{} {}", self.capacity_bytes(), self.access_modes().join(" ")))
    }

    /// The claim has no class and names its volume, so no provisioner and no other volume takes it.
    fn claim_manifest(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {
                "namespace": self.meta.namespace,
                "name": self.meta.name,
                "annotations": { names::NFS_OWNER: self.meta.uid, names::REVISION: self.claim_revision() },
                "ownerReferences": [Resource::NfsVolume.owner_reference(&self.meta)],
            },
            "spec": {
                "storageClassName": "",
                "volumeName": self.volume_name(),
                "accessModes": self.access_modes(),
                "resources": { "requests": { "storage": self.spec.capacity } },
            },
        })
    }

    /// An object without a namespace cannot have an owner with one, so an annotation says whose it is.
    fn volume_manifest(&self, claim: &Meta) -> Value {
        let spec = &self.spec;
        json!({
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": { "name": self.volume_name(), "annotations": { names::NFS_OWNER: self.meta.uid } },
            "spec": {
                "storageClassName": "",
                "persistentVolumeReclaimPolicy": "Retain",
                "claimRef": {
                    "apiVersion": "v1", "kind": "PersistentVolumeClaim",
                    "namespace": claim.namespace, "name": claim.name, "uid": claim.uid,
                },
                "accessModes": self.access_modes(),
                "capacity": { "storage": spec.capacity },
                "mountOptions": spec.mount_options,
                "nfs": { "server": spec.server, "path": spec.path, "readOnly": spec.read_only },
            },
        })
    }
}

impl NfsVolumeStatus {
    fn set(&mut self, phase: NfsPhase, message: impl Into<String>) {
        (self.phase, self.reason, self.message) = (phase, format!("{phase:?}"), message.into());
    }
}

impl Report for NfsVolumeStatus {
    fn fail(&mut self, problem: &Problem) {
        self.phase = if problem.reason == Reason::NameTaken { NfsPhase::Conflict } else { NfsPhase::Failed };
        (self.reason, self.message) = (format!("{:?}", problem.reason), problem.to_string());
    }

    fn refresh_conditions(&mut self, now: Timestamp) {
        let is = |phase| Some(self.phase == phase);
        let states = [
            ("Ready", is(NfsPhase::Bound)),
            ("Bound", Some(self.bound)),
            ("Conflict", is(NfsPhase::Conflict)),
        ];
        self.conditions = super::conditions(&self.conditions, &states, &self.headline(), now);
    }

    fn headline(&self) -> Headline<'_> {
        let is_warning = matches!(self.phase, NfsPhase::Conflict | NfsPhase::Failed);
        Headline { reason: &self.reason, message: &self.message, is_warning }
    }
}

#[cfg(test)]
mod tests;

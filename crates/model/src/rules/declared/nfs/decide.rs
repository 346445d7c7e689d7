//! The next write for an NFSVolume, and what its status is meanwhile.

use serde_json::Value;

use super::{NfsPhase, NfsVolume, NfsVolumeStatus};
use crate::{
    Problem, Reason,
    cluster::{Claim, ClaimPhase, Version, Volume, VolumePhase},
    declared::{Report, Survey, Verdict, listed},
    names,
};

/// Keeps a status small, whatever the number of pods.
const PODS_NAMED: usize = 50;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    SetFinalizers(Version, Vec<String>),
    /// A claim's or a volume's manifest, over this version of it. Without one, it fails if anything has the name.
    Apply(Value, Option<Version>),
    /// Sets the reclaim policy back to Retain. Any other may delete the files once the claim is gone.
    Retain(Version),
    /// Makes the binder look at the claim now, and not in 15 seconds. It carries the volume's UID.
    Nudge(Version, String),
    DeleteClaim(Version),
    DeleteVolume(Version),
}

/// A resource, with the claim and the volume that it made.
struct Pair<'a, 'cluster> {
    survey: &'a Survey<'cluster>,
    nfs: &'a NfsVolume,
    claim: Option<&'a Claim>,
    volume: Option<&'a Volume>,
    status: NfsVolumeStatus,
}

pub fn decide(survey: &Survey, nfs: &NfsVolume) -> Verdict<NfsVolumeStatus, Action> {
    let (cluster, meta, volume_name) = (survey.cluster, &nfs.meta, nfs.volume_name());
    let (any_claim, any_volume) = (cluster.claims.0.get(&meta.key()), cluster.volumes.named(&volume_name));
    let (claim, volume) = nfs.own_pair(cluster);
    let foreign = match (any_claim.is_some() && claim.is_none(), any_volume.is_some() && volume.is_none()) {
        (true, _) => Some(format!("claim {}", meta.name)),
        (_, true) => Some(format!("volume {volume_name}")),
        _ => None,
    };
    let bound = claim.zip(volume).is_some_and(|(claim, volume)| {
        claim.phase == ClaimPhase::Bound && volume.phase == VolumePhase::Bound && is_reserved(volume, claim)
    });
    let status = NfsVolumeStatus {
        observed_generation: nfs.generation,
        volume: volume_name,
        bound,
        waiting_for: Vec::new(),
        ..nfs.status.clone()
    };
    let mut pair = Pair { survey, nfs, claim, volume, status };
    let action = match foreign {
        _ if meta.is_deleting() => pair.delete(),
        Some(what) => {
            let message = format!("The {what} exists, and this NFSVolume did not make it.");
            pair.status.fail(&Problem::new(
                Reason::NameTaken,
                message,
                "Delete that, or declare this under another name.",
            ));
            pair.retain()
        }
        None => pair.provide(),
    };
    Verdict { status: pair.status, action }
}

impl Pair<'_, '_> {
    fn provide(&mut self) -> Option<Action> {
        let (nfs, meta) = (self.nfs, &self.nfs.meta);
        self.status.set(NfsPhase::Pending, "Waiting for the claim and the volume to be bound.");
        if !meta.has_finalizer(names::NFS_FINALIZER) {
            return Some(Action::SetFinalizers(
                meta.version(),
                [&meta.finalizers[..], &[names::NFS_FINALIZER.into()]].concat(),
            ));
        }
        if let Some(cause) = self.cause_to_replace() {
            return self.take_apart(
                NfsPhase::Replacing,
                &format!("{cause}, so the claim and the volume are made again."),
            );
        }
        // The claim comes first, so that the volume is never open to any other.
        let is_whole =
            |claim: &&Claim| claim.owner.is_some() && claim.meta.annotation(names::NFS_OWNER).is_some();
        let Some(claim) = self.claim.filter(is_whole) else {
            let over = self.claim.map(|claim| claim.meta.version());
            return self.retain().or(Some(Action::Apply(nfs.claim_manifest(), over)));
        };
        let Some(volume) = self.volume.filter(|volume| self.is_as_declared(volume, claim)) else {
            return Some(Action::Apply(
                nfs.volume_manifest(&claim.meta),
                self.volume.map(|volume| volume.meta.version()),
            ));
        };
        if self.status.bound {
            self.status.set(
                NfsPhase::Bound,
                format!("The claim {} is bound to the volume {}.", meta.name, volume.meta.name),
            );
            return None;
        }
        let is_due = volume.phase == VolumePhase::Bound
            && claim.meta.annotation(names::NUDGE) != Some(&volume.meta.uid);
        is_due.then(|| Action::Nudge(claim.meta.version(), volume.meta.uid.clone()))
    }

    /// What Kubernetes cannot change in place.
    fn cause_to_replace(&self) -> Option<&'static str> {
        let spec = &self.nfs.spec;
        let is_elsewhere = |volume: &Volume| {
            let export = volume.nfs.as_deref();
            export.is_none_or(|nfs| {
                (&nfs.server, &nfs.path, nfs.read_only) != (&spec.server, &spec.path, spec.read_only)
            })
        };
        let is_outgrown =
            |claim: &Claim| claim.meta.annotation(names::REVISION) != Some(&self.nfs.claim_revision());
        if self.volume.is_some_and(is_elsewhere) {
            Some("The server, the path or readOnly has changed")
        } else if self.claim.is_some_and(is_outgrown) {
            Some("The capacity or the access modes have changed")
        } else if self.volume.is_some_and(|volume| volume.meta.is_deleting()) {
            Some("The volume is being deleted")
        } else {
            self.claim.filter(|claim| claim.meta.is_deleting()).map(|_| "The claim is being deleted")
        }
    }

    fn is_as_declared(&self, volume: &Volume, claim: &Claim) -> bool {
        is_reserved(volume, claim)
            && volume.reclaim_policy == "Retain"
            && volume.class.is_empty()
            && volume.access_modes == self.nfs.access_modes()
            // Kubernetes spells a size its own way, which may round differently.
            && volume.capacity_bytes.abs_diff(self.nfs.capacity_bytes()) <= 1 + (volume.capacity_bytes >> 48)
            && volume.nfs.as_ref().is_some_and(|nfs| nfs.mount_options == self.nfs.spec.mount_options)
    }

    fn delete(&mut self) -> Option<Action> {
        let meta = &self.nfs.meta;
        // With `--cascade=orphan`, the garbage collector takes the claim's owner away, and the pair stays.
        let is_orphaned = self.claim.is_some_and(|claim| claim.owner.is_none());
        if !meta.has_finalizer(names::NFS_FINALIZER) || meta.has_finalizer("orphan") {
            self.status = self.nfs.status.clone();
            return None;
        }
        let action = self.take_apart(
            NfsPhase::Deleting,
            "The claim and the volume are removed. The files on the server stay.",
        );
        if is_orphaned || self.claim.is_none() && self.volume.is_none() {
            let others = meta.finalizers.iter().filter(|name| *name != names::NFS_FINALIZER);
            return Some(Action::SetFinalizers(meta.version(), others.cloned().collect()));
        }
        action
    }

    /// Removes the claim once no pod uses it, and then the volume.
    fn take_apart(&mut self, phase: NfsPhase, why: &str) -> Option<Action> {
        // A pod without a node holds nothing, and may itself be waiting for the new claim.
        let is_usable = self.status.bound && self.claim.is_some_and(|claim| !claim.meta.is_deleting());
        let users = self.claim.map(|claim| self.survey.users_of(&claim.meta)).unwrap_or_default();
        let users = users.into_iter().filter(|pod| is_usable || pod.node.is_some());
        let mut pods: Vec<_> = users.map(|pod| pod.meta.name.clone()).collect();
        let wait = match pods.len() {
            0 => String::new(),
            1 => format!(" Waiting for the pod {} to be deleted.", pods[0]),
            _ => format!(" Waiting for the pods {} to be deleted.", listed(&pods)),
        };
        self.status.set(phase, format!("{why}{wait}"));
        pods.truncate(PODS_NAMED);
        self.status.waiting_for = pods;
        self.retain().or_else(|| match (self.claim, self.volume) {
            _ if !self.status.waiting_for.is_empty() => None,
            (Some(claim), _) => {
                (!claim.meta.is_deleting()).then(|| Action::DeleteClaim(claim.meta.version()))
            }
            (None, volume) => {
                volume.filter(|v| !v.meta.is_deleting()).map(|v| Action::DeleteVolume(v.meta.version()))
            }
        })
    }

    fn retain(&self) -> Option<Action> {
        self.volume
            .filter(|volume| volume.reclaim_policy != "Retain")
            .map(|volume| Action::Retain(volume.meta.version()))
    }
}

fn is_reserved(volume: &Volume, claim: &Claim) -> bool {
    volume.points_at(&claim.meta.namespace, &claim.meta.name) && volume.claim_uid() == Some(&claim.meta.uid)
}

//! Writes to the API server. Each carries all that it needs, including the version that the decision saw.

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    Key,
    cluster::{Labels, Meta, Owner, Version, Volume},
    kept::Parking,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    // Records
    /// Adds or removes Drover's finalizer on a `Migration`, or on an `Archive`.
    SetRecordFinalizer {
        record: Meta,
        is_archive: bool,
        is_wanted: bool,
    },
    DeleteMigration(Version),
    SetStandbyFinalizer {
        standby: Meta,
        is_wanted: bool,
    },

    // Volumes
    /// Makes the volume `Retain`, and notes the policy to restore.
    Lock {
        volume: Version,
        holder: String,
        reclaim_policy: String,
    },
    Unlock {
        volume: Version,
        reclaim_policy: Option<String>,
    },
    Annotate(Version, Labels),
    /// Gives a volume that has no node affinity one to the node with this host name.
    SetNodeAffinity(Version, String),
    /// Takes the UID out of the volume's `claimRef`, so that the claim turns `Lost` and no pod can start on it.
    Fence(Version),
    /// Points the volume at its claim again. Without a UID, it is reserved for the claim's name.
    Unfence {
        volume: Version,
        claim: Key,
        claim_uid: Option<String>,
        attempt: String,
    },
    /// Copies a provisioned volume's manifest to a locked volume on its renamed folder.
    CreateTwinVolume {
        like: String,
        name: String,
        path: String,
        holder: String,
        reclaim_policy: String,
    },
    /// Reserves the target for the claim's name, and gives it the labels, class and access modes of `like`.
    Reserve {
        volume: Version,
        claim: Key,
        like: Box<Volume>,
        bytes: u64,
        /// A capacity to give the volume, so that any claim of that name fits.
        grow_to: Option<u64>,
    },
    /// Gives a bound volume its own class and capacity again, after a reservation has changed them.
    Describe {
        volume: Version,
        class: String,
        capacity_bytes: u64,
        /// A claim whose status has copied the raised capacity.
        claim: Option<Version>,
    },
    /// Locks a free volume and reserves it for a staging claim. Unlike `Lock`, it leaves it not marked as handled.
    TakeVolume {
        volume: Version,
        holder: String,
        staging_claim: String,
        reclaim_policy: String,
    },
    /// Makes a kept copy a standby's volume: locked, reserved for a staging claim, and no longer listed.
    TakeKeptCopy {
        volume: Version,
        holder: String,
        staging_claim: String,
    },
    /// Makes a taken volume free again, and removes these annotations.
    FreeVolume {
        volume: Version,
        reclaim_policy: String,
        annotations: Vec<String>,
    },
    /// Lists the volume as a kept copy, and reserves it for a claim that never exists.
    Park(Parking),
    /// Repeats only that reservation, after something has pointed a kept copy at its old claim.
    ParkAgain(Version),
    /// Lists the volume as a kept copy, and leaves it bound.
    KeepBound(Parking),
    /// Lets the provisioner delete a target that never was the true copy.
    DiscardTarget(Version),
    ScheduleDiscard {
        volume: Version,
        at: Timestamp,
    },
    /// Keeps a copy until an admin discards it.
    EndRetention(Version),
    /// Lets the provisioner delete a kept copy and its folder.
    Reclaim(Version),
    DeleteVolume(Version),
    /// Brings the admission policy that guards stale folders up to date.
    GuardStaleFolders,

    // Claims
    /// The claim is in Drover's namespace, and is labelled with the UID `owner`.
    CreateStagingClaim {
        name: String,
        owner: String,
        node: String,
        class: String,
        bytes: u64,
        volume_type: Option<String>,
        volume_name: Option<String>,
        access_modes: Vec<String>,
        is_block: bool,
    },
    CreateClaim {
        claim: Key,
        manifest: String,
    },
    /// Gives a new claim the old one's labels, annotations and owners, whoever created it.
    CopyClaimMetadata {
        claim: Version,
        manifest: String,
    },
    /// Changes an annotation, so that the binder looks at the claim now.
    NudgeClaim(Version),
    DeleteClaim(Version),
    /// Deletes the claim only if it is still at this version.
    DeleteUnchangedClaim(Version),
    /// Lets a deleted claim go, when the only pods that name it have ended or cannot start.
    RemoveClaimFinalizers(Version),

    // Pods
    /// Keeps the pod's object, and so the kubelet's report of its stop, until that is recorded.
    AddPodFinalizer(Meta),
    RemovePodFinalizer(Meta),
    AnnotatePod(Version, Labels),
    Evict(Version),
    /// Deletes the pod with its own grace period.
    DeletePod(Version),
    /// Deletes the pod with no grace period. The kubelet must have reported it stopped.
    RemoveStoppedPod(Version),
    /// Deletes an unscheduled pod, since its replacement skips the scheduler's back-off.
    ReplacePod(Version),
    /// Does the scheduler's job where a cordon keeps it from doing so.
    Bind {
        pod: Version,
        node: String,
    },
    /// Starts a pod that empties the folder of a volume which no provisioner made.
    CreateWipePod {
        pod: String,
        node: String,
        path: String,
    },

    // Workloads
    NudgeController {
        namespace: String,
        owner: Owner,
    },
    /// Deletes the StatefulSet in the foreground.
    DeleteStatefulSet(Version),
    /// Applies a merge patch to a managed workload. With `if_idle`, it fails while a job of the platform works on that.
    PatchManaged {
        workload: Version,
        patch: Value,
        if_idle: bool,
    },

    // Nodes
    /// Taints and quarantines a dead node, if an admin's confirmation still stands.
    TakeOutOfService {
        node: String,
        by: String,
    },
    /// Ends the node's drain, or its return.
    EndDrain(Version),
}

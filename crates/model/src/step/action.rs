//! What an engine can be asked to do. A write carries the version that the decision saw.

use jiff::Timestamp;

use crate::{
    Key, Migration,
    cluster::{Image, Labels, Meta, Owner, Version, Volume},
    copies::Spot,
    migration::PassKind,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    // Finalizers
    HoldMigration(Meta),
    ReleaseMigration(Meta),
    HoldPod(Meta),
    ReleasePod(Meta),

    // Looking, into `Observed`
    /// Makes the plan again, with what only the API server and the kubelets can tell.
    Check {
        after_pass: u32,
    },
    MeasureRoom {
        volume: usize,
    },
    /// Fetches the latest warning about an object in Drover's namespace.
    Explain {
        name: String,
        uid: String,
    },
    /// Lists the namespace's pods, past any cache, and what the source's kubelet runs.
    ListWriters,
    AskKubelet,
    ReadClaims,
    ReadMoverLog,
    /// Finds the archive to restore, or tries whether the store can be written to.
    ConsultStore,

    /// Into the cluster's sightings.
    Look(Spot),

    // The store
    WriteReceipt,
    /// Removes the files of an archive that got no receipt, as far as the store answers.
    ClearArchive,

    // Drover's own objects. `volume` is an index into the status.
    CreateStagingClaim {
        volume: usize,
        class: String,
        bytes: u64,
        volume_type: Option<String>,
    },
    /// Renames the empty folder that was provisioned, to the first of `names` that is free.
    NameFolder {
        volume: usize,
        path: String,
        names: Vec<String>,
    },
    /// Makes a locked twin of a provisioned volume, on its renamed folder.
    CreateTarget {
        like: String,
        name: String,
        path: String,
        reclaim_policy: String,
    },
    GuardStaleFolders,
    PullImages {
        pod: String,
        images: Vec<Image>,
        secrets: Vec<String>,
    },
    /// Only a receiver may write to `path`.
    CreateMover {
        volume: usize,
        task: Task,
        path: String,
    },
    Launch {
        volume: usize,
        task: Task,
        uid: String,
    },
    StartPass {
        number: u32,
        kind: PassKind,
    },

    // Volumes
    /// Makes it `Retain`, and notes the policy to restore.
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
    TieToNode(Version, String),
    /// Takes the UID out of its `claimRef`, so that the claim turns `Lost` and no pod can start on it.
    Fence(Version),
    /// Points it at its claim again. Without a UID, it is reserved for the claim's name.
    Unfence {
        volume: Version,
        claim: Key,
        claim_uid: Option<String>,
        attempt: String,
    },
    /// Reserves the target for the claim's name, and makes it look like the source.
    Reserve {
        volume: Version,
        claim: Key,
        like: Box<Volume>,
        bytes: u64,
        /// A capacity to give it, so that any claim of that name fits.
        grow_to: Option<u64>,
    },
    Park(Parking),
    /// Lists it as a kept copy, and leaves it bound.
    Keep(Parking),
    /// Lets the provisioner delete a target that never was the true copy.
    Abandon(Version),
    ScheduleDiscard {
        volume: Version,
        at: Timestamp,
    },
    /// Keeps a copy until an admin discards it.
    EndRetention(Version),

    // Claims
    NudgeClaim(Version),
    DeleteClaim(Version),
    /// Lets a claim go that only pods hold which have ended or cannot start.
    ReleaseClaim(Version),
    CreateClaim {
        claim: Key,
        manifest: String,
    },
    /// Gives the new claim the old one's labels, annotations and owners, whoever created it.
    DressClaim {
        claim: Version,
        manifest: String,
    },

    // Pods
    Evict(Version),
    /// With its own grace period.
    DeletePod(Version),
    /// Only ever for a pod that the kubelet has reported stopped.
    RemoveStoppedPod(Version),
    /// Deletes an unscheduled pod, since its replacement skips the scheduler's back-off.
    ReplacePod(Version),
    /// Does the scheduler's job where a cordon keeps it from doing so.
    Bind {
        pod: Version,
        node: String,
    },
    NudgeController {
        namespace: String,
        owner: Owner,
    },

    /// Taints and quarantines a dead node, if an admin's confirmation still stands.
    TakeOutOfService(String),
    Felis(crate::felis::Write),
}

/// Sets a volume aside as a kept copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Parking {
    pub volume: Version,
    pub claim: Key,
    pub migration: String,
    pub bytes: Option<u64>,
    pub incomplete: bool,
    /// Later writes are not in it.
    pub moment: Timestamp,
    /// It is to be deleted as soon as that is safe.
    pub is_unwanted: bool,
}

/// What one of Drover's pods is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    Send,
    Receive,
    /// A sender on the target node, which reads a kept copy.
    Seed,
    Pull,
}

impl Task {
    pub fn word(self) -> &'static str {
        match self {
            Self::Send => "send",
            Self::Receive => "receive",
            Self::Seed => "seed",
            Self::Pull => "pull",
        }
    }

    /// Carries the attempt, so that a stalled engine cannot reach a later attempt's movers.
    pub fn pod_name(self, migration: &Migration, volume: usize) -> String {
        format!("{}-{}-{volume}-{}", self.word(), migration.short_uid(), migration.status.attempt)
    }
}

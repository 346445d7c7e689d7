//! What effects and passes report.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    Key, Migration, Phase, Problem, Reason,
    archive::{ArchivedVolume, Receipt},
    cluster::{Disk, Inspection, Pod, StaleFolder},
    migration::{Pass, PassKind, Progress},
    plan::Plan,
    units,
};

/// Nobody can swap a folder and restart its workload within this time.
const FOLDER_TRUSTED_SECONDS: f64 = 20.0;

/// The answer to an effect that worked.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Checked(Check),
    /// There is one entry for each task that was asked about. It is absent if the walk took too long.
    Measured(Vec<Option<Usage>>),
    Warning(Option<Warning>),
    Listed(Vec<Pod>, KubeletReport),
    Running(KubeletReport),
    Manifests(Vec<String>),
    Log(Vec<String>),
    /// The store's verdict. For a restore, it has the archive.
    Store(Result<Option<Box<Receipt>>, Problem>),
    /// The path that the folder has now.
    Renamed(String),
    /// A copy's id, and what was found there.
    Inspected(String, Inspection),
    /// The stale folders that the API server now guards.
    Guarded(Vec<StaleFolder>),
    /// The moment of the round that a standby was sealed at, if it has one.
    Sealed(Option<Timestamp>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Check {
    pub after_pass: u32,
    pub at: Timestamp,
    pub blocker: Option<Problem>,
    pub warnings: Vec<Problem>,
}

/// What a walk of a mover's folder found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub allocated_bytes: u64,
    pub apparent_bytes: u64,
    pub files: u64,
    /// Tells this folder from a later one at the same path.
    pub folder_id: Option<String>,
    pub disk: Disk,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Warning {
    pub message: String,
    /// The kubelet did not find a host path that the pod mounts.
    pub is_missing_folder: bool,
}

/// The pods that a kubelet says it runs, by UID.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KubeletReport {
    pub at: Timestamp,
    pub running: BTreeMap<String, Key>,
}

/// How one pass over all volumes stands.
#[derive(Clone, Debug, PartialEq)]
pub struct PassReport {
    pub number: u32,
    pub kind: PassKind,
    /// The bytes on the wire so far.
    pub bytes_sent: u64,
    pub state: PassState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PassState {
    /// Only the counts of bytes and files are filled in.
    Running(Progress),
    Done {
        pass: Pass,
        bytes_by_volume: BTreeMap<usize, u64>,
        sealed: bool,
        /// What the target could not keep, why writes went untracked, or what a comparison found.
        warnings: Vec<Problem>,
    },
    Failed(Problem),
}

/// What the pass that wrote an archive found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Packing {
    pub began_at: Timestamp,
    pub cluster: String,
    pub store_id: String,
    /// Only the files' names, sizes and digests are filled in.
    pub volumes: Vec<ArchivedVolume>,
    /// A folder was written to while it was read once.
    pub changed: bool,
    /// Present if a pause, or a proven rest, has given one moment. `began_at` is then that moment.
    pub paused_seconds: Option<f64>,
    pub excluded: Vec<String>,
    /// Why the archive is live, and what went wrong beside it.
    pub warnings: Vec<Problem>,
}

impl Check {
    /// Whether the check must also find out if the source's path still names the folder that the sender has.
    pub fn needs_folder_probe(record: &Migration, after_pass: u32, now: Timestamp) -> bool {
        // The sender mounts its folder in Preparing, which may take far longer than the copy.
        let began = record.status.timeline.first().map(|change| change.at);
        let is_young = began.is_some_and(|at| units::seconds_between(at, now) < FOLDER_TRUSTED_SECONDS);
        let is_trusted = is_young && record.status.phase != Phase::Synced;
        // A standby's sender looks for itself, in every round.
        after_pass > 0 && record.operation().carries_data() && !is_trusted && record.status.standby.is_none()
    }

    /// Judges a running operation by its new plan, or by the reason why there is none.
    pub fn of(record: &Migration, plan: Result<Plan, Problem>, after_pass: u32, at: Timestamp) -> Self {
        let plan = match plan {
            Ok(plan) => plan,
            Err(problem) => return Self { after_pass, at, blocker: Some(problem), warnings: Vec::new() },
        };
        let claims: Vec<_> = plan.volumes.iter().map(|volume| volume.claim.clone()).collect();
        let changed = (!record.status.volumes.is_empty() && claims != record.status.claims()).then(|| {
            let message = format!("The workload's node-local claims are now {}.", claims.join(", "));
            Problem::new(Reason::Interference, message, "Cancel, and start a new move.")
        });
        // The record has the pins in its edits, which stay current.
        let of_target =
            plan.targets.iter().flat_map(|it| &it.warnings).filter(|it| it.reason != Reason::Pinned);
        let warnings = plan.warnings.iter().chain(of_target).cloned().collect();
        Self { after_pass, at, blocker: plan.obstacles().next().cloned().or(changed), warnings }
    }
}

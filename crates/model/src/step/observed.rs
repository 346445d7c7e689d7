//! What one engine has learnt during one attempt. It can all be learnt again.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Action, Packing};
use crate::{
    Key, Problem,
    archive::Receipt,
    cluster::{Disk, Pod},
    migration::{Pass, PassKind, Progress},
    units,
};

const FIRST_NUDGE_SECONDS: f64 = 0.08;
const LONGEST_NUDGE_SECONDS: f64 = 5.0;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// Since when this engine has been driving the move with the API server in reach.
    pub since: Timestamp,
    /// Why the last step did not work.
    pub obstacle: Option<Obstacle>,
    pub check: Option<Check>,
    /// By volume. The inner value is absent if the walk took too long.
    pub rooms: BTreeMap<usize, Option<Room>>,
    /// The latest warning about an object, by its name, and when that was looked up.
    pub explanations: BTreeMap<String, (Timestamp, Option<String>)>,
    /// By volume: where its provisioned folder is now.
    pub folders: BTreeMap<usize, String>,
    /// By volume: what tells the folders that its sender and its receiver have from any others.
    pub folder_ids: BTreeMap<usize, [Option<String>; 2]>,
    pub round: Option<Round>,
    /// Every pod in the namespace, as listed after the fence, and the kubelet's report from just before.
    pub listed: Option<(Vec<Pod>, KubeletReport)>,
    pub kubelet: Option<KubeletReport>,
    /// The manifests of the claims to create, by volume.
    pub new_claims: Option<Vec<String>>,
    pub mover_log: Option<Vec<String>>,
    /// What the store said: for a restore, the archive.
    pub store: Option<Result<Option<Receipt>, Problem>>,
    /// Set once a pass has written an archive.
    pub packing: Option<Packing>,
    pub(super) wrote_receipt: bool,
    pub(super) cleared_archive: bool,
    pub(super) launched: BTreeSet<String>,
    pub(super) dressed: BTreeSet<Key>,
    pub(super) removed: BTreeSet<String>,
    pub(super) unfenced_at: Option<Timestamp>,
    nudges: BTreeMap<String, (u32, Timestamp)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub problem: Problem,
    /// It has gone on for too long to be a passing error.
    pub is_lasting: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Check {
    pub after_pass: u32,
    pub at: Timestamp,
    pub blocker: Option<Problem>,
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Room {
    pub source_bytes: u64,
    pub source_files: u64,
    /// What an earlier attempt has left on the target.
    pub target_bytes: u64,
    pub target_files: u64,
    pub disk: Disk,
}

/// The pods that a kubelet says it runs, by UID.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KubeletReport {
    pub at: Timestamp,
    pub running: BTreeMap<String, Key>,
}

/// One pass over all volumes at once.
#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    pub number: u32,
    pub kind: PassKind,
    /// On the wire so far.
    pub bytes_sent: u64,
    pub state: RoundState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RoundState {
    /// Only the counts of bytes and files are filled in.
    Running(Progress),
    Done {
        pass: Pass,
        bytes_by_volume: BTreeMap<usize, u64>,
        sealed: bool,
    },
    Failed(Problem),
}

impl Observed {
    pub fn new(now: Timestamp) -> Self {
        Self { since: now, ..Self::default() }
    }

    /// Remembers an action that succeeded.
    pub fn did(&mut self, action: &Action, now: Timestamp) {
        match action {
            Action::Launch { uid, .. } => drop(self.launched.insert(uid.clone())),
            Action::DressClaim { claim, .. } => drop(self.dressed.insert(claim.key.clone())),
            Action::RemoveStoppedPod(pod) => drop(self.removed.insert(pod.uid.clone())),
            Action::WriteReceipt => self.wrote_receipt = true,
            Action::ClearArchive => self.cleared_archive = true,
            Action::Fence(_) => self.nudges.clear(),
            Action::Unfence { .. } => {
                self.nudges.clear();
                self.unfenced_at = Some(now);
            }
            // The binder usually needs no nudge for a new claim.
            Action::CreateClaim { claim, .. } => drop(self.nudges.insert(format!("claim {claim}"), (1, now))),
            _ => {}
        }
        if let Some(subject) = nudged(action) {
            self.nudges.insert(subject, (self.nudge_count(action) + 1, now));
        }
    }

    pub(super) fn nudge_count(&self, action: &Action) -> u32 {
        nudged(action).and_then(|subject| self.nudges.get(&subject)).map_or(0, |(count, _)| *count)
    }

    /// Nudges of one object come at doubling intervals.
    pub(super) fn nudge_due(&self, action: &Action) -> Option<Timestamp> {
        let (count, at) = self.nudges.get(&nudged(action)?)?;
        let interval = FIRST_NUDGE_SECONDS * 2f64.powi((*count).min(16) as i32 - 1);
        Some(units::after(*at, interval.min(LONGEST_NUDGE_SECONDS)))
    }
}

fn nudged(action: &Action) -> Option<String> {
    match action {
        Action::NudgeClaim(claim) => Some(format!("claim {}", claim.key)),
        Action::ReplacePod(_) => Some("pods".into()),
        Action::NudgeController { owner, .. } => Some(format!("controller {}", owner.name)),
        _ => None,
    }
}

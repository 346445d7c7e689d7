//! What one engine has learnt during one attempt. Another engine can learn all of it again.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    Check, Effect, KubeletReport, MoverCommand, Outcome, Packing, PassReport, Query, StandbyCommand,
    StoreCommand, Usage, Warning, Write,
};
use crate::{Cluster, Key, Problem, Reason, archive::Receipt, cluster::Pod, migration::Task, units};

/// How long a store may be away, each time, before what uses it fails.
pub const STORE_PATIENCE_SECONDS: f64 = 300.0;
const FIRST_NUDGE_SECONDS: f64 = 0.08;
const LONGEST_NUDGE_SECONDS: f64 = 5.0;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The time since which this engine has driven the operation with the API server in reach.
    pub(crate) since: Timestamp,
    pub(crate) obstacle: Option<Obstacle>,
    pub(crate) check: Option<Check>,
    /// What each mover of each volume found in its folder. The value is `None` if the walk took too long.
    pub(crate) usage: BTreeMap<(usize, Task), Option<Usage>>,
    /// By an object's name: when its Events were read, and the latest warning.
    pub(crate) warnings: BTreeMap<String, (Timestamp, Option<Warning>)>,
    /// By volume: the path that its provisioned folder has now.
    pub(crate) folders: BTreeMap<usize, String>,
    pub(crate) pass: Option<PassReport>,
    pub(crate) packing: Option<Packing>,
    /// Every pod in the namespace, as listed after the fence, and the kubelet's report from just before.
    pub(crate) listed: Option<(Vec<Pod>, KubeletReport)>,
    pub(crate) kubelet: Option<KubeletReport>,
    /// By volume: the manifest of the claim to create.
    pub(crate) new_claims: Option<Vec<String>>,
    pub(crate) mover_log: Option<Vec<String>>,
    pub(crate) store: Option<Result<Option<Box<Receipt>>, Problem>>,
    /// The pod of the standby's receiver that was sealed, and the moment of its round.
    pub(crate) sealed: Option<(String, Option<Timestamp>)>,
    pub(crate) wrote_receipt: bool,
    pub(crate) removed_partial_archive: bool,
    /// The UIDs of the movers that have their program.
    pub(crate) launched: BTreeSet<String>,
    pub(crate) claims_with_metadata: BTreeSet<Key>,
    /// The UIDs of the stopped pods that were deleted.
    pub(crate) removed_pods: BTreeSet<String>,
    pub(crate) unfenced_at: Option<Timestamp>,
    /// By object: how often it was nudged, and when last.
    nudges: BTreeMap<String, (u32, Timestamp)>,
}

/// Why the last effect did not work.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub problem: Problem,
    /// The time of the first failure in this run of failures.
    pub since: Timestamp,
    /// It has gone on for too long to be a passing error.
    pub is_lasting: bool,
}

/// Folds the result of an effect into what the engine has observed.
pub fn observe(observed: &mut Observed, effect: &Effect, result: Result<Outcome, Problem>, now: Timestamp) {
    let outcome = match result {
        Ok(outcome) => outcome,
        Err(problem) => return observed.note_failure(problem, now),
    };
    observed.obstacle = None;
    match (effect, outcome) {
        (Effect::Write(write), _) => observed.note_write(write, now),
        (Effect::Store(StoreCommand::WriteReceipt), _) => observed.wrote_receipt = true,
        (Effect::Store(StoreCommand::RemovePartialArchive), _) => observed.removed_partial_archive = true,
        (Effect::Mover(MoverCommand::Launch { uid, .. }), _) => _ = observed.launched.insert(uid.clone()),
        (Effect::Mover(MoverCommand::RenameFolder { volume, .. }), Outcome::Renamed(path)) => {
            observed.folders.insert(*volume, path);
        }
        (Effect::Query(Query::MeasureFolders { volume, tasks }), Outcome::Measured(found)) => {
            observed.usage.extend(tasks.iter().map(|task| (*volume, *task)).zip(found));
        }
        (Effect::Query(Query::LatestWarning { name, .. }), Outcome::Warning(warning)) => {
            observed.warnings.insert(name.clone(), (now, warning));
        }
        (Effect::Standby(StandbyCommand::Seal(pod)), Outcome::Sealed(moment)) => {
            observed.sealed = Some((pod.clone(), moment))
        }
        (_, Outcome::Checked(check)) => observed.check = Some(check),
        (_, Outcome::Listed(pods, kubelet)) => observed.listed = Some((pods, kubelet)),
        (_, Outcome::Running(kubelet)) => observed.kubelet = Some(kubelet),
        (_, Outcome::Manifests(claims)) => observed.new_claims = Some(claims),
        (_, Outcome::Log(lines)) => observed.mover_log = Some(lines),
        (_, Outcome::Store(verdict)) => observed.store = Some(verdict),
        _ => {}
    }
}

/// Folds the outcomes that all of an engine's operations share into its view of the cluster.
pub fn remember(cluster: &mut Cluster, outcome: &Outcome) {
    match outcome {
        Outcome::Inspected(id, found) => _ = cluster.inspections.insert(id.clone(), found.clone()),
        Outcome::Guarded(folders) => cluster.guarded = Some(folders.clone()),
        _ => {}
    }
}

impl Observed {
    pub fn new(now: Timestamp) -> Self {
        Self { since: now, ..Self::default() }
    }

    /// Takes the latest report of the pass that was started last. `packing` comes with the end of an archive's pass.
    pub fn hear(&mut self, pass: Option<PassReport>, packing: Option<Packing>) {
        self.pass = pass;
        self.packing = packing.or(self.packing.take());
    }

    /// Starts all time limits again. The engine calls this while it cannot see or act.
    pub fn restart_deadlines(&mut self, now: Timestamp) {
        self.since = now;
    }

    /// The engine calls this when a decision waits or changes course, and so no longer asks for the effect that failed.
    pub fn forget_obstacle(&mut self) {
        self.obstacle = None;
    }

    fn note_failure(&mut self, problem: Problem, now: Timestamp) {
        if problem.reason == Reason::ClusterUnreachable {
            self.since = now;
        }
        let since = self.obstacle.as_ref().map_or(now, |obstacle| obstacle.since);
        self.obstacle = patience_with(problem.reason).map(|seconds| Obstacle {
            problem,
            since,
            is_lasting: units::seconds_between(since, now) >= seconds,
        });
    }

    fn note_write(&mut self, write: &Write, now: Timestamp) {
        match write {
            Write::CopyClaimMetadata { claim, .. } => _ = self.claims_with_metadata.insert(claim.key.clone()),
            Write::RemoveStoppedPod(pod) => _ = self.removed_pods.insert(pod.uid.clone()),
            Write::Fence(_) => self.nudges.clear(),
            Write::Unfence { .. } => {
                self.nudges.clear();
                self.unfenced_at = Some(now);
            }
            // The binder usually needs no nudge for a new claim.
            Write::CreateClaim { claim, .. } => _ = self.nudges.insert(format!("claim {claim}"), (1, now)),
            _ => {}
        }
        if let Some(object) = nudged_by(write) {
            self.nudges.insert(object, (self.nudge_count(write) + 1, now));
        }
    }

    pub(crate) fn nudge_count(&self, write: &Write) -> u32 {
        nudged_by(write).and_then(|object| self.nudges.get(&object)).map_or(0, |(count, _)| *count)
    }

    /// Nudges of one object come at doubling intervals.
    pub(crate) fn nudge_due(&self, write: &Write) -> Option<Timestamp> {
        let (count, at) = self.nudges.get(&nudged_by(write)?)?;
        let interval = FIRST_NUDGE_SECONDS * 2f64.powi((*count).min(16) as i32 - 1);
        Some(units::after(*at, interval.min(LONGEST_NUDGE_SECONDS)))
    }
}

/// How many seconds an effect may go on failing for this reason before the operation fails. Absent if for ever.
fn patience_with(reason: Reason) -> Option<f64> {
    match reason {
        Reason::Conflict | Reason::ClusterUnreachable => None,
        Reason::StoreUnavailable => Some(STORE_PATIENCE_SECONDS),
        Reason::DisruptionBudget | Reason::Maintenance => Some(2.0),
        // An API server that has just started refuses everyone for a moment.
        Reason::Forbidden | Reason::AdmissionRefused | Reason::Quota => Some(6.0),
        _ => Some(20.0),
    }
}

fn nudged_by(write: &Write) -> Option<String> {
    match write {
        Write::NudgeClaim(claim) => Some(format!("claim {}", claim.key)),
        Write::ReplacePod(_) => Some("pods".into()),
        Write::NudgeController { owner, .. } => Some(format!("controller {}", owner.name)),
        _ => None,
    }
}

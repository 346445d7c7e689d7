//! The record of a move. Another engine must be able to go on from it alone.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{DataCopy, Pass, PassKind, Progress, Tracking};
use crate::{
    Problem, Reason,
    facts::{
        archive::{Receipt, Taken},
        objects::{Condition, Owner},
    },
    units,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Phase {
    #[default]
    Preparing,
    Copying,
    Synced,
    Stopping,
    Finishing,
    Switching,
    Starting,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Side {
    #[default]
    Source,
    Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Cleanup {
    Pending,
    Done,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct MigrationStatus {
    pub phase: Phase,
    /// What is happening now, as a sentence.
    pub message: String,
    /// The number of the attempt. It is zero until an engine has seen the move.
    pub attempt: u32,
    pub source_node: String,
    /// Which side holds the data that counts.
    pub true_copy: Side,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<VolumeMove>,
    /// The workload's images are on the target.
    pub images_pulled: bool,
    /// The progress of the pass that runs, or else of the last one.
    pub progress: Progress,
    /// This attempt's latest passes, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passes: Vec<Pass>,
    /// The target has been read back in this attempt.
    pub verified: bool,
    /// This is present if the attempt tracks writes: On, Comparing, Confirmed, Differs or Unconfirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub tracking: Option<Tracking>,
    /// Passes do not get short enough for the budget, so the move waits for `spec.cutover`.
    #[serde(rename = "outrun")]
    pub exceeds_budget: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_outage_seconds: Option<f64>,
    /// The pods to stop, listed once the fence held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writers: Option<Vec<Writer>>,
    /// This is true from the fence until the workload can run again on the source, or the switch is recorded.
    pub fenced: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outage: Option<Outage>,
    /// The time from the decision to stop until the workload was seen Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub downtime_seconds: Option<f64>,
    /// The phase to be entered once the workload is back on the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub ending: Option<Phase>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Someone bound a claim to another volume during the switch, so the move cannot be resumed.
    pub abandoned: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Problem>,
    /// Whether the movers are gone and the workload is unfenced. Only a final phase has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub cleanup: Option<Cleanup>,
    /// This attempt's phases.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<PhaseChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// A failure leaves nothing to go on from, so it lets go of the lock, and a retry begins anew.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_scratch: bool,
    /// The archive that it takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive: Option<Taken>,
    /// The archive that it restores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored_from: Option<Receipt>,
    /// The copy that it restores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored_copy: Option<DataCopy>,
    /// The standby whose volumes and movers it takes, in place of new ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standby: Option<Promotion>,
    /// The workload is pinned, so its own controller may stop it. Its pods have a finalizer for that.
    #[serde(rename = "holdsPods", skip_serializing_if = "std::ops::Not::not")]
    pub watches_pods: bool,
    /// The changes of the workload's pin that the move waits for. Once it has turned back, those that undo them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
    /// When a change of its pin stopped the workload, ahead of the fence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub down_since: Option<Timestamp>,
    /// This is present if a platform's operator runs the workload.
    #[serde(rename = "felis", skip_serializing_if = "Option::is_none")]
    pub platform: Option<PlatformState>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Promotion {
    pub name: String,
    pub uid: String,
    /// What sets the standby's pods apart.
    pub stem: String,
    /// The epoch to seal, as it was once this operation had the lock.
    pub epoch: u32,
}

/// What one attempt found of a managed workload. Any change to it means that something else has taken over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Hold"))]
#[serde(default, rename_all = "camelCase")]
pub struct PlatformState {
    pub server: String,
    pub uid: String,
    /// The time in the maintenance lock.
    pub started: Timestamp,
    /// The lock has been seen in place.
    pub locked: bool,
    /// Its `spec.nodeName`, or empty.
    pub node: String,
    /// A hash of the platform's own migration record, which names the workload's owner.
    pub record: String,
    /// It was running, and is to be started again.
    pub resume: bool,
}

/// One claim, and the two volumes between which it moves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeMove {
    pub claim: String,
    /// The UID that the claim had before the switch.
    pub claim_uid: String,
    pub source_volume: String,
    pub source_path: String,
    /// The claim in Drover's namespace for which the target volume is provisioned.
    pub staging_claim: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_volume: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_volume_uid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_storage: Option<super::TargetStorage>,
    /// The new volume's own capacity. The switch may raise that for a moment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_capacity_bytes: Option<u64>,
    /// A kept copy on the target node, from which the new volume is filled first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed_volume: Option<String>,
    /// The kept or staged copy that a restore reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored_volume: Option<String>,
    /// When the last whole pass into the target ended, in any attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copied_at: Option<Timestamp>,
    /// The data on the source, as last seen.
    pub bytes: u64,
    /// This attempt's movers. Only a pod recorded here is ever given the program.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub movers: Vec<Mover>,
    /// The source volume's resourceVersion once fenced. An older view of it proves nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fenced_version: Option<String>,
    /// The manifest, as JSON, of the claim that the switch creates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_claim: Option<String>,
    /// The new claim's name, if that differs from the old claim's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_claim: Option<String>,
    /// The entries on the source, where an archive needs their number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<u64>,
}

impl VolumeMove {
    /// Whether its target is a volume that was made by hand.
    pub(crate) fn is_static(&self) -> bool {
        self.target_storage.as_ref().is_some_and(|it| it.is_static)
    }

    /// The volumes that movers read from.
    pub(crate) fn read_volumes(&self) -> impl Iterator<Item = &String> {
        self.seed_volume.iter().chain(&self.restored_volume).chain([&self.source_volume])
    }

    /// The claim that has the data after the switch.
    pub fn claim_after(&self) -> &String {
        self.target_claim.as_ref().unwrap_or(&self.claim)
    }

    /// The claim that has the data on `side`.
    pub fn claim_on(&self, side: Side) -> &String {
        if side == Side::Target { self.claim_after() } else { &self.claim }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Mover {
    pub pod: String,
    pub uid: String,
}

/// A change to a workload that only its owner may make.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Edit {
    /// The change as a sentence, for whoever keeps the manifest or the chart's values.
    pub change: String,
    /// The same with kubectl, unless an operator writes the pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl Edit {
    pub fn all(edits: &[Self]) -> String {
        Vec::from_iter(edits.iter().map(|edit| edit.change.as_str())).join(" ")
    }
}

/// A pod that had one of the claims when the fence went up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Writer {
    pub pod: String,
    pub uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    /// The pod was neither finished nor being deleted.
    pub was_live: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
}

/// The kubelet's report that a writer has stopped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Stop {
    pub seen_at: Timestamp,
    /// It ended by SIGKILL, as after its grace period.
    pub killed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    pub started_at: Timestamp,
    /// When the workload was seen Ready again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Timestamp>,
    /// The steps that have ended. Once the outage has, they add up to it.
    #[serde(default)]
    pub steps: Vec<OutageStep>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct OutageStep {
    pub name: String,
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// The phase in which it happened.
    pub stage: Phase,
    #[serde(flatten)]
    pub problem: Problem,
    /// The last lines that the movers logged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mover_log: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PhaseChange {
    pub phase: Phase,
    pub at: Timestamp,
}

impl Phase {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

impl MigrationStatus {
    /// Whether it failed before the switch, and so keeps its lock and its copy for a retry.
    pub fn is_resumable(&self) -> bool {
        self.phase == Phase::Failed && self.true_copy == Side::Source && !self.abandoned && !self.from_scratch
    }

    pub fn is_comparing(&self) -> bool {
        self.tracking == Some(Tracking::Comparing)
    }

    /// What the comparison after a tracked move found, if that was a difference.
    pub fn difference(&self) -> Option<&Problem> {
        self.warnings.iter().find(|warning| warning.reason == Reason::CopiesDiffer)
    }

    /// How much of the data has reached the target. Once one pass has brought all of it, later ones only go over it.
    pub fn bytes_copied(&self) -> u64 {
        let fills = |kind| matches!(kind, PassKind::Copy | PassKind::Final | PassKind::Unpack);
        match self.passes.iter().rfind(|pass| fills(pass.kind)) {
            Some(pass) => pass.bytes_total,
            None if fills(self.progress.kind) || self.progress.kind == PassKind::Seed => {
                self.progress.bytes_done
            }
            None => 0,
        }
    }

    pub fn phase_began(&self) -> Option<Timestamp> {
        self.timeline.last().map(|change| change.at)
    }

    pub fn writers(&self) -> &[Writer] {
        self.writers.as_deref().unwrap_or_default()
    }

    pub fn claims(&self) -> Vec<String> {
        self.volumes.iter().map(|volume| volume.claim.clone()).collect()
    }

    pub(crate) fn enter(&mut self, phase: Phase, now: Timestamp, message: impl Into<String>) {
        self.phase = phase;
        self.message = message.into();
        self.timeline.push(PhaseChange { phase, at: now });
        self.cleanup = phase.is_final().then_some(Cleanup::Pending);
    }

    /// `ending` is the phase to enter once the workload is back on the source.
    pub(crate) fn begin_rollback(&mut self, ending: Phase) {
        self.ending = Some(ending);
        self.message = match (&self.failure, self.fenced) {
            (Some(failure), true) => {
                format!("{} Putting the workload back on {}.", failure.problem.message, self.source_node)
            }
            (Some(failure), false) => failure.problem.message.clone(),
            (None, true) => format!("Cancelling, and putting the workload back on {}.", self.source_node),
            (None, false) => "Cancelling.".into(),
        };
    }

    /// Records the time since the last step ended under `name`.
    pub(crate) fn end_outage_step(&mut self, name: &str, now: Timestamp) {
        let Some(outage) = &mut self.outage else { return };
        let booked: f64 = outage.steps.iter().map(|step| step.seconds).sum();
        let seconds = whole_milliseconds((units::seconds_between(outage.started_at, now) - booked).max(0.0));
        match outage.steps.last_mut().filter(|step| step.name == name) {
            Some(step) => step.seconds = whole_milliseconds(step.seconds + seconds),
            None => outage.steps.push(OutageStep { name: name.into(), seconds }),
        }
    }

    pub(crate) fn end_outage(&mut self, last_step: &str, now: Timestamp) {
        self.end_outage_step(last_step, now);
        let Some(outage) = &mut self.outage else { return };
        outage.ended_at = Some(now);
        self.downtime_seconds = Some(whole_milliseconds(outage.steps.iter().map(|step| step.seconds).sum()));
    }
}

fn whole_milliseconds(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0
}

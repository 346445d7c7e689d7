//! The `Migration` resource: what was asked for, and the durable record of what happened.

mod accept;
mod archive_resource;
mod conditions;
mod data_copy;
mod kind;
mod progress;
mod request;
mod status;
mod storage;
mod task;
mod tracking;

pub use accept::Accept;
pub use archive_resource::{ARCHIVE_KIND, Archive, ArchiveSpec};
pub use data_copy::{DataCopy, Role};
pub use kind::{OperationKind, RestoreCopy};
pub use progress::{Pass, PassKind, Progress, Sample};
pub use request::MoveRequest;
use serde::{Deserialize, Serialize};
pub use status::{
    Cleanup, Edit, Failure, MigrationStatus, Mover, Outage, OutageStep, Phase, PhaseChange, PlatformState,
    Promotion, Side, Stop, VolumeMove, Writer,
};
pub use storage::{Storage, TargetStorage};
pub use task::Task;
pub use tracking::Tracking;

pub use super::objects::Condition;
use super::{
    archive::{ArchiveOptions, Restore, Store},
    objects::{Meta, Pod},
};
use crate::{Problem, Reason, Subject};

pub(crate) const DEFAULT_OUTAGE_BUDGET_SECONDS: f64 = 1.0;

/// Serializes as the Kubernetes resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Migration {
    pub api_version: String,
    pub kind: String,
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: MigrationSpec,
    #[serde(default)]
    pub status: MigrationStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct MigrationSpec {
    /// What to move, in this namespace. Every pod and node-local claim tied to it moves too.
    pub workload: Subject,
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 253)))]
    pub target_node: String,
    /// Another class or size for the new volumes. With either, the target may be the workload's present node.
    #[serde(default, skip_serializing_if = "Storage::is_unchanged")]
    pub storage: Storage,
    /// Keep the copy up to date in the phase Synced until `cutover` is set.
    #[serde(default)]
    pub hold: bool,
    /// Stop and switch, even if held or if the last pass would exceed the budget.
    #[serde(default)]
    pub cutover: bool,
    /// End the move and leave the workload on the source. It has no effect from Switching on.
    #[serde(default)]
    pub cancel: bool,
    /// Raise it above `status.attempt` to retry a failed move.
    #[serde(default = "first_attempt")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 1_000_000)))]
    pub attempt: u32,
    /// Limits the copy while the workload runs. The last pass is never limited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1024, max = 1_000_000_000_000_000u64)))]
    pub bytes_per_second: Option<u64>,
    /// How long the last pass may be expected to take. The default is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 0, max = 1_000_000_000)))]
    pub outage_budget_seconds: Option<f64>,
    /// Discard the source's copy this long after success. By default it is kept until discarded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 0, max = 1_000_000_000)))]
    pub keep_source_seconds: Option<u64>,
    /// Read only what was written of large files in the last pass. It makes the sending mover a privileged pod.
    /// The default is the label `drover.internal/track-writes` on Drover's namespace. A change holds from the next attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track_writes: Option<bool>,
    /// Take an archive in this store before the copy begins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive_to: Option<Store>,
    /// Fill the new volume from an archive, and not from the source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore: Option<Restore>,
    /// Fill the new volume from a kept or a staged copy, and not from the source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore_copy: Option<RestoreCopy>,
    /// The obstacles that an admin has chosen to pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(length(max = 16)))]
    pub accept: Vec<Accept>,
    /// The workload is stopped while the archive is taken. Only an `Archive` has this field.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub stop: bool,
    /// Only an `Archive` has these, and `track_writes` is among them.
    #[serde(skip)]
    pub archive: ArchiveOptions,
}

pub(crate) fn first_attempt() -> u32 {
    1
}

impl MigrationSpec {
    pub fn new(workload: Subject, target_node: impl Into<String>) -> Self {
        Self {
            workload,
            target_node: target_node.into(),
            storage: Storage::default(),
            hold: false,
            cutover: false,
            cancel: false,
            attempt: first_attempt(),
            bytes_per_second: None,
            outage_budget_seconds: None,
            keep_source_seconds: None,
            track_writes: None,
            archive_to: None,
            restore: None,
            restore_copy: None,
            accept: Vec::new(),
            stop: false,
            archive: ArchiveOptions::default(),
        }
    }

    pub fn outage_budget(&self) -> f64 {
        self.outage_budget_seconds.unwrap_or(DEFAULT_OUTAGE_BUDGET_SECONDS)
    }
}

/// What an admin can tell an existing move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum Control {
    Retry,
    Cancel,
    Cutover,
}

impl Migration {
    pub fn is_cancel_requested(&self) -> bool {
        self.spec.cancel || self.meta.is_deleting()
    }

    pub(crate) fn is_retry_requested(&self) -> bool {
        self.status.phase == Phase::Failed
            && self.spec.attempt > self.status.attempt
            && self.allows(Control::Retry).is_ok()
    }

    /// Whether it runs or is about to.
    pub fn is_active(&self) -> bool {
        !self.status.phase.is_final() || self.is_retry_requested()
    }

    /// Whether it has ended and nothing is left for an engine to do.
    pub fn is_settled(&self) -> bool {
        let cancel_pending = self.is_cancel_requested() && self.status.is_resumable();
        !self.is_active() && !cancel_pending && self.status.cleanup == Some(Cleanup::Done)
    }

    /// Whether a mover may read its source volumes, now or after a retry.
    pub(crate) fn needs_sources(&self) -> bool {
        self.is_active() || self.status.is_resumable() || self.status.is_comparing()
    }

    /// Whether the workload may be down because of it.
    pub fn is_disrupting(&self) -> bool {
        matches!(self.status.phase, Phase::Stopping | Phase::Finishing | Phase::Switching | Phase::Starting)
    }

    /// Whether it waits for a change of the workload's pin.
    pub fn awaits_edit(&self) -> bool {
        self.status.phase == Phase::Synced && !self.status.edits.is_empty() && !self.is_cancel_requested()
    }

    /// Whether it waits to be told to cut over.
    pub fn awaits_cutover(&self) -> bool {
        let Self { spec, status, .. } = self;
        let is_held = status.phase == Phase::Synced && (spec.hold || status.exceeds_budget) && !spec.cutover;
        is_held && !self.is_cancel_requested() && !self.awaits_edit()
    }

    pub fn allows(&self, control: Control) -> Result<(), Problem> {
        let (name, status) = (&self.meta.name, &self.status);
        let refuse = |cause: &str, remedy: &str| {
            Err(Problem::new(Reason::WrongPhase, format!("The {} {name} {cause}.", self.noun()), remedy))
        };
        let start_again = "Start a new move instead.";
        match control {
            Control::Retry if status.phase != Phase::Failed => {
                refuse(&format!("is {:?}", status.phase), "Only a failed move can be retried.")
            }
            Control::Retry if status.abandoned => {
                refuse("was overtaken by a change to its claim", start_again)
            }
            Control::Retry if status.true_copy == Side::Target && !self.meta.is_deleting() => Ok(()),
            Control::Retry | Control::Cutover if self.is_cancel_requested() => {
                refuse("was cancelled", start_again)
            }
            Control::Retry => Ok(()),
            Control::Cancel if status.true_copy == Side::Target => {
                refuse("has already switched to the target", "Move the workload back instead.")
            }
            Control::Cancel if status.phase == Phase::Succeeded => {
                refuse("has succeeded", "Delete it instead.")
            }
            Control::Cancel if status.abandoned => refuse("has ended and holds nothing", start_again),
            Control::Cancel => Ok(()),
            Control::Cutover if status.phase.is_final() || status.ending.is_some() => refuse(
                &format!("is {:?}", status.ending.unwrap_or(status.phase)),
                "Only a running move can cut over.",
            ),
            Control::Cutover if self.awaits_edit() => {
                refuse("cuts over by itself when the workload's pin is changed", &Edit::all(&status.edits))
            }
            Control::Cutover => Ok(()),
        }
    }

    /// Whether the pod names one of its claims, from before the switch or after it.
    pub(crate) fn is_used_by(&self, pod: &Pod) -> bool {
        let mut claims = self.status.volumes.iter().flat_map(|volume| [&volume.claim, volume.claim_after()]);
        claims.any(|claim| pod.shape.claims.contains(claim))
    }

    pub(crate) fn attempt_id(&self) -> String {
        format!("{}-{}", self.short_uid(), self.status.attempt)
    }

    /// The part of its UID that sets its pods and claims apart.
    pub fn short_uid(&self) -> &str {
        self.meta.uid.get(..8).unwrap_or(&self.meta.uid)
    }
}

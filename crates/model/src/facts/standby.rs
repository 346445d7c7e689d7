//! The `Standby` resource: a copy of a workload's volumes on another node, kept at one recent moment.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    migration::{Migration, MigrationSpec, MigrationStatus, Phase, Task, VolumeMove},
    names,
    objects::{Condition, Meta},
};
use crate::{Problem, Reason, Subject};

pub const KIND: &str = "Standby";
pub const DEFAULT_EVERY_SECONDS: u64 = 5;
const LONGEST_EVERY_SECONDS: u64 = 3600;

/// Serializes as the Kubernetes resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Standby {
    pub api_version: String,
    pub kind: String,
    #[serde(rename = "metadata")]
    pub meta: Meta,
    #[serde(skip)]
    pub generation: i64,
    pub spec: StandbySpec,
    #[serde(default)]
    pub status: StandbyStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct StandbySpec {
    /// What to keep a standby of, in this namespace, with every node-local claim that is tied to it.
    pub workload: Subject,
    /// The node that keeps it, unless the roles have been swapped.
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 253)))]
    pub node: String,
    /// The time from the start of one round to that of the next.
    #[serde(default = "default_every")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 3600)))]
    pub every_seconds: u64,
    /// Read only what was written of large files. The default is the label `drover.internal/track-writes` on Drover's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track_writes: Option<bool>,
    /// How long a round may pause the workload. The default is 1, and a liveness probe's timeout cuts it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 0.01, max = 60)))]
    pub pause_budget_seconds: Option<f64>,
    /// While the workload is on `node`, keep the standby where it came from. After a move, its old volume becomes the standby.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub swap_roles: bool,
    /// Fail over without an admin once the source node is silent and has the out-of-service taint, if the standby is at most so old.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 1_000_000_000)))]
    pub failover_within_seconds: Option<u64>,
}

fn default_every() -> u64 {
    DEFAULT_EVERY_SECONDS
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum StandbyPhase {
    /// It has no volume yet.
    #[default]
    Preparing,
    /// It has no whole round yet.
    Filling,
    Ready,
    /// Its last round is too old, or it cannot be used.
    Behind,
    /// The workload runs on it, and has no standby.
    Promoted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct StandbyStatus {
    pub observed_generation: i64,
    pub phase: StandbyPhase,
    pub message: String,
    /// What holds it up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    pub source_node: String,
    /// Where it is kept. After a swap of roles, that is not `spec.node`.
    pub node: String,
    /// It counts the sets of volumes that it has had.
    pub incarnation: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<VolumeMove>,
    pub images_pulled: bool,
    /// This is written every 20 seconds, and only while an engine runs. So the standby may be newer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_round: Option<Round>,
    /// The volumes were a kept copy of this moment, which the receiver has yet to record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole_at: Option<Timestamp>,
    /// Its present volumes are being let go of. This says whether they are then discarded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discards_volumes: Option<bool>,
    /// The migration that has made its last volumes the true copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promoted_by: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// One committed moment of all of a standby's volumes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Round {
    pub number: u64,
    /// It has every write from before this time.
    pub moment: Timestamp,
    /// A workload at rest is not paused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_seconds: Option<f64>,
    pub bytes_sent: u64,
    /// The data of each volume.
    pub bytes: Vec<u64>,
    /// Why files were read in full, although their writes were to be tracked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untracked: Option<String>,
}

/// What a standby's receiver has last told this process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub at: Timestamp,
    pub round: Option<Round>,
    pub is_sealed: bool,
    /// The sender has a connection to it.
    pub is_connected: bool,
    /// Why the last try gave no round.
    pub trouble: Option<Problem>,
    pub bytes_filled: u64,
}

impl StandbySpec {
    pub fn new(workload: Subject, node: impl Into<String>) -> Self {
        Self {
            workload,
            node: node.into(),
            every_seconds: DEFAULT_EVERY_SECONDS,
            track_writes: None,
            pause_budget_seconds: None,
            swap_roles: false,
            failover_within_seconds: None,
        }
    }

    pub fn check(&self) -> Result<(), Problem> {
        let invalid = |message: &str, remedy: &str| Err(Problem::new(Reason::Invalid, message, remedy));
        if !(1..=LONGEST_EVERY_SECONDS).contains(&self.every_seconds) {
            return invalid(
                "The time between rounds is out of range.",
                "Give between 1 s and 1 h. For less often, schedule an archive.",
            );
        }
        if self.pause_budget_seconds.is_some_and(|seconds| !(0.01..=60.0).contains(&seconds)) {
            return invalid("The pause's budget is out of range.", "Give between 10 ms and 60 s.");
        }
        if self.failover_within_seconds.is_some_and(|seconds| !(1..=1_000_000_000).contains(&seconds)) {
            return invalid(
                "The limit of age for a failover is out of range.",
                "Give some minutes, such as 5m.",
            );
        }
        Ok(())
    }
}

impl Standby {
    pub fn new(meta: Meta, spec: StandbySpec) -> Self {
        let (api_version, kind) = (names::API_VERSION.into(), KIND.into());
        Self { api_version, kind, meta, generation: 0, spec, status: StandbyStatus::default() }
    }

    /// What sets the pods and claims of its present volumes apart.
    pub fn stem(&self) -> String {
        format!("{}-{}", self.meta.uid.get(..8).unwrap_or(&self.meta.uid), self.status.incarnation)
    }

    pub fn pod_name(&self, task: Task, epoch: u32) -> String {
        task.standby_pod_name(&self.stem(), epoch)
    }

    /// The claim in Drover's namespace for its journal. Its key and its network policy have the same name.
    pub fn journal_claim(&self) -> String {
        format!("standby-journal-{}", self.stem())
    }

    /// The move that would make its volumes, so that it can share the steps for that.
    pub fn as_move(&self) -> Migration {
        let StandbyStatus { incarnation: attempt, source_node, volumes, images_pulled, node, .. } =
            self.status.clone();
        Migration {
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            meta: self.meta.clone(),
            spec: MigrationSpec::new(self.spec.workload.clone(), node),
            status: MigrationStatus {
                attempt,
                source_node,
                volumes,
                images_pulled,
                ..MigrationStatus::default()
            },
        }
    }

    /// Whether the volumes that this promotion has left are to be its next. After a failover they have writes that
    /// nothing else has, and a retention asks for them to be kept.
    pub fn takes_over_source_of(&self, promotion: &Migration) -> bool {
        self.spec.swap_roles
            && promotion.operation().carries_data()
            && promotion.status.phase == Phase::Succeeded
            && promotion.spec.keep_source_seconds.is_none()
    }

    /// The command line that steers it, as in `show`.
    pub fn command(&self, verb: &str) -> String {
        format!("drover standby {verb} -n {} {}", self.meta.namespace, self.meta.name)
    }
}

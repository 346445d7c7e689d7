//! The `ArchiveSchedule` resource.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::{
    Problem, Reason, Subject,
    facts::objects::{Condition, Meta},
};

const SHORTEST_SECONDS: u64 = 10;

/// Serializes as the Kubernetes resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub api_version: String,
    pub kind: String,
    #[serde(rename = "metadata")]
    pub meta: Meta,
    /// The API server counts the changes of the spec.
    #[serde(skip)]
    pub generation: i64,
    pub spec: ScheduleSpec,
    #[serde(default)]
    pub status: ScheduleStatus,
}

/// How the schedule does, for kubectl and GitOps tools. Drover itself goes by the schedule's archives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct ScheduleStatus {
    /// The generation of the spec that this status is about.
    pub observed_generation: i64,
    pub message: String,
    /// The id of the newest good archive that the schedule has taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_archive: Option<String>,
    /// When that archive was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success_time: Option<Timestamp>,
    /// Ready is True while good archives come on time, and Unknown until the first has ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ScheduleSpec {
    pub workload: Subject,
    pub store: Store,
    /// Stop the workload for each archive.
    #[serde(default)]
    pub stop: bool,
    /// The time from the start of one archive to the start of the next.
    #[cfg_attr(feature = "schema", schemars(range(min = 10, max = 1_000_000_000)))]
    pub every_seconds: u64,
    /// How many good archives stay. Only those that this schedule took are ever removed.
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 1000)))]
    pub keep: u32,
}

impl Schedule {
    /// A schedule that no engine has seen yet.
    pub fn new(meta: Meta, spec: ScheduleSpec) -> Self {
        let (api_version, kind) = (crate::names::API_VERSION.into(), "ArchiveSchedule".into());
        Self { api_version, kind, meta, generation: 1, spec, status: ScheduleStatus::default() }
    }
}

impl ScheduleSpec {
    pub fn check(&self) -> Result<(), Problem> {
        let invalid = |message: &str, remedy: &str| Err(Problem::new(Reason::Invalid, message, remedy));
        if !(SHORTEST_SECONDS..=1_000_000_000).contains(&self.every_seconds) {
            return invalid(
                "The interval is out of range.",
                "Give at least 10 seconds, with a unit, as in 6h.",
            );
        }
        if !(1..=1000).contains(&self.keep) {
            return invalid("The number of archives to keep is out of range.", "Keep between 1 and 1000.");
        }
        self.store.check()
    }
}

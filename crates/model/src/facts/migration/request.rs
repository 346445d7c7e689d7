use serde::{Deserialize, Serialize};

use super::{Accept, MigrationSpec, OperationKind, RestoreCopy, Storage};
use crate::{
    Problem, Reason, Subject,
    facts::archive::{Restore, Store},
};

/// Asks for a move, or for its plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MoveRequest {
    pub namespace: String,
    pub workload: Subject,
    /// If no target is named, a plan ranks all nodes, and a move is refused.
    #[serde(default)]
    pub target_node: Option<String>,
    #[serde(default, skip_serializing_if = "Storage::is_unchanged")]
    pub storage: Storage,
    #[serde(default)]
    pub hold: bool,
    #[serde(default)]
    pub bytes_per_second: Option<u64>,
    #[serde(default)]
    pub outage_budget_seconds: Option<f64>,
    #[serde(default)]
    pub keep_source_seconds: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track_writes: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive_to: Option<Store>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore: Option<Restore>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore_copy: Option<RestoreCopy>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accept: Vec<Accept>,
}

impl MoveRequest {
    pub fn new(namespace: impl Into<String>, workload: Subject, target_node: Option<String>) -> Self {
        Self {
            namespace: namespace.into(),
            workload,
            target_node,
            storage: Storage::default(),
            hold: false,
            bytes_per_second: None,
            outage_budget_seconds: None,
            keep_source_seconds: None,
            track_writes: None,
            archive_to: None,
            restore: None,
            restore_copy: None,
            accept: Vec::new(),
        }
    }

    pub fn operation(&self) -> OperationKind {
        OperationKind::of_move(self.restore.as_ref(), self.restore_copy.as_ref())
    }

    /// Makes a restore one of what a dead node holds.
    pub fn recover(&mut self) {
        self.restore.iter_mut().for_each(|restore| restore.recover = true);
        self.restore_copy.iter_mut().for_each(|restore| restore.recover = true);
    }

    pub fn spec(&self) -> Result<MigrationSpec, Problem> {
        let invalid = |message: &str, remedy: &str| Err(Problem::new(Reason::Invalid, message, remedy));
        let Some(target) = &self.target_node else {
            return invalid("No target node was named.", "Choose one.");
        };
        if self.bytes_per_second.is_some_and(|rate| !(1024..=1_000_000_000_000_000).contains(&rate)) {
            return invalid("The rate limit is out of range.", "Give at least 1 KiB a second, or none.");
        }
        let durations = [self.outage_budget_seconds, self.keep_source_seconds.map(|seconds| seconds as f64)];
        if durations.into_iter().flatten().any(|seconds| !(0.0..=1e9).contains(&seconds)) {
            return invalid("A duration is out of range.", "Give between 0 and 1,000,000,000 seconds.");
        }
        self.archive_to.iter().try_for_each(Store::check)?;
        self.restore.iter().try_for_each(Restore::check)?;
        Ok(MigrationSpec {
            archive_to: self.archive_to.clone(),
            restore: self.restore.clone(),
            restore_copy: self.restore_copy.clone(),
            accept: Accept::ALL.into_iter().filter(|it| self.accept.contains(it)).collect(),
            storage: self.storage.normalized()?,
            hold: self.hold,
            track_writes: self.track_writes,
            bytes_per_second: self.bytes_per_second,
            outage_budget_seconds: self.outage_budget_seconds,
            keep_source_seconds: self.keep_source_seconds,
            ..MigrationSpec::new(self.workload.clone(), target)
        })
    }
}

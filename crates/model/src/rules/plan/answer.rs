//! A plan, as it is shown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Estimate;
use crate::{
    Problem, Reason, Subject,
    cluster::{Disk, Size},
    migration::TargetStorage,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub namespace: String,
    pub workload: Subject,
    pub source_node: String,
    /// The pods that will be stopped. None means that there is no outage.
    pub pods: Vec<String>,
    pub volumes: Vec<PlannedVolume>,
    /// There is no estimate if a volume could not be measured.
    pub estimate: Option<Estimate>,
    /// The longest that the pods may take to stop, on top of the expected outage.
    pub grace_seconds: u64,
    /// What rules out every target.
    pub blockers: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// What else the workload has of its node, and what becomes of that, as sentences.
    #[serde(default)]
    pub notes: Vec<String>,
    /// The paths of its node that it mounts, apart from its claims.
    #[serde(default)]
    pub host_paths: Vec<String>,
    /// The node that was asked for, or else all of them, best first.
    pub targets: Vec<Target>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PlannedVolume {
    pub claim: String,
    pub volume: String,
    pub path: String,
    pub size: Option<Size>,
    /// It names no node, so the move first ties it to the one where its pod runs.
    #[serde(default)]
    pub lacks_affinity: bool,
    /// What it gets, unless that is a provisioned volume like this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_storage: Option<TargetStorage>,
    /// Its claim gets another class or size.
    #[serde(default)]
    pub changes_claim: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub node: String,
    pub disk: Option<Disk>,
    /// The free volumes there that would be filled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<String>,
    /// The share of its CPU or memory, whichever is less, that would stay unrequested.
    pub headroom: f64,
    /// It has a kept copy, so only changes cross the network.
    pub seeded: bool,
    /// It has a standby that would be promoted, so no volume is made or filled.
    #[serde(default)]
    pub has_standby: bool,
    /// Its last checks failed, so it is used only if it is named.
    #[serde(default)]
    pub failed_checks: bool,
    pub blockers: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl Target {
    /// Whether a pin must be changed before the workload can run there.
    pub(super) fn needs_edit(&self) -> bool {
        self.warnings.iter().any(|warning| warning.reason == Reason::Pinned)
    }
}

impl Plan {
    /// The best target that nothing rules out.
    pub fn best_target(&self) -> Option<&Target> {
        self.targets.first().filter(|target| target.blockers.is_empty() && self.blockers.is_empty())
    }

    /// The target for one of several workloads, of which each node has been `given` some. It spreads them, and passes
    /// over a node whose checks have failed.
    pub fn spread_target(&self, given: &BTreeMap<String, usize>) -> Result<&Target, Problem> {
        let trusted = self.targets.iter().filter(|target| !target.failed_checks);
        trusted
            .min_by_key(|target| {
                (target.blockers.len(), target.needs_edit(), !target.has_standby, given.get(&target.node))
            })
            .ok_or_else(|| {
                let mut warnings = self.targets.iter().flat_map(|target| &target.warnings);
                let failure = warnings.find(|warning| warning.reason == Reason::ChecksFailed).cloned();
                failure.unwrap_or_else(|| {
                    Problem::new(Reason::NotFound, "There is no other node.", "Add one first.")
                })
            })
    }

    /// What stands in the way of the first target.
    pub fn obstacles(&self) -> impl Iterator<Item = &Problem> {
        // What a target lacks may only follow from a mistake in the request.
        let own =
            |is_mistake| self.blockers.iter().filter(move |it| (it.reason == Reason::Invalid) == is_mistake);
        own(true)
            .chain(self.targets.first().into_iter().flat_map(|target| &target.blockers))
            .chain(own(false))
    }
}

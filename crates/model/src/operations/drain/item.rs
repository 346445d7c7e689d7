//! One workload or pod that a drain or a return has yet to deal with.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cluster, Problem, Reason, Subject,
    cluster::{PodShape, Tie},
    group::Group,
    plan,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct DrainItem {
    pub namespace: String,
    pub workload: Subject,
    pub state: DrainState,
    /// Where it is now.
    #[serde(default)]
    pub source: String,
    /// Where it goes, or would go as things are now.
    pub target: Option<String>,
    pub migration: Option<String>,
    pub problem: Option<Problem>,
    /// It is blocked, or has waited long for its disruption budget.
    #[serde(default)]
    pub needs_admin: bool,
    /// A pod with nothing to copy. It is evicted, and the scheduler chooses its successor's node.
    #[serde(default)]
    pub evict: bool,
    /// It is evicted only because that was asked for. Any other evicted pod has shared volumes.
    #[serde(default)]
    pub stateless: bool,
    /// The host folders that it writes to, which no move copies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_folders: Vec<String>,
    /// Its `emptyDir` volumes, which start empty in its next pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub empty_dirs: Vec<String>,
    /// There is no size until each of its volumes has been measured.
    #[serde(default)]
    pub used_bytes: Option<u64>,
    /// The time of its oldest reading.
    #[serde(default)]
    pub measured_at: Option<Timestamp>,
    /// The target has a kept copy, so only changes cross the network.
    #[serde(default)]
    pub seeded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum DrainState {
    Queued,
    Moving,
    /// The workload waits for its disruption budget, an archive of it, or a job that shares its claim.
    Waiting,
    /// It needs an admin.
    Blocked,
}

pub(super) fn empty_dirs<'a>(shapes: impl Iterator<Item = &'a PodShape>) -> Vec<String> {
    let names = shapes.flat_map(|shape| &shape.ties).filter_map(|tie| match tie {
        Tie::Scratch(name) => Some(name.clone()),
        _ => None,
    });
    BTreeSet::from_iter(names).into_iter().collect()
}

impl DrainItem {
    /// What stands in its way, or else what it leaves behind.
    pub fn remark(&self) -> Option<String> {
        let folders = self.host_folders.iter().map(|path| format!("Its host folder {path} is not copied."));
        let scratch = self.empty_dirs.iter().map(|name| format!("Its emptyDir {name} starts empty."));
        let left = Some(Vec::from_iter(folders.chain(scratch)).join(" ")).filter(|all| !all.is_empty());
        self.problem.as_ref().map(ToString::to_string).or(left)
    }

    pub(super) fn queued(namespace: &str, workload: Subject, source: &str) -> Self {
        Self {
            namespace: namespace.into(),
            workload,
            state: DrainState::Queued,
            source: source.into(),
            target: None,
            migration: None,
            problem: None,
            needs_admin: false,
            evict: false,
            stateless: false,
            host_folders: Vec::new(),
            empty_dirs: Vec::new(),
            used_bytes: None,
            measured_at: None,
            seeded: false,
        }
    }

    pub(super) fn waiting(self, problem: Problem) -> Self {
        Self { state: DrainState::Waiting, problem: Some(problem), ..self }
    }

    pub(super) fn blocked(self, problem: Problem) -> Self {
        Self { state: DrainState::Blocked, problem: Some(problem), needs_admin: true, ..self }
    }

    /// It waits if the problem passes by itself, and is blocked otherwise.
    pub(super) fn held_by(self, problem: Problem, cluster: &Cluster, group: &Group) -> Self {
        if will_pass(cluster, group, &problem) { self.waiting(problem) } else { self.blocked(problem) }
    }

    /// What holds it up, as a problem that names it.
    pub(crate) fn holdup(&self) -> Option<Problem> {
        let problem = self.problem.clone()?;
        let message = format!("{} in {}: {}", self.workload, self.namespace, problem.message);
        Some(Problem { message, ..problem })
    }
}

pub(super) fn will_pass(cluster: &Cluster, group: &Group, problem: &Problem) -> bool {
    problem.reason == Reason::DisruptionBudget && plan::can_outwait_budgets(cluster, group)
}

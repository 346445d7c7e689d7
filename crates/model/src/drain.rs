//! Emptying a node of stateful workloads, one move at a time. A node annotation is its only state.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cluster, Key, Migration, Phase, Problem, Reason, Subject,
    cluster::Node,
    group::{self, Group},
    lock, names,
    plan::{self, Findings, Question},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    pub node: String,
    /// Absent if it has not been started, or has ended.
    pub started_at: Option<Timestamp>,
    /// The workloads still on the node, in the order in which they move.
    pub remaining: Vec<DrainItem>,
    /// The moves of this drain that run now.
    pub moving: Vec<Key>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct DrainItem {
    pub namespace: String,
    pub workload: Subject,
    pub state: DrainState,
    /// Where it goes, or would go as things are now.
    pub target: Option<String>,
    pub migration: Option<String>,
    pub problem: Option<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum DrainState {
    Queued,
    Moving,
    /// For its disruption budget.
    Waiting,
    /// It needs an admin.
    Blocked,
}

#[derive(Debug, PartialEq)]
pub enum Next<'a> {
    Move(&'a DrainItem),
    Wait,
    /// Nothing more can move without an admin.
    Stuck,
    Finished,
}

pub fn started_at(node: &Node) -> Option<Timestamp> {
    node.meta.annotation(names::DRAIN)?.parse().ok()
}

pub fn describe(cluster: &Cluster, node: &Node, now: Timestamp) -> Drain {
    let name = node.meta.name.as_str();
    let here = group::all(cluster).into_iter().filter(|group| group.node(cluster) == Some(name));
    let moving = cluster.migrations.all().filter(|m| belongs_to(m, node) && m.is_active());
    Drain {
        node: name.into(),
        started_at: started_at(node),
        remaining: here.map(|group| item(cluster, node, &group, now)).collect(),
        moving: moving.map(|migration| migration.meta.key()).collect(),
    }
}

/// What marks a move as part of the node's present drain.
pub fn mark(node: &Node) -> String {
    format!("{}@{}", node.meta.name, node.meta.annotation(names::DRAIN).unwrap_or_default())
}

impl Drain {
    pub fn next(&self) -> Next<'_> {
        let first = |state| self.remaining.iter().find(|item| item.state == state);
        if !self.moving.is_empty() || first(DrainState::Moving).is_some() {
            Next::Wait
        } else if let Some(item) = first(DrainState::Queued) {
            Next::Move(item)
        } else if first(DrainState::Waiting).is_some() {
            Next::Wait
        } else if self.remaining.is_empty() {
            Next::Finished
        } else {
            Next::Stuck
        }
    }
}

fn belongs_to(migration: &Migration, node: &Node) -> bool {
    migration.meta.annotation(names::DRAIN) == Some(&mark(node))
}

fn item(cluster: &Cluster, node: &Node, group: &Group, now: Timestamp) -> DrainItem {
    let item = |state, target: Option<&String>, migration: Option<&Migration>, problem| DrainItem {
        namespace: group.namespace.into(),
        workload: group.subject(),
        state,
        target: target.cloned(),
        migration: migration.map(|migration| migration.meta.name.clone()),
        problem,
    };
    // A move that failed or was cancelled is not started again behind the admin's back.
    let was_tried = |m: &&Migration| {
        let is_ours =
            m.status.volumes.iter().any(|v| group.has_claim(&v.claim)) || group.is_named_by(&m.spec.workload);
        is_ours && belongs_to(m, node) && m.status.phase != Phase::Succeeded
    };
    if let Some(migration) =
        lock::holder(cluster, group).or_else(|| cluster.migrations.within(group.namespace).find(was_tried))
    {
        let target = Some(&migration.spec.target_node);
        if migration.is_active() {
            return item(DrainState::Moving, target, Some(migration), None);
        }
        let cancelled = || {
            Problem::new(
                Reason::WrongPhase,
                "Its move was cancelled.",
                "Move it yourself, or start the drain again.",
            )
        };
        let problem =
            migration.status.failure.as_ref().map_or_else(cancelled, |failure| failure.problem.clone());
        return item(DrainState::Blocked, target, Some(migration), Some(problem));
    }
    let plan = match plan::plan(cluster, group, &Question::default(), &Findings::default(), now) {
        Ok(plan) => plan,
        Err(problem) => return item(DrainState::Blocked, None, None, Some(problem)),
    };
    let target = plan.targets.first().map(|target| &target.node);
    let lasting = plan.obstacles().find(|problem| problem.reason != Reason::DisruptionBudget);
    match (target, lasting, plan.obstacles().next()) {
        (None, ..) => {
            let problem = Problem::new(Reason::NotFound, "There is no other node.", "Add one first.");
            item(DrainState::Blocked, None, None, Some(problem))
        }
        (_, Some(problem), _) => item(DrainState::Blocked, None, None, Some(problem.clone())),
        (_, None, Some(budget)) => item(DrainState::Waiting, target, None, Some(budget.clone())),
        (_, None, None) => item(DrainState::Queued, target, None, None),
    }
}

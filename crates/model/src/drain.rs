//! Emptying a node of stateful workloads, one move at a time. A node annotation is its only state.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cluster, Key, Kind, Migration, Phase, Problem, Reason, Subject,
    cluster::{Node, Pod},
    declared::shared,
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
    /// A pod whose volumes are all shared. It is evicted, and the scheduler chooses its successor's node.
    #[serde(default)]
    pub evict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum DrainState {
    Queued,
    Moving,
    /// For its disruption budget, or for an archive of it.
    Waiting,
    /// It needs an admin.
    Blocked,
}

#[derive(Debug, PartialEq)]
pub enum Next<'a> {
    Move(&'a DrainItem),
    Evict(&'a DrainItem),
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
        remaining: here
            .map(|group| item(cluster, node, &group, now))
            .chain(evictions(cluster, node))
            .collect(),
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
            if item.evict { Next::Evict(item) } else { Next::Move(item) }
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

/// Only pods that a controller would make again on another node.
fn evictions<'a>(cluster: &'a Cluster, node: &'a Node) -> impl Iterator<Item = DrainItem> {
    let is_replaced = |pod: &&Pod| {
        pod.owner.as_ref().is_some_and(|owner| !["DaemonSet", "Job", "Node"].contains(&owner.kind.as_str()))
    };
    shared::pods(cluster).filter(|pod| pod.is_on(&node.meta.name)).filter(is_replaced).map(|pod| {
        let problem = plan::eviction::obstacle(cluster, pod, node);
        DrainItem {
            namespace: pod.meta.namespace.clone(),
            workload: Subject::new(Kind::Pod, &pod.meta.name),
            state: match &problem {
                Some(problem) if problem.reason == Reason::DisruptionBudget => DrainState::Waiting,
                Some(_) => DrainState::Blocked,
                None if pod.meta.is_deleting() => DrainState::Moving,
                None => DrainState::Queued,
            },
            target: None,
            migration: None,
            problem,
            evict: true,
        }
    })
}

fn item(cluster: &Cluster, node: &Node, group: &Group, now: Timestamp) -> DrainItem {
    let item = |state, target: Option<&String>, migration: Option<&Migration>, problem| DrainItem {
        namespace: group.namespace.into(),
        workload: group.subject(),
        state,
        target: target.cloned(),
        migration: migration.map(|migration| migration.meta.name.clone()),
        problem,
        evict: false,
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
        if migration.is_archive() {
            return item(DrainState::Waiting, None, None, Some(lock::refusal(migration)));
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{cluster::*, fixtures::*};

    fn states(change: fn(&mut Cluster)) -> Vec<(DrainState, bool)> {
        let mut cluster = cluster();
        let volume = cluster.volume_mut("old");
        (volume.path, volume.affinity, volume.nfs) = (None, vec![], Some(Box::default()));
        change(&mut cluster);
        let drain = describe(&cluster, cluster.node("a").unwrap(), at(0));
        drain.remaining.iter().map(|item| (item.state, item.evict)).collect()
    }

    #[test]
    fn a_pod_with_only_shared_volumes_is_evicted_if_it_can_run_elsewhere() {
        assert_eq!(states(|_| {}), [(DrainState::Queued, true)]);
        assert_eq!(
            states(|c| c.db_pod().meta.deletion_timestamp = Some(at(0))),
            [(DrainState::Moving, true)]
        );
        assert_eq!(states(|c| c.db_pod().owner = None), []);
        assert_eq!(states(|c| c.db_pod().shape.pinned_to = Some("a".into())), [(DrainState::Blocked, true)]);
        assert_eq!(
            states(|c| c.db_pod().shape.tolerations.push(Toleration::default())),
            [(DrainState::Blocked, true)]
        );
        let strict = |cluster: &mut Cluster| {
            let budget = Budget {
                meta: meta("shop", "all"),
                selector: Some(Selector::default()),
                disruptions_allowed: 0,
            };
            cluster.budgets.0.insert(budget.meta.key(), budget);
        };
        assert_eq!(states(strict), [(DrainState::Waiting, true)]);
        let mixed = |cluster: &mut Cluster| {
            cluster.bind(&Key::new("shop", "local"), "own", "a");
            cluster.db_pod().shape.claims.push("local".into());
        };
        assert_eq!(states(mixed), [(DrainState::Queued, false)]);
    }
}

//! How a node's drain stands, worked out from the cluster.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cluster, Key, Kind, Migration, Phase, Problem, Reason, Subject,
    cluster::{Node, Pod},
    declared::shared,
    group::{self, Group},
    host_bound, lock,
    migration::Accept,
    names, operations,
    plan::{self, Findings, Question},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    pub node: String,
    /// The time is absent if the drain has not been started, or has ended.
    pub started_at: Option<Timestamp>,
    /// The workloads still on the node, in the order in which they move.
    pub remaining: Vec<DrainItem>,
    /// The moves of this drain that run now.
    pub moving: Vec<Key>,
    /// It has been started, and something in it is blocked.
    #[serde(default)]
    pub needs_admin: bool,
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
    /// The host folders that it writes to, which no move copies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_folders: Vec<String>,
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
    let moving = cluster.migrations.all().filter(|m| belongs_to(m, node) && m.is_active() && !is_paused(m));
    let mut given = given(cluster, node);
    let mut remaining = Vec::new();
    for group in here {
        let item = item(cluster, node, &group, &given, now);
        if let Some(target) = item.target.clone().filter(|_| item.migration.is_none()) {
            *given.entry(target).or_default() += 1;
        }
        remaining.push(item);
    }
    let bound: Vec<_> = host_bound::all(cluster).filter(|bound| bound.node == name).collect();
    let is_bound = |pod: &Pod| bound.iter().flat_map(|it| &it.pods).any(|it| it.meta.uid == pod.meta.uid);
    remaining.extend(evictions(cluster, node, is_bound));
    remaining.extend(bound.iter().map(|bound| DrainItem {
        namespace: bound.namespace.into(),
        workload: bound.workload.clone(),
        state: DrainState::Blocked,
        target: None,
        migration: None,
        problem: Some(bound.problem.clone()),
        evict: false,
        host_folders: bound.folders.iter().map(|folder| (*folder).into()).collect(),
    }));
    Drain {
        node: name.into(),
        started_at: started_at(node),
        needs_admin: started_at(node).is_some()
            && remaining.iter().any(|item| item.state == DrainState::Blocked),
        remaining,
        moving: moving.map(|migration| migration.meta.key()).collect(),
    }
}

/// How many workloads the node's present drain has sent to each target.
pub fn given(cluster: &Cluster, node: &Node) -> BTreeMap<String, usize> {
    let mut given = BTreeMap::new();
    let is_on_course =
        |m: &&Migration| belongs_to(m, node) && (m.is_active() || m.status.phase == Phase::Succeeded);
    for migration in cluster.migrations.all().filter(is_on_course) {
        *given.entry(migration.spec.target_node.clone()).or_default() += 1;
    }
    given
}

/// Whether the move only keeps its copy up to date, so that the next move need not wait for it.
fn is_paused(migration: &Migration) -> bool {
    migration.status.phase == Phase::Synced && migration.status.down_since.is_none()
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

/// Lists only the pods that a controller would make again on another node.
fn evictions<'a>(
    cluster: &'a Cluster,
    node: &'a Node,
    has_host_data: impl Fn(&Pod) -> bool,
) -> impl Iterator<Item = DrainItem> {
    let is_replaced = |pod: &&Pod| {
        pod.owner.as_ref().is_some_and(|owner| !["DaemonSet", "Job", "Node"].contains(&owner.kind.as_str()))
    };
    shared::pods(cluster)
        .filter(move |pod| pod.is_on(&node.meta.name) && !has_host_data(pod))
        .filter(is_replaced)
        .map(|pod| {
            let problem = plan::eviction::obstacle(cluster, pod, node);
            let alone = Group {
                namespace: &pod.meta.namespace,
                claims: vec![],
                pods: vec![pod],
                slots: vec![],
                managed: None,
            };
            DrainItem {
                namespace: pod.meta.namespace.clone(),
                workload: Subject::new(Kind::Pod, &pod.meta.name),
                state: match &problem {
                    Some(problem) if will_pass(cluster, &alone, problem) => DrainState::Waiting,
                    Some(_) => DrainState::Blocked,
                    None if pod.meta.is_deleting() => DrainState::Moving,
                    None => DrainState::Queued,
                },
                target: None,
                migration: None,
                problem,
                evict: true,
                host_folders: Vec::new(),
            }
        })
}

fn will_pass(cluster: &Cluster, group: &Group, problem: &Problem) -> bool {
    problem.reason == Reason::DisruptionBudget && plan::can_outwait_budgets(cluster, group)
}

fn item(
    cluster: &Cluster,
    node: &Node,
    group: &Group,
    given: &BTreeMap<String, usize>,
    now: Timestamp,
) -> DrainItem {
    let folders: std::collections::BTreeSet<_> = group.shapes().flat_map(host_bound::folders).collect();
    let item = |state, target: Option<&String>, migration: Option<&Migration>, problem| DrainItem {
        namespace: group.namespace.into(),
        workload: group.subject(),
        state,
        target: target.cloned(),
        migration: migration.map(|migration| migration.meta.name.clone()),
        problem,
        evict: false,
        host_folders: folders.iter().map(|folder| (*folder).into()).collect(),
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
        if is_paused(migration) {
            let (state, remedy) = match (migration.awaits_cutover(), migration.awaits_edit()) {
                (true, _) => (DrainState::Blocked, format!("Run `{}`.", migration.command("cutover"))),
                (_, true) => (DrainState::Blocked, "Make that edit while an engine runs.".into()),
                _ => (DrainState::Waiting, "It goes on by itself.".into()),
            };
            let problem = Problem::new(Reason::WrongPhase, &migration.status.message, remedy);
            return item(state, target, Some(migration), Some(problem));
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
    let plan = match operations::plan(cluster, group, &Question::default(), &Findings::default(), now) {
        Ok(plan) => plan,
        Err(problem) => return item(DrainState::Blocked, None, None, Some(problem)),
    };
    let target = match plan.spread_target(given) {
        Ok(target) => target,
        Err(problem) => return item(DrainState::Blocked, None, None, Some(problem)),
    };
    let obstacles = || target.blockers.iter().chain(&plan.blockers).cloned();
    match (obstacles().find(|problem| !will_pass(cluster, group, problem)), obstacles().next()) {
        (Some(mut lasting), _) => {
            if let Some(accept) = Accept::of(&lasting) {
                let (namespace, subject, node) = (group.namespace, group.subject(), &target.node);
                lasting.remedy += &format!(
                    " A drain accepts nothing, so that takes `drover migrate -n {namespace} {subject} --to {node} --accept {}`.",
                    accept.word()
                );
            }
            item(DrainState::Blocked, None, None, Some(lasting))
        }
        (None, Some(budget)) => item(DrainState::Waiting, Some(&target.node), None, Some(budget)),
        (None, None) => item(DrainState::Queued, Some(&target.node), None, None),
    }
}

//! What a standby would cost, from the plan of a move to the same node.

use serde::{Deserialize, Serialize};

use crate::{
    Cluster, OperationKind, Problem, Reason, Subject,
    archive::{DEFAULT_PAUSE_SECONDS, moment::SHARE_OF_PROBE},
    cluster::Size,
    group::Group,
    plan::{self, Plan, Target},
    standby::StandbySpec,
    units,
};

/// What freezing, draining and thawing take by themselves.
const LEAST_PAUSE_SECONDS: f64 = 0.02;
/// What making the volumes and starting the movers take.
const SETUP_SECONDS: f64 = 10.0;
/// What Kubernetes takes to mark a dead node as not Ready.
const NOTICE_SECONDS: u64 = 60;
/// A round reads what has changed twice while the workload runs, and once while it is paused.
const PASSES: f64 = 3.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct StandbyPlan {
    pub namespace: String,
    pub workload: Subject,
    pub source_node: String,
    /// The space that it takes, besides one round's changes. There are no figures if a volume could not be measured.
    pub bytes: Option<u64>,
    /// How long it takes to the first round.
    pub fill_seconds: Option<f64>,
    /// The pause of each round, while the workload writes as it does now.
    pub pause_seconds: Option<f64>,
    /// The most that a dead node would cost.
    pub lag_seconds: Option<f64>,
    pub pause_budget_seconds: f64,
    pub tracks_writes: bool,
    /// What rules out every node.
    pub blockers: Vec<Problem>,
    pub warnings: Vec<Problem>,
    pub notes: Vec<String>,
    /// The node that was asked for, or else all of them, best first.
    pub targets: Vec<StandbyTarget>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct StandbyTarget {
    pub node: String,
    pub free_bytes: Option<u64>,
    /// It has a kept copy, so only changes cross the network.
    pub seeded: bool,
    pub blockers: Vec<Problem>,
    /// What a failover to it would meet.
    pub warnings: Vec<Problem>,
}

impl StandbyPlan {
    /// What stands in the way of the first node.
    pub fn obstacle(&self) -> Option<&Problem> {
        self.targets.first().into_iter().flat_map(|target| &target.blockers).chain(&self.blockers).next()
    }
}

/// The longest pause that is allowed. Pauses recur, so none may make a liveness probe fail even once.
pub fn pause_budget(spec: &StandbySpec, group: &Group) -> f64 {
    let timeouts = group.shapes().filter_map(|shape| shape.probe_timeout_seconds);
    timeouts
        .map(|seconds| f64::from(seconds) * SHARE_OF_PROBE)
        .fold(spec.pause_budget_seconds.unwrap_or(DEFAULT_PAUSE_SECONDS), f64::min)
}

/// Whether what rules out a move also rules out keeping a copy there.
fn rules_out(problem: &Problem) -> bool {
    use Reason::*;
    matches!(
        problem.reason,
        Invalid
            | Locked
            | NoLocalVolume
            | Unbound
            | SourceUnreachable
            | TargetUnreachable
            | SameNode
            | CannotKeep
            | Unapproved
            | Architecture
            | NoSpace
            | LowDisk
            | Provisioning
            | MoverFailed
    )
}

/// What rules out a standby on the plan's first target.
pub fn obstacles(cluster: &Cluster, group: &Group, plan: &Plan) -> Vec<Problem> {
    let of_move = plan.obstacles().filter(|problem| rules_out(problem)).cloned();
    unsupported(cluster, group, plan).into_iter().chain(of_move.map(reworded)).collect()
}

fn reworded(problem: Problem) -> Problem {
    let remedy = match problem.reason {
        Reason::SameNode => "Choose another node.".into(),
        Reason::LowDisk => "Free some space there, or choose another node.".into(),
        _ => problem.remedy,
    };
    Problem {
        message: problem.message.replace("The move", "The standby").replace("the move", "the standby"),
        remedy,
        ..problem
    }
}

fn unsupported(cluster: &Cluster, group: &Group, plan: &Plan) -> Option<Problem> {
    let refusal = |cause: String, remedy| Some(Problem::new(Reason::Invalid, cause, remedy));
    if group.managed.is_some() {
        return refusal(
            format!("{} gets a new claim at each move, so it can have no standby.", plan.workload),
            "Schedule archives of it.",
        );
    }
    let is_folder = |name: &Option<String>| {
        name.as_ref().and_then(|it| cluster.volumes.named(it)).is_none_or(|it| it.folder().is_some())
    };
    if let Some(claim) = group.claims.iter().find(|claim| !is_folder(&claim.volume)) {
        let cause = format!(
            "The claim {} is no folder on a node, and only those can have a standby.",
            claim.meta.name
        );
        return refusal(cause, "Schedule archives of it, or move it with --class local-path.");
    }
    let volume = plan.volumes.iter().find(|volume| volume.target_storage.is_some())?;
    let cause = format!(
        "The class of the claim {} provisions no volumes, and a standby needs one that does.",
        volume.claim
    );
    refusal(cause, "Move it with --class local-path first.")
}

pub fn plan_of(cluster: &Cluster, group: &Group, spec: &StandbySpec, plan: &Plan) -> StandbyPlan {
    let tracks_writes = plan::tracks_writes(cluster, OperationKind::Move, spec.track_writes);
    let budget = pause_budget(spec, group);
    let sizes: Option<Vec<Size>> = plan.volumes.iter().map(|volume| volume.size).collect();
    let pause = |is_tracked| {
        let sizes = sizes.as_ref()?;
        let walk: f64 = sizes.iter().map(|size| size.walk_seconds).sum();
        Some(LEAST_PAUSE_SECONDS + walk + plan::reading_seconds(sizes, is_tracked))
    };
    let pause_seconds = pause(tracks_writes);
    let (blockers, passing) = split(&plan.blockers);
    let blockers = Vec::from_iter(unsupported(cluster, group, plan).into_iter().chain(blockers));
    let mut warnings = Vec::from_iter(pause_seconds.filter(|seconds| *seconds > budget).map(|seconds| {
        let (needed, allowed) = (units::duration(seconds), units::duration(budget));
        let message =
            format!("A pause would take about {needed}, and may last {allowed}, so no round may count.");
        let remedy = match pause(true).is_some_and(|tracked| tracked <= budget) {
            true => "Add --track-writes.",
            false => "Raise --pause-budget, and the timeout of any liveness probe.",
        };
        Problem::new(Reason::NoMoment, message, remedy)
    }));
    let oldest = spec.every_seconds + NOTICE_SECONDS;
    warnings.extend(spec.failover_within_seconds.filter(|limit| *limit < oldest).map(|_| {
        let message = format!(
            "It may never fail over by itself: it can be {} old when its node is found dead.",
            units::duration(oldest as f64)
        );
        Problem::new(Reason::Invalid, message, "Allow a greater age.")
    }));
    warnings.extend(
        passing.into_iter().filter(|it| !matches!(it.reason, Reason::DisruptionBudget | Reason::NotQuiet)),
    );
    warnings.extend(
        plan.warnings
            .iter()
            .filter(|it| matches!(it.reason, Reason::LeftBehind | Reason::NoLocalVolume))
            .cloned(),
    );
    let target = |target: &Target| {
        let (blockers, mut warnings) = split(&target.blockers);
        warnings.extend(target.warnings.iter().filter(|it| it.reason == Reason::Pinned).map(|pin| Problem {
            remedy: "Remove the pin now, or a failover will wait for that.".into(),
            ..pin.clone()
        }));
        let (node, free_bytes) = (target.node.clone(), target.disk.map(|disk| disk.free_bytes));
        StandbyTarget { node, free_bytes, seeded: target.seeded, blockers, warnings }
    };
    let source = &plan.source_node;
    let notes = vec![
        format!("A privileged pod on {source} pauses the workload for each round in which it has written something."),
        "A standby is asynchronous, and no backup: what the workload deletes or damages is gone from it a round later.".into(),
    ];
    StandbyPlan {
        namespace: plan.namespace.clone(),
        workload: plan.workload.clone(),
        source_node: source.clone(),
        bytes: plan.estimate.map(|it| it.bytes),
        fill_seconds: plan.estimate.map(|it| SETUP_SECONDS + it.copy_seconds),
        pause_seconds,
        lag_seconds: pause_seconds
            .map(|pause| (spec.every_seconds as f64).max(PASSES * pause) + (PASSES * pause).max(1.0)),
        pause_budget_seconds: budget,
        tracks_writes,
        blockers,
        warnings,
        notes,
        targets: plan.targets.iter().map(target).collect(),
    }
}

/// Parts a move's blockers into a standby's blockers and its warnings.
fn split(problems: &[Problem]) -> (Vec<Problem>, Vec<Problem>) {
    let (blockers, others): (Vec<_>, Vec<_>) = problems.iter().cloned().partition(rules_out);
    let as_warning = |problem: Problem| Problem {
        message: format!("A failover would meet this: {}", problem.message),
        ..problem
    };
    (blockers.into_iter().map(reworded).collect(), others.into_iter().map(as_warning).collect())
}

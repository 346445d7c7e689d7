//! Where a restore can go, and which of a dead node's workloads can be recovered. No node is asked, so a restore
//! may still meet an obstacle that only a probe shows, such as a full disk.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cluster, Kind, OperationKind, Problem, Reason, Subject,
    cluster::{ClaimPhase, Node},
    copies::{self, Choice},
    group::{self, Group},
    kept::KeptCopy,
    migration::Accept,
    migration::Role,
    operations,
    plan::{self, Findings, Plan, Question},
    recovery,
};

/// How many nodes a sentence gives the reason for.
const NODES_NAMED: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RestoreTargets {
    /// The workload's node, if that is offline. The restore then needs its name as a confirmation.
    pub dead_node: Option<String>,
    /// What rules out every node.
    pub blockers: Vec<Problem>,
    /// The node to preselect. It is absent if every node is ruled out or has failed its checks.
    pub best: Option<String>,
    /// Every node, best first.
    pub targets: Vec<RestoreTarget>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RestoreTarget {
    pub node: String,
    pub control_plane: bool,
    /// What rules it out. The list is empty if it can be chosen.
    pub blockers: Vec<Problem>,
    /// The obstacles that a restore to it must accept.
    pub to_accept: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

/// The nodes for a restore from an archive. The workload's own node comes first if it can take it.
pub fn archive_targets(
    cluster: &Cluster,
    namespace: &str,
    workload: &Subject,
    now: Timestamp,
) -> Result<RestoreTargets, Problem> {
    match group::resolve(cluster, namespace, workload) {
        Ok(group) => of_group(cluster, &group, group.node(cluster), now),
        // The restore makes the claims, as in a new cluster, so nothing is known of what its pods need.
        Err(problem) if matches!(problem.reason, Reason::NotFound | Reason::Unbound) => {
            let targets = cluster.nodes.all().map(|node| by_itself(cluster, node)).collect();
            Ok(ranked(None, Vec::new(), targets, None))
        }
        Err(problem) => Err(problem),
    }
}

/// The nodes for a restore from a kept copy. The copy's own node comes first if it can take the workload.
pub fn copy_targets(cluster: &Cluster, copy: &KeptCopy, now: Timestamp) -> Result<RestoreTargets, Problem> {
    let claim = cluster.claims.0.get(&copy.claim).filter(|claim| claim.phase != ClaimPhase::Pending);
    let Some(claim) = claim else {
        let message = format!("The claim {} has no volume, and gets this one on {}.", copy.claim, copy.node);
        let elsewhere = Problem::new(Reason::Invalid, message, "Move the workload afterwards.");
        let target = |node: &Node| {
            let mut target = by_itself(cluster, node);
            if node.meta.name != copy.node {
                target.blockers = vec![elsewhere.clone()];
            } else if node.ready {
                // The volume can be given to its claim even while its node takes no pods.
                target.warnings.append(&mut target.blockers);
            }
            target
        };
        return Ok(ranked(None, Vec::new(), cluster.nodes.all().map(target).collect(), Some(&copy.node)));
    };
    let subject = Subject::new(Kind::PersistentVolumeClaim, &cluster.claim_in_use(claim).meta.name);
    let group = group::resolve(cluster, &copy.claim.namespace, &subject)?;
    copies::named(cluster, &group, &copy.volume, now)?;
    of_group(cluster, &group, Some(&copy.node), now)
}

/// What a recovery does with each workload of the node, and what stands in the way. `copies` are those to use in
/// place of the ones that would be chosen.
pub fn recovery_plan(
    cluster: &Cluster,
    node: &str,
    target: Option<&str>,
    copies: &[String],
    accept: &[Accept],
    now: Timestamp,
) -> Result<Vec<Choice>, Problem> {
    target.map(|target| cluster.node(target)).transpose()?;
    let mut choices = recovery::choices(cluster, node, copies, now)?;
    let question = Question { target, accept, operation: OperationKind::Recovery, ..Question::default() };
    for choice in choices.iter_mut().filter(|choice| choice.chosen.is_some()) {
        let group = group::resolve(cluster, &choice.namespace, &choice.workload);
        let standby = choice.chosen.as_ref().map(|it| &it.copy).filter(|copy| copy.role == Role::Standby);
        let target = standby.map(|copy| copy.place.as_str()).or(target);
        let question = Question { target, copy: standby.map(|copy| copy.id.as_str()), ..question.clone() };
        let plan = group.and_then(|group| plan_of(cluster, &group, &question, now));
        choice.obstacle = plan.map_or_else(Some, |plan| obstacle(&plan, target.is_some()));
        if let Some(obstacle) = &choice.obstacle {
            choice.restorable = false;
            choice.notes.insert(0, format!("It cannot be recovered as things are. {obstacle}"));
        }
    }
    Ok(choices)
}

fn obstacle(plan: &Plan, is_target_named: bool) -> Option<Problem> {
    if is_target_named || !plan.blockers.is_empty() {
        return plan.blockers.iter().chain(plan.obstacles()).next().cloned();
    }
    let first = match plan.spread_target(&BTreeMap::new()) {
        Ok(best) => best.blockers.first()?,
        Err(problem) => return Some(problem),
    };
    let mut causes =
        Vec::from_iter(plan.targets.iter().filter_map(|it| Some(it.blockers.first()?.message.as_str())));
    causes.dedup();
    causes.truncate(NODES_NAMED);
    Some(Problem { message: format!("No node can take it. {}", causes.join(" ")), ..first.clone() })
}

fn plan_of(cluster: &Cluster, group: &Group, question: &Question, now: Timestamp) -> Result<Plan, Problem> {
    let mut plan = operations::plan(cluster, group, question, &Findings::default(), now)?;
    // What ran on a dead node is about to fail and let go, and a recovery that is under way is joined.
    let lets_go = question.operation.presumes_source_dead()
        && crate::lock::holder(cluster, group).is_some_and(|holder| holder.is_active());
    plan.blockers.retain(|blocker| !lets_go || blocker.reason != Reason::Locked);
    Ok(plan)
}

fn of_group(
    cluster: &Cluster,
    group: &Group,
    preferred: Option<&str>,
    now: Timestamp,
) -> Result<RestoreTargets, Problem> {
    let dead_node = group.node(cluster).filter(|node| !cluster.is_online(node));
    let operation = if dead_node.is_some() { OperationKind::Recovery } else { OperationKind::Restore };
    let plan = plan_of(cluster, group, &Question { operation, ..Question::default() }, now)?;
    let split = |problems: Vec<Problem>| -> (Vec<_>, Vec<_>) {
        problems.into_iter().partition(|it| Accept::of(it).is_some())
    };
    let (common, blockers) = split(plan.blockers);
    let planned = plan.targets.into_iter().map(|target| {
        let (own, blockers) = split(target.blockers);
        RestoreTarget {
            control_plane: cluster.nodes.named(&target.node).is_some_and(Node::is_control_plane),
            node: target.node,
            blockers,
            to_accept: [common.clone(), own].concat(),
            warnings: target.warnings,
        }
    });
    let dead = dead_node.and_then(|node| cluster.nodes.named(node)).map(|node| by_itself(cluster, node));
    Ok(ranked(dead_node, blockers, planned.chain(dead).collect(), preferred))
}

/// Judges a node without regard to the workload.
fn by_itself(cluster: &Cluster, node: &Node) -> RestoreTarget {
    RestoreTarget {
        node: node.meta.name.clone(),
        control_plane: node.is_control_plane(),
        blockers: plan::closed_to_all(cluster, node),
        to_accept: Vec::new(),
        warnings: Vec::from_iter(plan::failed_checks(cluster, node)),
    }
}

/// Nodes of equal rank keep their order, which is the plan's.
fn ranked(
    dead_node: Option<&str>,
    blockers: Vec<Problem>,
    mut targets: Vec<RestoreTarget>,
    preferred: Option<&str>,
) -> RestoreTargets {
    let is_unfit =
        |it: &RestoreTarget| it.warnings.iter().any(|warning| warning.reason == Reason::ChecksFailed);
    targets.sort_by_key(|it| {
        (
            !it.blockers.is_empty(),
            is_unfit(it),
            it.to_accept.len(),
            Some(it.node.as_str()) != preferred,
            it.control_plane,
        )
    });
    let best = targets.first().filter(|it| blockers.is_empty() && it.blockers.is_empty() && !is_unfit(it));
    RestoreTargets {
        dead_node: dead_node.map(Into::into),
        best: best.map(|it| it.node.clone()),
        blockers,
        targets,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{cluster::Taint, fixtures::*, kept};

    /// The workload is on `a`, `b` is the control plane, and `c` is a worker.
    fn with_server() -> Cluster {
        let mut cluster = cluster();
        cluster
            .node_mut("b")
            .meta
            .labels
            .insert("node-role.kubernetes.io/control-plane".into(), "true".into());
        cluster
    }

    fn verdicts(found: &RestoreTargets) -> Vec<(&str, Option<Reason>)> {
        found.targets.iter().map(|it| (it.node.as_str(), it.blockers.first().map(|it| it.reason))).collect()
    }

    fn of_archive(cluster: &Cluster, workload: &str) -> RestoreTargets {
        archive_targets(cluster, "shop", &workload.parse().unwrap(), at(0)).unwrap()
    }

    fn taint(cluster: &mut Cluster, node: &str) {
        cluster.node_mut(node).taints.push(Taint {
            key: "games".into(),
            effect: "NoSchedule".into(),
            ..Taint::default()
        });
    }

    #[test]
    fn an_archive_goes_home_or_else_to_a_worker_and_each_node_that_is_ruled_out_says_why() {
        let mut cluster = with_server();
        assert_eq!(verdicts(&of_archive(&cluster, "sts/db")), [("a", None), ("c", None), ("b", None)]);

        cluster.node_mut("a").ready = false;
        let offline = ("a", Some(Reason::TargetUnreachable));
        for workload in ["sts/db", "sts/absent"] {
            let found = of_archive(&cluster, workload);
            assert_eq!(verdicts(&found), [("c", None), ("b", None), offline], "{workload}");
            assert_eq!((found.best.as_deref(), found.dead_node.is_some()), (Some("c"), workload == "sts/db"));
        }
        taint(&mut cluster, "c");
        cluster.node_mut("b").cordoned = true;
        let found = of_archive(&cluster, "sts/db");
        assert_eq!(verdicts(&found), [offline, ("c", Some(Reason::Taint)), ("b", Some(Reason::Cordoned))]);
        assert_eq!(found.best, None);
    }

    #[test]
    fn a_kept_copy_prefers_its_own_node_and_has_no_other_if_its_claim_is_gone() {
        let mut cluster = with_server();
        cluster.keep("kept", "c", 0);
        let of_copy = |cluster: &Cluster| copy_targets(cluster, &kept::list(cluster)[0], at(9)).unwrap();
        assert_eq!(verdicts(&of_copy(&cluster)), [("c", None), ("a", None), ("b", None)]);
        cluster.claims.0.clear();
        let elsewhere = Some(Reason::Invalid);
        assert_eq!(verdicts(&of_copy(&cluster)), [("c", None), ("a", elsewhere), ("b", elsewhere)]);
    }

    #[test]
    fn a_workload_that_no_node_can_take_is_not_restorable() {
        let mut cluster = with_server();
        cluster.keep("kept", "c", 0);
        cluster.node_mut("a").ready = false;
        let choice = |cluster: &Cluster, target| {
            recovery_plan(cluster, "a", target, &[], &[], at(9)).unwrap().remove(0)
        };
        taint(&mut cluster, "c");
        assert!(choice(&cluster, None).restorable);
        assert_eq!(choice(&cluster, Some("c")).obstacle.map(|it| it.reason), Some(Reason::Taint));

        cluster.node_mut("b").cordoned = true;
        let Choice { restorable, notes, .. } = choice(&cluster, None);
        assert!(
            !restorable && notes[0].contains("No node can take it.") && notes[0].contains("b is cordoned"),
            "{notes:?}"
        );
    }
}

//! Recovering all the workloads of a dead node.

use std::collections::BTreeMap;

use drover_model::{
    Migration, MoveRequest, Problem, Reason, Subject, Timestamp,
    copies::{Choice, DataCopy},
    group, lock,
    migration::Accept,
    recovery, view,
};
use serde::Serialize;

use super::restore;
use crate::{Engine, Result, migrations, nodes};

/// What became of one of a dead node's workloads. It has a migration or a problem.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Recovered {
    pub namespace: String,
    pub workload: Subject,
    /// The one that it goes back to.
    pub copy: Option<DataCopy>,
    pub migration: Option<Migration>,
    pub problem: Option<Problem>,
}

/// How to recover a node's workloads.
#[derive(Clone, Debug, Default)]
pub struct Recovery {
    pub node: String,
    /// The node for all workloads. By default, each gets the node that fits it best.
    pub target: Option<String>,
    /// The copies to use in place of those that would be chosen, by their volumes or their archives' ids.
    pub copies: Vec<String>,
    pub accept: Vec<Accept>,
}

/// Returns the node that has the workload's data, if that node seems dead.
pub async fn dead_node_of(engine: &Engine, namespace: &str, workload: &Subject) -> Result<Option<String>> {
    let home = engine
        .read(|cluster| group::resolve(cluster, namespace, workload).ok()?.node(cluster).map(String::from));
    Ok(match home {
        Some(node) if nodes::seems_dead(engine, &node).await? => Some(node),
        _ => None,
    })
}

/// Describes what a recovery would do with each workload. It changes nothing, and the node need not be
/// dead.
pub fn recovery_plan(engine: &Engine, asked: &Recovery) -> Result<Vec<Choice>> {
    let Recovery { node, target, copies, accept } = asked;
    engine.read(|cluster| {
        view::restore::recovery_plan(cluster, node, target.as_deref(), copies, accept, Timestamp::now())
    })
}

/// Restores each of the node's workloads from the copy that the plan chose. The admin must have confirmed
/// that the node is off.
pub async fn recover(engine: &Engine, asked: &Recovery, by: &str) -> Result<Vec<Recovered>> {
    let (choices, node) = (recovery_plan(engine, asked)?, &asked.node);
    if !nodes::seems_dead(engine, node).await? {
        return Err(recovery::online(node));
    }
    if choices.iter().all(|choice| choice.chosen.is_none()) {
        let message = format!(
            "No workload on {node} has a standby, an archive or a whole kept copy that the cluster knows of."
        );
        let remedy = "Name a staged copy if there is one. An archive in a store can be restored by itself.";
        return Err(Problem::new(Reason::NotFound, message, remedy));
    }
    if let Some((choice, obstacle)) = choices.iter().find_map(|it| Some((it, it.obstacle.clone()?)))
        && !choices.iter().any(|choice| choice.restorable)
    {
        let Choice { workload, namespace, .. } = choice;
        let message =
            format!("Nothing on {node} can be recovered. {workload} in {namespace}: {}", obstacle.message);
        return Err(Problem { message, ..obstacle });
    }
    nodes::confirm_off(engine, node, by).await?;
    nodes::mark_for_recovery(engine, node).await?;
    let (mut outcomes, mut given) = (Vec::new(), BTreeMap::new());
    for choice in choices {
        let outcome = recover_one(engine, &choice, asked, &given, by).await;
        if let Ok(migration) = &outcome {
            *given.entry(migration.spec.target_node.clone()).or_default() += 1;
        }
        let (migration, problem) = (outcome.as_ref().ok().cloned(), outcome.err());
        let Choice { namespace, workload, chosen, .. } = choice;
        outcomes.push(Recovered { namespace, workload, copy: chosen.map(|it| it.copy), migration, problem });
    }
    Ok(outcomes)
}

async fn recover_one(
    engine: &Engine,
    choice: &Choice,
    asked: &Recovery,
    given: &BTreeMap<String, usize>,
    by: &str,
) -> Result<Migration> {
    let chosen = choice.chosen.as_ref();
    let chosen = chosen
        .ok_or_else(|| Problem::new(Reason::NotFound, "It is not recovered.", choice.notes.join(" ")))?;
    let under_way = engine.read(|cluster| {
        let holder =
            lock::holder(cluster, &group::resolve(cluster, &choice.namespace, &choice.workload).ok()?)?;
        (holder.is_active() && holder.operation().reads_earlier_copy())
            .then(|| holder.spec.target_node.clone())
    });
    let mut request = chosen.request(MoveRequest {
        accept: asked.accept.clone(),
        ..MoveRequest::new(&choice.namespace, choice.workload.clone(), asked.target.clone().or(under_way))
    });
    request.recover();
    if request.target_node.is_none() {
        restore::await_failure(engine, &request).await;
        // A plan does not count the recoveries that have just started, so `given` spreads them over the
        // nodes.
        request.target_node =
            Some(migrations::plan(engine, &request).await?.spread_target(given)?.node.clone());
    }
    restore::restore(engine, &request, by).await
}

//! Recovering all the workloads of a dead node.

use std::collections::BTreeMap;

use drover_model::{
    Migration, MoveRequest, Problem, Reason, Subject, Timestamp,
    copies::{Choice, DataCopy},
    group, lock,
    migration::Accept,
    recovery,
};
use serde::Serialize;

use crate::{Engine, Result};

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
    /// By default, the best fit for each workload.
    pub target: Option<String>,
    /// The copies to use in place of those that would be chosen, by their volumes or their archives' ids.
    pub copies: Vec<String>,
    pub accept: Vec<Accept>,
}

impl Engine {
    /// The node that has the workload's data, if it [seems dead](Self::seems_dead).
    pub async fn dead_home(&self, namespace: &str, workload: &Subject) -> Result<Option<String>> {
        let home = self.read(|cluster| {
            group::resolve(cluster, namespace, workload).ok()?.node(cluster).map(String::from)
        });
        Ok(match home {
            Some(node) if self.seems_dead(&node).await? => Some(node),
            _ => None,
        })
    }

    /// What a recovery would do with each workload. It changes nothing, and the node need not be dead.
    pub fn recovery_plan(&self, asked: &Recovery) -> Result<Vec<Choice>> {
        self.read(|cluster| {
            asked.target.as_ref().map(|target| cluster.node(target)).transpose()?;
            recovery::choices(cluster, &asked.node, &asked.copies, Timestamp::now())
        })
    }

    /// On an admin's word that the node is off, restores each of its workloads from the copy that the plan has.
    pub async fn recover(&self, asked: &Recovery, by: &str) -> Result<Vec<Recovered>> {
        let (choices, node) = (self.recovery_plan(asked)?, &asked.node);
        if !self.seems_dead(node).await? {
            return Err(recovery::online(node));
        }
        if choices.iter().all(|choice| choice.chosen.is_none()) {
            let message = format!(
                "No workload on {node} has an archive or a whole kept copy that the cluster knows of."
            );
            let remedy =
                "Name a staged copy if there is one. An archive in a store can be restored by itself.";
            return Err(Problem::new(Reason::NotFound, message, remedy));
        }
        self.confirm_off(node, by).await?;
        self.give_up(node).await?;
        let (mut outcomes, mut given) = (Vec::new(), BTreeMap::new());
        for choice in choices {
            let outcome = self.recover_one(&choice, asked, &given, by).await;
            if let Ok(migration) = &outcome {
                *given.entry(migration.spec.target_node.clone()).or_default() += 1;
            }
            let (migration, problem) = (outcome.as_ref().ok().cloned(), outcome.err());
            let Choice { namespace, workload, chosen, .. } = choice;
            outcomes.push(Recovered {
                namespace,
                workload,
                copy: chosen.map(|it| it.copy),
                migration,
                problem,
            });
        }
        Ok(outcomes)
    }

    async fn recover_one(
        &self,
        choice: &Choice,
        asked: &Recovery,
        given: &BTreeMap<String, usize>,
        by: &str,
    ) -> Result<Migration> {
        let chosen = choice.chosen.as_ref();
        let chosen = chosen
            .ok_or_else(|| Problem::new(Reason::NotFound, "It is not recovered.", choice.notes.join(" ")))?;
        let under_way = self.read(|cluster| {
            let holder =
                lock::holder(cluster, &group::resolve(cluster, &choice.namespace, &choice.workload).ok()?)?;
            (holder.is_active() && holder.operation().is_restore()).then(|| holder.spec.target_node.clone())
        });
        let mut request = chosen.request(MoveRequest {
            accept: asked.accept.clone(),
            ..MoveRequest::new(&choice.namespace, choice.workload.clone(), asked.target.clone().or(under_way))
        });
        request.recover();
        if request.target_node.is_none() {
            self.await_failure(&request).await;
            // A plan does not count the recoveries that have just been started, so they are spread.
            request.target_node = Some(self.plan(&request).await?.spread_target(given)?.node.clone());
        }
        self.restore(&request, by).await
    }
}

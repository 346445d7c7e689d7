//! Recovering all the workloads of a dead node.

use std::collections::HashMap;

use drover_model::{
    Migration, MoveRequest, Problem, Reason, Subject,
    archive::Restore,
    group, recovery,
    view::{self, WorkloadView},
};
use serde::Serialize;

use crate::{Engine, Result};

/// What became of one of a dead node's workloads. It has a migration or a problem.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Recovered {
    pub namespace: String,
    pub workload: Subject,
    pub migration: Option<Migration>,
    pub problem: Option<Problem>,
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

    /// The workloads whose data is on the node.
    pub fn workloads_on(&self, node: &str) -> Vec<WorkloadView> {
        self.read(view::workloads).into_iter().filter(|workload| workload.node == node).collect()
    }

    /// On an admin's word that the node is off, restores each of its workloads from its newest good archive.
    pub async fn recover(&self, node: &str, target: Option<&str>, by: &str) -> Result<Vec<Recovered>> {
        let stranded = self.workloads_on(node);
        target.map_or(Ok(()), |target| self.read(|cluster| cluster.node(target).map(drop)))?;
        if !self.seems_dead(node).await? {
            return Err(recovery::online(node));
        }
        if stranded.iter().all(|workload| workload.archive.is_none()) {
            let message = format!("No workload on {node} has an archive that the cluster knows of.");
            return Err(Problem::new(
                Reason::NotFound,
                message,
                "If a store has one, use `drover archive restore`.",
            ));
        }
        self.confirm_off(node, by).await?;
        let (mut outcomes, mut given) = (Vec::new(), HashMap::new());
        for workload in stranded {
            let outcome = self.recover_one(&workload, target, &given, by).await;
            if let Ok(migration) = &outcome {
                *given.entry(migration.spec.target_node.clone()).or_default() += 1;
            }
            let (migration, problem) = (outcome.as_ref().ok().cloned(), outcome.err());
            outcomes.push(Recovered {
                namespace: workload.namespace,
                workload: workload.workload,
                migration,
                problem,
            });
        }
        Ok(outcomes)
    }

    async fn recover_one(
        &self,
        stranded: &WorkloadView,
        target: Option<&str>,
        given: &HashMap<String, usize>,
        by: &str,
    ) -> Result<Migration> {
        let archive = stranded.archive.as_ref().ok_or_else(|| {
            Problem::new(
                Reason::NotFound,
                "It has no archive.",
                "It stays where it is until the node is back and approved.",
            )
        })?;
        let restore =
            Restore { store: archive.store.clone(), archive: Some(archive.id.clone()), recover: true };
        let under_way =
            stranded.migration.as_ref().filter(|it| !it.phase.is_final()).map(|it| it.target_node.as_str());
        let mut request = MoveRequest {
            restore: Some(restore),
            ..MoveRequest::new(
                &stranded.namespace,
                stranded.workload.clone(),
                target.or(under_way).map(Into::into),
            )
        };
        if request.target_node.is_none() {
            // A plan does not count the recoveries that have just been started, so they are spread.
            let plan = self.plan(&request).await?;
            let best = plan.targets.iter().min_by_key(|it| (it.blockers.len(), given.get(&it.node)));
            request.target_node = best.map(|target| target.node.clone());
        }
        self.restore(&request, by).await
    }
}

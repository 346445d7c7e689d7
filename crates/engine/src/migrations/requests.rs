//! What a user can ask for. Each only writes the wish; the engine that holds the Lease acts on it.

use std::time::Duration;

use drover_model::{
    Key, Migration, MoveRequest, Phase, Problem, Reason, activity, group, lock, migration::Control, names,
    step, view,
};
use serde_json::{Value, json};

use super::MigrationResource;
use crate::{Engine, Result, index::Indexed};

/// A running move's status changes twice a second, and each change fails a conditional write.
const TRIES: usize = 8;
const INDEX_PATIENCE: Duration = Duration::from_secs(5);

impl Engine {
    /// Starts a move. Asking again for the same target returns the same move, and retries it if it failed.
    pub async fn migrate(&self, request: &MoveRequest, by: &str) -> Result<Migration> {
        let spec = request.spec()?;
        self.read(|cluster| cluster.node(&spec.target_node).map(drop))?;
        for _ in 0..TRIES {
            if let Some(holder) = self.holder(request)? {
                return self.join(holder, request, by).await;
            }
            let refusal = self.refusal(request).await?;
            // Someone else may have asked while the nodes were being measured.
            if self.holder(request)?.is_some() {
                continue;
            }
            if let Some(problem) = refusal {
                return Err(problem);
            }
            match self.create_migration(request, json!({ names::REQUESTED_BY: by })).await {
                Err(problem) if problem.reason == Reason::Conflict => {}
                Err(problem) => return Err(problem),
                Ok(created) => {
                    self.record(by, &request.namespace, activity::started(&created)).await;
                    return Ok(created);
                }
            }
        }
        Err(Problem::new(
            Reason::Conflict,
            "Other requests for the same claim keep getting in the way.",
            "Try again.",
        ))
    }

    /// Starts a new move to where a finished one came from. The kept copy seeds it, and stays as it is.
    pub async fn move_back(&self, key: &Key, by: &str) -> Result<Migration> {
        let request = self.read(|cluster| {
            let migration = cluster.migration(key)?;
            if !view::migration(cluster, migration).actions.move_back {
                let message = format!(
                    "The migration {} is not the finished move that put its workload where it is.",
                    key.name
                );
                return Err(Problem::new(
                    Reason::WrongPhase,
                    message,
                    "Move the workload with `drover migrate`.",
                ));
            }
            let workload = step::group_of(cluster, migration)?.subject();
            let target = Some(migration.status.source_node.clone());
            Ok(MoveRequest {
                bytes_per_second: migration.spec.bytes_per_second,
                ..MoveRequest::new(&key.namespace, workload, target)
            })
        })?;
        self.migrate(&request, by).await
    }

    pub async fn control(&self, key: &Key, control: Control, by: &str) -> Result<Migration> {
        self.control_with(key, control, json!({}), by).await
    }

    async fn control_with(
        &self,
        key: &Key,
        control: Control,
        mut spec: Value,
        by: &str,
    ) -> Result<Migration> {
        let mut migration = self.read(|cluster| cluster.migration(key).cloned())?;
        let mut tries = 1..TRIES;
        loop {
            migration.allows(control)?;
            match control {
                // A cutover was for the attempt that failed, at a time that someone chose.
                Control::Retry => {
                    (spec["attempt"], spec["cutover"]) = (json!(migration.status.attempt + 1), json!(false))
                }
                Control::Cancel => spec["cancel"] = json!(true),
                Control::Cutover => spec["cutover"] = json!(true),
            }
            match self.patch::<MigrationResource>(&migration.meta.version(), json!({ "spec": spec })).await {
                Err(problem) if problem.reason == Reason::Conflict && tries.next().is_some() => {}
                Err(problem) => return Err(problem),
                Ok(patched) => {
                    self.announce(
                        &migration,
                        &format!("{control:?}Requested"),
                        format!("{control:?} requested by {by}."),
                        false,
                    )
                    .await;
                    self.record(by, &key.namespace, activity::controlled(&migration, control)).await;
                    return Ok(patched.fact());
                }
            }
            migration = self.get::<MigrationResource>(key).await?.fact();
        }
    }

    fn holder(&self, request: &MoveRequest) -> Result<Option<Migration>> {
        self.read(|cluster| match group::resolve(cluster, &request.namespace, &request.workload) {
            Ok(group) => Ok(lock::holder(cluster, &group).cloned()),
            // In mid-switch the claim is gone for a moment, and a Deployment's pod for good.
            Err(problem) => {
                let mut moves = cluster.migrations.within(&request.namespace);
                moves
                    .find(|m| m.spec.workload == request.workload && m.is_disrupting())
                    .cloned()
                    .map(Some)
                    .ok_or(problem)
            }
        })
    }

    async fn join(&self, holder: Migration, request: &MoveRequest, by: &str) -> Result<Migration> {
        if Some(&holder.spec.target_node) != request.target_node.as_ref() || holder.is_cancel_requested() {
            return Err(lock::refusal(&holder));
        }
        if holder.status.phase != Phase::Failed || holder.is_active() {
            return Ok(holder);
        }
        let options = json!({
            "hold": request.hold,
            "bytesPerSecond": request.bytes_per_second,
            "outageBudgetSeconds": request.outage_budget_seconds,
            "keepSourceSeconds": request.keep_source_seconds,
        });
        self.control_with(&holder.meta.key(), Control::Retry, options, by).await
    }

    /// Creates the record without checking the plan, and returns once the index has it.
    pub(crate) async fn create_migration(
        &self,
        request: &MoveRequest,
        annotations: Value,
    ) -> Result<Migration> {
        let spec = request.spec()?;
        let name = self.read(|cluster| {
            let group = group::resolve(cluster, &request.namespace, &request.workload)?;
            match lock::holder(cluster, &group) {
                Some(holder) => Err(Problem { reason: Reason::Conflict, ..lock::refusal(holder) }),
                None => Ok(lock::next_name(cluster, &group)),
            }
        })?;
        self.install().await?;
        let metadata = json!({ "namespace": request.namespace, "name": name, "annotations": annotations });
        let manifest = json!({ "apiVersion": names::API_VERSION, "kind": "Migration", "metadata": metadata, "spec": spec });
        let created = self.create::<MigrationResource>(&manifest).await;
        if created.as_ref().err().is_none_or(|problem| problem.reason == Reason::Conflict) {
            let indexed =
                self.wait_for(|cluster| cluster.migrations.get(&request.namespace, &name).map(drop));
            let _ = tokio::time::timeout(INDEX_PATIENCE, indexed).await;
        }
        Ok(created?.fact())
    }
}

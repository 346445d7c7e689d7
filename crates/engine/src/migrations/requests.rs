//! What a user can ask for. Each only writes the wish; the engine that holds the Lease acts on it.

use drover_model::{
    Key, Migration, MoveRequest, OperationKind, Phase, Problem, Reason, activity,
    archive::{self, Stage, Store},
    group, lock,
    migration::{Accept, Control, Side},
    names, recovery, view,
};
use serde_json::{Value, json};

use super::MigrationResource;
use crate::{Engine, Result};

/// A running move's status changes twice a second, and each change fails a conditional write.
const TRIES: usize = 8;

impl Engine {
    /// Starts a move, or a restore. Asking again for the same target returns the same move, and retries it if it failed.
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
            if let Some(store) = &request.archive_to {
                self.try_store(&request.namespace, store).await?;
            }
            if let Some(failed) = self.failed_restore(request).filter(|_| request.operation().is_restore()) {
                if failed.operation() == OperationKind::Recovery
                    && request.operation() != OperationKind::Recovery
                {
                    return Err(recovery::needless(&failed));
                }
                if failed.spec.target_node == spec.target_node
                    && failed.spec.restore.is_some() == spec.restore.is_some()
                {
                    let restore = spec.restore.as_ref().map(|it| json!({ "store": it.store.as_patch(), "archive": it.archive, "recover": it.recover }));
                    let options = json!({ "restore": restore, "restoreCopy": spec.restore_copy, "accept": spec.accept });
                    return self.steer(failed, Control::Retry, options, by).await;
                }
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
    pub async fn move_back(&self, key: &Key, accept: &[Accept], by: &str) -> Result<Migration> {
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
                    format!(
                        "See where it is with `drover workloads -n {}`, and move it from there.",
                        key.namespace
                    ),
                ));
            }
            let workload = group::of_record(cluster, migration)?.subject();
            let target = Some(migration.status.source_node.clone());
            Ok(MoveRequest {
                bytes_per_second: migration.spec.bytes_per_second,
                accept: accept.into(),
                ..MoveRequest::new(&key.namespace, workload, target)
            })
        })?;
        self.migrate(&request, by).await
    }

    pub async fn control(&self, key: &Key, control: Control, by: &str) -> Result<Migration> {
        self.steer(self.read(|cluster| cluster.migration(key).cloned())?, control, json!({}), by).await
    }

    /// Retries a move, which from now on also passes these obstacles.
    pub async fn retry_accepting(&self, key: &Key, accept: &[Accept], by: &str) -> Result<Migration> {
        let migration = self.read(|cluster| cluster.migration(key).cloned())?;
        let all = Vec::from_iter(
            Accept::ALL.into_iter().filter(|it| accept.contains(it) || migration.spec.accept.contains(it)),
        );
        let options = json!({ "accept": Some(all).filter(|all| !all.is_empty()) });
        self.steer(migration, Control::Retry, options, by).await
    }

    /// `spec` has any other fields to change.
    pub(crate) async fn steer(
        &self,
        mut migration: Migration,
        control: Control,
        mut spec: Value,
        by: &str,
    ) -> Result<Migration> {
        let mut tries = 1..TRIES;
        loop {
            migration.allows(control)?;
            if control == Control::Retry {
                self.read(|cluster| archive::overtaken(cluster, &migration)).map_or(Ok(()), Err)?;
            }
            match control {
                // A cutover was for the attempt that failed, at a time that someone chose.
                Control::Retry => {
                    (spec["attempt"], spec["cutover"]) = (json!(migration.status.attempt + 1), Value::Null)
                }
                Control::Cancel => spec["cancel"] = json!(true),
                Control::Cutover => spec["cutover"] = json!(true),
            }
            match self.patch_record(&migration, json!({ "spec": spec })).await {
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
                    self.record(by, &migration.meta.namespace, activity::controlled(&migration, control))
                        .await;
                    return Ok(patched);
                }
            }
            migration = self.read_again(&migration).await?;
        }
    }

    fn holder(&self, request: &MoveRequest) -> Result<Option<Migration>> {
        self.read(|cluster| match group::resolve(cluster, &request.namespace, &request.workload) {
            Ok(group) => Ok(lock::holder(cluster, &group)
                .filter(|holder| !lock::yields(holder, request.operation()))
                .cloned()),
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

    /// The workload's latest record, if that is a restore which can be retried.
    fn failed_restore(&self, request: &MoveRequest) -> Option<Migration> {
        self.read(|cluster| {
            let group = group::resolve(cluster, &request.namespace, &request.workload).ok()?;
            let own = cluster
                .migrations
                .within(&request.namespace)
                .filter(|each| group.is_named_by(&each.spec.workload));
            let latest = own.max_by_key(|each| each.meta.creation_timestamp)?;
            let is_open = latest.operation().is_restore() && latest.status.true_copy == Side::Source;
            (is_open
                && latest.allows(Control::Retry).is_ok()
                && archive::overtaken(cluster, latest).is_none())
            .then(|| latest.clone())
        })
    }

    async fn join(&self, holder: Migration, request: &MoveRequest, by: &str) -> Result<Migration> {
        // A record takes one archive at most, even if that has been deleted since.
        let has_archive = holder.status.archive.as_ref().is_some_and(|taken| taken.stage == Stage::Stored);
        let is_deleted = has_archive && archive::receipt_of(&holder).is_none();
        let is_same = Some(&holder.spec.target_node) == request.target_node.as_ref()
            && holder.spec.restore == request.restore
            && holder.spec.restore_copy == request.restore_copy
            && (request.archive_to.is_none()
                || holder.spec.archive_to == request.archive_to && !is_deleted
                || !holder.is_active() && !has_archive);
        if !is_same || holder.is_cancel_requested() {
            return Err(lock::refusal(&holder));
        }
        if holder.status.phase != Phase::Failed || holder.is_active() {
            return Ok(holder);
        }
        let mut options = json!({
            "hold": request.hold,
            "accept": Some(request.spec()?.accept).filter(|all| !all.is_empty()),
            "bytesPerSecond": request.bytes_per_second,
            "outageBudgetSeconds": request.outage_budget_seconds,
            "keepSourceSeconds": request.keep_source_seconds,
        });
        if !has_archive {
            options["archiveTo"] = json!(request.archive_to.as_ref().map(Store::as_patch));
        }
        self.steer(holder, Control::Retry, options, by).await
    }

    /// Creates the record without checking the plan, and returns once the index has it.
    pub(crate) async fn create_migration(
        &self,
        request: &MoveRequest,
        annotations: Value,
    ) -> Result<Migration> {
        let (mut spec, operation) = (request.spec()?, request.operation());
        let name = self.read(|cluster| {
            let group = group::resolve(cluster, &request.namespace, &request.workload)?;
            // A managed workload's StatefulSet and claim are only its operator's means.
            if group.managed.is_some() {
                spec.workload = group.subject();
            }
            match lock::holder(cluster, &group).filter(|holder| !lock::yields(holder, operation)) {
                Some(holder) => Err(Problem { reason: Reason::Conflict, ..lock::refusal(holder) }),
                None => Ok(lock::next_name_for(cluster, &group, operation)),
            }
        })?;
        self.install().await?;
        let metadata = json!({ "namespace": request.namespace, "name": name, "annotations": annotations });
        let manifest = json!({ "apiVersion": names::API_VERSION, "kind": "Migration", "metadata": metadata, "spec": spec });
        self.create_record::<MigrationResource>(&Key::new(&request.namespace, name), &manifest).await
    }
}

//! Starting and steering a move. These only write the `Migration`, and the leading engine acts on it.

use drover_model::{
    Key, Migration, MoveRequest, Phase, Problem, Reason, activity,
    archive::{self, Stage, Store},
    group, lock,
    migration::{Accept, Control, Side},
    names, recovery, repeat, view,
};
use serde_json::{Value, json};

use super::{MigrationResource, events, records, survey, unplanned};
use crate::{Engine, Result, access, archives, install};

/// How often to try a conditional write. A running move's status changes twice a second, and each change
/// causes a conflict.
const TRIES: usize = 8;

/// Starts a move, or a restore. Asking again for the same target returns the same move with the request's options,
/// and retries it if it failed.
pub async fn migrate(engine: &Engine, request: &MoveRequest, by: &str) -> Result<Migration> {
    let spec = request.spec()?;
    let request = &MoveRequest { storage: spec.storage.clone(), ..request.clone() };
    for _ in 0..TRIES {
        if engine.is_partial() {
            match unplanned::migrate(engine, request, by).await {
                Err(problem) if problem.reason == Reason::Conflict => continue,
                asked => return asked,
            }
        }
        engine.read(|cluster| cluster.node(&spec.target_node).map(drop))?;
        if let Some(holder) = lock_holder(engine, request)? {
            match join_existing(engine, holder, request, by).await {
                Err(problem) if problem.reason == Reason::Conflict => continue,
                joined => return joined,
            }
        }
        let refusal = survey::move_refusal(engine, request).await?;
        // Someone else may have asked while the nodes were being measured.
        if lock_holder(engine, request)?.is_some() {
            continue;
        }
        if let Some(problem) = refusal {
            return Err(problem);
        }
        if let Some(store) = &request.archive_to {
            archives::try_store(engine, &request.namespace, store).await?;
        }
        if let Some(failed) =
            failed_restore(engine, request).filter(|_| request.operation().reads_earlier_copy())
        {
            if failed.operation().presumes_source_dead() && !request.operation().presumes_source_dead() {
                return Err(recovery::needless(&failed));
            }
            if failed.spec.target_node == spec.target_node
                && failed.spec.storage == spec.storage
                && failed.spec.restore.is_some() == spec.restore.is_some()
            {
                let restore = spec.restore.as_ref().map(|it| json!({ "store": it.store.as_patch(), "archive": it.archive, "recover": it.recover }));
                let options =
                    json!({ "restore": restore, "restoreCopy": spec.restore_copy, "accept": spec.accept });
                return steer(engine, failed, Control::Retry, options, by).await;
            }
        }
        match create_migration(engine, request, json!({ names::REQUESTED_BY: by })).await {
            Err(problem) if problem.reason == Reason::Conflict => {}
            Err(problem) => return Err(problem),
            Ok(created) => {
                access::record_activity(engine, by, &request.namespace, activity::started(&created)).await;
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
pub async fn move_back(engine: &Engine, key: &Key, accept: &[Accept], by: &str) -> Result<Migration> {
    let request = engine.read(|cluster| {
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
            storage: migration.former_storage(),
            bytes_per_second: migration.spec.bytes_per_second,
            track_writes: migration.spec.track_writes,
            accept: accept.into(),
            ..MoveRequest::new(&key.namespace, workload, target)
        })
    })?;
    migrate(engine, &request, by).await
}

pub async fn control(engine: &Engine, key: &Key, control: Control, by: &str) -> Result<Migration> {
    steer(engine, engine.read(|cluster| cluster.migration(key).cloned())?, control, json!({}), by).await
}

/// Retries a move, which from now on also passes these obstacles.
pub async fn retry(engine: &Engine, key: &Key, accept: &[Accept], by: &str) -> Result<Migration> {
    let migration = engine.read(|cluster| cluster.migration(key).cloned())?;
    let all = Vec::from_iter(
        Accept::ALL.into_iter().filter(|it| accept.contains(it) || migration.spec.accept.contains(it)),
    );
    let options = json!({ "accept": Some(all).filter(|all| !all.is_empty()) });
    steer(engine, migration, Control::Retry, options, by).await
}

/// Writes a retry, cancel or cutover into the record. `spec` holds any other fields to change with it.
pub(crate) async fn steer(
    engine: &Engine,
    mut migration: Migration,
    control: Control,
    mut spec: Value,
    by: &str,
) -> Result<Migration> {
    let mut tries = 1..TRIES;
    loop {
        migration.allows(control)?;
        if control == Control::Retry {
            engine.read(|cluster| archive::overtaken(cluster, &migration)).map_or(Ok(()), Err)?;
        }
        match control {
            // A retry clears `cutover`, because the admin chose that moment for the attempt that failed.
            Control::Retry => {
                (spec["attempt"], spec["cutover"]) = (json!(migration.status.attempt + 1), Value::Null)
            }
            Control::Cancel => spec["cancel"] = json!(true),
            Control::Cutover => spec["cutover"] = json!(true),
        }
        match records::patch_record(engine, &migration, json!({ "spec": spec })).await {
            Err(problem) if problem.reason == Reason::Conflict && tries.next().is_some() => {}
            Err(problem) => return Err(problem),
            Ok(patched) => {
                events::announce(
                    engine,
                    &migration,
                    &format!("{control:?}Requested"),
                    format!("{control:?} requested by {by}."),
                    false,
                )
                .await;
                access::record_activity(
                    engine,
                    by,
                    &migration.meta.namespace,
                    activity::controlled(&migration, control),
                )
                .await;
                return Ok(patched);
            }
        }
        migration = records::read_again(engine, &migration).await?;
    }
}

/// The operation that has the workload, which [`migrate`] would join or be refused by.
pub fn lock_holder(engine: &Engine, request: &MoveRequest) -> Result<Option<Migration>> {
    engine.read(|cluster| match group::of_request(cluster, request) {
        Ok(group) => Ok(lock::holder(cluster, &group)
            .filter(|holder| !lock::yields(holder, request.operation()))
            .cloned()),
        // During a switch the workload may not resolve: its claim is gone for a moment, and a
        // Deployment's pod for good.
        Err(problem) => {
            let switching =
                group::switching(cluster, &request.namespace).find(|it| it.is_named_by(&request.workload));
            switching.map(|it| Some(it.record.clone())).ok_or(problem)
        }
    })
}

/// Returns the workload's latest record, if that is a failed restore which can be retried.
fn failed_restore(engine: &Engine, request: &MoveRequest) -> Option<Migration> {
    engine.read(|cluster| {
        let group = group::of_request(cluster, request).ok()?;
        let own = cluster
            .migrations
            .within(&request.namespace)
            .filter(|each| group.is_named_by(&each.spec.workload));
        let latest = own.max_by_key(|each| each.meta.creation_timestamp)?;
        let is_open = latest.operation().reads_earlier_copy() && latest.status.true_copy == Side::Source;
        (is_open && latest.allows(Control::Retry).is_ok() && archive::overtaken(cluster, latest).is_none())
            .then(|| latest.clone())
    })
}

pub(super) async fn join_existing(
    engine: &Engine,
    holder: Migration,
    request: &MoveRequest,
    by: &str,
) -> Result<Migration> {
    // A record takes one archive at most, even if that has been deleted since.
    let has_archive = holder.status.archive.as_ref().is_some_and(|taken| taken.stage == Stage::Stored);
    let is_deleted = has_archive && archive::receipt_of(&holder).is_none();
    let is_same = Some(&holder.spec.target_node) == request.target_node.as_ref()
        && holder.spec.storage == request.storage
        && holder.spec.restore == request.restore
        && holder.spec.restore_copy == request.restore_copy
        && (request.archive_to.is_none()
            || holder.spec.archive_to == request.archive_to && !is_deleted
            || !holder.is_active() && !has_archive);
    if !is_same || holder.is_cancel_requested() {
        return Err(lock::refusal(&holder));
    }
    if holder.status.phase != Phase::Failed || holder.is_active() {
        return apply_options(engine, holder, request, by).await;
    }
    let mut options = json!({
        "hold": request.hold,
        "accept": Some(request.spec()?.accept).filter(|all| !all.is_empty()),
        "bytesPerSecond": request.bytes_per_second,
        "outageBudgetSeconds": request.outage_budget_seconds,
        "trackWrites": request.track_writes,
        "keepSourceSeconds": request.keep_source_seconds,
    });
    if !has_archive {
        options["archiveTo"] = json!(request.archive_to.as_ref().map(Store::as_patch));
    }
    steer(engine, holder, Control::Retry, options, by).await
}

/// Gives a running move the request's options. The write is conditional, so a move that begins its cutover
/// meanwhile is never taken for held.
async fn apply_options(
    engine: &Engine,
    running: Migration,
    request: &MoveRequest,
    by: &str,
) -> Result<Migration> {
    let changes = repeat::changes(&running, request)?;
    if changes.is_empty() {
        return Ok(running);
    }
    let told = format!(
        "{by} set {}.",
        Vec::from_iter(changes.iter().map(|(field, value)| format!("{field} to {value}"))).join(", ")
    );
    match records::patch_record(engine, &running, json!({ "spec": changes })).await {
        Ok(patched) => {
            events::announce(engine, &running, "OptionsChanged", told, false).await;
            Ok(patched)
        }
        Err(problem) => {
            if problem.reason == Reason::Conflict {
                records::await_change(engine, &running).await;
            }
            Err(problem)
        }
    }
}

/// Creates the record without checking the plan, and returns once the index has it.
pub(crate) async fn create_migration(
    engine: &Engine,
    request: &MoveRequest,
    annotations: Value,
) -> Result<Migration> {
    let (mut spec, operation) = (request.spec()?, request.operation());
    let name = engine.read(|cluster| {
        let group = group::of_request(cluster, request)?;
        // The record names the managed workload itself, because its StatefulSet and claim belong to its
        // operator.
        if group.managed.is_some() {
            spec.workload = group.subject();
        }
        match lock::holder(cluster, &group).filter(|holder| !lock::yields(holder, operation)) {
            Some(holder) => Err(Problem { reason: Reason::Conflict, ..lock::refusal(holder) }),
            None => Ok(lock::next_name_for(cluster, &group, operation)),
        }
    })?;
    install::install(engine).await?;
    let metadata = json!({ "namespace": request.namespace, "name": name, "annotations": annotations });
    let manifest =
        json!({ "apiVersion": names::API_VERSION, "kind": "Migration", "metadata": metadata, "spec": spec });
    records::create_record::<MigrationResource>(engine, &Key::new(&request.namespace, name), &manifest).await
}

//! Routes about workloads, their moves, and the copies that moves leave.

use drover_app::refusal::Refusal;
use drover_engine::copies::LastCopy;
use drover_model::archive::Store;
use drover_model::kept::KeptCopy;
use drover_model::migration::Storage;
use drover_model::migration::{Accept, Control};
use drover_model::plan::Plan;
use drover_model::rights::Right;
use drover_model::view::{MigrationView, Note, WorkloadView};
use drover_model::{MoveRequest, Subject};
use drover_service::{copies, moves, restores};
use schemars::JsonSchema;
use serde::Deserialize;

use super::replies::{ArchiveDone, Done};
use super::table::Method::{Delete, Get, Post};
use super::table::{Call, Nothing, Table};
use crate::platform;

pub(super) fn routes(table: Table) -> Table {
    let (workload, migration) = ("/workloads/{namespace}/{kind}/{name}", "/migrations/{namespace}/{name}");
    table
        .add(Get, "/workloads", "List the stateful workloads", list_workloads)
        .add(Get, workload, "Show a workload", show_workload)
        .add(
            Post,
            &format!("{workload}/plan"),
            "Measure a workload and plan its move, changing nothing of it",
            plan,
        )
        .add(Get, "/migrations", "List the moves, newest first", list_migrations)
        .add(Post, "/migrations", "Start a move, or return the one that is under way to the same node", start)
        .add(Get, migration, "Show a move", show_migration)
        .add(Get, &format!("{migration}/events"), "List the Kubernetes Events that bear on a move", notes)
        .add(Post, &format!("{migration}/retry"), "Retry a failed move", retry)
        .add(
            Post,
            &format!("{migration}/cancel"),
            "Cancel a move that has not switched",
            |call, Nothing {}| control(call, Control::Cancel),
        )
        .add(Post, &format!("{migration}/cutover"), "Let a held move stop and switch", |call, Nothing {}| {
            control(call, Control::Cutover)
        })
        .add(Get, platform::OPERATIONS_PATH, platform::OPERATIONS_SUMMARY, platform_operations)
        .add(Get, "/kept-copies", "List the copies that moves have left", list_kept)
        .add(Delete, "/kept-copies/{volume}", "Delete a kept copy for good", discard)
        .add(Post, "/kept-copies/{volume}/restore", "Make a kept copy the true one", restore_copy)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Scope {
    /// By default, every namespace that the caller may see.
    pub namespace: Option<String>,
}

impl Scope {
    pub(super) fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|only| only == namespace)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PlanRequest {
    /// Another class or size for the new volumes.
    #[serde(default)]
    storage: Storage,
    /// By default, every node is ranked.
    target_node: Option<String>,
    #[schemars(range(min = 1024))]
    bytes_per_second: Option<u64>,
    track_writes: Option<bool>,
    #[serde(default)]
    accept: Vec<Accept>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Retry {
    /// Further obstacles to pass.
    #[serde(default)]
    accept: Vec<Accept>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Discard {
    /// Delete it even if no better copy is within reach.
    #[serde(default)]
    last_copy: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct CopyRestore {
    /// By default, the copy's own node.
    target_node: Option<String>,
    /// If the workload's node is offline: its name, to confirm that it is really off.
    confirm: Option<String>,
    /// The obstacles to pass.
    #[serde(default)]
    accept: Vec<Accept>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewMove {
    namespace: String,
    /// `KIND/NAME`, as in `statefulset/db`.
    workload: String,
    target_node: String,
    /// Another class or size for the new volumes.
    #[serde(default)]
    storage: Storage,
    /// Stay in sync until told to cut over.
    #[serde(default)]
    hold: bool,
    #[schemars(range(min = 1024))]
    bytes_per_second: Option<u64>,
    outage_budget_seconds: Option<f64>,
    /// Keep the outage short however large a busy file is. It needs a privileged pod.
    track_writes: Option<bool>,
    /// Discard the source's copy this long after success.
    keep_source_seconds: Option<u64>,
    /// Take an archive in this store first.
    archive_to: Option<Store>,
    /// The obstacles to pass.
    #[serde(default)]
    accept: Vec<Accept>,
}

async fn list_workloads(call: Call, scope: Scope) -> Result<Vec<WorkloadView>, Refusal> {
    call.read(&[Right::See], |reader| {
        reader.workloads().filter(|it| scope.covers(&it.namespace)).cloned().collect()
    })
    .await
}

async fn list_migrations(call: Call, scope: Scope) -> Result<Vec<MigrationView>, Refusal> {
    call.read(&[Right::See], |reader| {
        reader.migrations().filter(|it| scope.covers(&it.migration.meta.namespace)).cloned().collect()
    })
    .await
}

async fn list_kept(call: Call, scope: Scope) -> Result<Vec<KeptCopy>, Refusal> {
    call.read(&[Right::See], |reader| {
        reader.kept().filter(|it| scope.covers(&it.claim.namespace)).cloned().collect()
    })
    .await
}

pub(super) fn subject(call: &Call) -> Result<Subject, Refusal> {
    Ok(Subject::new(call.name(1).parse()?, call.name(2)))
}

async fn platform_operations(call: Call, _: Nothing) -> Result<Vec<platform::Operation>, Refusal> {
    call.read(&[Right::See], |reader| reader.platform_operations()).await
}

async fn show_workload(call: Call, _: Nothing) -> Result<WorkloadView, Refusal> {
    Ok(moves::workload(&call.caller, &call.name(0), &subject(&call)?).await?)
}

async fn plan(
    call: Call,
    PlanRequest { storage, target_node, bytes_per_second, track_writes, accept }: PlanRequest,
) -> Result<Plan, Refusal> {
    let request = MoveRequest {
        storage,
        bytes_per_second,
        track_writes,
        accept,
        ..MoveRequest::new(call.name(0), subject(&call)?, target_node)
    };
    Ok(moves::plan_strictly(&call.caller, &request).await?)
}

async fn start(call: Call, asked: NewMove) -> Result<Done, Refusal> {
    let request = MoveRequest {
        storage: asked.storage,
        hold: asked.hold,
        track_writes: asked.track_writes,
        accept: asked.accept,
        archive_to: asked.archive_to.map(super::archives::normalized).transpose()?,
        bytes_per_second: asked.bytes_per_second,
        outage_budget_seconds: asked.outage_budget_seconds,
        keep_source_seconds: asked.keep_source_seconds,
        ..MoveRequest::new(asked.namespace, asked.workload.parse()?, Some(asked.target_node))
    };
    Ok(Done::migration(moves::start(&call.caller, &request).await?))
}

async fn show_migration(call: Call, _: Nothing) -> Result<MigrationView, Refusal> {
    Ok(moves::show(&call.caller, &call.key()).await?)
}

async fn notes(call: Call, _: Nothing) -> Result<Vec<Note>, Refusal> {
    Ok(moves::events(&call.caller, &call.key()).await?)
}

async fn control(call: Call, control: Control) -> Result<Done, Refusal> {
    Ok(Done::migration(moves::control(&call.caller, &call.key(), control).await?))
}

async fn retry(call: Call, Retry { accept }: Retry) -> Result<Done, Refusal> {
    Ok(Done::migration(moves::retry(&call.caller, &call.key(), &accept).await?))
}

async fn discard(call: Call, Discard { last_copy }: Discard) -> Result<Done, Refusal> {
    Ok(Done::message(copies::discard(&call.caller, &call.name(0), LastCopy::confirmed(last_copy)).await?))
}

async fn restore_copy(call: Call, asked: CopyRestore) -> Result<ArchiveDone, Refusal> {
    let (volume, target, confirmation) =
        (call.name(0), asked.target_node.as_deref(), asked.confirm.as_deref());
    Ok(ArchiveDone::restore(
        restores::restore_copy(&call.caller, &volume, target, asked.accept, confirmation).await?,
    ))
}

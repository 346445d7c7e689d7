//! Routes about workloads, their moves, and the copies that moves leave.

use drover_app::backend::{Action, ArchiveAction, ArchiveDone, Done, Snapshot};
use drover_app::refusal::Refusal;
use drover_app::rights::Right;
use drover_engine::LastCopy;
use drover_model::archive::Store;
use drover_model::felis;
use drover_model::kept::KeptCopy;
use drover_model::migration::{Accept, Control};
use drover_model::plan::Plan;
use drover_model::view::{self, MigrationView, Note, WorkloadView};
use drover_model::{MoveRequest, Subject};
use schemars::JsonSchema;
use serde::Deserialize;

use super::table::Method::{Delete, Get, Post};
use super::table::{Call, Nothing, Table};

pub fn routes(table: Table) -> Table {
    let (workload, migration) = ("/workloads/{namespace}/{kind}/{name}", "/migrations/{namespace}/{name}");
    table
        .add(Get, "/workloads", "List the stateful workloads", |call, scope| {
            list(call, scope, Snapshot::workloads, |each| &each.namespace)
        })
        .add(Get, workload, "Show a workload", show_workload)
        .add(
            Post,
            &format!("{workload}/plan"),
            "Measure a workload and plan its move, changing nothing of it",
            plan,
        )
        .add(Get, "/migrations", "List the moves, newest first", |call, scope| {
            list(call, scope, Snapshot::migrations, |each| &each.migration.meta.namespace)
        })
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
        .add(Get, "/felis-operations", "List the migrations that Felis itself runs", felis_operations)
        .add(Get, "/kept-copies", "List the copies that moves have left", |call, scope| {
            list(call, scope, Snapshot::kept, |each: &KeptCopy| &each.claim.namespace)
        })
        .add(Delete, "/kept-copies/{volume}", "Delete a kept copy for good", discard)
        .add(Post, "/kept-copies/{volume}/restore", "Make a kept copy the true one", restore_copy)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    /// By default, every namespace that the caller may see.
    pub namespace: Option<String>,
}

impl Scope {
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|only| only == namespace)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PlanRequest {
    /// By default, every node is ranked.
    target_node: Option<String>,
    #[schemars(range(min = 1024))]
    bytes_per_second: Option<u64>,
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
    /// Stay in sync until told to cut over.
    #[serde(default)]
    hold: bool,
    #[schemars(range(min = 1024))]
    bytes_per_second: Option<u64>,
    outage_budget_seconds: Option<f64>,
    /// Discard the source's copy this long after success.
    keep_source_seconds: Option<u64>,
    /// Take an archive in this store first.
    archive_to: Option<Store>,
    /// The obstacles to pass.
    #[serde(default)]
    accept: Vec<Accept>,
}

async fn list<T: Clone>(
    call: Call,
    scope: Scope,
    all: fn(&Snapshot) -> &[T],
    namespace: fn(&T) -> &String,
) -> Result<Vec<T>, Refusal> {
    let snapshot = call.viewer.backend.snapshot();
    let rights = call.viewer.rights(&snapshot).await?;
    let is_wanted = |namespace: &String| rights.has(Right::See, namespace) && scope.covers(namespace);
    Ok(all(&snapshot).iter().filter(|each| is_wanted(namespace(each))).cloned().collect())
}

pub fn subject(call: &Call) -> Result<Subject, Refusal> {
    Ok(Subject::new(call.name(1).parse()?, call.name(2)))
}

async fn felis_operations(call: Call, _: Nothing) -> Result<Vec<felis::Operation>, Refusal> {
    let rights = call.viewer.rights(&call.viewer.backend.snapshot()).await?;
    Ok(call
        .engine()
        .read(felis::operations)
        .into_iter()
        .filter(|it| rights.has(Right::See, &it.namespace))
        .collect())
}

async fn show_workload(call: Call, _: Nothing) -> Result<WorkloadView, Refusal> {
    call.viewer.require(Right::See, &call.name(0)).await?;
    call.engine().read(|cluster| Ok(view::named_workload(cluster, &call.name(0), &subject(&call)?)?))
}

async fn plan(
    call: Call,
    PlanRequest { target_node, bytes_per_second, accept }: PlanRequest,
) -> Result<Plan, Refusal> {
    call.viewer.require(Right::Move, &call.name(0)).await?;
    let request = MoveRequest {
        bytes_per_second,
        accept,
        ..MoveRequest::new(call.name(0), subject(&call)?, target_node)
    };
    // The options must be those that a move would take, whatever its target.
    MoveRequest { target_node: Some(String::new()), ..request.clone() }.spec()?;
    Ok(call.engine().plan(&request).await?)
}

async fn start(call: Call, asked: NewMove) -> Result<Done, Refusal> {
    let request = MoveRequest {
        hold: asked.hold,
        accept: asked.accept,
        archive_to: asked.archive_to.map(super::archives::plain).transpose()?,
        bytes_per_second: asked.bytes_per_second,
        outage_budget_seconds: asked.outage_budget_seconds,
        keep_source_seconds: asked.keep_source_seconds,
        ..MoveRequest::new(asked.namespace, asked.workload.parse()?, Some(asked.target_node))
    };
    call.viewer.run(Action::Move(request)).await
}

async fn show_migration(call: Call, _: Nothing) -> Result<MigrationView, Refusal> {
    call.viewer.require(Right::See, &call.name(0)).await?;
    call.engine().read(|cluster| Ok(view::migration(cluster, cluster.migration(&call.key())?)))
}

async fn notes(call: Call, _: Nothing) -> Result<Vec<Note>, Refusal> {
    call.viewer.require(Right::See, &call.name(0)).await?;
    Ok(call.engine().notes(&call.key()).await?)
}

async fn control(call: Call, control: Control) -> Result<Done, Refusal> {
    call.viewer.run(Action::Control(call.key(), control)).await
}

async fn retry(call: Call, Retry { accept }: Retry) -> Result<Done, Refusal> {
    call.viewer.run(Action::Retry(call.key(), accept)).await
}

async fn discard(call: Call, Discard { last_copy }: Discard) -> Result<Done, Refusal> {
    call.viewer.run(Action::Discard(call.name(0), LastCopy::confirmed(last_copy))).await
}

async fn restore_copy(call: Call, asked: CopyRestore) -> Result<ArchiveDone, Refusal> {
    let CopyRestore { target_node: target, confirm: confirmation, accept } = asked;
    call.viewer
        .run_archival(ArchiveAction::RestoreCopy { volume: call.name(0), target, confirmation, accept })
        .await
}

//! Routes that drain a node, bring its workloads home, retire it, and discard kept copies in bulk.

use drover_app::refusal::Refusal;
use drover_model::kept::Selection;
use drover_model::migration::Storage;
use drover_model::operations::drain::{Drain, DrainOptions};
use drover_model::operations::retire::Retirement;
use drover_model::rights::Right;
use drover_model::view::{BlockedDrain, Discard};
use drover_service::nodes::NodeId;
use drover_service::{copies, maintenance};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::replies::Done;
use super::table::Method::{Delete, Get, Post};
use super::table::{Call, Nothing, Table};

pub(super) fn routes(table: Table) -> Table {
    let node = |rest: &str| format!("/nodes/{{name}}/{rest}");
    table
        .add(Get, &node("drain"), "Show what a drain would do, or has left to do", plan_drain)
        .add(Post, &node("drain"), "Cordon a node and move its workloads away", drain)
        .add(Delete, &node("drain"), "End a drain, and leave the cordon", stop_drain)
        .add(Get, &node("return"), "Show what a return would bring home, or has left to do", plan_return)
        .add(Post, &node("return"), "Uncordon a node and bring home what drains took from it", start_return)
        .add(Delete, &node("return"), "End a return", stop_return)
        .add(Get, "/blocked-drains", "List the drains and returns that need an admin", blocked)
        .add(
            Post,
            &node("retirement"),
            "List what is on a node, and what retiring it would lose",
            plan_retirement,
        )
        .add(Post, &node("retire"), "Start a node's drain, or remove the node once that is done", retire)
        .add(Delete, "/kept-copies", "Delete kept copies by node, workload, age or name", discard)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewDrain {
    /// The node for every move. By default they are spread.
    target_node: Option<String>,
    /// The storage class of the new volumes.
    class_name: Option<String>,
    /// The size of each new claim, as in `20Gi`.
    size: Option<String>,
    #[schemars(range(min = 1024))]
    bytes_per_second: Option<u64>,
    /// Discard the copy that each move leaves, this long after its success.
    keep_source_seconds: Option<u64>,
    /// Also evict stateless pods.
    #[serde(default)]
    evict: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewReturn {
    #[schemars(range(min = 1024))]
    bytes_per_second: Option<u64>,
    /// Discard the copy that each move leaves, this long after its success.
    keep_source_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RetirementQuestion {
    /// The node for every move. By default they are spread.
    target_node: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Retire {
    /// Refuse if another Node object has the name by now.
    uid: Option<String>,
    /// The node for every move. By default they are spread.
    target_node: Option<String>,
    #[schemars(range(min = 1024))]
    bytes_per_second: Option<u64>,
    /// The `id` of each leftover that may be lost with the node.
    #[serde(default)]
    give_up: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct BulkDiscard {
    /// By default, every namespace that the caller may see.
    namespace: Option<String>,
    node: Option<String>,
    /// `KIND/NAME`, as in `statefulset/db`. It needs `namespace`.
    workload: Option<String>,
    older_than_seconds: Option<u64>,
    #[serde(default)]
    volumes: Vec<String>,
    /// The volumes that may go even if no better copy is within reach.
    #[serde(default)]
    last_copies: Vec<String>,
    /// List what would be discarded, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
struct RetireDone {
    /// What happened, and nothing that is only hoped for.
    message: String,
    retirement: Retirement,
}

#[derive(Serialize, JsonSchema)]
struct DiscardDone {
    /// What happened, and nothing that is only hoped for.
    message: String,
    copies: Vec<Discard>,
}

impl From<NewDrain> for DrainOptions {
    fn from(
        NewDrain { target_node, class_name, size, bytes_per_second, keep_source_seconds, evict }: NewDrain,
    ) -> Self {
        let storage = Storage { class_name, size, ..Storage::default() };
        Self { target_node, storage, bytes_per_second, keep_source_seconds, evict }
    }
}

impl From<NewReturn> for DrainOptions {
    fn from(NewReturn { bytes_per_second, keep_source_seconds }: NewReturn) -> Self {
        Self { bytes_per_second, keep_source_seconds, ..Self::default() }
    }
}

async fn plan_drain(call: Call, asked: NewDrain) -> Result<Drain, Refusal> {
    Ok(maintenance::plan_drain(&call.caller, &call.name(0), &asked.into()).await?)
}

async fn drain(call: Call, asked: NewDrain) -> Result<Done, Refusal> {
    Ok(Done::message(maintenance::drain(&call.caller, &call.name(0), &asked.into()).await?))
}

async fn stop_drain(call: Call, _: Nothing) -> Result<Done, Refusal> {
    Ok(Done::message(maintenance::stop_drain(&call.caller, &call.name(0)).await?))
}

async fn plan_return(call: Call, _: Nothing) -> Result<Drain, Refusal> {
    Ok(maintenance::plan_return(&call.caller, &call.name(0), &DrainOptions::default()).await?)
}

async fn start_return(call: Call, asked: NewReturn) -> Result<Done, Refusal> {
    Ok(Done::message(maintenance::start_return(&call.caller, &call.name(0), &asked.into()).await?))
}

async fn stop_return(call: Call, _: Nothing) -> Result<Done, Refusal> {
    Ok(Done::message(maintenance::stop_return(&call.caller, &call.name(0)).await?))
}

async fn blocked(call: Call, _: Nothing) -> Result<Vec<BlockedDrain>, Refusal> {
    call.read(&[Right::SeeNodes, Right::See], |reader| reader.blocked_drains()).await
}

async fn plan_retirement(call: Call, asked: RetirementQuestion) -> Result<Retirement, Refusal> {
    let options = DrainOptions { target_node: asked.target_node, ..DrainOptions::default() };
    Ok(maintenance::plan_retirement(&call.caller, &call.name(0), &options).await?)
}

async fn retire(
    call: Call,
    Retire { uid, target_node, bytes_per_second, give_up }: Retire,
) -> Result<RetireDone, Refusal> {
    let node = NodeId { name: &call.name(0), uid: uid.as_deref() };
    let options = DrainOptions { target_node, bytes_per_second, ..DrainOptions::default() };
    let done = maintenance::retire(&call.caller, node, &options, &give_up).await?;
    match done.value.refusal() {
        Some(problem) => Err(problem.into()),
        None => Ok(RetireDone { message: done.message, retirement: done.value }),
    }
}

async fn discard(call: Call, asked: BulkDiscard) -> Result<DiscardDone, Refusal> {
    let BulkDiscard { namespace, node, workload, older_than_seconds, volumes, last_copies, dry_run } = asked;
    let workload = workload.map(|text| text.parse()).transpose()?;
    let selection = Selection { namespace, node, workload, older_than_seconds, volumes };
    if dry_run {
        let copies = copies::plan_discard(&call.caller, &selection).await?;
        return Ok(DiscardDone { message: "Nothing was changed.".into(), copies });
    }
    let done = copies::discard_all(&call.caller, &selection, &last_copies).await?;
    Ok(DiscardDone { message: done.message, copies: done.value })
}

//! Routes about running a cluster: its disks, and the safety of its data.

use drover_app::refusal::Refusal;
use drover_model::rights::Right;
use drover_model::view::{NodeView, Safety, SafetyQuestion};
use drover_service::disks;
use schemars::JsonSchema;
use serde::Deserialize;

use super::table::Method::{Get, Post};
use super::table::{Call, Nothing, Table};

pub(super) fn routes(table: Table) -> Table {
    table.add(Post, "/nodes/{name}/measure", "Measure a node's disk and volumes now", measure).add(
        Get,
        "/safety",
        "List the workloads with no recent archive, and what a dead node would cost each",
        safety,
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct SafetyQuery {
    /// By default, every namespace that the caller may see.
    namespace: Option<String>,
    /// How old an archive may be. By default that is two turns of the workload's schedule, or else a day.
    within_seconds: Option<u64>,
    /// Also list the workloads that have a recent archive.
    #[serde(default)]
    all: bool,
    /// List only this many, the gravest first.
    limit: Option<usize>,
}

async fn safety(
    call: Call,
    SafetyQuery { namespace, within_seconds, all, limit }: SafetyQuery,
) -> Result<Safety, Refusal> {
    let question = SafetyQuestion { within_seconds, all, limit };
    call.read(&[Right::See], |reader| reader.safety(&namespace.unwrap_or_default(), question)).await
}

async fn measure(call: Call, _: Nothing) -> Result<NodeView, Refusal> {
    Ok(disks::measure(&call.caller, &call.name(0)).await?.value)
}

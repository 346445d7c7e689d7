//! Routes about standbys.

use drover_app::refusal::Refusal;
use drover_model::rights::Right;
use drover_model::standby::{DEFAULT_EVERY_SECONDS, StandbySpec};
use drover_model::standby_plan::StandbyPlan;
use drover_model::view::StandbyView;
use drover_service::standbys;
use schemars::JsonSchema;
use serde::Deserialize;

use super::moves::{Scope, subject};
use super::replies::Done;
use super::table::Method::{Delete, Get, Post};
use super::table::{Call, Nothing, Table};

pub(super) fn routes(table: Table) -> Table {
    let one = "/standbys/{namespace}/{name}";
    table
        .add(Get, "/standbys", "List the standbys, and how old each is now", list)
        .add(Get, one, "Show a standby", show)
        .add(Delete, one, "Delete a standby", delete)
        .add(Post, "/workloads/{namespace}/{kind}/{name}/standby-plan", "Plan a standby", plan)
        .add(Post, "/workloads/{namespace}/{kind}/{name}/standby", "Keep a standby, or change it", keep)
}

/// The fields are those of a Standby.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewStandby {
    /// A plan with none ranks all nodes.
    #[serde(default)]
    node: String,
    #[schemars(range(min = 1, max = 3600))]
    every_seconds: Option<u64>,
    track_writes: Option<bool>,
    #[schemars(range(min = 0.01, max = 60))]
    pause_budget_seconds: Option<f64>,
    #[serde(default)]
    swap_roles: bool,
    #[schemars(range(min = 1, max = 1_000_000_000))]
    failover_within_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Deletion {
    /// Leave its last round as a kept copy.
    #[serde(default)]
    keep_copy: bool,
}

fn spec(call: &Call, asked: NewStandby) -> Result<StandbySpec, Refusal> {
    Ok(StandbySpec {
        workload: subject(call)?,
        node: asked.node,
        every_seconds: asked.every_seconds.unwrap_or(DEFAULT_EVERY_SECONDS),
        track_writes: asked.track_writes,
        pause_budget_seconds: asked.pause_budget_seconds,
        swap_roles: asked.swap_roles,
        failover_within_seconds: asked.failover_within_seconds,
    })
}

async fn list(call: Call, scope: Scope) -> Result<Vec<StandbyView>, Refusal> {
    let mut standbys = call.read(&[Right::SeeStandbys], |reader| reader.standbys()).await?;
    standbys.retain(|it| scope.covers(&it.namespace));
    Ok(standbys)
}

async fn show(call: Call, _: Nothing) -> Result<StandbyView, Refusal> {
    Ok(standbys::show(&call.caller, &call.key()).await?)
}

async fn delete(call: Call, asked: Deletion) -> Result<Done, Refusal> {
    Ok(Done::message(standbys::delete(&call.caller, &call.key(), asked.keep_copy).await?))
}

async fn plan(call: Call, asked: NewStandby) -> Result<StandbyPlan, Refusal> {
    Ok(standbys::plan(&call.caller, &call.name(0), &spec(&call, asked)?).await?)
}

async fn keep(call: Call, asked: NewStandby) -> Result<Done, Refusal> {
    Ok(Done::message(standbys::keep(&call.caller, &call.name(0), &spec(&call, asked)?, None).await?))
}

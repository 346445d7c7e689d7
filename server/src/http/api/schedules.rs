//! Routes about the schedules of archives.

use drover_app::refusal::Refusal;
use drover_engine::archives::WhichSchedule;
use drover_model::Subject;
use drover_model::archive::{ArchiveOptions, Rehearse, Schedule, ScheduleSpec, Store};
use drover_model::cluster::LabelSelector;
use drover_model::rights::Right;
use drover_service::archives;
use schemars::JsonSchema;
use serde::Deserialize;

use super::archives::or_default;
use super::moves::{Scope, subject};
use super::replies::ArchiveDone;
use super::table::Method::{Delete, Get, Post};
use super::table::{Call, Nothing, Table};

type Reply = Result<ArchiveDone, Refusal>;

pub(super) fn routes(table: Table) -> Table {
    let of_workload = "/workloads/{namespace}/{kind}/{name}/schedule";
    table
        .add(Get, "/archive-schedules", "List the schedules", list)
        .add(Post, of_workload, "Set a workload's schedule", |call, asked| async move {
            set(&call, Some(subject(&call)?), asked).await
        })
        .add(Delete, of_workload, "End a workload's schedule", |call, Nothing {}| async move {
            end(&call, WhichSchedule::Of(&subject(&call)?)).await
        })
        .add(
            Post,
            "/archive-schedules/{namespace}",
            "Set a schedule that has a selector",
            |call, asked| async move { set(&call, None, asked).await },
        )
        .add(
            Delete,
            "/archive-schedules/{namespace}/{name}",
            "End a schedule",
            |call, Nothing {}| async move { end(&call, WhichSchedule::Named(&call.name(1))).await },
        )
}

/// The fields are those of an ArchiveSchedule.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewSchedule {
    /// A workload can have several schedules, and one of them without a name.
    name: Option<String>,
    selector: Option<LabelSelector>,
    /// By default, the namespace's default store.
    store: Option<Store>,
    #[serde(default)]
    stop: bool,
    #[serde(default)]
    options: ArchiveOptions,
    #[schemars(range(min = 10, max = 1_000_000_000))]
    every_seconds: Option<u64>,
    cron: Option<String>,
    time_zone: Option<String>,
    /// The default is 7.
    #[schemars(range(min = 1, max = 1000))]
    keep: Option<u32>,
    #[serde(default)]
    keep_daily: u32,
    #[serde(default)]
    keep_weekly: u32,
    #[serde(default)]
    keep_monthly: u32,
    rehearse: Option<Rehearse>,
}

async fn list(call: Call, scope: Scope) -> Result<Vec<Schedule>, Refusal> {
    let mut schedules = call.read(&[Right::SeeArchives], |reader| reader.schedules()).await?;
    schedules.retain(|it| scope.covers(&it.meta.namespace));
    Ok(schedules)
}

async fn set(call: &Call, workload: Option<Subject>, asked: NewSchedule) -> Reply {
    let spec = ScheduleSpec {
        workload,
        selector: asked.selector,
        store: or_default(call, asked.store)?,
        stop: asked.stop,
        options: asked.options,
        every_seconds: asked.every_seconds,
        cron: asked.cron,
        time_zone: asked.time_zone,
        keep: asked.keep.unwrap_or(7),
        keep_daily: asked.keep_daily,
        keep_weekly: asked.keep_weekly,
        keep_monthly: asked.keep_monthly,
        rehearse: asked.rehearse,
    };
    Ok(ArchiveDone::message(
        archives::schedule(&call.caller, &call.name(0), asked.name.as_deref(), spec).await?,
    ))
}

async fn end(call: &Call, which: WhichSchedule<'_>) -> Reply {
    Ok(ArchiveDone::message(archives::unschedule(&call.caller, &call.name(0), which).await?))
}

//! Setting and ending the schedules of archives.
#![expect(clippy::too_many_arguments, reason = "each is a field of a form")]

use drover_model::units;
use leptos::prelude::*;
#[cfg(feature = "ssr")]
use {
    super::archives::{read_options, read_store},
    crate::backend::perform,
    crate::data::parse_key,
    drover_engine::archives::WhichSchedule,
    drover_model::{Key, archive::ScheduleSpec},
    drover_service::archives,
};

use super::Outcome;
use super::archives::optional_name;
use super::field::{Field, explain, is_not, optional};
use crate::refusal::Refusal;

pub(crate) static NAME: Field<String> = Field { name: "name", parse: optional_name };
pub(crate) static EVERY: Field<Option<u64>> = Field {
    name: "every",
    parse: |text| {
        optional(text, |text| units::parse_seconds(text).map(|seconds| seconds as u64).map_err(explain))
    },
};
pub(crate) static KEEP: Field<u32> = count("keep");
pub(crate) static CRON: Field<String> = Field::any("cron");
pub(crate) static ZONE: Field<String> = Field::any("zone");
pub(crate) static DAILY: Field<u32> = count("daily");
pub(crate) static WEEKLY: Field<u32> = count("weekly");
pub(crate) static MONTHLY: Field<u32> = count("monthly");

/// An empty field counts as none.
const fn count(name: &'static str) -> Field<u32> {
    Field {
        name,
        parse: |text| {
            let number =
                |text: &str| text.parse().map_err(|_| is_not(text, "a whole number. Give one, such as 7"));
            optional(text, number).map(Option::unwrap_or_default)
        },
    }
}

/// What the dialog has no field for, such as a hook, stays as the schedule has it.
#[server(prefix = "/fn", endpoint = "schedule")]
pub async fn set_schedule(
    workload: String,
    store: String,
    secret: String,
    every: String,
    keep: String,
    #[server(default)] name: String,
    #[server(default)] cron: String,
    #[server(default)] zone: String,
    #[server(default)] daily: String,
    #[server(default)] weekly: String,
    #[server(default)] monthly: String,
    #[server(default)] exclude: String,
    #[server(default)] stop: bool,
    #[server(default)] live: bool,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let (Key { namespace, name: workload }, name) = (parse_key(&workload), given(&NAME.read(&name)?));
        let (workload, cron) = (workload.parse()?, given(&cron));
        let present = archives::present_terms(&caller, &namespace, name.as_deref(), &workload);
        let (options, rehearse) = present.map(|it| (it.options, it.rehearse)).unwrap_or_default();
        let every_seconds = EVERY.read(&every)?.filter(|_| cron.is_none());
        let spec = ScheduleSpec {
            stop,
            options: read_options(options, live, &exclude),
            cron,
            time_zone: given(&zone),
            keep_daily: DAILY.read(&daily)?,
            keep_weekly: WEEKLY.read(&weekly)?,
            keep_monthly: MONTHLY.read(&monthly)?,
            rehearse,
            ..ScheduleSpec::new(
                Some(workload),
                read_store(&store, &secret)?,
                every_seconds,
                KEEP.read(&keep)?,
            )
        };
        Ok(archives::schedule(&caller, &namespace, name.as_deref(), spec).await?.into())
    })
    .await
}

/// `schedule` is `NAMESPACE/NAME`, or its workload.
#[server(prefix = "/fn", endpoint = "unschedule")]
pub async fn end_schedule(schedule: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let Key { namespace, name } = parse_key(&schedule);
        let workload = name.parse().ok();
        let which = workload.as_ref().map_or(WhichSchedule::Named(&name), WhichSchedule::Of);
        Ok(archives::unschedule(&caller, &namespace, which).await?.into())
    })
    .await
}

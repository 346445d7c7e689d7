//! Keeping and deleting standbys.

use drover_model::units;
use leptos::prelude::*;
#[cfg(feature = "ssr")]
use {
    crate::backend::perform,
    crate::data::parse_key,
    drover_model::{
        Key,
        standby::{DEFAULT_EVERY_SECONDS, StandbySpec},
    },
    drover_service::standbys,
};

use super::Outcome;
use super::field::{Field, explain, optional};
use crate::refusal::Refusal;

pub(crate) static EVERY: Field<Option<u64>> = Field { name: "every", parse: whole_seconds };
pub(crate) static FAILOVER: Field<Option<u64>> = Field { name: "failover", parse: whole_seconds };

fn whole_seconds(text: &str) -> Result<Option<u64>, String> {
    optional(text, |text| units::parse_whole_seconds(text).map_err(explain))
}

/// The pause's budget has no field, and stays as the standby has it.
#[server(prefix = "/fn", endpoint = "standby")]
pub async fn keep_standby(
    workload: String,
    #[server(default)] node: String,
    #[server(default)] every: String,
    #[server(default)] failover: String,
    #[server(default)] track_writes: bool,
    #[server(default)] swap_roles: bool,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let key = parse_key(&workload);
        let present = standbys::show(&caller, &key).await.ok();
        let Key { namespace, name } = key;
        let spec = StandbySpec {
            every_seconds: EVERY.read(&every)?.unwrap_or(DEFAULT_EVERY_SECONDS),
            track_writes: Some(track_writes),
            pause_budget_seconds: present.and_then(|it| it.spec.pause_budget_seconds),
            swap_roles,
            failover_within_seconds: FAILOVER.read(&failover)?,
            ..StandbySpec::new(name.parse()?, node)
        };
        Ok(standbys::keep(&caller, &namespace, &spec, None).await?.into())
    })
    .await
}

/// `standby` is `NAMESPACE/NAME`.
#[server(prefix = "/fn", endpoint = "delete-standby")]
pub async fn delete_standby(standby: String, #[server(default)] keep_copy: bool) -> Result<Outcome, Refusal> {
    perform(
        |caller| async move { Ok(standbys::delete(&caller, &parse_key(&standby), keep_copy).await?.into()) },
    )
    .await
}

//! Starting and steering moves.

use drover_model::migration::Accept;
use drover_model::units;
use leptos::prelude::*;
#[cfg(feature = "ssr")]
use {
    super::Verdict,
    crate::backend::perform,
    crate::data::parse_key,
    crate::format::counted,
    drover_model::{
        Key, MoveRequest,
        migration::{Control, Storage},
    },
    drover_service::moves,
};

use super::Outcome;
use super::field::{Field, explain, optional};
use crate::refusal::Refusal;

pub(crate) static LIMIT: Field<Option<u64>> = Field {
    name: "options[limit]",
    parse: |text| match text.is_empty() || text.eq_ignore_ascii_case("none") {
        true => Ok(None),
        false => units::parse_rate(text).map(Some).map_err(explain),
    },
};
pub(crate) static SIZE: Field<Option<String>> = Field {
    name: "options[size]",
    parse: |text| optional(text, |text| units::parse_size(text).map(units::exact_quantity).map_err(explain)),
};
pub(crate) static ARCHIVE_STORE: Field<String> =
    Field { name: "options[store]", parse: super::archives::optional_store };
pub(crate) static ARCHIVE_SECRET: Field<String> =
    Field { name: "options[secret]", parse: super::archives::optional_name };

/// The fields that the dialogs for one move and for several share.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MoveOptions {
    hold: bool,
    track_writes: bool,
    limit: String,
    class: String,
    size: String,
    /// With a store, an archive is taken first.
    store: String,
    secret: String,
}

#[cfg(feature = "ssr")]
impl MoveOptions {
    fn request(&self, workload: &str, to: &str) -> Result<MoveRequest, Refusal> {
        let Key { namespace, name } = parse_key(workload);
        let (url, secret) = (ARCHIVE_STORE.read(&self.store)?, ARCHIVE_SECRET.read(&self.secret)?);
        Ok(MoveRequest {
            storage: Storage {
                class_name: Some(self.class.clone()).filter(|name| !name.is_empty()),
                size: SIZE.read(&self.size)?,
                ..Storage::default()
            },
            hold: self.hold,
            track_writes: self.track_writes.then_some(true),
            bytes_per_second: LIMIT.read(&self.limit)?,
            archive_to: super::archives::store_if_given(&url, &secret)?,
            ..MoveRequest::new(namespace, name.parse()?, (!to.is_empty()).then(|| to.into()))
        })
    }
}

#[server(prefix = "/fn", endpoint = "move")]
pub async fn start_move(
    workload: String,
    to: String,
    #[server(default)] accept: Vec<Accept>,
    #[server(default)] options: MoveOptions,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let request = MoveRequest { accept, ..options.request(&workload, &to)? };
        Ok(Outcome::following(moves::start(&caller, &request).await?))
    })
    .await
}

/// Starts a move for each workload. One that is refused does not stop the others.
#[server(prefix = "/fn", endpoint = "move-several")]
pub async fn move_several(
    workloads: Vec<String>,
    to: String,
    #[server(default)] options: MoveOptions,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let requests: Vec<_> =
            workloads.iter().map(|id| options.request(id, &to)).collect::<Result<_, _>>()?;
        let mut results = Vec::new();
        for request in requests {
            let result = moves::start(&caller, &request).await.map_err(Refusal::from);
            results.push(Verdict {
                subject: format!("{} in {}", request.workload.name, request.namespace),
                is_done: result.is_ok(),
                message: result.map_or_else(|refusal| refusal.message, |_| "Its move is asked for.".into()),
            });
        }
        let started = results.iter().filter(|it| it.is_done).count();
        let outcome =
            Outcome::saying(format!("Asked for {started} of {} to {to}.", counted(results.len(), "move")));
        Ok(Outcome { results, ..outcome }.leading_to(if started > 0 { "/migrations" } else { "/workloads" }))
    })
    .await
}

#[server(prefix = "/fn", endpoint = "retry")]
pub async fn retry_move(migration: String, accept: Option<Accept>) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        Ok(moves::retry(&caller, &parse_key(&migration), accept.as_slice()).await?.into())
    })
    .await
}

/// With `then_move`, the browser goes on to the Move dialog of that workload.
#[server(prefix = "/fn", endpoint = "cancel")]
pub async fn cancel_move(migration: String, then_move: Option<String>) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let done = moves::control(&caller, &parse_key(&migration), Control::Cancel).await?;
        let page = crate::address::Address::parse(&format!("/migrations/{migration}"));
        Ok(Outcome { next: then_move.map(|workload| page.asking("move", &workload)), ..done.into() })
    })
    .await
}

#[server(prefix = "/fn", endpoint = "cutover")]
pub async fn cut_over(migration: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        Ok(moves::control(&caller, &parse_key(&migration), Control::Cutover).await?.into())
    })
    .await
}

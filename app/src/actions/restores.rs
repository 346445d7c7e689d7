//! Taking workloads back to an archive or a kept copy.

use drover_model::migration::Accept;
use leptos::prelude::*;
#[cfg(feature = "ssr")]
use {
    super::Verdict,
    super::archives::read_store,
    crate::backend::perform,
    crate::data::parse_key,
    crate::format::counted,
    drover_engine::archives::{Recovered, Recovery},
    drover_model::{Key, MoveRequest, archive::Restore},
    drover_service::{Done, Error, restores},
};

use super::Outcome;
use super::field::Field;
use crate::refusal::Refusal;

/// The choice of a target that leaves it to Drover.
pub(crate) const BEST_FIT: &str = "*";

pub(crate) static CONFIRM: Field<String> = Field::any("confirm");
/// A browser sends nothing for a choice that has been ruled out since it was made.
pub(crate) static TARGET: Field<String> = Field {
    name: "to",
    parse: |text| match text {
        "" => Err("Choose a node that is not ruled out.".into()),
        node => Ok(node.into()),
    },
};

#[cfg(feature = "ssr")]
fn placed(error: Error) -> Refusal {
    match error {
        Error::Unconfirmed(_) => Refusal::from(error).about(CONFIRM.name),
        _ => error.into(),
    }
}

#[server(prefix = "/fn", endpoint = "restore")]
pub async fn restore_archive(
    archive: String,
    workload: String,
    store: String,
    secret: String,
    #[server(default)] to: String,
    #[server(default)] accept: Vec<Accept>,
    confirm: Option<String>,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let Key { namespace, name } = parse_key(&archive);
        let restore = Some(Restore::new(read_store(&store, &secret)?, Some(name)));
        let request = MoveRequest::new(namespace, workload.parse()?, Some(TARGET.read(&to)?));
        let started =
            restores::start(&caller, MoveRequest { restore, accept, ..request }, confirm.as_deref());
        Ok(Outcome::following(started.await.map_err(placed)?))
    })
    .await
}

/// With `in_place`, the dialog said that the claim takes the copy's own volume, and asked for no node.
#[server(prefix = "/fn", endpoint = "restore-copy")]
pub async fn restore_copy(
    volume: String,
    #[server(default)] in_place: bool,
    #[server(default)] to: String,
    #[server(default)] accept: Vec<Accept>,
    confirm: Option<String>,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let to = (!in_place).then(|| TARGET.read(&to)).transpose()?;
        let started = restores::restore_copy(&caller, &volume, to.as_deref(), accept, confirm.as_deref());
        Ok(match started.await.map_err(placed)? {
            Done { value: Some(value), message } => Outcome::following(Done { value, message }),
            done => done.into(),
        })
    })
    .await
}

#[server(prefix = "/fn", endpoint = "recover")]
pub async fn recover_node(
    node: String,
    #[server(default)] to: String,
    #[server(default)] copies: std::collections::BTreeMap<String, String>,
    confirm: Option<String>,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let target = Some(TARGET.read(&to)?).filter(|node| node != BEST_FIT);
        let copies = copies.into_values().filter(|id| !id.is_empty()).collect();
        let asked = Recovery { node, target, copies, accept: Vec::new() };
        let done = restores::recover(&caller, &asked, confirm.as_deref()).await.map_err(placed)?;
        let verdict = |each: Recovered| Verdict {
            subject: format!("{} in {}", each.workload.name, each.namespace),
            is_done: each.migration.is_some(),
            message: each.problem.map_or("Its recovery is asked for.".into(), |problem| problem.to_string()),
        };
        let results = Vec::from_iter(done.value.into_iter().map(verdict));
        let (started, all) =
            (results.iter().filter(|it| it.is_done).count(), counted(results.len(), "workload"));
        Ok(Outcome {
            results,
            ..Outcome::saying(format!("Asked to recover {started} of {all} from {}.", asked.node))
        })
    })
    .await
}

//! Discarding kept copies.

use leptos::prelude::*;
#[cfg(feature = "ssr")]
use {
    super::Verdict,
    crate::backend::perform,
    crate::refusal::Code,
    drover_engine::copies::LastCopy,
    drover_model::{kept::Selection, view::Discard},
    drover_service::copies,
};

use super::Outcome;
use crate::refusal::Refusal;

#[server(prefix = "/fn", endpoint = "discard")]
pub async fn discard_copy(volume: String, #[server(default)] last_copy: bool) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        Ok(copies::discard(&caller, &volume, LastCopy::confirmed(last_copy)).await?.into())
    })
    .await
}

/// `last_copies` may go even if no better copy is in reach. One that is refused does not stop the others.
#[server(prefix = "/fn", endpoint = "discard-several")]
pub async fn discard_copies(
    #[server(default)] volumes: Vec<String>,
    #[server(default)] last_copies: Vec<String>,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let selection =
            Selection { volumes: [volumes, last_copies.clone()].concat(), ..Selection::default() };
        if selection.volumes.is_empty() {
            return Err(Refusal::new(Code::Invalid, "No copy is ticked. Tick those that may go."));
        }
        let done = copies::discard_all(&caller, &selection, &last_copies).await?;
        let results = Vec::from_iter(done.value.iter().map(|Discard { volume, copy, refusal }| Verdict {
            subject: copy.as_ref().map_or(volume.clone(), |copy| format!("{} on {}", copy.claim, copy.node)),
            is_done: refusal.is_none(),
            message: refusal.as_ref().map_or("It is marked for deletion.".into(), ToString::to_string),
        }));
        Ok(Outcome { results, ..done.into() })
    })
    .await
}

//! The webhook, and the sessions.

use leptos::prelude::*;
#[cfg(feature = "ssr")]
use {
    super::field::optional,
    crate::backend::perform,
    crate::refusal::Code,
    drover_model::notices::Format,
    drover_service::{sessions, webhook},
};

use super::Outcome;
use super::field::Field;
use crate::refusal::Refusal;

pub(crate) static URL: Field<String> = Field::any("url");
#[cfg(feature = "ssr")]
static FORMAT: Field<Option<Format>> = Field {
    name: "format",
    parse: |text| optional(text, |text| text.parse().map_err(super::field::explain)),
};

#[server(prefix = "/fn", endpoint = "set-webhook")]
pub async fn set_webhook(url: String, format: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        match webhook::set(&caller, &URL.read(&url)?, FORMAT.read(&format)?).await.map_err(Refusal::from) {
            Err(refusal) if refusal.code == Code::Invalid => Err(refusal.about(URL.name)),
            result => Ok(result?.into()),
        }
    })
    .await
}

#[server(prefix = "/fn", endpoint = "test-webhook")]
pub async fn test_webhook() -> Result<Outcome, Refusal> {
    perform(|caller| async move { Ok(webhook::test(&caller).await?.into()) }).await
}

#[server(prefix = "/fn", endpoint = "remove-webhook")]
pub async fn remove_webhook() -> Result<Outcome, Refusal> {
    perform(|caller| async move { Ok(webhook::remove(&caller).await?.into()) }).await
}

#[server(prefix = "/fn", endpoint = "end-session")]
pub async fn end_session(id: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move { Ok(sessions::end(&caller, &sessions::Which::Id(id)).await?.into()) }).await
}

//! The webhook that is told of failures, waiting nodes and missed archives. Its URL is never given back.

use drover_engine::webhook;
use drover_model::notices::Format;
use drover_model::rights::Right;
use drover_model::view::webhook::WebhookView;

use crate::{Caller, Done, Result};

/// Returns `None` if no webhook is set.
pub async fn show(caller: &Caller) -> Result<Option<WebhookView>> {
    caller.require(Right::SeeWebhook, "").await?;
    Ok(webhook::show(&caller.engine).await?)
}

/// Without a `format`, the URL's host must give it away. Nothing is sent yet.
pub async fn set(caller: &Caller, url: &str, format: Option<Format>) -> Result<Done<WebhookView>> {
    caller.require(Right::ManageWebhook, "").await?;
    let value = webhook::set(&caller.engine, url, format, &caller.name().await).await?;
    Ok(Done { message: "The webhook is set. A test shows whether it works.".into(), value })
}

pub async fn remove(caller: &Caller) -> Result<Done> {
    caller.require(Right::ManageWebhook, "").await?;
    webhook::remove(&caller.engine, &caller.name().await).await?;
    Ok(Done::saying("The webhook is removed."))
}

/// Sends one message, and fails unless the webhook takes it within ten seconds.
pub async fn test(caller: &Caller) -> Result<Done> {
    caller.require(Right::ManageWebhook, "").await?;
    let origin = webhook::test(&caller.engine, &caller.name().await).await?;
    Ok(Done::saying(format!("The webhook at {origin} took the test message.")))
}

//! Routes about the webhook.

use drover_app::refusal::Refusal;
use drover_model::notices::Format;
use drover_model::view::webhook::WebhookView;
use drover_service::webhook;
use schemars::JsonSchema;
use serde::Deserialize;

use super::replies::Done;
use super::table::Method::{Delete, Get, Post, Put};
use super::table::{Call, Nothing, Table};

pub(super) fn routes(table: Table) -> Table {
    table
        .add(Get, "/webhook", "Show the webhook without its URL, or null if none is set", show)
        .add(Put, "/webhook", "Set the webhook", set)
        .add(Delete, "/webhook", "Remove the webhook", remove)
        .add(Post, "/webhook/test", "Send the webhook a message, and wait for its answer", test)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewWebhook {
    url: String,
    /// By default, the format that the URL's host is known to take.
    format: Option<Format>,
}

async fn show(call: Call, _: Nothing) -> Result<Option<WebhookView>, Refusal> {
    Ok(webhook::show(&call.caller).await?)
}

async fn set(call: Call, NewWebhook { url, format }: NewWebhook) -> Result<Done, Refusal> {
    Ok(Done::message(webhook::set(&call.caller, &url, format).await?))
}

async fn remove(call: Call, _: Nothing) -> Result<Done, Refusal> {
    Ok(Done::message(webhook::remove(&call.caller).await?))
}

async fn test(call: Call, _: Nothing) -> Result<Done, Refusal> {
    Ok(Done::message(webhook::test(&call.caller).await?))
}

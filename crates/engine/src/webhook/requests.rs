//! Setting, showing, testing and removing the webhook.

use drover_model::{
    Problem, Reason, Timestamp, names,
    notices::{Format, Notice},
    view::webhook::WebhookView,
};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::{
    endpoint::Endpoint,
    stored::{self, NAME, Webhook},
};
use crate::{Engine, Result, access, api::FIELD_MANAGER, error, install};

/// Returns `None` if no webhook is set.
pub async fn show(engine: &Engine) -> Result<Option<WebhookView>> {
    let Some(webhook) = Webhook::read(engine).await? else { return Ok(None) };
    Ok(Some(webhook.view(stored::find::<ConfigMap>(engine).await?.as_ref())))
}

/// Sets the webhook, or replaces its URL. The notices that an earlier URL has not taken go to this one.
pub async fn set(engine: &Engine, url: &str, format: Option<Format>, by: &str) -> Result<WebhookView> {
    let endpoint = Endpoint::parse(url, format)?;
    install::install_namespace(engine).await?;
    let manifest = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": { "namespace": names::NAMESPACE, "name": NAME },
        "stringData": { "url": endpoint.url.as_str(), "format": endpoint.format },
    });
    let (secrets, params) = (stored::api::<Secret>(engine), PatchParams::apply(FIELD_MANAGER).force());
    error::call("store the webhook", secrets.patch(NAME, &params, &Patch::Apply(manifest))).await?;
    access::record_activity(engine, by, "", format!("Set the webhook to one at {}.", endpoint.origin()))
        .await;
    show(engine).await?.ok_or_else(none_set)
}

/// Removes the webhook, and with it the notices that it has not taken.
pub async fn remove(engine: &Engine, by: &str) -> Result<()> {
    let secrets = stored::api::<Secret>(engine);
    match error::call("remove the webhook", secrets.delete(NAME, &Default::default())).await {
        Err(problem) if problem.reason == Reason::NotFound => return Err(none_set()),
        deleted => drop(deleted?),
    }
    access::record_activity(engine, by, "", "Removed the webhook.").await;
    Ok(())
}

/// Sends one message from this process, with no retry. Returns the origin that took it.
pub async fn test(engine: &Engine, by: &str) -> Result<String> {
    let endpoint = Webhook::read(engine).await?.ok_or_else(none_set)?.endpoint?;
    let notices = [Notice::test(by, Timestamp::now())];
    endpoint.post(engine.cluster_name(), &notices).await.map_err(|undelivered| undelivered.problem)?;
    Ok(endpoint.origin())
}

fn none_set() -> Problem {
    Problem::new(Reason::NotFound, "No webhook is set.", "Set one with `drover webhook set`.")
}

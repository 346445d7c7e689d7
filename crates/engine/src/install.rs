//! What Drover needs in a cluster, created on first use.

use std::time::Duration;

use drover_model::{Key, Reason, names};
use futures::future::join_all;
use k8s_openapi::{
    api::core::v1::Namespace, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api,
    api::{Patch, PatchParams},
    runtime::{conditions, wait::await_condition},
};
use serde_json::{Value, json};

use crate::{Engine, Result, api, archives, declared, error, migrations, standbys};

/// Every resource definition, as a manifest.
pub fn definitions() -> Vec<Value> {
    [vec![migrations::definition()], optional_definitions()].concat()
}

/// The definitions that moves do not need. An older chart does not give Drover the right to install them.
fn optional_definitions() -> Vec<Value> {
    vec![
        archives::archive_definition(),
        archives::schedule_definition(),
        archives::store_definition(),
        standbys::definition(),
        declared::nfs_volume_definition(),
        declared::microservice_definition(),
    ]
}

/// Installs the namespace and the `Migration` definition. It writes only what is missing or outdated, so
/// it needs no write rights after Helm has installed them.
pub(crate) async fn install(engine: &Engine) -> Result<()> {
    install_namespace(engine).await?;
    install_definition(engine, &migrations::definition()).await
}

/// Installs the optional definitions. A failure is only logged; a user who later needs that kind gets the
/// error.
pub(crate) async fn install_optional(engine: &Engine) {
    if let Err(problem) = archives::policy::create(engine).await {
        tracing::warn!("{problem} Hooks, rehearsals and restores from another namespace need it.");
    }
    let definitions = optional_definitions();
    let outcomes =
        join_all(definitions.iter().map(|definition| install_definition(engine, definition))).await;
    for problem in outcomes.into_iter().filter_map(Result::err) {
        tracing::warn!("{problem} Moves do not need it.");
    }
}

pub(crate) async fn install_namespace(engine: &Engine) -> Result<()> {
    match engine.get::<Namespace>(&Key::new("", names::NAMESPACE)).await {
        Err(problem) if problem.reason == Reason::NotFound => {}
        found => return found.map(drop),
    }
    // Movers run as root and mount a host folder.
    let labels = json!({ "pod-security.kubernetes.io/enforce": "privileged" });
    engine
        .create_if_absent::<Namespace>(&json!({ "metadata": { "name": names::NAMESPACE, "labels": labels } }))
        .await
}

pub(crate) async fn install_definition(engine: &Engine, definition: &Value) -> Result<()> {
    let name = definition["metadata"]["name"].as_str().unwrap_or_default();
    let definitions = Api::<CustomResourceDefinition>::all(engine.client());
    let what = format!("install the resource definition {name}");
    let wanted = serde_json::from_value::<CustomResourceDefinition>(definition.clone()).ok();
    let present = error::call(&what, definitions.get_opt(name)).await?;
    if present
        .is_some_and(|present| wanted.is_some_and(|wanted| wanted.spec.versions == present.spec.versions))
    {
        engine.0.index.installed.notify_waiters();
        return Ok(());
    }
    // The policy comes first, so that no field which it guards can be stored without it.
    if let Err(problem) = archives::policy::create(engine).await {
        tracing::debug!("{problem}");
    }
    let params = PatchParams::apply(api::FIELD_MANAGER).force();
    error::call(&what, definitions.patch(name, &params, &Patch::Apply(definition))).await?;
    let established = await_condition(definitions, name, conditions::is_crd_established());
    if !matches!(tokio::time::timeout(Duration::from_secs(15), established).await, Ok(Ok(_))) {
        return Err(error::failed(
            Reason::ApiError,
            &what,
            "the API server did not accept it in time",
            "Try again.",
        ));
    }
    engine.0.index.installed.notify_waiters();
    Ok(())
}

//! Writing admission policies, and finding out when the API server has begun to apply them.

use std::time::Duration;

use drover_model::{
    Key, Reason,
    admission::{
        Rejection, gate,
        policy::{self, Policy},
        record,
    },
    cluster::Meta,
    names,
};
use k8s_openapi::api::core::v1 as core;
use kube::api::DeleteParams;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{catch_up, retrying};
use crate::{
    Engine, Result, api, error,
    index::{
        Indexed,
        facts::admission::{BindingMeta, PolicyMeta},
    },
    install,
};

/// The API server reloads its policies once a second.
pub(super) const RELOAD: Duration = Duration::from_millis(1500);
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn put_policy(engine: &Engine, policy: &Policy) -> Result<()> {
    retrying(|| async {
        write_policy(engine, policy, live_policy_part::<PolicyMeta>(engine, policy.name).await?).await
    })
    .await
}

/// Writes a policy and its binding, and fails with a conflict unless `held` is the policy's present
/// version. Drover's namespace owns both objects, so they go when Drover is uninstalled.
async fn write_policy(engine: &Engine, policy: &Policy, held: Option<Meta>) -> Result<()> {
    install::install_namespace(engine).await?;
    let namespace = engine.get::<core::Namespace>(&Key::new("", names::NAMESPACE)).await?;
    let owners = json!([{ "apiVersion": "v1", "kind": "Namespace", "name": names::NAMESPACE, "uid": namespace.metadata.uid }]);
    let owned = |mut manifest: Value| {
        manifest["metadata"]["ownerReferences"] = owners.clone();
        manifest
    };
    put_policy_part::<PolicyMeta>(engine, owned(policy.definition()), held).await?;
    put_policy_part::<BindingMeta>(
        engine,
        owned(policy.binding()),
        live_policy_part::<BindingMeta>(engine, policy.name).await?,
    )
    .await
}

pub(super) async fn remove_policy(engine: &Engine, name: &str) -> Result<()> {
    remove_policy_part::<PolicyMeta>(engine, name).await?;
    remove_policy_part::<BindingMeta>(engine, name).await
}

/// Adds a name to the rejected ones or takes it off, and returns once that holds.
pub(super) async fn set_rejection(engine: &Engine, node: &str, rejection: Option<&Rejection>) -> Result<()> {
    retrying(|| async {
        let held = live_policy_part::<PolicyMeta>(engine, policy::REJECTED).await?;
        let mut rejections: Vec<Rejection> = held.as_ref().and_then(record).unwrap_or_default();
        rejections.retain(|other| other.node != node);
        rejections.extend(rejection.cloned());
        match held.as_ref().map(Meta::version) {
            _ if !rejections.is_empty() => write_policy(engine, &policy::rejected(&rejections), held).await,
            Some(version) => {
                engine.delete::<PolicyMeta>(&version, api::only_if_unchanged(&version)).await?;
                remove_policy_part::<BindingMeta>(engine, policy::REJECTED).await
            }
            None => Ok(()),
        }
    })
    .await?;
    catch_up(engine, |cluster| gate::rejections(cluster).iter().find(|it| it.node == node) == rejection)
        .await;
    let manifest = json!({ "metadata": { "name": node } });
    await_effect(&[policy::REJECTED], rejection.is_some(), || engine.post::<core::Node>(&manifest, true))
        .await
}

/// Returns once the gate refuses, or no longer refuses, a pod for this node.
pub(super) async fn await_gate(engine: &Engine, node: &str, refuses: bool) -> Result<()> {
    let spec = json!({ "nodeName": node, "containers": [{ "name": "main", "image": drover_model::mounts::DEFAULT_IMAGE }] });
    let pod =
        json!({ "metadata": { "namespace": names::NAMESPACE, "generateName": "dry-run-" }, "spec": spec });
    await_effect(&policy::GATE, refuses, || engine.post::<core::Pod>(&pod, true)).await
}

async fn live_policy_part<K: Indexed<Fact = Meta>>(engine: &Engine, name: &str) -> Result<Option<Meta>> {
    match engine.get::<K>(&Key::new("", name)).await {
        Err(problem) if problem.reason == Reason::NotFound => Ok(None),
        found => Ok(Some(found?.fact())),
    }
}

async fn put_policy_part<K: Indexed>(engine: &Engine, manifest: Value, held: Option<Meta>) -> Result<()> {
    match held {
        Some(held) => engine.patch::<K>(&held.version(), manifest).await.map(drop),
        None => engine.create::<K>(&manifest).await.map(drop),
    }
}

async fn remove_policy_part<K: Indexed<Fact = Meta>>(engine: &Engine, name: &str) -> Result<()> {
    match live_policy_part::<K>(engine, name).await? {
        Some(held) => engine.delete::<K>(&held.version(), DeleteParams::default()).await,
        None => Ok(()),
    }
}

/// Repeats a dry run until one of `policies` `refuses` it, or until none does.
async fn await_effect<T, F: Future<Output = Result<T>>>(
    policies: &[&str],
    refuses: bool,
    dry_run: impl Fn() -> F,
) -> Result<()> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        let has_effect = match dry_run().await {
            Err(problem) if policies.iter().any(|name| Policy::has_refused(name, &problem)) => refuses,
            // Something else refused the dry run first, so assume the change applies after one reload
            // interval.
            Err(problem) if problem.reason != Reason::Conflict => began.elapsed() > RELOAD,
            _ => !refuses,
        };
        if has_effect {
            return Ok(());
        }
        sleep(Duration::from_millis(100)).await;
    }
    let remedy = "Check that its ValidatingAdmissionPolicy plugin is on, then repeat this.";
    Err(error::failed(
        Reason::ApiError,
        "confirm the change",
        "the API server does not apply the policies",
        remedy,
    ))
}

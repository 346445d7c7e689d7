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

use super::retrying;
use crate::{
    Engine, Result, api, error,
    index::{
        Indexed,
        facts::admission::{BindingMeta, PolicyMeta},
    },
};

/// The API server reloads its policies once a second.
pub(super) const RELOAD: Duration = Duration::from_millis(1500);
const PATIENCE: Duration = Duration::from_secs(10);

impl Engine {
    pub(super) async fn put_policy(&self, policy: &Policy) -> Result<()> {
        retrying(|| async {
            self.write_policy(policy, self.live_policy_part::<PolicyMeta>(policy.name).await?).await
        })
        .await
    }

    /// Fails with a conflict unless `held` is the present version. Drover's namespace owns both objects, so
    /// that they go when Drover is uninstalled.
    async fn write_policy(&self, policy: &Policy, held: Option<Meta>) -> Result<()> {
        self.install_namespace().await?;
        let namespace = self.get::<core::Namespace>(&Key::new("", names::NAMESPACE)).await?;
        let owners = json!([{ "apiVersion": "v1", "kind": "Namespace", "name": names::NAMESPACE, "uid": namespace.metadata.uid }]);
        let owned = |mut manifest: Value| {
            manifest["metadata"]["ownerReferences"] = owners.clone();
            manifest
        };
        self.put_policy_part::<PolicyMeta>(owned(policy.definition()), held).await?;
        self.put_policy_part::<BindingMeta>(
            owned(policy.binding()),
            self.live_policy_part::<BindingMeta>(policy.name).await?,
        )
        .await
    }

    pub(super) async fn remove_policy(&self, name: &str) -> Result<()> {
        self.remove_policy_part::<PolicyMeta>(name).await?;
        self.remove_policy_part::<BindingMeta>(name).await
    }

    /// Adds a name to the rejected ones or takes it off, and returns once that holds.
    pub(super) async fn set_rejection(&self, node: &str, rejection: Option<&Rejection>) -> Result<()> {
        retrying(|| async {
            let held = self.live_policy_part::<PolicyMeta>(policy::REJECTED).await?;
            let mut rejections: Vec<Rejection> = held.as_ref().and_then(record).unwrap_or_default();
            rejections.retain(|other| other.node != node);
            rejections.extend(rejection.cloned());
            match held.as_ref().map(Meta::version) {
                _ if !rejections.is_empty() => self.write_policy(&policy::rejected(&rejections), held).await,
                Some(version) => {
                    self.delete::<PolicyMeta>(&version, api::only_if_unchanged(&version)).await?;
                    self.remove_policy_part::<BindingMeta>(policy::REJECTED).await
                }
                None => Ok(()),
            }
        })
        .await?;
        self.catch_up(|cluster| gate::rejections(cluster).iter().find(|it| it.node == node) == rejection)
            .await;
        let manifest = json!({ "metadata": { "name": node } });
        await_effect(&[policy::REJECTED], rejection.is_some(), || self.post::<core::Node>(&manifest, true))
            .await
    }

    /// Returns once the gate refuses, or no longer refuses, a pod for this node.
    pub(super) async fn await_gate(&self, node: &str, refuses: bool) -> Result<()> {
        let spec = json!({ "nodeName": node, "containers": [{ "name": "main", "image": crate::DEFAULT_MOVER_IMAGE }] });
        let pod = json!({ "metadata": { "namespace": names::NAMESPACE, "generateName": "dry-run-" }, "spec": spec });
        await_effect(&policy::GATE, refuses, || self.post::<core::Pod>(&pod, true)).await
    }

    async fn live_policy_part<K: Indexed<Fact = Meta>>(&self, name: &str) -> Result<Option<Meta>> {
        match self.get::<K>(&Key::new("", name)).await {
            Err(problem) if problem.reason == Reason::NotFound => Ok(None),
            found => Ok(Some(found?.fact())),
        }
    }

    async fn put_policy_part<K: Indexed>(&self, manifest: Value, held: Option<Meta>) -> Result<()> {
        match held {
            Some(held) => self.patch::<K>(&held.version(), manifest).await.map(drop),
            None => self.create::<K>(&manifest).await.map(drop),
        }
    }

    async fn remove_policy_part<K: Indexed<Fact = Meta>>(&self, name: &str) -> Result<()> {
        match self.live_policy_part::<K>(name).await? {
            Some(held) => self.delete::<K>(&held.version(), DeleteParams::default()).await,
            None => Ok(()),
        }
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
            // Something else has refused it first, so there is only the time to go by.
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

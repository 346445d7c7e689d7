//! The pod that makes or removes a volume's folder on its node.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::ACCOUNT;
use super::config::Config;
use crate::api::Api;
use crate::images::BUSYBOX;

const PODS: &str = "/api/v1/namespaces/kube-system/pods";
const LONGEST_NAME: usize = 128;

#[derive(Clone, Copy)]
pub enum Action {
    Create,
    Delete,
}

/// The pod names its node, so a cordon or a `NoSchedule` taint does not stop it. `NoExecute` does, and so does
/// disk pressure: k3s gives it no priority class, and the kubelet then admits only critical pods.
/// For a shared file system it names no node.
pub fn run(api: &Api, config: &Config, action: Action, volume: &str, node: &str, path: &Path) -> Result<()> {
    let (verb, script) = match action {
        Action::Create => ("create", &config.setup),
        Action::Delete => ("delete", &config.teardown),
    };
    let parent = path.parent().filter(|parent| parent.is_absolute() && parent.parent().is_some());
    let parent = parent.with_context(|| format!("{} is too near the root to be a volume", path.display()))?;
    let mut name = format!("helper-pod-{verb}-{volume}");
    name.truncate(LONGEST_NAME);
    let pod = json!({
        "metadata": {"name": name},
        "spec": {
            "nodeName": node,
            "restartPolicy": "Never",
            "serviceAccountName": ACCOUNT,
            "tolerations": [{"key": "node.kubernetes.io/disk-pressure", "operator": "Exists", "effect": "NoSchedule"}],
            "containers": [{
                "name": "helper-pod",
                "image": BUSYBOX,
                "command": ["sh", "-c", script],
                "env": [{"name": "VOL_DIR", "value": path}, {"name": "VOL_MODE", "value": "Filesystem"}],
                "volumeMounts": [{"name": "data", "mountPath": parent}],
            }],
            "volumes": [{"name": "data", "hostPath": {"path": parent, "type": "DirectoryOrCreate"}}],
        },
    });
    api.create(PODS, &pod)?;
    let outcome = await_success(api, &name, config.patience);
    api.delete(&format!("{PODS}/{name}"), &json!({}))?;
    outcome.with_context(|| format!("failed to {verb} volume {volume}"))
}

/// Like the real provisioner, this does not notice a pod that failed, and waits out its patience.
fn await_success(api: &Api, name: &str, patience: Duration) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < patience {
        let succeeded = match api.get(&format!("{PODS}/{name}"))? {
            None => Some(false),
            Some(_) => api.watch(PODS, &format!("metadata.name%3D{name}"), |pod, deleted| {
                let succeeded = pod["status"]["phase"] == "Succeeded";
                (succeeded || deleted).then_some(succeeded)
            })?,
        };
        if let Some(succeeded) = succeeded {
            ensure!(succeeded, "pods {name:?} not found");
            return Ok(());
        }
    }
    bail!("process timeout after {} seconds", patience.as_secs())
}

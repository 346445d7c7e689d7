//! The pod that makes or removes a volume's folder on its node.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::ACCOUNT;
use crate::api::Api;
use crate::images::BUSYBOX;

const PODS: &str = "/api/v1/namespaces/kube-system/pods";
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
pub enum Action {
    Create,
    Delete,
}

/// The pod names its node, so a cordon or a `NoSchedule` taint does not stop it. `NoExecute` does.
pub fn run(api: &Api, action: Action, volume: &str, node: &str, path: &str) -> Result<()> {
    let (verb, script) = match action {
        Action::Create => ("create", r#"mkdir -m 0777 -p "$VOL_DIR" && chmod 700 "$VOL_DIR/..""#),
        Action::Delete => ("delete", r#"rm -rf "$VOL_DIR""#),
    };
    let parent = Path::new(path).parent().filter(|parent| parent.parent().is_some());
    let parent = parent.with_context(|| format!("{path} is too near the root to be a volume"))?;
    let name = format!("helper-pod-{verb}-{volume}");
    let pod = json!({
        "metadata": {"name": name},
        "spec": {
            "nodeName": node,
            "restartPolicy": "Never",
            "serviceAccountName": ACCOUNT,
            "priorityClassName": "system-node-critical",
            "tolerations": [{"key": "node.kubernetes.io/disk-pressure", "operator": "Exists", "effect": "NoSchedule"}],
            "containers": [{
                "name": "helper-pod",
                "image": BUSYBOX,
                "command": ["sh", "-c", script],
                "env": [{"name": "VOL_DIR", "value": path}],
                "volumeMounts": [{"name": "data", "mountPath": parent}],
            }],
            "volumes": [{"name": "data", "hostPath": {"path": parent, "type": "DirectoryOrCreate"}}],
        },
    });
    api.create(PODS, &pod)?;
    let outcome = await_success(api, &name);
    api.delete(&format!("{PODS}/{name}"), &json!({}))?;
    outcome.with_context(|| format!("failed to {verb} volume {volume}"))
}

/// Like the real provisioner, this does not notice a pod that failed, and waits out its patience.
fn await_success(api: &Api, name: &str) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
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
    bail!("process timeout after {} seconds", PATIENCE.as_secs())
}

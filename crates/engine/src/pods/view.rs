//! Views. A pod can use only a claim in its own namespace, so Drover's pods get a second PersistentVolume for the same data.
//!
//! A view is `Retain` and names no provisioner, so deleting it deletes nothing else.

use std::time::Duration;

use drover_model::{Key, Problem, Reason, Timestamp, cluster::ClaimPhase, names};
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use kube::api::DeleteParams;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{Engine, Result, index::Indexed};

const NUDGES: u32 = 7;
const FIRST_NUDGE: Duration = Duration::from_millis(80);

/// Makes the view of `volume` for the pod with this metadata, and returns whether it is a device. It waits until the claim is
/// bound, since a kubelet that finds it otherwise waits ten seconds to look again.
pub(super) async fn create(engine: &Engine, volume: &str, pod: &Value) -> Result<bool> {
    let name = pod["name"].as_str().unwrap_or_default();
    let mut labels = pod["labels"].clone();
    labels[names::TASK_LABEL] = json!(names::VIEW_TASK);
    let mut spec = json!(engine.get::<PersistentVolume>(&Key::new("", volume)).await?.spec);
    spec["claimRef"] = json!({ "namespace": names::NAMESPACE, "name": name });
    (spec["persistentVolumeReclaimPolicy"], spec["storageClassName"]) = (json!("Retain"), json!(""));
    spec["volumeAttributesClassName"].take();
    if spec["accessModes"] == json!(["ReadWriteOncePod"]) {
        spec["accessModes"] = json!(["ReadWriteOnce"]);
    }
    let view = json!({ "metadata": { "name": name, "labels": labels }, "spec": spec });
    engine.create_if_absent::<PersistentVolume>(&view).await?;
    let claim = json!({
        "metadata": { "namespace": names::NAMESPACE, "name": name, "labels": labels },
        "spec": {
            "volumeName": name,
            "storageClassName": "",
            "volumeMode": spec["volumeMode"],
            "accessModes": spec["accessModes"],
            "resources": { "requests": spec["capacity"] },
        },
    });
    engine.create_if_absent::<PersistentVolumeClaim>(&claim).await?;
    await_binding(engine, name).await?;
    Ok(spec["volumeMode"] == "Block")
}

async fn await_binding(engine: &Engine, name: &str) -> Result<()> {
    for nudges in 0..NUDGES {
        let bound = engine.wait_for(|cluster| {
            cluster.claims.get(names::NAMESPACE, name).filter(|it| it.phase == ClaimPhase::Bound).map(drop)
        });
        if timeout(FIRST_NUDGE * (1 << nudges), bound).await.is_ok() {
            return Ok(());
        }
        let claim = engine.get::<PersistentVolumeClaim>(&Key::new(names::NAMESPACE, name)).await?.fact();
        let nudge = json!({ "metadata": { "annotations": { names::NUDGE: Timestamp::now() } } });
        engine.patch_any_version::<PersistentVolumeClaim>(&claim.meta.version(), nudge).await?;
    }
    let message = format!("Drover's claim {name} was not bound.");
    Err(Problem::new(
        Reason::Provisioning,
        message,
        "Check that the controller manager runs, then try again.",
    ))
}

/// What this fails to remove is tidied away later.
pub(super) async fn remove(engine: &Engine, name: &str) {
    let (claim, volume) = engine.read(|cluster| {
        let claim = cluster.claims.get(names::NAMESPACE, name).map(|it| it.meta.version());
        (claim, cluster.volumes.named(name).filter(|it| it.is_view()).map(|it| it.meta.version()))
    });
    if let Some(claim) = claim {
        let _ = engine.delete::<PersistentVolumeClaim>(&claim, DeleteParams::default()).await;
    }
    if let Some(volume) = volume {
        let _ = engine.delete::<PersistentVolume>(&volume, DeleteParams::default()).await;
    }
}

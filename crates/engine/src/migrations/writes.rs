//! The actions that are one conditional write, and need nothing but what they carry.

use drover_model::{
    Key, Problem, Reason, Timestamp,
    cluster::{HOSTNAME, Labels, Meta, Owner, Version, Volume},
    kept, names,
    step::{Action, Parking},
    units,
};
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod};
use kube::{
    api::{DeleteParams, Patch, PatchParams},
    core::{ApiResource, GroupVersionKind},
};
use serde_json::{Value, json};

use super::claims;
use crate::{
    Engine, Result,
    api::{self, only_if_unchanged},
    error,
};

pub(crate) async fn write(engine: &Engine, action: &Action) -> Result<()> {
    let patch_volume = async |volume: &Version, annotations: Value, spec: Value| {
        let patch = json!({ "metadata": { "annotations": annotations }, "spec": spec });
        engine.patch::<PersistentVolume>(volume, patch).await.map(drop)
    };
    match action {
        Action::HoldPod(meta) => engine.patch::<Pod>(&meta.version(), finalizers(meta, true)).await.map(drop),
        Action::ReleasePod(meta) => {
            engine.patch::<Pod>(&meta.version(), finalizers(meta, false)).await.map(drop)
        }

        Action::Lock { volume, holder, reclaim_policy } => {
            let annotations =
                json!({ names::LOCK: holder, names::RECLAIM_POLICY: reclaim_policy, names::HANDLED: "true" });
            patch_volume(volume, annotations, json!({ "persistentVolumeReclaimPolicy": "Retain" })).await
        }
        Action::Unlock { volume, reclaim_policy } => {
            let spec = reclaim_policy
                .as_ref()
                .map_or(json!({}), |policy| json!({ "persistentVolumeReclaimPolicy": policy }));
            patch_volume(volume, unlocked(), spec).await
        }
        Action::Annotate(volume, annotations) => patch_volume(volume, json!(annotations), json!({})).await,
        Action::TieToNode(volume, host) => {
            patch_volume(volume, json!({}), json!({ "nodeAffinity": affinity_to(host) })).await
        }
        Action::Fence(volume) => {
            patch_volume(volume, json!({}), json!({ "claimRef": { "uid": null } })).await
        }
        Action::Unfence { volume, claim, claim_uid, attempt } => {
            let metadata =
                json!({ "labels": { names::KEPT_LABEL: null }, "annotations": { names::UNFENCED: attempt } });
            let patch = json!({ "metadata": metadata, "spec": { "claimRef": claim_ref(claim, claim_uid.as_deref()) } });
            engine.patch::<PersistentVolume>(volume, patch).await.map(drop)
        }
        Action::Reserve { volume, claim, like, bytes, grow_to } => {
            let mut patch = reservation(claim, like, *bytes);
            if let Some(capacity) = grow_to {
                patch["spec"]["capacity"] = json!({ "storage": units::exact_quantity(*capacity) });
            }
            engine.patch::<PersistentVolume>(volume, patch).await.map(drop)
        }
        Action::Park(parking) => {
            engine.patch::<PersistentVolume>(&parking.volume, parked(parking)).await.map(drop)
        }
        Action::Keep(parking) => {
            let mut metadata = parked(parking)["metadata"].take();
            metadata["annotations"][names::KEPT_BOUND] = json!("true");
            engine.patch::<PersistentVolume>(&parking.volume, json!({ "metadata": metadata })).await.map(drop)
        }
        Action::Abandon(volume) => {
            patch_volume(volume, unlocked(), json!({ "persistentVolumeReclaimPolicy": "Delete" })).await
        }
        Action::ScheduleDiscard { volume, at } => {
            patch_volume(volume, json!({ names::DISCARD_AT: at }), json!({})).await
        }
        Action::EndRetention(volume) => {
            patch_volume(volume, json!({ names::DISCARD_AT: null }), json!({})).await
        }

        Action::NudgeClaim(claim) => {
            engine.patch_any_version::<PersistentVolumeClaim>(claim, nudge()).await.map(drop)
        }
        Action::DeleteClaim(claim) => {
            engine.delete::<PersistentVolumeClaim>(claim, DeleteParams::default()).await
        }
        Action::ReleaseClaim(claim) => engine
            .patch::<PersistentVolumeClaim>(claim, json!({ "metadata": { "finalizers": null } }))
            .await
            .map(drop),
        Action::CreateClaim { claim, manifest } => {
            let successor = engine.read(|cluster| claims::recorded(cluster, claim, manifest))?;
            engine.create_if_absent::<PersistentVolumeClaim>(&claims::for_creation(successor)).await
        }
        Action::DressClaim { claim, manifest } => {
            let patch =
                claims::dressing(engine.read(|cluster| claims::recorded(cluster, &claim.key, manifest))?);
            engine.patch_any_version::<PersistentVolumeClaim>(claim, patch).await.map(drop)
        }

        Action::Evict(pod) => evict(engine, pod, false).await,
        Action::DeletePod(pod) => engine.delete::<Pod>(pod, DeleteParams::default()).await,
        Action::RemoveStoppedPod(pod) => {
            // A conflict means that a successor has its name.
            error::unless(
                Reason::Conflict,
                engine.delete::<Pod>(pod, DeleteParams::default().grace_period(0)).await,
            )
        }
        Action::ReplacePod(pod) => engine.delete::<Pod>(pod, only_if_unchanged(pod)).await,
        Action::Bind { pod, node } => {
            let metadata =
                json!({ "name": pod.key.name, "uid": pod.uid, "annotations": { names::PUT_BACK: node } });
            let binding = json!({ "apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": { "kind": "Node", "name": node } });
            post_to_pod(engine, &format!("put the pod {} on {node}", pod.key), &pod.key, "binding", &binding)
                .await
        }
        Action::NudgeController { namespace, owner } => nudge_controller(engine, namespace, owner).await,

        Action::Felis(write) => engine.write_felis(write).await,

        Action::HoldMigration(_)
        | Action::ReleaseMigration(_)
        | Action::ConsultStore
        | Action::Look(_)
        | Action::GuardStaleFolders
        | Action::NameFolder { .. }
        | Action::CreateTarget { .. }
        | Action::WriteReceipt
        | Action::ClearArchive
        | Action::TakeOutOfService(_)
        | Action::Check { .. }
        | Action::MeasureRoom { .. }
        | Action::Explain { .. }
        | Action::ListWriters
        | Action::AskKubelet
        | Action::ReadClaims
        | Action::ReadMoverLog
        | Action::CreateStagingClaim { .. }
        | Action::PullImages { .. }
        | Action::CreateMover { .. }
        | Action::Launch { .. }
        | Action::StartPass { .. } => Err(Problem::new(
            Reason::Other,
            format!("{action:?} needs a running move."),
            "Report this as a fault in Drover.",
        )),
    }
}

pub(super) async fn evict(engine: &Engine, pod: &Version, dry_run: bool) -> Result<()> {
    let options = if dry_run { DeleteParams::default().dry_run() } else { only_if_unchanged(pod) };
    let metadata = json!({ "namespace": pod.key.namespace, "name": pod.key.name });
    let eviction = json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options });
    post_to_pod(engine, &format!("evict the pod {}", pod.key), &pod.key, "eviction", &eviction).await
}

async fn post_to_pod(engine: &Engine, what: &str, pod: &Key, subresource: &str, body: &Value) -> Result<()> {
    let (requests, body) = (api::requests::<Pod>(&pod.namespace), body.to_string().into_bytes());
    engine
        .send::<Value>(what, requests.create_subresource(subresource, &pod.name, &Default::default(), body))
        .await
        .map(drop)
}

/// A patch that adds or removes Drover's.
pub(super) fn finalizers(object: &Meta, is_held: bool) -> Value {
    let others = object.finalizers.iter().map(String::as_str).filter(|name| *name != names::FINALIZER);
    let finalizers: Vec<_> = others.chain(is_held.then_some(names::FINALIZER)).collect();
    json!({ "metadata": { "finalizers": finalizers } })
}

/// Only the controller's metadata changes, so its generation does not.
async fn nudge_controller(engine: &Engine, namespace: &str, owner: &Owner) -> Result<()> {
    let controllers =
        engine.dynamic(namespace, &ApiResource::from_gvk(&GroupVersionKind::gvk("apps", "v1", &owner.kind)));
    let what = format!("wake the {} {}", owner.kind, owner.name);
    for patch in [nudge(), json!({ "metadata": { "annotations": { names::NUDGE: null } } })] {
        let patched =
            error::call(&what, controllers.patch(&owner.name, &PatchParams::default(), &Patch::Merge(patch)))
                .await;
        error::unless(Reason::NotFound, patched)?;
    }
    Ok(())
}

pub(crate) fn affinity_to(host: &str) -> Value {
    let on_host = json!({ "key": HOSTNAME, "operator": "In", "values": [host] });
    json!({ "required": { "nodeSelectorTerms": [{ "matchExpressions": [on_host] }] } })
}

fn nudge() -> Value {
    json!({ "metadata": { "annotations": { names::NUDGE: Timestamp::now() } } })
}

fn unlocked() -> Value {
    json!({ names::LOCK: null, names::RECLAIM_POLICY: null, names::UNFENCED: null })
}

fn claim_ref(claim: &Key, uid: Option<&str>) -> Value {
    json!({ "namespace": claim.namespace, "name": claim.name, "uid": uid, "resourceVersion": null })
}

fn reservation(claim: &Key, like: &Volume, bytes: u64) -> Value {
    // What Kubernetes, the provisioner and Drover wrote is about the old folder and its node.
    let users_own = |all: &Labels| {
        let is_own = |key: &str| {
            !["kubernetes.io/", "local.path.provisioner/", names::GROUP].iter().any(|part| key.contains(part))
        };
        let is_own = |key: &str| is_own(key) || key.starts_with("app.kubernetes.io/");
        Value::from_iter(
            all.iter().filter(|(key, _)| is_own(key)).map(|(key, value)| (key.clone(), value.clone())),
        )
    };
    let mut annotations = users_own(&like.meta.annotations);
    annotations[names::SIZE_BYTES] = json!(bytes.to_string());
    json!({
        "metadata": { "labels": users_own(&like.meta.labels), "annotations": annotations },
        "spec": { "claimRef": claim_ref(claim, None), "storageClassName": like.class, "accessModes": like.access_modes },
    })
}

pub(crate) fn parked(parking: &Parking) -> Value {
    let nobody = Key::new(names::NAMESPACE, kept::parking_name(&parking.volume.key.name));
    let annotations = json!({
        names::KEPT_CLAIM: parking.claim.to_string(),
        names::KEPT_BY: parking.migration,
        names::KEPT_AT: parking.moment,
        names::KEPT_INCOMPLETE: parking.incomplete.then_some("true"),
        names::SIZE_BYTES: parking.bytes.map(|bytes| bytes.to_string()),
        names::DISCARD_AT: parking.is_unwanted.then(Timestamp::now),
        names::CLEARED: null,
        names::HELD_BACK: null,
        names::REQUESTED_BY: null,
    });
    json!({
        "metadata": { "labels": { names::KEPT_LABEL: "true" }, "annotations": annotations },
        "spec": { "claimRef": claim_ref(&nobody, None), "persistentVolumeReclaimPolicy": "Retain" },
    })
}

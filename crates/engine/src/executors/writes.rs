//! Turns each write into a request to the API server.

use drover_model::{
    Key, Reason, Timestamp,
    cluster::{HOSTNAME, Labels, Meta, Owner, Version, Volume},
    effects::Write,
    kept::{self, Parking},
    names,
    operations::{drain::Order, tidy::WIPE_TASK},
    units,
};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{Node, PersistentVolume, PersistentVolumeClaim, Pod},
};
use kube::{
    Api,
    api::{DeleteParams, Patch, PatchParams, PropagationPolicy},
    core::{ApiResource, GroupVersionKind},
};
use serde_json::{Value, json};

use crate::{
    Engine, Result,
    api::{self, only_if_unchanged},
    archives::ArchiveResource,
    copies, error,
    migrations::{self, MigrationResource, claims},
    nodes, platforms,
    pods::{Folder, HelperPod},
    standbys::StandbyResource,
};

/// The folder itself stays: someone made it by hand, and it may be a mount point. Not every busybox has `-delete`.
const WIPE: &str = r#"find /data -xdev ! -type d -print0 | xargs -0r rm -f
find /data -xdev -mindepth 1 -depth -print0 | xargs -0r rmdir
[ -z "$(ls -A /data)" ]"#;

pub(crate) async fn execute(engine: &Engine, write: &Write) -> Result<()> {
    let patch_volume = async |volume: &Version, annotations: Value, spec: Value| {
        let patch = json!({ "metadata": { "annotations": annotations }, "spec": spec });
        engine.patch::<PersistentVolume>(volume, patch).await.map(drop)
    };
    match write {
        Write::SetRecordFinalizer { record, is_archive, is_wanted } => {
            let (version, patch) = (record.version(), finalizers(record, *is_wanted));
            match is_archive {
                true => engine.patch::<ArchiveResource>(&version, patch).await.map(drop),
                false => engine.patch::<MigrationResource>(&version, patch).await.map(drop),
            }
        }
        Write::SetStandbyFinalizer { standby, is_wanted } => engine
            .patch::<StandbyResource>(&standby.version(), finalizers(standby, *is_wanted))
            .await
            .map(drop),
        Write::DeleteMigration(record) => {
            engine.delete::<MigrationResource>(record, only_if_unchanged(record)).await
        }

        Write::Lock { volume, holder, reclaim_policy } => {
            let annotations =
                json!({ names::LOCK: holder, names::RECLAIM_POLICY: reclaim_policy, names::HANDLED: "true" });
            patch_volume(volume, annotations, json!({ "persistentVolumeReclaimPolicy": "Retain" })).await
        }
        Write::Unlock { volume, reclaim_policy } => {
            let spec = reclaim_policy
                .as_ref()
                .map_or(json!({}), |policy| json!({ "persistentVolumeReclaimPolicy": policy }));
            patch_volume(volume, unlocked(), spec).await
        }
        Write::Annotate(volume, annotations) => patch_volume(volume, json!(annotations), json!({})).await,
        Write::SetNodeAffinity(volume, host) => {
            patch_volume(volume, json!({}), json!({ "nodeAffinity": affinity_to(host) })).await
        }
        Write::Fence(volume) => patch_volume(volume, json!({}), json!({ "claimRef": { "uid": null } })).await,
        Write::Unfence { volume, claim, claim_uid, attempt } => {
            let metadata =
                json!({ "labels": { names::KEPT_LABEL: null }, "annotations": { names::UNFENCED: attempt } });
            let patch = json!({ "metadata": metadata, "spec": { "claimRef": claim_ref(claim, claim_uid.as_deref()) } });
            engine.patch::<PersistentVolume>(volume, patch).await.map(drop)
        }
        Write::Reserve { volume, claim, like, bytes, grow_to } => {
            let mut patch = reservation(claim, like, *bytes);
            if let Some(capacity) = grow_to {
                patch["spec"]["capacity"] = json!({ "storage": units::exact_quantity(*capacity) });
            }
            engine.patch::<PersistentVolume>(volume, patch).await.map(drop)
        }
        Write::Describe { volume, class, capacity_bytes, claim } => {
            let capacity = json!({ "storage": units::exact_quantity(*capacity_bytes) });
            if let Some(Version { key, uid, .. }) = claim {
                let claims = Api::<PersistentVolumeClaim>::namespaced(engine.client(), &key.namespace);
                let patch =
                    Patch::Merge(json!({ "metadata": { "uid": uid }, "status": { "capacity": capacity } }));
                // The figure is only shown, so a refusal must not hold the switch up.
                let _ = error::call(
                    "note a claim's capacity",
                    claims.patch_status(&key.name, &PatchParams::default(), &patch),
                )
                .await;
            }
            patch_volume(volume, json!({}), json!({ "storageClassName": class, "capacity": capacity })).await
        }
        Write::TakeVolume { volume, holder, staging_claim, reclaim_policy } => {
            let annotations = json!({
                names::LOCK: holder,
                names::RECLAIM_POLICY: "Retain",
                names::FROM_POOL: reclaim_policy,
                names::TAKEN_AT: Timestamp::now(),
                names::HANDLED: null,
            });
            let claim = claim_ref(&Key::new(names::NAMESPACE, staging_claim), None);
            patch_volume(
                volume,
                annotations,
                json!({ "claimRef": claim, "persistentVolumeReclaimPolicy": "Retain" }),
            )
            .await
        }
        Write::TakeKeptCopy { volume, holder, staging_claim } => {
            let mut annotations = Value::from_iter(names::OF_KEPT_COPY.map(|key| (key, Value::Null)));
            annotations[names::LOCK] = json!(holder);
            annotations[names::TAKEN_AT] = json!(Timestamp::now());
            let metadata = json!({ "labels": { names::KEPT_LABEL: null }, "annotations": annotations });
            let spec = json!({ "claimRef": claim_ref(&Key::new(names::NAMESPACE, staging_claim), None) });
            engine
                .patch::<PersistentVolume>(volume, json!({ "metadata": metadata, "spec": spec }))
                .await
                .map(drop)
        }
        Write::FreeVolume { volume, reclaim_policy, annotations } => {
            let annotations = Value::from_iter(annotations.iter().map(|key| (key.clone(), Value::Null)));
            let metadata = json!({ "labels": { names::KEPT_LABEL: null }, "annotations": annotations });
            let spec = json!({ "claimRef": null, "persistentVolumeReclaimPolicy": reclaim_policy });
            engine
                .patch::<PersistentVolume>(volume, json!({ "metadata": metadata, "spec": spec }))
                .await
                .map(drop)
        }
        Write::Park(parking) => {
            engine.patch::<PersistentVolume>(&parking.volume, parked(parking)).await.map(drop)
        }
        Write::KeepBound(parking) => {
            let mut metadata = parked(parking)["metadata"].take();
            metadata["annotations"][names::KEPT_BOUND] = json!("true");
            engine.patch::<PersistentVolume>(&parking.volume, json!({ "metadata": metadata })).await.map(drop)
        }
        Write::DiscardTarget(volume) => {
            patch_volume(volume, unlocked(), json!({ "persistentVolumeReclaimPolicy": "Delete" })).await
        }
        Write::ScheduleDiscard { volume, at } => {
            patch_volume(volume, json!({ names::DISCARD_AT: at }), json!({})).await
        }
        Write::EndRetention(volume) => {
            patch_volume(volume, json!({ names::DISCARD_AT: null }), json!({})).await
        }
        Write::ParkAgain(volume) => {
            let nobody = json!({ "namespace": names::NAMESPACE, "name": kept::parking_name(&volume.key.name), "uid": null });
            engine
                .patch::<PersistentVolume>(volume, json!({ "spec": { "claimRef": nobody } }))
                .await
                .map(drop)
        }
        // A volume is reclaimed once it points at a claim's UID and no such claim exists.
        Write::Reclaim(volume) => {
            let spec =
                json!({ "persistentVolumeReclaimPolicy": "Delete", "claimRef": { "uid": volume.uid } });
            engine.patch::<PersistentVolume>(volume, json!({ "spec": spec })).await.map(drop)
        }
        Write::DeleteVolume(volume) => {
            engine.delete::<PersistentVolume>(volume, only_if_unchanged(volume)).await
        }
        Write::CreateTwinVolume { like, name, path, holder, reclaim_policy } => {
            migrations::create_twin(engine, holder, like, name, path, reclaim_policy).await
        }
        Write::GuardStaleFolders => copies::guard_stale_folders(engine).await,

        Write::CreateStagingClaim {
            name,
            owner,
            node,
            class,
            bytes,
            volume_type,
            volume_name,
            access_modes,
            is_block,
        } => {
            // Naming the node makes the provisioner act without a pod or the scheduler.
            let mut annotations = json!({ "volume.kubernetes.io/selected-node": node });
            if let Some(volume_type) = volume_type {
                annotations["volumeType"] = json!(volume_type);
            }
            let labels = json!({ names::MIGRATION_LABEL: owner });
            let metadata = json!({ "namespace": names::NAMESPACE, "name": name, "labels": labels, "annotations": annotations });
            let resources = json!({ "requests": { "storage": units::exact_quantity(*bytes) } });
            let spec = json!({ "storageClassName": class, "accessModes": access_modes, "volumeMode": is_block.then_some("Block"), "resources": resources, "volumeName": volume_name });
            engine
                .create_if_absent::<PersistentVolumeClaim>(&json!({ "metadata": metadata, "spec": spec }))
                .await
        }
        Write::DeleteUnchangedClaim(claim) => {
            engine.delete::<PersistentVolumeClaim>(claim, only_if_unchanged(claim)).await
        }
        Write::NudgeClaim(claim) => {
            engine.patch_any_version::<PersistentVolumeClaim>(claim, nudge()).await.map(drop)
        }
        Write::DeleteClaim(claim) => {
            engine.delete::<PersistentVolumeClaim>(claim, DeleteParams::default()).await
        }
        Write::RemoveClaimFinalizers(claim) => engine
            .patch::<PersistentVolumeClaim>(claim, json!({ "metadata": { "finalizers": null } }))
            .await
            .map(drop),
        Write::CreateClaim { claim, manifest } => {
            let successor = engine.read(|cluster| claims::recorded(cluster, claim, manifest))?;
            engine.create_if_absent::<PersistentVolumeClaim>(&claims::for_creation(successor)).await
        }
        Write::CopyClaimMetadata { claim, manifest } => {
            let patch = claims::metadata_patch(
                engine.read(|cluster| claims::recorded(cluster, &claim.key, manifest))?,
            );
            engine.patch_any_version::<PersistentVolumeClaim>(claim, patch).await.map(drop)
        }

        Write::AddPodFinalizer(meta) => {
            engine.patch::<Pod>(&meta.version(), finalizers(meta, true)).await.map(drop)
        }
        Write::RemovePodFinalizer(meta) => {
            engine.patch::<Pod>(&meta.version(), finalizers(meta, false)).await.map(drop)
        }
        Write::AnnotatePod(pod, annotations) => engine
            .patch_any_version::<Pod>(pod, json!({ "metadata": { "annotations": annotations } }))
            .await
            .map(drop),
        Write::Evict(pod) => evict(engine, pod, false).await,
        Write::DeletePod(pod) => engine.delete::<Pod>(pod, DeleteParams::default()).await,
        Write::RemoveStoppedPod(pod) => {
            // A conflict means that a successor has its name.
            error::unless(
                Reason::Conflict,
                engine.delete::<Pod>(pod, DeleteParams::default().grace_period(0)).await,
            )
        }
        Write::ReplacePod(pod) => engine.delete::<Pod>(pod, only_if_unchanged(pod)).await,
        Write::Bind { pod, node } => {
            let metadata =
                json!({ "name": pod.key.name, "uid": pod.uid, "annotations": { names::PUT_BACK: node } });
            let binding = json!({ "apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": { "kind": "Node", "name": node } });
            post_to_pod(engine, &format!("put the pod {} on {node}", pod.key), &pod.key, "binding", &binding)
                .await
        }
        Write::CreateWipePod { pod, node, path } => {
            let pod = HelperPod::new(engine, WIPE_TASK, node).named(pod).mounting(Folder::Writable(path));
            engine.create_if_absent::<Pod>(&pod.running(WIPE).manifest()).await
        }

        Write::NudgeController { namespace, owner } => nudge_controller(engine, namespace, owner).await,

        Write::DeleteStatefulSet(set) => {
            let propagation_policy = Some(PropagationPolicy::Foreground);
            engine
                .delete::<StatefulSet>(set, DeleteParams { propagation_policy, ..only_if_unchanged(set) })
                .await
        }
        Write::PatchManaged { workload, patch, if_idle } => {
            platforms::patch(engine, workload, patch, *if_idle).await
        }

        Write::TakeOutOfService { node, by } => nodes::take_out_of_service(engine, node, by).await,
        Write::EndDrain(node) => engine.patch::<Node>(node, Order::ending()).await.map(drop),
    }
}

pub(crate) async fn evict(engine: &Engine, pod: &Version, dry_run: bool) -> Result<()> {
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

/// A patch that adds or removes Drover's finalizer.
fn finalizers(object: &Meta, is_wanted: bool) -> Value {
    let others = object.finalizers.iter().map(String::as_str).filter(|name| *name != names::FINALIZER);
    let finalizers: Vec<_> = others.chain(is_wanted.then_some(names::FINALIZER)).collect();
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
        names::DELETION_BLOCKER: null,
        names::REQUESTED_BY: null,
    });
    json!({
        "metadata": { "labels": { names::KEPT_LABEL: "true" }, "annotations": annotations },
        "spec": { "claimRef": claim_ref(&nobody, None), "persistentVolumeReclaimPolicy": "Retain" },
    })
}

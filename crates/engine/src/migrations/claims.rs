//! The claim that takes the place of another.

use drover_model::{Cluster, Key, Problem, Reason, migration::TargetStorage, names, units};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::index::Indexed;

/// Returns a copy of the claim that names another volume, without what the PV controller and the scheduler
/// wrote about the old one.
pub(crate) fn successor(
    claim: &PersistentVolumeClaim,
    volume: &str,
    storage: Option<&TargetStorage>,
) -> Value {
    let is_about_binding = |key: &str| {
        let prefixes =
            ["pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner"];
        key == names::NUDGE || prefixes.iter().any(|prefix| key.starts_with(prefix))
    };
    let mut annotations = claim.annotations().clone();
    annotations.retain(|key, _| !is_about_binding(key));
    if claim.fact().volume_pinned_by_manifest {
        annotations.insert(names::NAMES_VOLUME.into(), "true".into());
    }
    let appliers: Vec<_> =
        claim.managed_fields().iter().filter(|entry| entry.operation.as_deref() == Some("Apply")).collect();
    let mut manifest = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {
            "namespace": claim.namespace(),
            "name": claim.name_any(),
            "labels": claim.labels(),
            "annotations": annotations,
            "ownerReferences": claim.owner_references(),
        },
        "spec": claim.spec,
    });
    manifest["spec"]["volumeName"] = json!(volume);
    if let Some(storage) = storage {
        change_storage(&mut manifest, claim, storage);
    }
    if !appliers.is_empty() {
        manifest["metadata"]["managedFields"] = json!(appliers);
    }
    manifest
}

fn change_storage(manifest: &mut Value, old: &PersistentVolumeClaim, storage: &TargetStorage) {
    let old = old.fact();
    if old.requested_bytes != storage.requested_bytes {
        let size = units::exact_quantity(storage.requested_bytes);
        manifest["spec"]["resources"] = json!({ "requests": { "storage": size } });
    }
    if old.class != storage.class_name {
        manifest["spec"]["storageClassName"] = json!(storage.class_name);
        manifest["spec"]["selector"] = Value::Null;
        if let Value::Object(annotations) = &mut manifest["metadata"]["annotations"] {
            annotations.remove("volume.beta.kubernetes.io/storage-class");
        }
    }
}

/// Reads the successor from a move's record. The record is trusted for the claim's content, but not for its
/// name or namespace.
/// Owners that no longer exist are left out, because the garbage collector would delete the claim for them.
pub(crate) fn recorded(cluster: &Cluster, key: &Key, manifest: &str) -> Result<Value, Problem> {
    let is_this_claim = |claim: &Value| {
        claim["metadata"]["namespace"] == *key.namespace && claim["metadata"]["name"] == *key.name
    };
    let mut claim = serde_json::from_str(manifest).ok().filter(is_this_claim).ok_or_else(|| {
        Problem::new(
            Reason::Invalid,
            format!("The record of the claim {key} is damaged."),
            "Create the claim again by hand.",
        )
    })?;
    let may_exist = |owner: &Value| {
        let controllers = match (owner["apiVersion"].as_str(), owner["kind"].as_str()) {
            (Some("apps/v1"), Some("StatefulSet")) => &cluster.stateful_sets,
            (Some("apps/v1"), Some("Deployment")) => &cluster.deployments,
            _ => return true,
        };
        controllers
            .within(&key.namespace)
            .any(|found| owner["uid"] == *found.meta.uid && !found.meta.is_deleting())
    };
    if let Value::Array(owners) = &mut claim["metadata"]["ownerReferences"] {
        owners.retain(may_exist);
    }
    Ok(claim)
}

pub(crate) fn for_creation(mut successor: Value) -> Value {
    successor["metadata"]["managedFields"].take();
    successor
}

/// A merge patch with the successor's metadata. Restoring its field managers keeps server-side apply free of conflicts.
pub(crate) fn metadata_patch(mut successor: Value) -> Value {
    let mut metadata = successor["metadata"].take();
    metadata["annotations"][names::NUDGE] = Value::Null;
    if let Value::Object(fields) = &mut metadata {
        fields.retain(|_, value| value.as_array().is_none_or(|list| !list.is_empty()));
    }
    json!({ "metadata": metadata })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_that_has_gone_is_not_put_back() {
        let owners =
            json!([{ "apiVersion": "apps/v1", "kind": "StatefulSet", "uid": "1" }, { "kind": "Database" }]);
        let manifest =
            json!({ "metadata": { "namespace": "shop", "name": "data", "ownerReferences": owners } })
                .to_string();
        let claim = recorded(&Cluster::default(), &Key::new("shop", "data"), &manifest).unwrap();
        assert_eq!(claim["metadata"]["ownerReferences"], json!([{ "kind": "Database" }]));
        assert!(recorded(&Cluster::default(), &Key::new("other", "data"), &manifest).is_err());
    }

    #[test]
    fn a_successor_keeps_all_but_the_binding() {
        let annotations = json!({
            "note": "mine",
            "pv.kubernetes.io/bind-completed": "yes",
            "volume.kubernetes.io/selected-node": "old",
            names::NUDGE: "1",
        });
        let claim = serde_json::from_value(json!({
            "metadata": { "name": "data", "namespace": "shop", "uid": "1", "labels": { "app": "db" }, "annotations": annotations },
            "spec": { "volumeName": "old", "accessModes": ["ReadWriteOncePod"] },
        }));
        let new = successor(&claim.unwrap(), "new", None);
        assert_eq!(new["spec"], json!({ "volumeName": "new", "accessModes": ["ReadWriteOncePod"] }));
        assert_eq!(new["metadata"]["annotations"], json!({ "note": "mine" }));
        assert_eq!(
            (&new["metadata"]["labels"]["app"], &new["metadata"]["uid"]),
            (&json!("db"), &Value::Null)
        );
    }
}

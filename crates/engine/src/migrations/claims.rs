//! The claim that takes the place of another.

use drover_model::names;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use serde_json::{Value, json};

/// The same claim on another volume, without what the binder and the scheduler wrote about the old one.
pub(super) fn successor(claim: &PersistentVolumeClaim, volume: &str) -> Value {
    let is_about_binding = |key: &str| {
        let prefixes =
            ["pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner"];
        key == names::NUDGE || prefixes.iter().any(|prefix| key.starts_with(prefix))
    };
    let mut annotations = claim.annotations().clone();
    annotations.retain(|key, _| !is_about_binding(key));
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
    if !appliers.is_empty() {
        manifest["metadata"]["managedFields"] = json!(appliers);
    }
    manifest
}

pub(super) fn for_creation(mut successor: Value) -> Value {
    successor["metadata"]["managedFields"].take();
    successor
}

/// A merge patch with the successor's metadata. Restoring its field managers keeps server-side apply free of conflicts.
pub(super) fn dressing(mut successor: Value) -> Value {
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
        let new = successor(&claim.unwrap(), "new");
        assert_eq!(new["spec"], json!({ "volumeName": "new", "accessModes": ["ReadWriteOncePod"] }));
        assert_eq!(new["metadata"]["annotations"], json!({ "note": "mine" }));
        assert_eq!(
            (&new["metadata"]["labels"]["app"], &new["metadata"]["uid"]),
            (&json!("db"), &Value::Null)
        );
    }
}

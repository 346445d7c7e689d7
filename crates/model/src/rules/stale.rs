//! Folders that a move has left, and that a manifest could bring back.
//!
//! Deleting and applying the manifest of a hand-made volume makes a new volume on the old folder. An admission
//! policy keeps the claim from being bound to it, with or without an engine.

use serde_json::{Value, json};

use crate::{
    Cluster, Key,
    cluster::{StaleFolder, Volume},
    names,
};

pub const POLICY: &str = "drover-stale-folders";
/// A second binding of the policy, which tells whoever applies the manifest why the claim will wait.
pub(crate) const WARNING: &str = "drover-stale-folders-warning";

/// The stale folders that a volume's data has come from.
pub fn behind(volume: &Volume) -> Vec<StaleFolder> {
    volume
        .meta
        .annotation(names::STALE_FOLDERS)
        .and_then(|list| serde_json::from_str(list).ok())
        .unwrap_or_default()
}

/// The folders that will be stale once the claim has left `source`.
pub(crate) fn after_leaving(cluster: &Cluster, claim: &Key, source: &Volume) -> Vec<StaleFolder> {
    let own = || {
        let home =
            cluster.home_of(source).filter(|_| !source.is_provisioned() && !source.is_placeholder())?;
        Some(StaleFolder {
            namespace: claim.namespace.clone(),
            claim: claim.name.clone(),
            host: cluster.nodes.named(home).map_or(home, |node| node.hostname()).into(),
            path: source.path.clone()?,
            uid: source.meta.uid.clone(),
        })
    };
    behind(source).into_iter().chain(own()).collect()
}

/// A folder is guarded for as long as a volume that came from it is staged, in use or the newest copy.
pub fn all(cluster: &Cluster) -> Vec<StaleFolder> {
    let is_given_up = |volume: &Volume| {
        volume.lock().is_none()
            && volume.claim.as_ref().is_some_and(|claim| claim.namespace == names::NAMESPACE)
    };
    let mut all: Vec<_> =
        cluster.volumes.all().filter(|volume| !is_given_up(volume)).flat_map(behind).collect();
    all.sort();
    all.dedup();
    all
}

pub fn policy(folders: &[StaleFolder]) -> Value {
    let (label, handled, lock, from_pool) =
        (names::KEPT_LABEL, names::HANDLED, names::LOCK, names::FROM_POOL);
    // JSON's lists, maps and strings are CEL's too.
    let list = json!(folders);
    let path = "has(object.spec.local) ? object.spec.local.path : has(object.spec.hostPath) ? object.spec.hostPath.path : ''";
    let is_on_host = "(!has(object.spec.nodeAffinity) || object.spec.nodeAffinity.required.nodeSelectorTerms.exists(t, \
        !has(t.matchExpressions) || t.matchExpressions.exists(e, e.key != 'kubernetes.io/hostname' || !has(e.values) || f.host in e.values)))";
    // Replacing the volume by its manifest removes the label too, and the annotations with it.
    // A volume that a later move has filled is not stale either.
    let is_taken_back = format!(
        "oldObject != null && (oldObject.metadata.uid == f.uid || has(object.metadata.annotations) && '{from_pool}' in object.metadata.annotations) \
         && !(has(object.metadata.labels) && '{label}' in object.metadata.labels) \
         && has(object.metadata.annotations) && ('{handled}' in object.metadata.annotations || '{lock}' in object.metadata.annotations)"
    );
    let is_bound_to_claim = "has(object.spec.claimRef) && has(object.spec.claimRef.uid) \
        && dyn(object.spec.claimRef)['namespace'] == f['namespace'] && object.spec.claimRef.name == f.claim";
    let was_bound = "oldObject != null && has(oldObject.spec.claimRef) && has(oldObject.spec.claimRef.uid) \
        && has(object.spec.claimRef) && object.spec.claimRef == oldObject.spec.claimRef";
    let stale = format!(
        "{list}.filter(f, f.path == variables.path && {is_on_host} && !({is_taken_back}) \
         && (oldObject == null || ({is_bound_to_claim}) && !({was_bound})))"
    );
    let message = "'Drover has moved the data of the claim ' + variables.stale[0].claim + ' out of ' + variables.path \
        + ', or is moving it, so the claim waits. Cancel an unfinished move; after a finished one, restore the newest copy in: drover copies list -n ' \
        + variables.stale[0]['namespace']";
    let volumes = json!({ "apiGroups": [""], "apiVersions": ["v1"], "resources": ["persistentvolumes"], "operations": ["CREATE", "UPDATE"] });
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicy",
        "metadata": { "name": POLICY },
        "spec": {
            "failurePolicy": "Fail",
            "matchConstraints": { "resourceRules": [volumes] },
            "variables": [{ "name": "path", "expression": path }, { "name": "stale", "expression": stale }],
            "validations": [{ "expression": "size(variables.stale) == 0", "messageExpression": message }],
        },
    })
}

/// Creating the volume only draws a warning, so that Helm or GitOps does not try again and again.
pub fn bindings() -> [Value; 2] {
    [(POLICY, "UPDATE", "Deny"), (WARNING, "CREATE", "Warn")].map(|(name, operation, action)| {
        let volumes = json!({ "apiGroups": [""], "apiVersions": ["v1"], "resources": ["persistentvolumes"], "operations": [operation] });
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingAdmissionPolicyBinding",
            "metadata": { "name": name },
            "spec": { "policyName": POLICY, "validationActions": [action], "matchResources": { "resourceRules": [volumes] } },
        })
    })
}

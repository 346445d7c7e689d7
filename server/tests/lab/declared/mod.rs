//! NFSVolumes and Microservices.
//!
//! Nothing here mounts NFS: a pod that uses such a claim names it as a volume that no container mounts.

mod clone_sets;
mod microservices;
mod nfs;
mod placement;

use serde_json::{Value, json};

use crate::kit::*;

/// A namespace, and an engine that has installed the definitions.
struct Scene<'a> {
    space: Space<'a>,
    _engine: Engine,
}

impl<'a> Scene<'a> {
    fn new(lab: &'a Lab) -> Self {
        let engine = Engine::start();
        for plural in ["nfsvolumes", "microservices"] {
            eventually("the definition", || {
                lab.find(&format!("/apis/drover.internal/v1/{plural}")).is_some()
            });
        }
        Self { space: Space::new(lab), _engine: engine }
    }

    /// `object` is a plural, a slash and a name.
    fn find(&self, object: &str) -> Option<Value> {
        let group =
            if object.starts_with("clonesets") { "apps.kruise.io/v1alpha1" } else { "drover.internal/v1" };
        self.space.lab.find(&format!("/apis/{group}/namespaces/{}/{object}", self.space.name))
    }

    /// Waits until the status is about the latest spec, and has `word` as its phase, condition or reason.
    #[track_caller]
    fn reaches(&self, object: &str, word: &str) -> Value {
        self.awaits(object, word, |status| {
            ["phase", "condition", "reason"].iter().any(|field| status[field] == word)
        })
    }

    #[track_caller]
    fn says(&self, object: &str, words: &str) -> Value {
        self.awaits(object, words, |status| text(&status["message"]).contains(words))
    }

    #[track_caller]
    fn awaits(&self, object: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        await_some(&format!("{what:?} of {object}"), || {
            let mut found = self.find(object)?;
            let is_current = found["status"]["observedGeneration"] == found["metadata"]["generation"];
            (is_current && holds(&found["status"])).then(|| found["status"].take())
        })
    }

    fn patch(&self, object: &str, patch: Value) {
        self.space
            .lab
            .attempt(
                &[
                    "kubectl",
                    "-n",
                    &self.space.name,
                    "patch",
                    object,
                    "--type=merge",
                    "-p",
                    &patch.to_string(),
                ],
                "",
            )
            .ok();
    }

    fn uid(&self, object: &str) -> Option<Value> {
        Some(self.space.find(object)?["metadata"]["uid"].take())
    }

    /// The reasons of the Events about an object.
    fn events(&self, kind: &str) -> Vec<String> {
        let events = self.space.get(&format!("events?fieldSelector=involvedObject.kind={kind}"));
        items(&events["items"]).iter().map(|event| text(&event["reason"])).collect()
    }
}

impl Drop for Scene<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let words = ["kubectl", "-n", &self.space.name, "get", "nfsvolumes,microservices", "-o", "wide"];
            eprintln!("{}", self.space.lab.attempt(&words, "").stdout);
        }
    }
}

pub fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": "drover.internal/v1", "kind": kind, "metadata": { "name": name }, "spec": spec })
}

pub fn nfs_volume(name: &str) -> Value {
    resource(
        "NFSVolume",
        name,
        json!({ "server": "127.0.0.1", "path": "/exports/photos", "capacity": "1.1G" }),
    )
}

/// `kind` is the field of the spec. Its pods sleep, and stop at once.
pub fn microservice(name: &str, kind: &str) -> Value {
    resource("Microservice", name, json!({ kind: { "template": { "spec": sleeper(&[]) } } }))
}

/// A pod's spec that names these claims, and mounts none.
fn sleeper(claims: &[&str]) -> Value {
    json!({
        "containers": [{ "name": "main", "image": "busybox:1.37", "command": ["sh", "-c", "trap exit TERM; sleep 3600 & wait"] }],
        "volumes": Value::from_iter(claims.iter().map(|claim| claim_volume(claim))),
    })
}

fn claim_volume(claim: &str) -> Value {
    json!({ "name": claim, "persistentVolumeClaim": { "claimName": claim } })
}

/// An upgrade of the binary alone leaves Drover with the rights of the release before.
#[test]
fn moves_go_on_without_the_rights_for_declared_resources() {
    // While its engine holds the Lease, no other test's resources are reconciled.
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let old =
        ["", "apps", "policy", "storage.k8s.io", "coordination.k8s.io", "networking.k8s.io", "events.k8s.io"];
    let rules = json!([
        { "apiGroups": old, "resources": ["*"], "verbs": ["*"] },
        { "apiGroups": ["drover.internal"], "resources": ["migrations", "migrations/status"], "verbs": ["*"] },
        {
            "apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"],
            "resourceNames": ["migrations.drover.internal"], "verbs": ["*"],
        },
    ]);
    let user = &space.name;
    lab.apply(&json!({ "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": { "name": user }, "rules": rules }));
    lab.kubectl(&format!("create clusterrolebinding {user} --clusterrole {user} --user {user}"));
    let mut config: Value =
        serde_saphyr::from_str(&std::fs::read_to_string(lab.run("kubeconfig")).unwrap()).unwrap();
    config["users"][0]["user"]["as"] = json!(user);
    let file = format!("{}/kubeconfig", space.folder());
    std::fs::write(&file, config.to_string()).unwrap();

    space.apply(&[&Space::claim("bare", SOURCE)]);
    space.volume_of("bare");
    eventually("the claim bound", || space.get("persistentvolumeclaims/bare")["status"]["phase"] == "Bound");
    let moved = space.drover(&format!("--kubeconfig {file} migrate pvc/bare --to {TARGET} --wait"));
    assert!(moved.stderr.contains("nfsvolumes.drover.internal") && moved.code == Some(0), "{moved:#?}");
    assert_eq!(lab.place_of(&space.volume_of("bare")).0, TARGET);
}

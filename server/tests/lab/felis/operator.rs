//! A stand-in for Felis's operator, with its definition and its node labels. It follows the published behaviour,
//! also where that is a trap: it never changes a StatefulSet's claim templates, and never deletes a StatefulSet.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::JoinHandle,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::kit::*;

pub const LOCK: &str = "felis.lolicon.best/maintenance";
pub const RECORD: &str = "felis.lolicon.best/migration";
pub const SERVER: &str = "felis.lolicon.best/server";
const NODE: &str = "felis.node-restriction.kubernetes.io";
pub const NOTICE: Duration = Duration::from_secs(30);

/// It runs the one server `survival`, whose pod is a writer, until it is dropped.
pub struct Operator {
    path: String,
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Operator {
    /// Felis has approved both workers, and not `server-1`.
    pub fn start(space: &Space) -> Self {
        install(space.lab);
        let spec = json!({
            "image": "busybox:1.37", "subdomain": "survival", "desiredState": "Running", "nodeName": SOURCE,
            "storage": { "size": "1Gi", "futureQuota": 7 }, "futureField": { "kept": true },
        });
        space.apply(&[&json!({ "apiVersion": "felis.lolicon.best/v1alpha1", "kind": "MinecraftServer", "metadata": { "name": "survival" }, "spec": spec })]);
        let path =
            format!("/apis/felis.lolicon.best/v1alpha1/namespaces/{}/minecraftservers/survival", space.name);
        let is_over = Arc::new(AtomicBool::new(false));
        let (namespace, pod, own, ended) =
            (space.name.clone(), template(space, "survival", &["world"]), path.clone(), is_over.clone());
        let thread = std::thread::spawn(move || {
            let mut notice = None;
            while !ended.load(Relaxed) {
                reconcile(&namespace, &own, &pod, &mut notice);
                pause(0.2);
            }
        });
        Self { path, is_over, thread: Some(thread) }
    }

    pub fn server(&self) -> Value {
        await_some("the server", || Lab::peek(&self.path))
    }

    /// Returns once the operator has seen it.
    #[track_caller]
    pub fn patch(&self, patch: Value) {
        assert!(Lab::write("PATCH", &self.path, &patch));
        self.settle(|_| true);
    }

    #[track_caller]
    pub fn settle(&self, holds: impl Fn(&Value) -> bool) {
        eventually("the operator catch up", || {
            let server = self.server();
            server["status"]["observedGeneration"] == server["metadata"]["generation"]
                && holds(&server["status"])
        });
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn install(lab: &Lab) {
    let open = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    let mut spec = open.clone();
    spec["required"] = json!(["image", "subdomain"]);
    spec["properties"] = json!({ "image": { "type": "string" }, "subdomain": { "type": "string" } });
    let schema =
        json!({ "openAPIV3Schema": { "type": "object", "properties": { "spec": spec, "status": open } } });
    let definition = json!({
        "metadata": { "name": "minecraftservers.felis.lolicon.best" },
        "spec": {
            "group": "felis.lolicon.best",
            "scope": "Namespaced",
            "names": { "kind": "MinecraftServer", "plural": "minecraftservers" },
            "versions": [{ "name": "v1alpha1", "served": true, "storage": true, "subresources": { "status": {} }, "schema": schema }],
        },
    });
    Lab::write("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition);
    eventually("the definition served", || {
        Lab::peek("/apis/felis.lolicon.best/v1alpha1/minecraftservers").is_some()
    });
    for node in [SOURCE, TARGET] {
        lab.kubectl(&format!(
            "label --overwrite node {node} {NODE}/role=worker {NODE}/identity={node} {NODE}/approved=true"
        ));
    }
}

/// A server with RCON always has players here. `notice` is when they were told of a stop.
fn reconcile(namespace: &str, path: &str, pod: &Value, notice: &mut Option<Instant>) -> Option<()> {
    let (server, sets) = (Lab::peek(path)?, format!("/apis/apps/v1/namespaces/{namespace}/statefulsets"));
    let (set, own) = (Lab::peek(&format!("{sets}/survival")), format!("{sets}/survival"));
    let is_up =
        set.as_ref().is_some_and(|set| set["spec"]["replicas"] != 0 || set["status"]["replicas"] != 0);
    let is_ready = set.as_ref().is_some_and(|set| set["status"]["readyReplicas"] == 1);
    let is_locked =
        server["metadata"]["annotations"][LOCK].as_str().is_some_and(|lock| lock.starts_with("migration@"));
    let is_wanted_down = server["spec"]["desiredState"] != "Running"
        && set.as_ref().is_some_and(|set| set["spec"]["replicas"] != 0);
    if !(is_wanted_down && is_ready && server["spec"]["rcon"]["enabled"] == true) {
        *notice = None;
    } else if notice.get_or_insert_with(Instant::now).elapsed() < NOTICE {
        // It stays Running and ready, and its observed generation stays behind.
        let told = json!({ "status": { "stopNoticeAt": drover_model::Timestamp::now() } });
        return server["status"]["stopNoticeAt"]
            .is_null()
            .then(|| _ = Lab::write("PATCH", &format!("{path}/status"), &told));
    }
    let phase = if server["spec"]["desiredState"] != "Running" {
        if is_wanted_down {
            Lab::write("PATCH", &own, &json!({ "spec": { "replicas": 0 } }));
        }
        json!(if is_up { "Stopping" } else { "Stopped" })
    } else if is_locked && !is_up {
        server["status"]["phase"].clone()
    } else {
        let wanted = stateful_set_of(&server, pod);
        let changeable = json!({ "spec": { "replicas": 1, "template": wanted["spec"]["template"] } });
        match set {
            None => Lab::write("POST", &sets, &wanted),
            Some(set) => set["spec"]["replicas"] == 0 && Lab::write("PATCH", &own, &changeable),
        };
        json!(if is_ready { "Running" } else { "Starting" })
    };
    let mut status = json!({ "phase": phase, "ready": phase == "Running", "observedGeneration": server["metadata"]["generation"] });
    (server["status"] != status).then(|| {
        status["stopNoticeAt"] = Value::Null;
        Lab::write("PATCH", &format!("{path}/status"), &json!({ "status": status }));
    })
}

fn stateful_set_of(server: &Value, pod: &Value) -> Value {
    let labels = json!({ SERVER: "survival", "felis.lolicon.best/managed-by": "felis-operator", "felis.lolicon.best/component": "server" });
    let owner = json!({ "apiVersion": server["apiVersion"], "kind": server["kind"], "name": "survival", "uid": server["metadata"]["uid"], "controller": true });
    let mut spec =
        json!({ "replicas": 1, "selector": { "matchLabels": { SERVER: "survival" } }, "template": pod });
    spec["template"]["metadata"]["labels"] = labels.clone();
    spec["template"]["spec"]["nodeSelector"] =
        json!({ format!("{NODE}/identity"): server["spec"]["nodeName"] });
    let volumes = &mut spec["template"]["spec"]["volumes"];
    match server["spec"]["storage"].get("claimName") {
        Some(claim) => volumes[1]["persistentVolumeClaim"]["claimName"] = claim.clone(),
        None => {
            volumes.as_array_mut().unwrap().pop();
            spec["volumeClaimTemplates"] =
                json!([{ "metadata": { "name": "world" }, "spec": Space::claim("", "")["spec"] }]);
        }
    }
    json!({ "metadata": { "name": "survival", "labels": labels, "ownerReferences": [owner] }, "spec": spec })
}

//! Fills the API server with objects that no machine stands behind.

use std::cell::Cell;
use std::ops::Range;

use futures::{StreamExt, stream};
use serde_json::{Value, json};

const THEN: &str = "2026-01-01T00:00:00Z";

pub struct Crowd {
    runtime: tokio::runtime::Runtime,
    client: kube::Client,
    changes: Cell<u32>,
}

impl Crowd {
    pub fn new() -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let client = runtime.block_on(kube::Client::try_default()).unwrap();
        Self { runtime, client, changes: Cell::new(0) }
    }

    /// Each namespace brings 10 nodes, 10 StatefulSets of 10 pods, and 20 finished moves with their kept copies.
    pub fn add(&self, namespaces: Range<usize>) {
        self.runtime
            .block_on(stream::iter(namespaces).for_each_concurrent(8, |index| self.add_namespace(index)));
    }

    /// Changes the first node, and returns the text that shows this change and no other.
    pub fn change(&self) -> String {
        let key = self.next_mark();
        let patch = json!({ "spec": { "taints": [{ "key": key, "effect": "PreferNoSchedule" }] } });
        self.runtime.block_on(self.send("PATCH", format!("/api/v1/nodes/{}", node_name(0)), patch));
        key
    }

    /// Each with the path of its list.
    pub fn add_objects(&self, objects: impl IntoIterator<Item = (String, Value)>) {
        let add = async |(path, object): (String, Value)| drop(self.create(&path, object).await);
        self.runtime.block_on(stream::iter(objects).for_each_concurrent(8, add));
    }

    /// Changes a node, a pod, a volume or a move, by turns.
    pub fn change_any(&self, turn: usize) {
        match turn % 4 {
            0 => drop(self.change()),
            1 => self.label("/api/v1/namespaces/team-01/pods/db0-0"),
            2 => self.label("/api/v1/persistentvolumes/team-02-db0-0"),
            _ => self.label("/apis/drover.internal/v1/namespaces/team-03/migrations/db0-0"),
        }
    }

    /// The costliest change: any volume may have another home after it.
    pub fn relabel_node(&self) {
        self.label(&format!("/api/v1/nodes/{}", node_name(0)));
    }

    fn label(&self, path: &str) {
        let patch = json!({ "metadata": { "labels": { "mark": self.next_mark() } } });
        self.runtime.block_on(self.send("PATCH", path.into(), patch));
    }

    fn next_mark(&self) -> String {
        format!("change-{:06}", self.changes.replace(self.changes.get() + 1))
    }

    /// Finished moves, each named after its source volume.
    pub fn add_records(&self, namespace: &str, names: impl IntoIterator<Item = String>) {
        let path = &format!("/apis/drover.internal/v1/namespaces/{namespace}/migrations");
        let add = async |name: String| {
            let mut record = migration(&name, "a", "b", json!({ "claim": "data", "sourceVolume": name }));
            record["status"]["progress"] = json!({});
            self.create_with_status(path, record).await;
        };
        self.runtime.block_on(stream::iter(names).for_each_concurrent(8, &add));
    }

    async fn add_namespace(&self, index: usize) {
        let space = format!("team-{index:02}");
        let within = |group: &str, plural: &str| format!("/{group}/namespaces/{space}/{plural}");
        let node_name = |number: usize| node_name(index * 10 + number % 10);
        self.create("/api/v1/namespaces", json!({ "metadata": { "name": space } })).await;
        self.create(&within("api/v1", "serviceaccounts"), json!({ "metadata": { "name": "default" } })).await;
        for set in 0..10 {
            self.create("/api/v1/nodes", node(&node_name(set))).await;
            let owner =
                self.create(&within("apis/apps/v1", "statefulsets"), stateful_set(&format!("db{set}"))).await;
            for ordinal in 0..10 {
                let (name, home) = (format!("db{set}-{ordinal}"), node_name(ordinal));
                let (claim_name, volume_name) = (format!("data-{name}"), format!("{space}-{name}"));
                self.create("/api/v1/persistentvolumes", volume(&volume_name, &home, &space, &claim_name))
                    .await;
                let claim = json!({ "metadata": { "name": claim_name }, "spec": claim(Some(&volume_name)) });
                self.create(&within("api/v1", "persistentvolumeclaims"), claim).await;
                self.create_with_status(&within("api/v1", "pods"), pod(&name, &home, &owner)).await;
                if ordinal < 2 {
                    let (kept, source) = (format!("{volume_name}-old"), node_name(ordinal + 1));
                    let copy = kept_copy(&kept, &source, &format!("{space}/{claim_name}"), &name);
                    self.create("/api/v1/persistentvolumes", copy).await;
                    let moved =
                        json!({ "claim": claim_name, "sourceVolume": kept, "targetVolume": volume_name });
                    self.create_with_status(
                        &within("apis/drover.internal/v1", "migrations"),
                        migration(&name, &source, &home, moved),
                    )
                    .await;
                }
            }
        }
    }

    async fn create(&self, path: &str, object: Value) -> Value {
        self.send("POST", path.into(), object).await
    }

    async fn create_with_status(&self, path: &str, mut object: Value) {
        let status = object.as_object_mut().unwrap().remove("status");
        let name = crate::kit::text(&self.create(path, object).await["metadata"]["name"]);
        self.send("PATCH", format!("{path}/{name}/status"), json!({ "status": status })).await;
    }

    async fn send(&self, method: &str, path: String, body: Value) -> Value {
        let media = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder().method(method).uri(&path).header("content-type", media);
        let sent = self.client.request(request.body(body.to_string().into_bytes()).unwrap()).await;
        sent.unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }
}

fn node_name(number: usize) -> String {
    format!("node-{number:03}")
}

fn node(name: &str) -> Value {
    json!({
        "metadata": { "name": name, "labels": { "kubernetes.io/hostname": name, "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux" } },
        "status": {
            "conditions": [{ "type": "Ready", "status": "True" }],
            "capacity": { "cpu": "8", "memory": "32Gi", "pods": "110" },
            "nodeInfo": { "architecture": "amd64", "kubeletVersion": "v1.34.3" },
        },
    })
}

fn claim(volume: Option<&str>) -> Value {
    json!({
        "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } },
        "storageClassName": "local-path", "volumeName": volume,
    })
}

fn volume(name: &str, node: &str, namespace: &str, claim: &str) -> Value {
    let host = json!({ "key": "kubernetes.io/hostname", "operator": "In", "values": [node] });
    json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": name },
        "spec": {
            "accessModes": ["ReadWriteOnce"], "capacity": { "storage": "1Gi" }, "storageClassName": "local-path",
            "claimRef": { "namespace": namespace, "name": claim },
            "local": { "path": format!("/var/lib/rancher/k3s/storage/{name}") },
            "nodeAffinity": { "required": { "nodeSelectorTerms": [{ "matchExpressions": [host] }] } },
        },
    })
}

/// `claim` is `NAMESPACE/NAME`.
pub fn kept_copy(name: &str, node: &str, claim: &str, migration: &str) -> Value {
    let mut copy = volume(name, node, "drover-system", &format!("kept-{name}"));
    copy["metadata"]["labels"] = json!({ "drover.internal/kept": "true" });
    copy["metadata"]["annotations"] = json!({
        "drover.internal/kept-claim": claim, "drover.internal/kept-by": migration,
        "drover.internal/kept-at": THEN, "drover.internal/size-bytes": "1073741824",
    });
    copy
}

fn containers() -> Value {
    json!([{
        "name": "db", "image": "busybox:1.37", "resources": { "requests": { "cpu": "100m", "memory": "64Mi" } },
        "volumeMounts": [{ "name": "data", "mountPath": "/data" }],
    }])
}

fn stateful_set(name: &str) -> Value {
    json!({
        "metadata": { "name": name },
        "spec": {
            "replicas": 10, "selector": { "matchLabels": { "app": name } },
            "template": { "metadata": { "labels": { "app": name } }, "spec": { "containers": containers() } },
            "volumeClaimTemplates": [{ "metadata": { "name": "data" }, "spec": claim(None) }],
        },
    })
}

fn pod(name: &str, node: &str, set: &Value) -> Value {
    let set = &set["metadata"];
    let owner = json!({ "apiVersion": "apps/v1", "kind": "StatefulSet", "name": set["name"], "uid": set["uid"], "controller": true });
    let running = json!({
        "name": "db", "image": "busybox:1.37", "imageID": "", "ready": true, "restartCount": 0, "state": { "running": { "startedAt": THEN } },
    });
    json!({
        "metadata": { "name": name, "labels": { "app": set["name"] }, "ownerReferences": [owner] },
        "spec": {
            "nodeName": node, "containers": containers(),
            "volumes": [{ "name": "data", "persistentVolumeClaim": { "claimName": format!("data-{name}") } }],
        },
        "status": { "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }], "containerStatuses": [running] },
    })
}

fn migration(pod: &str, source: &str, target: &str, volume: Value) -> Value {
    let phases = ["Preparing", "Copying", "Stopping", "Finishing", "Switching", "Starting", "Succeeded"];
    let samples =
        Vec::from_iter((0..60).map(|second| json!({ "seconds": second, "bytesPerSecond": 100 << 20 })));
    json!({
        "apiVersion": "drover.internal/v1", "kind": "Migration", "metadata": { "name": pod },
        "spec": { "workload": { "kind": "Pod", "name": pod }, "targetNode": target },
        "status": {
            "phase": "Succeeded", "message": "Moved.", "attempt": 1, "sourceNode": source, "trueCopy": "Target", "cleanup": "Done",
            "volumes": [volume], "downtimeSeconds": 1.5, "timeline": phases.map(|phase| json!({ "phase": phase, "at": THEN })),
            "progress": { "bytesDone": 1 << 30, "bytesTotal": 1 << 30, "throughput": samples },
        },
    })
}

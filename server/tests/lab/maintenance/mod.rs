//! Drains, returns, retirements and bulk discards.

mod discards;
mod drains;
mod retiring;

use serde_json::{Value, json};

use crate::kit::*;

/// A worker of the test's own, so that no other test's volumes are on it. It is removed afterwards.
struct Worker<'a> {
    lab: &'a Lab,
    name: &'static str,
}

impl<'a> Worker<'a> {
    fn join(lab: &'a Lab, name: &'static str) -> Self {
        let token = text(&drover(&format!("nodes invite {name} -o json")).json()["token"]);
        lab.run(&format!("join {name} --token {token} --no-taint"));
        eventually("the node join", || lab.find(&format!("/api/v1/nodes/{name}")).is_some());
        lab.await_node(name);
        Self { lab, name }
    }

    fn find(&self) -> Option<Value> {
        self.lab.find(&format!("/api/v1/nodes/{}", self.name))
    }

    /// Runs `drover nodes VERB NAME FLAGS`.
    fn drover(&self, verb: &str, flags: &str) -> Outcome {
        drover(&format!("nodes {verb} {} {flags}", self.name))
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.lab.attempt(&["stop", self.name], "");
        self.lab.attempt(&["kubectl", "delete", "node", self.name], "");
        let notes = ["kubectl", "delete", "configmaps,secrets", "-A", "-l", "drover.internal/admission"];
        self.lab.attempt(&notes, "");
    }
}

/// A Deployment with no claim, whose pod goes to `node` if that takes pods.
fn stateless(name: &str, node: &str, volumes: Value) -> Value {
    let is_node = json!({ "key": "kubernetes.io/hostname", "operator": "In", "values": [node] });
    let preference = json!([{ "weight": 100, "preference": { "matchExpressions": [is_node] } }]);
    deployment(json!({
        "metadata": { "labels": { "app": name } },
        "spec": {
            "containers": [{ "name": "main", "image": "busybox:1.37", "command": ["sleep", "9999"] }],
            "affinity": { "nodeAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": preference } },
            "terminationGracePeriodSeconds": 1,
            "volumes": volumes,
        },
    }))
}

/// A pod with no controller.
fn bare(node: &str) -> Value {
    let mut spec = stateless("bare", node, json!([]))["spec"]["template"]["spec"].take();
    spec["nodeName"] = json!(node);
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "bare" }, "spec": spec })
}

/// The node of the running pod whose name begins so.
fn node_of(space: &Space, name: &str) -> String {
    await_some(&format!("{name} run"), || {
        let runs = |pod: &Value| {
            text(&pod["metadata"]["name"]).starts_with(name)
                && pod["status"]["phase"] == "Running"
                && pod["metadata"]["deletionTimestamp"].is_null()
        };
        space.pods().into_iter().find(runs).map(|pod| text(&pod["spec"]["nodeName"]))
    })
}

/// The log's sentences that have `word`, the oldest first.
fn activity(api: &Api, word: &str) -> Vec<String> {
    let entries = items(&api.get("activity"));
    entries.iter().rev().map(|entry| text(&entry["what"])).filter(|what| what.contains(word)).collect()
}

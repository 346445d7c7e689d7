//! Node admission, with real joins.

mod checks;
mod decisions;
mod gate;
mod invitations;

use serde_json::{Value, json};

use crate::kit::*;

const NEW: &str = "worker-3";
const LABEL: &str = "drover.node-restriction.kubernetes.io";
const QUARANTINE: &str = "drover.internal/unapproved";
const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";

fn has_no_gate(lab: &Lab) -> bool {
    lab.list(POLICIES).iter().all(|policy| policy["metadata"]["name"] == "drover-requests")
}

/// The whole lab, which is put back as it was: no gate, no new node, and no decisions on the others.
struct Scene {
    lab: Lab,
}

impl Scene {
    fn new() -> Self {
        Self { lab: Lab::alone() }
    }

    fn gated() -> Self {
        let scene = Self::new();
        drover("nodes gate on").ok();
        scene
    }

    fn join(&self, token: &str, flags: &[&str]) -> Outcome {
        self.lab.attempt(&[&["join", NEW, "--token", token], flags].concat(), "")
    }

    fn node(&self, name: &str) -> Value {
        self.lab.get(&format!("/api/v1/nodes/{name}"))
    }

    fn taints(&self, name: &str) -> Vec<String> {
        items(&self.node(name)["spec"]["taints"]).iter().map(|taint| text(&taint["key"])).collect()
    }

    fn tokens(&self) -> Vec<Value> {
        self.lab
            .list("/api/v1/namespaces/kube-system/secrets?fieldSelector=type=bootstrap.kubernetes.io/token")
    }

    /// The names of all that the checks have made and not removed.
    fn probes(&self) -> Vec<String> {
        let labelled = ["pods", "services", "persistentvolumeclaims"]
            .map(|kind| self.lab.list(&format!("/api/v1/{kind}?labelSelector=drover.internal/check")));
        let mut volumes = self.lab.list("/api/v1/persistentvolumes");
        volumes.retain(|it| {
            it["spec"]["claimRef"]["name"].as_str().is_some_and(|name| name.starts_with("check-"))
        });
        labelled.concat().iter().chain(&volumes).map(|object| text(&object["metadata"]["name"])).collect()
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        let attempt = |line: &str| self.lab.attempt(&Vec::from_iter(line.split(' ')), "");
        attempt(&format!("stop {NEW}"));
        attempt(&format!("kubectl delete node {NEW}"));
        drover("nodes gate off");
        let labels = ["role", "identity", "approved"].map(|name| format!("{LABEL}/{name}-")).join(" ");
        attempt(&format!("kubectl label nodes --all {labels} node-role.kubernetes.io/worker-"));
        attempt("kubectl annotate nodes --all drover.internal/decisions-");
        attempt(&format!(
            r#"kubectl patch node {SOURCE} {TARGET} -p {{"spec":{{"taints":[],"unschedulable":false}}}}"#
        ));
        attempt("kubectl delete configmaps,secrets -A -l drover.internal/admission --wait=false");
    }
}

fn invite(arguments: &str) -> String {
    text(&drover(&format!("nodes invite {NEW} {arguments} -o json")).json()["token"])
}

/// The node as Drover shows it.
fn shown(name: &str) -> Value {
    drover(&format!("nodes show {name} -o json")).json()
}

fn last_decision(name: &str) -> Value {
    items(&shown(name)["decisions"]).pop().unwrap_or_default()
}

/// `spec` says where it goes.
fn pod(name: &str, mut spec: Value) -> Value {
    spec["containers"] = json!([{ "name": "main", "image": "busybox:1.37", "command": ["sleep", "999"] }]);
    spec["terminationGracePeriodSeconds"] = json!(0);
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name }, "spec": spec })
}

fn try_pinned_pod(space: &Space, node: &str) -> Outcome {
    space.try_apply(&["--dry-run=server"], &[&pod("pinned", json!({ "nodeName": node }))])
}

fn await_running(space: &Space, pod: &str) -> String {
    await_some(&format!("{pod} run"), || {
        let pod = space.get(&format!("pods/{pod}"));
        (pod["status"]["phase"] == "Running").then(|| text(&pod["spec"]["nodeName"]))
    })
}

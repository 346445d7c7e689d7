//! Standbys: keeping one, failing over to it, and moving to it.

mod failover;
mod keeping;
mod moves;
mod proof;

use drover_model::Timestamp;
use serde_json::Value;

use crate::kit::*;

/// The standby of `sts/db`, or of another workload.
struct Standby<'a> {
    space: &'a Space<'a>,
    workload: &'a str,
}

impl<'a> Standby<'a> {
    /// Returns once it has a round on the target.
    #[track_caller]
    fn keep(space: &'a Space<'a>, workload: &'a str, flags: &str) -> Self {
        space.drover(&format!("standby create {workload} --on {TARGET} --wait {flags}")).ok();
        Self { space, workload }
    }

    #[track_caller]
    fn show(&self) -> Value {
        self.space.drover(&format!("standby show {} -o json", self.workload)).json()
    }

    /// Waits for a round on `node` that has every write up to now.
    #[track_caller]
    fn await_round_on(&self, node: &str) -> Value {
        let now = Timestamp::now();
        await_some(&format!("a new round on {node}"), || {
            let shown = self.show();
            let is_new = shown["lastRound"].get("moment").is_some_and(|moment| time(moment) > now);
            (is_new && shown["node"] == node && shown["phase"] == "Ready").then_some(shown)
        })
    }

    /// Deletes it, and waits until none of its pods and claims is left.
    #[track_caller]
    fn delete(&self, flags: &str) {
        let lab = self.space.lab;
        let all = lab.list(&format!("/apis/drover.internal/v1/namespaces/{}/standbys", self.space.name));
        let selector =
            format!("labelSelector=drover.internal/migration-uid={}", text(&all[0]["metadata"]["uid"]));
        self.space.drover(&format!("standby delete {} --wait {flags}", self.workload)).ok();
        for kind in ["pods", "persistentvolumeclaims", "secrets"] {
            eventually(kind, || {
                lab.list(&format!("/api/v1/namespaces/drover-system/{kind}?{selector}")).is_empty()
            });
        }
    }
}

fn time(value: &Value) -> Timestamp {
    text(value).parse().unwrap()
}

/// A Deployment whose writer appends each line to two claims.
fn start_with_two_claims<'a>(space: &'a Space<'a>) -> [App<'a>; 2] {
    let [one, two] = ["one", "two"].map(|name| Space::claim(name, SOURCE));
    space.apply(&[&one, &two, &deployment(template(space, "web", &["one", "two"]))]);
    ["one", "two"].map(|claim| App::running(space, "web", claim))
}

/// Undoes what a recovery has done to a node that is back.
fn readmit(lab: &Lab, node: &str) {
    lab.await_node(node);
    eventually("the approval", || drover(&format!("nodes approve {node}")).code == Some(0));
    let labels =
        ["role", "identity", "approved"].map(|it| format!("drover.node-restriction.kubernetes.io/{it}-"));
    lab.kubectl(&format!("label node {node} {}", labels.join(" ")));
    eventually("no taint", || items(&lab.get(&format!("/api/v1/nodes/{node}"))["spec"]["taints"]).is_empty());
}

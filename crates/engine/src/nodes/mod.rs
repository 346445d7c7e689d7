//! Admitting nodes.

mod cordon;

use drover_model::{
    Key, Problem, Reason, Timestamp, names,
    view::{self, NodeView},
};
use k8s_openapi::api::core::v1::Node;
use serde_json::json;

use crate::{Engine, Result, index::Indexed};

/// A kubelet's heartbeat can change the node between reading and writing it.
const TRIES: usize = 5;

impl Engine {
    /// Sets the protected labels and lifts the quarantine in one write. With a `uid`, only for that Node object.
    pub async fn approve(&self, name: &str, uid: Option<&str>, by: &str) -> Result<NodeView> {
        let known = self.read(|cluster| cluster.node(name).map(|node| node.meta.uid.clone()))?;
        let mut outcome = self.try_approve(name, uid.unwrap_or(&known), by).await;
        for _ in 1..TRIES {
            if outcome.as_ref().is_err_and(|problem| problem.reason == Reason::Conflict) {
                outcome = self.try_approve(name, uid.unwrap_or(&known), by).await;
            }
        }
        outcome
    }

    async fn try_approve(&self, name: &str, uid: &str, by: &str) -> Result<NodeView> {
        let object = self.get::<Node>(&Key::new("", name)).await?;
        let node = object.fact();
        if node.meta.uid != uid {
            let message = format!("{name} has been removed and has joined again since it was shown.");
            return Err(Problem::new(
                Reason::Interference,
                message,
                "Look at the new node before approving it.",
            ));
        }
        let mut taints = object.spec.and_then(|spec| spec.taints).unwrap_or_default();
        taints.retain(|taint| taint.key != names::QUARANTINE_TAINT);
        let role = if node.is_control_plane() { "control-plane" } else { "worker" };
        let labels =
            json!({ names::ROLE_LABEL: role, names::IDENTITY_LABEL: name, names::APPROVED_LABEL: "true" });
        let annotations =
            json!({ "drover.internal/approved-by": by, "drover.internal/approved-at": Timestamp::now() });
        let patch = json!({ "metadata": { "labels": labels, "annotations": annotations }, "spec": { "taints": taints } });
        let approved = self.patch::<Node>(&node.meta.version(), patch).await?.fact();
        self.record(by, "", format!("Approved {name}.")).await;
        Ok(self.read(|cluster| view::node(cluster, &approved)))
    }
}

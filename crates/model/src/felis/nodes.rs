//! What Felis's labels and taint say of a node.

use serde::{Deserialize, Serialize};

use super::server::is_game;
use crate::{
    Cluster, Problem, Reason,
    cluster::{Node, PodShape},
    names,
};

const ROLE_LABEL: &str = "felis.node-restriction.kubernetes.io/role";

const IDENTITY_LABEL: &str = "felis.node-restriction.kubernetes.io/identity";
const APPROVED_LABEL: &str = "felis.node-restriction.kubernetes.io/approved";
const QUARANTINE_TAINT: &str = "felis.lolicon.best/unapproved";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    /// `controller`, `worker`, or empty.
    pub role: String,
    pub identity: String,
    pub approved: bool,
    /// It has Felis's quarantine taint.
    pub quarantined: bool,
    /// What `felis node approve` has yet to do. Drover does none of it.
    pub remaining_steps: Vec<String>,
}

/// Returns `None` if the cluster shows no sign of Felis.
pub fn standing(cluster: &Cluster, node: &Node) -> Option<Standing> {
    let label = |key| node.meta.label(key).unwrap_or_default();
    let quarantined = node.taints.iter().any(|taint| taint.key == QUARANTINE_TAINT);
    let is_marked =
        quarantined || [ROLE_LABEL, IDENTITY_LABEL, APPROVED_LABEL].iter().any(|key| !label(key).is_empty());
    let steps = [
        "install and check the host firewall",
        "add the node's addresses to Felis's three network policies",
        "run its reachability probes",
        "set its three labels and lift its taint",
    ];
    (is_marked || !cluster.managed.0.is_empty()).then(|| Standing {
        role: label(ROLE_LABEL).into(),
        identity: label(IDENTITY_LABEL).into(),
        approved: label(APPROVED_LABEL) == "true",
        quarantined,
        remaining_steps: if quarantined || why_not_admitted(node).is_some() {
            steps.map(Into::into).into()
        } else {
            vec![]
        },
    })
}

impl Standing {
    /// A few words for a table.
    pub fn summary(&self) -> String {
        let role = if self.role.is_empty() { "no role" } else { &self.role };
        match (self.quarantined, self.remaining_steps.is_empty()) {
            (true, _) => format!("{role}, quarantined"),
            (false, false) => format!("{role}, not approved"),
            (false, true) if self.approved => format!("{role}, approved"),
            (false, true) => role.into(),
        }
    }

    /// What is left after Drover's own approval.
    pub fn advice(&self, node: &str) -> Option<String> {
        let steps = self.remaining_steps.join("; ");
        (!steps.is_empty()).then(|| {
            format!(
                "Felis has not approved this node, and Drover does none of that. Run {} to {steps}.",
                approval(node)
            )
        })
    }
}

pub(super) fn is_controller(node: &Node) -> bool {
    node.meta.label(ROLE_LABEL) == Some("controller")
}

/// The result ends a sentence about the node. Another rule reports a node that is offline.
pub(super) fn why_not_admitted(node: &Node) -> Option<&'static str> {
    let is_approved =
        node.meta.label(ROLE_LABEL) == Some("worker") && node.meta.label(APPROVED_LABEL) == Some("true");
    match node.meta.label(IDENTITY_LABEL) {
        _ if node.meta.is_deleting() => Some("is being deleted"),
        _ if !is_controller(node) && !is_approved => {
            Some("is neither Felis's controller nor a worker that Felis has approved")
        }
        identity if identity != Some(&node.meta.name) => {
            Some("does not have its own name as its Felis identity")
        }
        _ => None,
    }
}

pub(super) fn not_admitted(node: &Node, role: &str, cause: &str) -> Problem {
    let message = format!("The {role} node {} {cause}.", node.meta.name);
    Problem::new(Reason::NotAdmitted, message, format!("Approve it with {}.", approval(&node.meta.name)))
}

/// Only the admin knows how the controller reaches the node, and which image Felis runs.
fn approval(node: &str) -> String {
    format!("`felis node approve --name {node} --ssh-target SSH_ALIAS --image FELIS_IMAGE`")
}

/// A game pod tolerates no taint, which nothing else can tell while the server has no pod.
pub(super) fn target_problem(node: &Node) -> Option<Problem> {
    let is_told_elsewhere =
        |key: &str| key.starts_with("node.kubernetes.io/") || key == names::QUARANTINE_TAINT;
    let taint =
        node.taints.iter().find(|taint| taint.repels() && !is_told_elsewhere(&taint.key)).map(|taint| {
            let message =
                format!("{} has the taint {taint}, which no Felis server tolerates.", node.meta.name);
            Problem::new(Reason::Taint, message, "Choose another node.")
        });
    why_not_admitted(node).map(|cause| not_admitted(node, "target", cause)).or(taint)
}

/// The operator writes a game pod's node selector anew at each start, so it ties the pod to nothing.
pub fn unpin(shape: &mut PodShape) {
    if is_game(&shape.labels) {
        shape.node_selector.0.retain(|requirement| requirement.key != IDENTITY_LABEL);
    }
}

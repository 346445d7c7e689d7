//! A dead node: an admin's word that it is off, and keeping it out of service until it is back.

use serde_json::{Value, json};

use crate::{
    Cluster, Migration, Problem, Reason,
    admission::{Action, Decision, decision},
    cluster::{Labels, Node},
    names, units,
};

/// Kubernetes removes the pods of a node with this taint without waiting for its kubelet.
pub const OUT_OF_SERVICE_TAINT: &str = "node.kubernetes.io/out-of-service";

const MOST_UNNOTICED_SECONDS: f64 = 600.0;

/// What an admin's confirmation says. It names one outage, and so lapses when the node is heard from.
pub fn confirmation(node: &Node) -> Option<String> {
    (!node.ready).then(|| node.offline_since.unwrap_or(node.meta.creation_timestamp).to_string())
}

/// Kubernetes marks a node offline up to a minute after its last heartbeat, which bears the node's own clock.
pub fn down_since(node: &Node) -> Option<jiff::Timestamp> {
    let noticed = node.offline_since?;
    let heard = node.meta.annotation(names::LAST_HEARD).and_then(|at| at.parse().ok());
    Some(
        heard
            .filter(|at| (0.0..MOST_UNNOTICED_SECONDS).contains(&units::seconds_between(*at, noticed)))
            .unwrap_or(noticed),
    )
}

/// Why the node's workloads may not be recovered now. Removing a node from the cluster confirms it too.
pub fn objection(cluster: &Cluster, name: &str) -> Option<Problem> {
    let node = cluster.nodes.named(name)?;
    let Some(wanted) = confirmation(node) else {
        let message = format!("{name} is online, and its data may be newer than the archive.");
        return Some(Problem::new(
            Reason::SourceReturned,
            message,
            "Move the workload, which loses nothing.",
        ));
    };
    (node.meta.annotation(names::CONFIRMED_OFF) != Some(&wanted)).then(|| unconfirmed(name))
}

pub fn online(node: &str) -> Problem {
    let remedy = format!("Move its workloads with `drover nodes drain {node}`, which loses nothing.");
    Problem::new(Reason::SourceReturned, format!("{node} is online."), remedy)
}

pub fn unconfirmed(node: &str) -> Problem {
    Problem::new(
        Reason::Unconfirmed,
        format!("{node} is offline, and nobody has confirmed that it is really off."),
        "Make sure that it is, then recover from the Overview, or repeat `drover archive restore` with --yes.",
    )
}

/// The command that repeats a failed recovery would, with the node back, undo writes that are no longer lost.
pub fn needless(failed: &Migration) -> Problem {
    let name = &failed.meta.name;
    Problem::new(
        Reason::SourceReturned,
        format!(
            "The workload's node has come back since {name} failed, with data that is newer than the archive."
        ),
        format!(
            "Nothing has to be recovered. To go back to an archive all the same, first run `drover migrations cancel {name}`."
        ),
    )
}

pub fn is_out_of_service(node: &Node) -> bool {
    node.taints.iter().any(|taint| taint.key == OUT_OF_SERVICE_TAINT) && node.has_quarantine_taint()
}

/// A merge patch that also quarantines it, so that it needs approval again. `taints` are as the API gave them.
pub fn taking_out(node: &Node, taints: &[Value], by: &str, now: jiff::Timestamp) -> Value {
    let mut taints = taints.to_vec();
    let is_ours = taints.iter().all(|taint| taint["key"] != OUT_OF_SERVICE_TAINT);
    taints.extend(
        is_ours
            .then(|| json!({ "key": OUT_OF_SERVICE_TAINT, "value": "nodeshutdown", "effect": "NoExecute" })),
    );
    let mut patch = match node.is_control_plane() {
        true => decision::quarantine(node, &taints),
        false => Decision::new(Action::Revoked, by, now).patch(node, &taints, &Labels::new()),
    };
    if is_ours {
        patch["metadata"]["annotations"][names::OUT_OF_SERVICE] = json!(now);
    }
    patch
}

/// Whether it is back, and still has Drover's taint, which would evict the pods that check it.
pub fn has_returned(node: &Node) -> bool {
    node.ready && node.meta.annotation(names::OUT_OF_SERVICE).is_some()
}

/// A merge patch that leaves only the quarantine.
pub fn readmitting(taints: &[Value]) -> Value {
    let taints = Vec::from_iter(taints.iter().filter(|taint| taint["key"] != OUT_OF_SERVICE_TAINT));
    let annotations =
        json!({ names::OUT_OF_SERVICE: null, names::CONFIRMED_OFF: null, names::LAST_HEARD: null });
    json!({ "metadata": { "annotations": annotations }, "spec": { "taints": taints } })
}

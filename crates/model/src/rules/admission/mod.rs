//! Which machines may join, and which may run pods.

pub mod checks;
pub mod chores;
pub mod decision;
pub mod gate;
pub mod invitation;
pub mod join;
pub mod policy;
pub mod verdicts;

pub use checks::{Check, CheckKind, CheckState, Report};
pub use decision::{Action, Decision};
pub use gate::{Exemption, GateView};
pub use invitation::{Invitation, Invite, InviteRequest};
use jiff::Timestamp;
pub use policy::{Gate, Rejection};
use serde::{Deserialize, Serialize};

use crate::cluster::{Meta, Node};
use crate::{Cluster, Key, Problem, names};

/// On everything that admission keeps in the cluster: what it is.
pub const RECORD_LABEL: &str = "drover.internal/admission";
/// This annotation has the object's content as JSON, so Drover watches only metadata, and never a token.
pub const RECORD: &str = "drover.internal/record";

/// The labels of a k3s server. One that runs only etcd has only the last.
const SERVER_ROLES: [&str; 3] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/etcd",
];

pub fn record<T: serde::de::DeserializeOwned>(meta: &Meta) -> Option<T> {
    serde_json::from_str(meta.annotation(RECORD)?).ok()
}

/// Everything about admission that is not about one present node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct AdmissionView {
    pub gate: GateView,
    /// The invitations that can still be used, soonest to expire first.
    pub invitations: Vec<Invitation>,
    pub rejections: Vec<Rejection>,
    /// Why the rest may be incomplete.
    pub problem: Option<Problem>,
}

pub fn view(cluster: &Cluster, now: Timestamp) -> AdmissionView {
    let mut invitations: Vec<_> = invitation::all(cluster).filter(|it| it.is_open(cluster, now)).collect();
    invitations.sort_by_key(|invitation| invitation.expires_at);
    AdmissionView {
        gate: gate::view(cluster),
        invitations,
        rejections: gate::rejections(cluster),
        problem: cluster.admission.unreadable.values().next().cloned(),
    }
}

/// A pod that lives on a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Resident {
    pub pod: Key,
    /// The kind of its controller.
    pub owner: Option<String>,
    /// A drain moves these, and leaves the others.
    pub has_local_data: bool,
}

/// Leaves out Drover's helpers, and pods that have finished.
pub fn residents(cluster: &Cluster, node: &str) -> Vec<Resident> {
    let here = cluster.pods.all().filter(|pod| pod.is_on(node) && !pod.finished);
    here.filter(|pod| pod.meta.namespace != names::NAMESPACE || pod.meta.label(names::TASK_LABEL).is_none())
        .map(|pod| {
            let claims =
                pod.shape.claims.iter().filter_map(|name| cluster.claims.get(&pod.meta.namespace, name));
            let mut volumes = claims.filter_map(|claim| cluster.volume_of(claim));
            Resident {
                pod: pod.meta.key(),
                owner: pod.owner.as_ref().map(|owner| owner.kind.clone()),
                has_local_data: volumes.any(|volume| cluster.home_of(volume) == Some(node)),
            }
        })
        .collect()
}

/// Whether this very Node object was let in. A kubelet can set none of these labels, and they go with the
/// object. The gate's policies ask the same in CEL.
pub fn is_approved(node: &Node) -> bool {
    let label = |key| node.meta.label(key);
    let has_role = match label(names::ROLE_LABEL) {
        // This holds even if the node claims to be a server, since that claim would otherwise undo a revocation.
        Some(decision::WORKER) => label(names::APPROVED_LABEL) == Some("true"),
        _ => node.is_control_plane(),
    };
    label(names::IDENTITY_LABEL) == Some(&node.meta.name) && has_role
}

/// Whether it is a server without an API server.
pub fn runs_only_etcd(node: &Node) -> bool {
    SERVER_ROLES.map(|role| node.meta.label(role).is_some()) == [false, false, true]
}

/// Whether this very Node object was once let in, and is no longer.
pub(crate) fn is_revoked(cluster: &Cluster, node: &Node) -> bool {
    let was_approved = node.meta.label(names::IDENTITY_LABEL) == Some(&node.meta.name);
    was_approved && !is_approved(node) && is_waiting(cluster, node)
}

/// Whether it is quarantined, by its taint or by the gate.
pub fn is_waiting(cluster: &Cluster, node: &Node) -> bool {
    node.has_quarantine_taint() || gate::current(cluster).is_some() && !is_approved(node)
}

/// Whether a node that was taken out of service is back, and still has Drover's taint, which would evict the pods that check it.
pub fn has_returned(node: &Node) -> bool {
    node.ready && node.meta.annotation(names::OUT_OF_SERVICE).is_some()
}

/// Whether it is online and may run pods.
pub fn is_admitted(cluster: &Cluster, node: &Node) -> bool {
    node.ready && !node.meta.is_deleting() && !is_waiting(cluster, node)
}

#[cfg(test)]
pub(crate) mod testing {
    use super::*;
    use crate::cluster::Table;

    pub(crate) fn at(seconds: f64) -> Timestamp {
        crate::units::after(Timestamp::UNIX_EPOCH, seconds)
    }

    pub(crate) fn node(name: &str, labels: &[(&str, &str)]) -> Node {
        let labels = labels.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        let meta = Meta { name: name.into(), uid: format!("uid-{name}"), labels, ..Meta::default() };
        Node { meta, ready: true, ..Node::default() }
    }

    /// Adds an object with this record.
    pub(crate) fn keep(table: &mut Table<Meta>, namespace: &str, name: &str, record: &impl Serialize) {
        let annotations = [(RECORD.into(), serde_json::to_string(record).unwrap())].into();
        let meta = Meta { name: name.into(), namespace: namespace.into(), annotations, ..Meta::default() };
        table.0.insert(meta.key(), meta);
    }

    pub(crate) fn cluster(nodes: &[&Node], gate_is_on: bool) -> Cluster {
        let mut cluster = Cluster::default();
        cluster.nodes.0.extend(nodes.iter().map(|&node| (node.meta.key(), node.clone())));
        if gate_is_on {
            keep(&mut cluster.admission.policies, "", policy::PODS, &Gate::default());
        }
        cluster
    }
}

#[cfg(test)]
mod tests {
    use super::testing::{cluster, node};
    use super::*;
    use crate::names::{APPROVED_LABEL, IDENTITY_LABEL, ROLE_LABEL};

    #[test]
    fn the_gate_admits_only_an_online_node_that_was_approved_under_its_own_name() {
        let (own, worker, approved) =
            ((IDENTITY_LABEL, "a"), (ROLE_LABEL, "worker"), (APPROVED_LABEL, "true"));
        let server = ("node-role.kubernetes.io/control-plane", "true");
        let admitted = |node: &Node| is_admitted(&cluster(&[], true), node);
        assert!(admitted(&node("a", &[own, worker, approved])));
        assert!(admitted(&node("a", &[own, server])));
        for labels in [
            &[][..],
            &[server],
            &[own, worker],
            &[own, approved],
            &[own, worker, server],
            &[worker, approved],
        ] {
            assert!(!admitted(&node("a", labels)), "{labels:?}");
        }
        assert!(!admitted(&node("b", &[own, worker, approved])));
        assert!(!admitted(&Node { ready: false, ..node("a", &[own, worker, approved]) }));
    }

    #[test]
    fn without_the_gate_an_untainted_node_is_usable() {
        assert!(is_admitted(&cluster(&[], false), &node("a", &[])));
    }
}

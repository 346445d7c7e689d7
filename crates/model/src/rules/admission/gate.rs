//! The gate's state, read from its policies.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Gate, Rejection, is_waiting, policy, record};
use crate::cluster::Version;
use crate::{Cluster, names};

/// Where k3s runs its networking and storage pods.
pub const SYSTEM_NAMESPACE: &str = "kube-system";
/// Where the usual replacements run theirs. Each is exempt only if it has pods when the gate goes on.
const ADD_ON_NAMESPACES: [&str; 5] =
    ["calico-system", "cilium", "kube-flannel", "local-path-storage", "longhorn-system"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct GateView {
    pub on: bool,
    pub turned_on_by: Option<String>,
    pub turned_on_at: Option<Timestamp>,
    /// Policies that someone has removed from a gate that is on. Turning it on again restores them.
    pub missing: Vec<String>,
    /// While it is off: the nodes that turning it on would approve.
    pub adopts: Vec<String>,
    /// What is exempt, or would be.
    pub exemptions: Vec<Exemption>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Exemption {
    pub pods: String,
    pub why: String,
}

pub fn current(cluster: &Cluster) -> Option<Gate> {
    record(cluster.admission.policies.named(policy::PODS)?)
}

pub fn rejections(cluster: &Cluster) -> Vec<Rejection> {
    cluster.admission.policies.named(policy::REJECTED).and_then(record).unwrap_or_default()
}

/// The exempt namespaces of a gate that is on, or else the ones that it would start with.
pub fn exempt_namespaces(cluster: &Cluster) -> Vec<String> {
    current(cluster).map(|gate| gate.exempt_namespaces).unwrap_or_else(|| {
        let in_use = ADD_ON_NAMESPACES.into_iter().filter(|name| cluster.pods.within(name).next().is_some());
        [SYSTEM_NAMESPACE].into_iter().chain(in_use).map(String::from).collect()
    })
}

/// The names that the gate should know: every node that exists.
pub fn node_names(cluster: &Cluster) -> Vec<String> {
    cluster.nodes.all().map(|node| node.meta.name.clone()).collect()
}

/// The policy that lists the nodes, if the gate is on and that policy is out of date.
pub fn stale_names(cluster: &Cluster) -> Option<(Version, policy::Policy)> {
    let (gate, held) = (current(cluster)?, cluster.admission.policies.named(policy::NAMES)?);
    let nodes = node_names(cluster);
    let (key, revision) = policy::REVISION;
    let is_current = record(held).as_ref() == Some(&nodes) && held.annotation(key) == Some(revision);
    (!is_current).then(|| (held.version(), policy::names(&gate, &nodes)))
}

pub fn view(cluster: &Cluster) -> GateView {
    let (gate, records) = (current(cluster), &cluster.admission);
    let is_missing = |name: &&str| records.policies.named(name).and(records.bindings.named(name)).is_none();
    let usable = cluster.nodes.all().filter(|node| gate.is_none() && !is_waiting(cluster, node));
    GateView {
        on: gate.is_some(),
        missing: policy::GATE
            .into_iter()
            .filter(|_| gate.is_some())
            .filter(is_missing)
            .map(Into::into)
            .collect(),
        adopts: usable.map(|node| node.meta.name.clone()).collect(),
        exemptions: exemptions(&exempt_namespaces(cluster)),
        turned_on_at: gate.as_ref().map(|gate| gate.at),
        turned_on_by: gate.map(|gate| gate.by),
    }
}

fn exemptions(namespaces: &[String]) -> Vec<Exemption> {
    let exempt = |pods: String, why: &str| Exemption { pods, why: why.into() };
    let system =
        |name| exempt(format!("Pods in {name}"), "A node needs its networking and storage to be checked.");
    let own = format!("Drover's probes, source movers and clean-up pods in {}", names::NAMESPACE);
    let others = [
        exempt(own, "They check a waiting node, and drain a revoked one."),
        exempt("A workload that a failed move puts back".into(), "Its data is still on the revoked node."),
        exempt("A node's own static pods".into(), "It runs them anyway; refusing would only hide them."),
    ];
    namespaces.iter().map(system).chain(others).collect()
}

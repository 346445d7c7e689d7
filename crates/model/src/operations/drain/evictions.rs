//! The pods that a drain evicts because they have nothing to copy, and those that it leaves.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    item::{DrainItem, DrainState, empty_dirs},
    order::Order,
};
use crate::{
    Cluster, Key, Kind, Problem, Reason, Subject,
    cluster::{HostMount, Node, Pod, Tie},
    declared::shared,
    group::Group,
    names, plan, units,
};

/// How long after its grace period a pod may still be there.
const STOP_SECONDS: f64 = 120.0;

/// A pod that a drain leaves, though it was asked to evict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct LeftPod {
    pub pod: Key,
    /// What an eviction would cost, as a sentence.
    pub why: String,
}

/// Judges the node's pods, apart from the `listed` ones, which belong to a workload with data there.
pub(super) fn sort_out(
    cluster: &Cluster,
    node: &Node,
    order: &Order,
    listed: &BTreeSet<Key>,
    now: Timestamp,
) -> (Vec<DrainItem>, Vec<LeftPod>) {
    let shared = BTreeSet::from_iter(shared::pods(cluster).map(|pod| &pod.meta.uid));
    let (mut items, mut left) = (Vec::new(), Vec::new());
    for pod in tenants(cluster, &node.meta.name).filter(|pod| !listed.contains(&pod.meta.key())) {
        if shared.contains(&pod.meta.uid) && pod.owner.is_some() && !pod.is_of_job() {
            items.push(item(cluster, node, order, pod, now));
        } else if order.options.evict {
            match loss_of(cluster, pod).filter(|_| !pod.meta.is_deleting()) {
                Some(why) => left.push(LeftPod { pod: pod.meta.key(), why }),
                None => items.push(DrainItem { stateless: true, ..item(cluster, node, order, pod, now) }),
            }
        }
    }
    items.sort_by_key(|item| item.stateless);
    (items, left)
}

/// The unfinished pods on a node, apart from its own agents and the passing helpers of Drover and the provisioner.
pub(crate) fn tenants<'a>(cluster: &'a Cluster, node: &'a str) -> impl Iterator<Item = &'a Pod> {
    cluster.pods.all().filter(move |pod| pod.is_on(node) && !pod.finished).filter(|pod| {
        let is_helper = pod.meta.namespace == names::NAMESPACE && pod.meta.label(names::TASK_LABEL).is_some();
        let is_of_its_node = match &pod.owner {
            Some(owner) => matches!(owner.kind.as_str(), "DaemonSet" | "Node"),
            None => pod.meta.name.starts_with("helper-pod-"),
        };
        !is_helper && !is_of_its_node
    })
}

/// What would be lost with the pod, as a sentence.
pub(crate) fn loss_of(cluster: &Cluster, pod: &Pod) -> Option<String> {
    let scratch = pod.shape.ties.iter().find_map(|tie| match tie {
        Tie::Scratch(name) => Some(format!("Its emptyDir {name} would be lost.")),
        _ => None,
    });
    // A folder that the pod only reads may be missing on the next node too.
    let is_folder = |mount: &&HostMount| HostMount { writable: true, ..(*mount).clone() }.may_hold_data();
    let folder = pod.shape.host_mounts.iter().find(is_folder);
    let is_local = |name: &&String| {
        let volume = cluster.claims.get(&pod.meta.namespace, name).and_then(|it| cluster.volume_of(it));
        volume.is_none_or(|volume| volume.path.is_some() || volume.is_node_local_csi())
    };
    let claim = pod.shape.claims.iter().find(is_local);
    let losses = [
        scratch,
        folder.map(|mount| format!("Its host folder {} would stay behind.", mount.path)),
        claim.map(|name| format!("Its claim {name} may be on this node's disk.")),
        pod.owner.is_none().then(|| "It has no controller, so nothing would make it again.".into()),
        pod.is_of_job().then(|| "It belongs to a job, whose work would be cut short.".into()),
    ];
    Some(Vec::from_iter(losses.into_iter().flatten()).join(" ")).filter(|all| !all.is_empty())
}

fn item(cluster: &Cluster, node: &Node, order: &Order, pod: &Pod, now: Timestamp) -> DrainItem {
    let (namespace, name) = (&pod.meta.namespace, &pod.meta.name);
    let subject = Subject::new(Kind::Pod, name);
    let refusal = order.refusal(namespace, &subject).filter(|_| !pod.meta.is_deleting()).cloned();
    let item = DrainItem {
        evict: true,
        empty_dirs: empty_dirs([&pod.shape].into_iter()),
        ..DrainItem::queued(namespace, subject, &node.meta.name)
    };
    match (plan::eviction::obstacle(cluster, pod, node).or(refusal), pod.meta.deletion_timestamp) {
        (Some(mut problem), _) => {
            if problem.reason == Reason::DisruptionBudget {
                problem.remedy = "Get the budget's other pods Ready, add a replica, or relax it.".into();
            }
            let alone = Group { namespace, claims: vec![], pods: vec![pod], slots: vec![], managed: None };
            item.held_by(problem, cluster, &alone)
        }
        (None, Some(deadline)) if units::seconds_between(deadline, now) > STOP_SECONDS => {
            let remedy = format!("See why with `kubectl describe pod -n {namespace} {name}`.");
            item.blocked(Problem::new(
                Reason::InUse,
                "It is still there, long after its grace period.",
                remedy,
            ))
        }
        (None, Some(_)) => DrainItem { state: DrainState::Moving, ..item },
        (None, None) => item,
    }
}

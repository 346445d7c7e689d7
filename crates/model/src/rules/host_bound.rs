//! Workloads that keep data on a node in a way that no move can follow: in a bare host folder, or in a volume whose
//! node is not known.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Cluster, Kind, Problem, Reason, Subject,
    cluster::{Pod, PodShape, Volume},
    names,
};

/// The pods of one controller on one node.
#[derive(Clone, Debug)]
pub struct HostBound<'a> {
    pub namespace: &'a str,
    pub workload: Subject,
    pub node: &'a str,
    pub pods: Vec<&'a Pod>,
    pub folders: BTreeSet<&'a str>,
    /// Why it cannot be moved, and how to change that.
    pub problem: Problem,
}

/// The workloads of a namespace that keep data on a node, and have no claim which a move could take.
pub fn within<'a>(cluster: &'a Cluster, namespace: &str) -> Vec<HostBound<'a>> {
    let mut found = BTreeMap::new();
    for pod in cluster.pods.within(namespace).filter(|pod| is_candidate(pod)) {
        let volumes = || {
            pod.shape.claims.iter().filter_map(|name| cluster.volume_of(cluster.claims.get(namespace, name)?))
        };
        let Some(node) = pod.node.as_deref().filter(|_| volumes().all(|it| cluster.home_of(it).is_none()))
        else {
            continue;
        };
        let homeless = volumes().find(|volume| volume.path.is_some());
        if homeless.is_none() && folders(&pod.shape).next().is_none() {
            continue;
        }
        let workload = subject_of(cluster, pod);
        let problem =
            homeless.map(|volume| unknown_home(cluster, volume)).or_else(|| refusal(&workload, &pod.shape));
        let Some(problem) = problem else { continue };
        let bound = found.entry((workload.clone(), node)).or_insert_with(|| HostBound {
            namespace: &pod.meta.namespace,
            workload,
            node,
            pods: Vec::new(),
            folders: BTreeSet::new(),
            problem,
        });
        bound.pods.push(pod);
        bound
            .folders
            .extend(folders(&pod.shape).chain(volumes().filter_map(|volume| volume.path.as_deref())));
    }
    found.into_values().collect()
}

pub fn all(cluster: &Cluster) -> impl Iterator<Item = HostBound<'_>> {
    cluster.pods.namespaces().flat_map(|namespace| within(cluster, namespace))
}

/// A node's own agents and passing helpers have no data to take elsewhere.
fn is_candidate(pod: &Pod) -> bool {
    let is_of_its_node = match &pod.owner {
        Some(owner) => matches!(owner.kind.as_str(), "DaemonSet" | "Node" | "Job"),
        None => pod.meta.name.starts_with("helper-pod-"),
    };
    let has_volumes = !pod.shape.host_mounts.is_empty() || !pod.shape.claims.is_empty();
    has_volumes && pod.is_live() && !is_of_its_node && pod.meta.namespace != names::NAMESPACE
}

/// The host folders in which it may keep data.
pub fn folders(shape: &PodShape) -> impl Iterator<Item = &str> {
    shape.host_mounts.iter().filter(|mount| mount.may_hold_data()).map(|mount| mount.path.as_str())
}

fn subject_of(cluster: &Cluster, pod: &Pod) -> Subject {
    match pod.owner.as_ref().and_then(|owner| cluster.controller_of(&pod.meta.namespace, owner)) {
        Some(deployment) if deployment.first_ordinal.is_none() => {
            Subject::new(Kind::Deployment, &deployment.meta.name)
        }
        Some(set) if set.replicas <= 1 => Subject::new(Kind::StatefulSet, &set.meta.name),
        _ => Subject::new(Kind::Pod, &pod.meta.name),
    }
}

pub(crate) fn refusal(subject: &Subject, shape: &PodShape) -> Option<Problem> {
    let folders = Some(Vec::from_iter(folders(shape))).filter(|folders| !folders.is_empty())?.join(" and ");
    let message = format!(
        "{subject} keeps its data in the host folder {folders}, which is in no claim, and which an eviction would leave behind."
    );
    let remedy = "Create a PersistentVolume with that hostPath and a node affinity to its node, and a claim for it. \
                  Mount the claim in place of the folder, and it can be moved.";
    Some(Problem::new(Reason::LeftBehind, message, remedy))
}

pub(crate) fn unknown_home(cluster: &Cluster, volume: &Volume) -> Problem {
    let (name, nodes) = (&volume.meta.name, Vec::from_iter(cluster.nodes_using(volume)));
    let what = volume.path.as_ref().map_or("node-local".into(), |path| format!("the host folder {path}"));
    let (cause, remedy) = match nodes.len() {
        _ if !volume.lacks_node_affinity() => (
            "its node affinity names no single node".into(),
            "Unless that is one shared mount, make the volume again with an affinity to the node that has the data.".into(),
        ),
        0 => (
            "it has no node affinity, and no pod runs to show where it is".into(),
            format!("Start its pod where the data is, or name that node with `kubectl annotate pv {name} {}=NODE`.", names::HOME),
        ),
        _ => (
            format!("pods use it on {}", nodes.join(" and ")),
            format!("If that is one shared mount, run `kubectl annotate pv {name} {}=true`. Otherwise each node has its own files: stop all pods but the one whose data you want.", names::SHARED),
        ),
    };
    let message = format!("The volume {name} is {what}, and the node that has its data is unknown: {cause}.");
    Problem::new(Reason::Ambiguous, message, remedy)
}

//! Workloads on shared volumes, which any node can mount. Nothing of these is ever copied.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{Cluster, cluster::Pod, group::Group};

/// Pods of one controller whose claims are all on shared volumes.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SharedWorkload {
    pub namespace: String,
    /// The kind of the controller, or Pod if there is none.
    pub kind: String,
    pub name: String,
    pub claims: BTreeSet<String>,
    pub nodes: BTreeSet<String>,
    pub pods: usize,
    pub ready_pods: usize,
}

/// The shared claims that a workload has beside its node-local ones.
pub(crate) fn claims_of(cluster: &Cluster, group: &Group) -> Vec<String> {
    let others = group.shapes().flat_map(|shape| &shape.claims).filter(|claim| !group.has_claim(claim));
    let shared: BTreeSet<_> = others.filter(|claim| is_shared(cluster, group.namespace, claim)).collect();
    shared.into_iter().cloned().collect()
}

/// The pods that have claims, all of them shared, and have not finished.
pub(crate) fn pods(cluster: &Cluster) -> impl Iterator<Item = &Pod> {
    let shared = cluster.volumes.all().filter(|volume| volume.is_shared());
    let namespaces: BTreeSet<_> =
        shared.filter_map(|volume| Some(&volume.claim.as_ref()?.namespace)).collect();
    namespaces.into_iter().flat_map(|namespace| cluster.pods.within(namespace)).filter(|pod| {
        let claims = &pod.shape.claims;
        !pod.finished
            && !claims.is_empty()
            && claims.iter().all(|claim| is_shared(cluster, &pod.meta.namespace, claim))
    })
}

pub fn workloads(cluster: &Cluster) -> Vec<SharedWorkload> {
    let mut found = BTreeMap::new();
    for pod in pods(cluster).filter(|pod| pod.is_live()) {
        let namespace = &pod.meta.namespace;
        let (kind, name) = match &pod.owner {
            None => ("Pod", &pod.meta.name),
            Some(owner) => match cluster.controller_of(namespace, owner) {
                Some(deployment) if owner.kind == "ReplicaSet" => ("Deployment", &deployment.meta.name),
                _ => (owner.kind.as_str(), &owner.name),
            },
        };
        let workload = found.entry((namespace, name, kind)).or_insert_with(|| SharedWorkload {
            namespace: namespace.clone(),
            kind: kind.into(),
            name: name.clone(),
            ..SharedWorkload::default()
        });
        workload.claims.extend(pod.shape.claims.iter().cloned());
        workload.nodes.extend(pod.node.clone());
        workload.pods += 1;
        workload.ready_pods += usize::from(pod.ready);
    }
    found.into_values().collect()
}

fn is_shared(cluster: &Cluster, namespace: &str, claim: &str) -> bool {
    let volume = cluster.claims.get(namespace, claim).and_then(|claim| cluster.volume_of(claim));
    volume.is_some_and(|volume| volume.is_shared())
}

//! What stays on a node after its drain, and which of that may exist nowhere else.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Looks, obstacles};
use crate::{
    Cluster,
    cluster::{Controller, Node, Volume},
    copies,
    group::{self, Group},
    host_bound, kept, names,
    operations::drain::{self, Drain},
    usage,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Leftover {
    /// What a confirmation names: a volume, a folder's path, a pod as `NAMESPACE/NAME`, or `disk`.
    pub id: String,
    pub kind: LeftoverKind,
    /// What it is, as a sentence.
    pub description: String,
    pub used_bytes: Option<u64>,
    /// Why it has to be given up by name, as a sentence. It is absent if a better copy has just been seen.
    pub loss: Option<String>,
    pub given_up: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum LeftoverKind {
    KeptCopy,
    /// A volume with no claim, which Drover has never handled.
    Volume,
    /// A host folder, or a folder in a storage root that no volume owns.
    Folder,
    Pod,
    /// Whatever is in the part of the disk that could not be listed.
    Unseen,
}

const ONLY_COPY: &str = "No other copy of it is known.";

impl Leftover {
    fn new(kind: LeftoverKind, id: &str, description: impl Into<String>, loss: Option<String>) -> Self {
        Self { id: id.into(), kind, description: description.into(), used_bytes: None, loss, given_up: false }
    }

    pub(crate) fn needs_confirming(&self) -> bool {
        self.loss.is_some() && !self.given_up
    }
}

pub(super) fn all(
    cluster: &Cluster,
    node: &Node,
    drain: &Drain,
    looks: &Looks,
    now: Timestamp,
) -> Vec<Leftover> {
    let name = node.meta.name.as_str();
    let idle = cluster.volumes.all().filter(|volume| {
        cluster.home_of(volume) == Some(name)
            && !volume.is_placeholder()
            && !obstacles::is_live(cluster, volume)
    });
    let mut all = Vec::from_iter(idle.map(|volume| idle_volume(cluster, name, volume, looks, now)));
    all.extend(cluster.volumes.all().filter_map(|volume| unplaced_volume(cluster, node, volume)));
    all.extend(folders(cluster, node));
    all.extend(pods(cluster, node, drain));
    all.extend(unseen(cluster, node, looks));
    all
}

fn idle_volume(cluster: &Cluster, node: &str, volume: &Volume, looks: &Looks, now: Timestamp) -> Leftover {
    let name = &volume.meta.name;
    let Some(copy) = kept::describe(cluster, volume) else {
        let description = match &volume.claim {
            Some(claim) => format!("A volume that was for the claim {}/{}.", claim.namespace, claim.name),
            None => "A volume with no claim.".into(),
        };
        let leftover = Leftover::new(LeftoverKind::Volume, name, description, Some(ONLY_COPY.into()));
        return Leftover { used_bytes: cluster.used_bytes(node, volume), ..leftover };
    };
    // The better copy that was seen may have gone out of reach since.
    let loss = match looks.copies.get(name) {
        Some(objection) => (objection.clone())
            .or_else(|| {
                copies::standing_objection(cluster, &copy.claim, name, copies::Deleter::Retirement, now)
            })
            .map(|problem| problem.message),
        None => Some("No better copy has been looked for yet.".into()),
    };
    let leftover =
        Leftover::new(LeftoverKind::KeptCopy, name, format!("A kept copy of {}.", copy.claim), loss);
    Leftover { used_bytes: copy.used_bytes, ..leftover }
}

/// A volume that does not say which node its folder is on.
fn unplaced_volume(cluster: &Cluster, node: &Node, volume: &Volume) -> Option<Leftover> {
    let path =
        volume.path.as_ref().filter(|_| cluster.home_of(volume).is_none() && !volume.is_placeholder())?;
    (volume.affinity.is_empty() || volume.reaches(node)).then(|| {
        let claim = volume.claim.as_ref().map(|it| format!(" of the claim {}/{}", it.namespace, it.name));
        let description = format!("A volume{} whose node is not known.", claim.unwrap_or_default());
        let loss = format!("Its data may be in {path} on this node.");
        Leftover::new(LeftoverKind::Volume, &volume.meta.name, description, Some(loss))
    })
}

fn folders(cluster: &Cluster, node: &Node) -> Vec<Leftover> {
    let name = node.meta.name.as_str();
    let folder = |path: &str, description: String| {
        Leftover::new(LeftoverKind::Folder, path, description, Some(ONLY_COPY.into()))
    };
    let mut found = BTreeMap::new();
    for (path, user) in host_folders(cluster, node) {
        found.entry(path).or_insert_with(|| folder(path, format!("A host folder of {user}.")));
    }
    for (path, reading) in usage::known_strays(cluster, name) {
        let stray = found.entry(path).or_insert_with(|| folder(path, "Files that no volume owns.".into()));
        stray.used_bytes = reading.used.map(|used| used.bytes);
    }
    found.into_values().collect()
}

/// The folders that pods write to here, that a stopped workload would come back to, or that a move has left behind.
fn host_folders<'a>(cluster: &'a Cluster, node: &'a Node) -> Vec<(&'a str, String)> {
    let name = node.meta.name.as_str();
    let mut users = Vec::new();

    let pods = cluster.pods.all().filter(|pod| pod.is_on(name) && pod.meta.namespace != names::NAMESPACE);
    let pods = pods.filter(|pod| !pod.meta.name.starts_with("helper-pod-"));
    users.extend(pods.map(|pod| (&pod.shape, format!("the pod {}", pod.meta.key()))));

    let belongs_here = |controller: &&Controller| {
        let Controller { template, replicas, .. } = controller;
        // A stopped workload has no pod to show where it last ran.
        host_bound::folders(template).next().is_some()
            && template.allows(node)
            && (*replicas == 0 || cluster.nodes.all().all(|it| it.meta.name == name || !template.allows(it)))
    };
    let tables = [&cluster.deployments, &cluster.stateful_sets, &cluster.cron_jobs];
    let pinned = tables.into_iter().flat_map(|table| table.all()).filter(belongs_here);
    users.extend(pinned.map(|controller| (&controller.template, controller.meta.key().to_string())));

    let has_left = |group: &Group| {
        drain::switched_moves(cluster, group).iter().any(|record| record.status.source_node == name)
    };
    for group in group::all(cluster).into_iter().filter(has_left) {
        users.extend(
            group.shapes().map(|shape| (shape, format!("{} in {}", group.subject(), group.namespace))),
        );
    }
    let each =
        users.into_iter().map(|(shape, user)| host_bound::folders(shape).map(move |it| (it, user.clone())));
    each.flatten().collect()
}

/// Kubernetes deletes the pods of a node that is removed.
fn pods(cluster: &Cluster, node: &Node, drain: &Drain) -> Vec<Leftover> {
    let pod = |id: String, loss| {
        Leftover::new(LeftoverKind::Pod, &id, "A pod that is deleted with the node.", loss)
    };
    if node.ready {
        return drain.left.iter().map(|left| pod(left.pod.to_string(), Some(left.why.clone()))).collect();
    }
    let silent = drain::tenants(cluster, &node.meta.name).map(|each| {
        let may_write = !each.shape.claims.is_empty();
        let rival =
            may_write.then(|| "If the node still runs, it and its successor would both write.".into());
        pod(each.meta.key().to_string(), drain::loss_of(cluster, each).or(rival))
    });
    silent.collect()
}

fn unseen(cluster: &Cluster, node: &Node, looks: &Looks) -> Option<Leftover> {
    let more = cluster.usage_of(&node.meta.name).map_or(0, |usage| usage.more_strays);
    let unlisted = || (more > 0).then(|| format!("{more} more folders that no volume owns are not listed."));
    let cause = looks.unseen.clone().or_else(unlisted)?;
    Some(Leftover::new(LeftoverKind::Unseen, "disk", "Whatever else is on its disk.", Some(cause)))
}

//! What it takes to move data off shared storage, which pods on any node may write to.

use super::{PlannedVolume, Question};
use crate::{Cluster, Problem, Reason, cluster::Volume, group::Group};

/// The node on which the sender reads the data: that of a pod which has it, or else the target.
pub(super) fn reading_node<'a>(
    cluster: &'a Cluster,
    group: &Group<'a>,
    target: Option<&str>,
) -> Option<&'a str> {
    let of_pod = group.running().find_map(|pod| pod.node.as_deref());
    let target = target.and_then(|name| cluster.nodes.named(name)).map(|node| node.meta.name.as_str());
    of_pod.or(target).or_else(|| cluster.node_to_reach(cluster.volume_of(group.claims.first()?)?))
}

fn first_shared<'a>(cluster: &Cluster, volumes: &'a [PlannedVolume]) -> Option<&'a PlannedVolume> {
    volumes.iter().find(|it| cluster.volumes.named(&it.volume).is_some_and(Volume::is_networked))
}

pub(super) fn blockers(
    cluster: &Cluster,
    group: &Group,
    volumes: &[PlannedVolume],
    question: &Question,
) -> Vec<Problem> {
    let shared = group.claims.iter().find(|claim| cluster.volume_of(claim).is_some_and(Volume::is_networked));
    if let Some(claim) = shared.filter(|_| !question.operation.carries_data()) {
        let message =
            format!("The claim {} is on shared storage, which only a move can leave.", claim.meta.name);
        return vec![Problem::new(Reason::NoLocalVolume, message, "Move it to a node-local class first.")];
    }
    if volumes.is_empty() {
        let message = format!("The claim {} has that class already.", group.claims[0].meta.name);
        return vec![Problem::new(Reason::SameNode, message, "Choose another class or size.")];
    }
    let Some(PlannedVolume { claim, .. }) = first_shared(cluster, volumes) else { return Vec::new() };
    // A pod that was force-deleted may go on writing there, and has no object to show it.
    let silent = cluster.nodes.all().find(|node| !node.ready && !node.is_confirmed_off()).map(|node| {
        let name = &node.meta.name;
        let message =
            format!("{name} is offline, so nothing shows that no pod there writes to the claim {claim}.");
        Problem::new(
            Reason::SourceUnreachable,
            message,
            "Start it again, recover it, or remove it from the cluster.",
        )
    });
    let is_moved = |name: &String| volumes.iter().any(|it| it.claim == *name);
    let declared = group.claims.iter().filter(|it| is_moved(&it.meta.name)).find_map(|claim| {
        let mut all = cluster.declared.nfs_volumes.within(group.namespace);
        let owner = all.find(|it| claim.owner.as_ref() == Some(&it.meta.uid))?;
        let message = format!(
            "The claim {} belongs to the NFSVolume {}, which would make it again.",
            claim.meta.name, owner.meta.name
        );
        Some(Problem::new(Reason::ClaimHeld, message, "Give the workload a claim of its own."))
    });
    silent.into_iter().chain(declared).collect()
}

pub(super) fn warning(cluster: &Cluster, volumes: &[PlannedVolume]) -> Option<Problem> {
    let PlannedVolume { claim, path, .. } = first_shared(cluster, volumes)?;
    let message = format!(
        "The claim {claim} is on shared storage, at {path}. Drover stops the claim's pods, and cannot see any other writer."
    );
    Some(Problem::new(
        Reason::OutsideWriters,
        message,
        "Stop whatever writes there from outside the cluster, or through an inline volume.",
    ))
}

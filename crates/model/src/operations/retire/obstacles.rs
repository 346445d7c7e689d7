//! What keeps a node from being removed, whatever an admin confirms.

use crate::{
    Cluster, Problem, Reason,
    cluster::{Node, Volume},
    kept, lock,
    operations::drain::{Drain, DrainItem},
};

pub(super) fn of_role(node: &Node) -> Option<Problem> {
    node.is_control_plane().then(|| {
        Problem::new(
            Reason::Invalid,
            format!("{} is part of the control plane, and may hold the cluster's datastore.", node.meta.name),
            "Drain it, and remove it as the manual of k3s says.",
        )
    })
}

/// What is still in use on a node whose drain can do no more.
pub(super) fn of_data(cluster: &Cluster, node: &Node, drain: &Drain) -> Vec<Problem> {
    let name = &node.meta.name;
    // The pods of an offline node cannot be evicted, so they are listed as leftovers.
    let stuck = drain.remaining.iter().filter(|item| node.ready || !item.host_folders.is_empty());
    let mut found = Vec::from_iter(stuck.filter_map(DrainItem::holdup));
    if node.ready && !found.is_empty() {
        return found;
    }
    found.extend(cluster.volumes.all().filter_map(|volume| live_volume(cluster, node, volume)));
    let unfinished = cluster.records().filter(lock::may_hold);
    let here = unfinished.filter(|it| it.status.source_node == *name || it.spec.target_node == *name);
    found.extend(here.map(lock::refusal));
    found.extend(
        cluster.standbys.all().filter(|it| it.status.node == *name && !it.status.volumes.is_empty()).map(
            |it| {
                let message =
                    format!("It keeps the standby of {} in {}.", it.spec.workload, it.meta.namespace);
                Problem::new(
                    Reason::InUse,
                    message,
                    format!("Create that on another node, or run `{}`.", it.command("delete")),
                )
            },
        ),
    );
    found
}

/// Whether a claim has the volume, or is about to get it.
pub(super) fn is_live(cluster: &Cluster, volume: &Volume) -> bool {
    let claim = volume.claim.as_ref().and_then(|claim| cluster.claims.get(&claim.namespace, &claim.name));
    let is_its = claim.is_some_and(|claim| match &claim.volume {
        Some(bound) => *bound == volume.meta.name,
        None => volume.claim_uid().is_none_or(|uid| uid == claim.meta.uid),
    });
    is_its && !kept::is_kept(cluster, volume)
}

fn live_volume(cluster: &Cluster, node: &Node, volume: &Volume) -> Option<Problem> {
    let name = node.meta.name.as_str();
    let is_exported =
        volume.nfs.as_ref().is_some_and(|nfs| nfs.server == name || node.addresses.contains(&nfs.server));
    if volume.is_placeholder() || !is_exported && cluster.home_of(volume) != Some(name) {
        return None;
    }
    if !is_live(cluster, volume) {
        let user = kept::describe(cluster, volume)?.in_use?;
        return Some(Problem { remedy: "Repeat once that has ended or is removed.".into(), ..user });
    }
    let claim = volume.claim.as_ref()?;
    let remedy = match (is_exported, node.ready) {
        (true, _) => "Export that folder from another machine, or delete the claim.".into(),
        (false, true) => "Move it, or delete the claim.".into(),
        (false, false) => format!("Start the node, run `drover nodes recover {name}`, or delete the claim."),
    };
    let message = format!("It holds the live volume of the claim {}/{}.", claim.namespace, claim.name);
    Some(Problem::new(Reason::InUse, message, remedy))
}

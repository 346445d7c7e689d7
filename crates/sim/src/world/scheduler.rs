//! The scheduler. It chooses a node and binds the pod a moment later, so a pod can get a node after a fence went up.

use std::collections::BTreeMap;

use drover_model::{
    Cluster,
    cluster::{ClaimPhase, Node, Pod},
};

use super::{
    World,
    api::{CLAIMS, PODS, serial},
    provisioner::SELECTED_NODE,
};
use crate::clock::{NEVER, SECOND, Time};

#[derive(Default)]
pub struct Memory {
    /// By pod: the node that it is about to be bound to.
    assumed: BTreeMap<u32, String>,
    /// By pod: when it may be tried again.
    backed_off: BTreeMap<u32, Time>,
}

pub fn run(world: &mut World) -> Time {
    let waiting = world.api.objects.pods.all().filter(|pod| pod.node.is_none() && pod.is_live());
    let keys = Vec::from_iter(waiting.map(|pod| (pod.meta.key(), serial(&pod.meta))));
    let (now, mut next) = (world.api.now, NEVER);
    for (key, id) in keys {
        if let Some(node) = world.scheduler.assumed.remove(&id) {
            world.api.update(PODS, &key, |pod| (pod.node, pod.unschedulable) = (Some(node), None));
            continue;
        }
        if let Some(until) = world.scheduler.backed_off.get(&id).filter(|until| **until > now) {
            next = next.min(*until);
            continue;
        }
        let objects = &world.api.objects;
        let pod = &objects.pods.0[&key];
        let Some(node) = world.dice.pick(objects.nodes.all().filter(|node| fits(objects, pod, node))) else {
            world.scheduler.backed_off.insert(id, now + world.dice.within(SECOND..4 * SECOND));
            if pod.unschedulable.is_none() {
                world.api.update(PODS, &key, |pod| pod.unschedulable = Some("No node fits.".into()));
            }
            continue;
        };
        let node = node.meta.name.clone();
        let claims = pod.shape.claims.iter().filter_map(|name| objects.claims.get(&key.namespace, name));
        let unbound = Vec::from_iter(claims.filter(|claim| claim.phase == ClaimPhase::Pending));
        if unbound.is_empty() {
            world.scheduler.assumed.insert(id, node);
            next = next.min(now + world.dice.within(5..150));
            continue;
        }
        let unplaced = unbound.into_iter().filter(|claim| claim.meta.annotation(SELECTED_NODE).is_none());
        for claim in Vec::from_iter(unplaced.map(|claim| claim.meta.key())) {
            world.api.update(CLAIMS, &claim, |it| {
                _ = it.meta.annotations.insert(SELECTED_NODE.into(), node.clone())
            });
        }
    }
    next
}

fn fits(objects: &Cluster, pod: &Pod, node: &Node) -> bool {
    let reaches = |name: &String| {
        let claim = objects.claims.get(&pod.meta.namespace, name).filter(|claim| !claim.meta.is_deleting());
        claim.is_some_and(|claim| match claim.phase {
            ClaimPhase::Bound => objects.volume_of(claim).is_some_and(|volume| volume.reaches(node)),
            ClaimPhase::Pending => {
                claim.volume.is_none()
                    && claim.meta.annotation(SELECTED_NODE).is_none_or(|it| it == node.meta.name)
            }
            ClaimPhase::Lost => false,
        })
    };
    node.ready
        && !node.cordoned
        && node.taints.is_empty()
        && pod.shape.allows(node)
        && pod.shape.claims.iter().all(reaches)
}

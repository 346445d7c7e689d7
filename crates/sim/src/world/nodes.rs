//! The node lifecycle controller and the pod garbage collector, with their default timings.

use drover_model::{
    Key,
    cluster::{HOSTNAME, Meta, Node, Pod},
    names,
    recovery::OUT_OF_SERVICE_TAINT,
};

use super::{
    World,
    api::{self, PODS},
    felis,
    machines::NODES,
};
use crate::{
    clock::{self, NEVER, SECOND, Time},
    trace::note,
};

const NOTICED_AFTER: Time = 40 * SECOND;
const EVICTED_AFTER: Time = NOTICED_AFTER + 300 * SECOND;

pub(super) fn register(world: &mut World, node: usize) {
    let name = NODES[node];
    let labels = felis::node_labels(name).into_iter().chain([(HOSTNAME.into(), name.into())]).collect();
    let meta = Meta { name: name.into(), labels, ..Meta::default() };
    world.api.create(api::NODES, Node { meta, ready: true, ..Node::default() });
}

pub(super) fn run(world: &mut World) -> Time {
    (0..NODES.len()).map(|node| sync(world, node)).min().unwrap_or(NEVER)
}

fn sync(world: &mut World, index: usize) -> Time {
    let (name, now, silent_since) = (NODES[index], world.now(), world.machines[index].silent_since);
    let Some(node) = world.api.objects.nodes.all().find(|node| node.meta.name == name) else {
        collect_pods(world, name, |_| true);
        return NEVER;
    };
    let is_out_of_service = node.taints.iter().any(|taint| taint.key == OUT_OF_SERVICE_TAINT);
    match (world.is_reachable(index), node.ready) {
        (true, true) => {}
        (true, false) => world.api.update(api::NODES, &Key::new("", name), |node| {
            (node.ready, node.offline_since) = (true, None);
            // This stands in for the engine's node upkeep, which lifts the taint and leaves the quarantine.
            node.taints.retain(|taint| taint.key != OUT_OF_SERVICE_TAINT);
        }),
        (false, true) if now < silent_since + NOTICED_AFTER => return silent_since + NOTICED_AFTER,
        (false, true) => {
            note!(world, "node {name} is marked offline");
            let since = Some(clock::whole_second(now));
            world
                .api
                .update(api::NODES, &Key::new("", name), |it| (it.ready, it.offline_since) = (false, since));
            for key in pods_on(world, name, |pod| pod.ready) {
                world.api.update(PODS, &key, |pod| pod.ready = false);
            }
        }
        // Drover's own pods tolerate every taint, so they are collected only once they have been deleted.
        (false, false) if is_out_of_service => {
            collect_pods(world, name, |pod| pod.meta.namespace != names::NAMESPACE || pod.meta.is_deleting());
        }
        (false, false) if now < silent_since + EVICTED_AFTER => return silent_since + EVICTED_AFTER,
        (false, false) => {
            for key in pods_on(world, name, |pod| pod.meta.namespace != names::NAMESPACE && pod.is_live()) {
                world.api.delete_pod(&key);
            }
        }
    }
    NEVER
}

/// Marks pods `Failed` and removes them, with no word from their kubelet.
fn collect_pods(world: &mut World, node: &str, is_chosen: impl Fn(&Pod) -> bool) {
    for key in pods_on(world, node, is_chosen) {
        if world.api.get(PODS, &key).is_some_and(|pod| !pod.finished) {
            world.fail_pod(&key);
        }
        world.api.delete_pod_at_once(&key);
    }
}

fn pods_on(world: &World, node: &str, is_chosen: impl Fn(&Pod) -> bool) -> Vec<Key> {
    world
        .api
        .objects
        .pods
        .all()
        .filter(|pod| pod.is_on(node) && is_chosen(pod))
        .map(|pod| pod.meta.key())
        .collect()
}

impl World {
    /// The control plane sets the pod's phase, and leaves its containers' states as they were.
    pub fn fail_pod(&mut self, key: &Key) {
        self.api.update(PODS, key, |pod| {
            (pod.finished, pod.ended_by_control_plane, pod.ready) = (true, true, false)
        });
    }
}

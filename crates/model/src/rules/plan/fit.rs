//! Whether the scheduler would put the workload's pods on a node.

use std::collections::BTreeMap;

use super::pins;
use crate::{
    Cluster, Problem, Reason,
    cluster::{Node, NodeTerm, Pod, PodShape, PodTerm, Resources, Spread, Taint},
    declared::placement,
    group::Group,
    names, units,
};

/// So many stateful pods make a node half loaded.
const LOAD_SCALE: usize = 4;

/// The pods that stay where they are, by node.
pub(super) struct Occupants<'a> {
    cluster: &'a Cluster,
    by_node: BTreeMap<&'a str, Vec<&'a Pod>>,
    /// The few pods that have an anti-affinity of their own.
    repelling: Vec<&'a Pod>,
}

impl<'a> Occupants<'a> {
    pub(super) fn new(cluster: &'a Cluster, group: &Group) -> Self {
        let stays = |pod: &&Pod| {
            let moves = pod.meta.namespace == group.namespace
                && group.pods.iter().any(|p| p.meta.uid == pod.meta.uid);
            !pod.finished && !moves && pod.meta.label(names::TASK_LABEL).is_none()
        };
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for pod in cluster.pods.all().filter(stays) {
            by_node.entry(pod.node.as_deref().unwrap_or_default()).or_default().push(pod);
        }
        let repelling =
            by_node.values().flatten().copied().filter(|pod| !pod.shape.anti_affinity.is_empty()).collect();
        Self { cluster, by_node, repelling }
    }

    pub(super) fn problems(&self, group: &Group, node: &Node) -> Vec<Problem> {
        let checks =
            [Self::selector_problem, Self::port_problem, Self::affinity_problem, Self::spread_problem];
        let first_failing = |check: fn(&Self, &Group, &PodShape, &Node) -> Option<Problem>| {
            group.shapes().find_map(|shape| check(self, group, shape, node))
        };
        checks.into_iter().filter_map(first_failing).chain(self.resource_problem(group, node)).collect()
    }

    pub(super) fn headroom(&self, group: &Group, node: &Node) -> f64 {
        let needed = requests(group);
        let share = |name: &str| {
            let left = self.unrequested(node, name) - needed.get(name).unwrap_or(&0.0);
            node.allocatable.get(name).map_or(0.0, |all| left / all.max(1e-9))
        };
        share("cpu").min(share("memory")).clamp(0.0, 1.0)
    }

    /// The load grows from 0 towards 1 with the pods with claims that are on the node or on their way to it.
    pub(super) fn load(&self, node: &Node) -> f64 {
        let incoming = self
            .cluster
            .migrations
            .all()
            .filter(|it| it.is_active() && it.spec.target_node == node.meta.name);
        let here = self.on(node).iter().filter(|pod| !pod.shape.claims.is_empty()).count() + incoming.count();
        here as f64 / (here + LOAD_SCALE) as f64
    }

    fn on(&self, node: &Node) -> &[&'a Pod] {
        self.by_node.get(node.meta.name.as_str()).map_or(&[], Vec::as_slice)
    }

    fn unrequested(&self, node: &Node, resource: &str) -> f64 {
        let requested: f64 = self.on(node).iter().filter_map(|pod| pod.shape.requests.get(resource)).sum();
        node.allocatable.get(resource).unwrap_or(&0.0) - requested
    }

    fn resource_problem(&self, group: &Group, node: &Node) -> Option<Problem> {
        let is_short =
            |(name, needed): &(String, f64)| *needed > 0.0 && *needed > self.unrequested(node, name) + 1e-6;
        let (name, needed) = requests(group).into_iter().find(is_short)?;
        let show = |amount: f64| match name.as_str() {
            "memory" | "ephemeral-storage" => units::bytes(amount as u64),
            _ => ((amount.max(0.0) * 1000.0).round() / 1000.0).to_string(),
        };
        let (left, needed) = (show(self.unrequested(node, &name)), show(needed));
        let message = format!(
            "{} has {left} of {name} unrequested, and the workload requests {needed}.",
            node.meta.name
        );
        Some(Problem::new(Reason::Resources, message, "Lower the request, or make room on the node."))
    }

    fn selector_problem(&self, group: &Group, shape: &PodShape, node: &Node) -> Option<Problem> {
        let name = &node.meta.name;
        let cause = pins::other_objection(shape, node).or_else(|| {
            let staying = shape.claims.iter().filter(|claim| !group.has_claim(claim));
            let mut volumes =
                staying.filter_map(|c| self.cluster.volume_of(self.cluster.claims.get(group.namespace, c)?));
            let volume = volumes.find(|volume| !volume.reaches(node))?;
            Some(format!("the node affinity of the volume {}", volume.meta.name))
        })?;
        Some(Problem::new(
            Reason::Affinity,
            format!("{name} does not match {cause}."),
            "Change that, or choose a node that matches.",
        ))
    }

    fn port_problem(&self, _: &Group, shape: &PodShape, node: &Node) -> Option<Problem> {
        shape.host_ports.iter().find_map(|port| {
            let user =
                self.on(node).iter().find(|pod| pod.shape.host_ports.iter().any(|p| p.clashes_with(port)))?;
            let (number, protocol, node) = (port.port, &port.protocol, &node.meta.name);
            let message = format!(
                "The host port {number}/{protocol} on {node} is taken by the pod {}.",
                user.meta.key()
            );
            Some(Problem::new(Reason::HostPort, message, "Move that pod, or choose another node."))
        })
    }

    fn shares_domain(&self, pod: &Pod, node: &Node, key: &str) -> bool {
        let domain = pod.node.as_deref().and_then(|name| self.cluster.nodes.named(name)?.meta.label(key));
        domain.is_some() && domain == node.meta.label(key)
    }

    fn affinity_problem(&self, group: &Group, shape: &PodShape, node: &Node) -> Option<Problem> {
        let name = &node.meta.name;
        let neighbour = |term: &PodTerm| {
            let mut matching = self
                .by_node
                .values()
                .flatten()
                .filter(|pod| term.matches(&pod.meta.namespace, &pod.meta.labels));
            matching.find(|pod| self.shares_domain(pod, node, &term.topology_key))
        };
        let repels_us = |pod: &&&Pod| {
            let mut terms = pod.shape.anti_affinity.iter();
            terms.any(|term| {
                term.matches(group.namespace, &shape.labels)
                    && self.shares_domain(pod, node, &term.topology_key)
            })
        };
        if let Some(pod) =
            shape.anti_affinity.iter().find_map(neighbour).or_else(|| self.repelling.iter().find(repels_us))
        {
            let is_shared =
                |group: &&str| placement::groups_of(&pod.meta.labels).any(|other| other == *group);
            let rule = placement::groups_of(&shape.labels)
                .find(is_shared)
                .map_or("A required anti-affinity".into(), |group| format!("The exclusive group {group}"));
            let message =
                format!("{rule} keeps the workload off {name}, because of the pod {}.", pod.meta.key());
            return Some(Problem::new(
                Reason::Affinity,
                message,
                "Move that pod first, or choose another node.",
            ));
        }
        let moves_along =
            |term: &PodTerm| group.shapes().any(|shape| term.matches(group.namespace, &shape.labels));
        shape.affinity.iter().find(|term| neighbour(term).is_none() && !moves_along(term))?;
        let message = format!("The workload has a required affinity to pods that are not on or near {name}.");
        Some(Problem::new(Reason::Affinity, message, "Move those pods first, or choose another node."))
    }

    fn spread_problem(&self, group: &Group, shape: &PodShape, node: &Node) -> Option<Problem> {
        let is_broken = |spread: &&Spread| {
            let Some(domain) = node.meta.label(&spread.topology_key) else { return true };
            let counted = |pod: &&&Pod| {
                pod.meta.namespace == group.namespace && spread.selector.matches(&pod.meta.labels)
            };
            let eligible = |n: &&Node| {
                shape.node_selector.matches(&n.meta.labels) && NodeTerm::any_allows(&shape.node_affinity, n)
            };
            let mut counts = BTreeMap::from([(domain, 0)]);
            for other in self.cluster.nodes.all().filter(eligible) {
                if let Some(domain) = other.meta.label(&spread.topology_key) {
                    *counts.entry(domain).or_default() += self.on(other).iter().filter(counted).count();
                }
            }
            let with_us = counts[domain] + usize::from(spread.selector.matches(&shape.labels));
            with_us - counts.values().min().unwrap_or(&0) > spread.max_skew
        };
        let spread = shape.spread.iter().find(is_broken)?;
        let message = format!(
            "On {}, the workload would break its spread constraint over {}.",
            node.meta.name, spread.topology_key
        );
        Some(Problem::new(Reason::Affinity, message, "Choose a node with fewer of its pods."))
    }
}

pub(super) fn taint_problems<'t>(
    group: &Group,
    node: &Node,
    taints: impl Iterator<Item = &'t Taint>,
) -> Vec<Problem> {
    let untolerated = taints.filter(|taint| group.shapes().any(|shape| !shape.tolerates(taint)));
    let problem = |taint| {
        let message =
            format!("{} has the taint {taint}, which the workload does not tolerate.", node.meta.name);
        Problem::new(Reason::Taint, message, "Remove the taint, or add a toleration to the workload.")
    };
    untolerated.map(problem).collect()
}

/// What the running pods request together, or one pod of each template if none runs.
fn requests(group: &Group) -> Resources {
    let mut shapes: Vec<_> = group.running().map(|pod| &pod.shape).collect();
    if shapes.is_empty() {
        shapes.extend(group.slots.iter().map(|slot| &slot.controller.template));
    }
    let mut total = Resources::new();
    for (name, amount) in shapes.iter().flat_map(|shape| &shape.requests) {
        *total.entry(name.clone()).or_default() += amount;
    }
    total
}

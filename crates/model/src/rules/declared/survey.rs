//! Lookups that hundreds of decisions share, each worked out only if one of them needs it.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap},
};

use super::{label_for, listed, microservice::ChildKind, placement};
use crate::{
    Cluster,
    cluster::{Controller, HostPort, Meta, Pod},
    names,
    problem::sentence,
};

/// The pods are keyed by a namespace and a name.
type PodsBy<'a> = HashMap<(&'a str, &'a str), Vec<&'a Pod>>;

pub struct Survey<'a> {
    pub cluster: &'a Cluster,
    children: OnceCell<HashMap<&'a str, Vec<(ChildKind, &'a Controller)>>>,
    members: OnceCell<PodsBy<'a>>,
    users: OnceCell<PodsBy<'a>>,
    /// For each exclusive group and host port, in words, the nodes on which it is taken.
    taken: OnceCell<HashMap<String, BTreeSet<&'a str>>>,
}

impl<'a> Survey<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            children: OnceCell::new(),
            members: OnceCell::new(),
            users: OnceCell::new(),
            taken: OnceCell::new(),
        }
    }

    /// Every controller that a Microservice owns, of any kind and name.
    pub(crate) fn children_of(&self, owner: &Meta) -> Vec<(ChildKind, &'a Controller)> {
        let by_owner = self.children.get_or_init(|| {
            let cluster = self.cluster;
            let all = (cluster.deployments.all().map(|each| (ChildKind::Deployment, each)))
                .chain(cluster.stateful_sets.all().map(|each| (ChildKind::StatefulSet, each)))
                .chain(cluster.declared.clone_sets.all().map(|each| (ChildKind::CloneSet, &each.controller)));
            let mut by_owner = HashMap::<_, Vec<_>>::new();
            for (kind, child) in all {
                if let Some(owner) = &child.rollout.owner {
                    by_owner.entry(owner.as_str()).or_default().push((kind, child));
                }
            }
            by_owner
        });
        let owned = by_owner.get(owner.uid.as_str()).into_iter().flatten();
        owned.filter(|(_, child)| child.meta.namespace == owner.namespace).copied().collect()
    }

    /// A Microservice's pods, those of a child that is going included.
    pub(crate) fn pods_of(&self, microservice: &Meta) -> Vec<&'a Pod> {
        let members =
            self.members.get_or_init(|| self.pods_by(|pod| pod.meta.label(names::MICROSERVICE_LABEL)));
        let label = label_for(&microservice.name);
        members.get(&(microservice.namespace.as_str(), label.as_str())).cloned().unwrap_or_default()
    }

    /// The pods that name the claim which has this object's name.
    pub(crate) fn users_of(&self, claim: &Meta) -> Vec<&'a Pod> {
        let users = self.users.get_or_init(|| {
            self.pods_by(|pod| BTreeSet::from_iter(pod.shape.claims.iter().map(String::as_str)))
        });
        users.get(&(claim.namespace.as_str(), claim.name.as_str())).cloned().unwrap_or_default()
    }

    /// The pod's node, if that is offline. What it last said of the pod then means nothing.
    pub(crate) fn offline_node_of<'p>(&self, pod: &'p Pod) -> Option<&'p str> {
        pod.node.as_deref().filter(|node| !pod.finished && !self.cluster.is_online(node))
    }

    /// Why a pod is not Ready, if that is known.
    pub(crate) fn trouble_of(&self, pod: &Pod) -> Option<String> {
        if let Some(node) = self.offline_node_of(pod) {
            return Some(format!("Its node {node} is offline."));
        }
        let Some(verdict) = pod.unschedulable.as_deref().filter(|_| pod.node.is_none() && pod.is_live())
        else {
            return pod.trouble().as_deref().map(sentence);
        };
        let taken = self.taken.get_or_init(|| {
            let mut taken = HashMap::<_, BTreeSet<_>>::new();
            for pod in self.cluster.pods.all().filter(|pod| !pod.finished) {
                for thing in exclusives(pod) {
                    taken.entry(thing).or_default().extend(pod.node.as_deref());
                }
            }
            taken
        });
        let causes = exclusives(pod).filter_map(|thing| {
            let nodes = Vec::from_iter(taken.get(&thing).filter(|nodes| !nodes.is_empty())?);
            Some(format!(" The {thing} is taken on {}.", listed(&nodes)))
        });
        // Its later sentences are about preemption, which is seldom the point.
        let verdict = verdict.split(". ").next().unwrap_or(verdict);
        Some(format!(
            "It cannot be placed.{} The scheduler says: {}",
            String::from_iter(causes),
            sentence(verdict)
        ))
    }

    fn pods_by<Names: IntoIterator<Item = &'a str>>(&self, names: impl Fn(&'a Pod) -> Names) -> PodsBy<'a> {
        let mut found = PodsBy::new();
        for pod in self.cluster.pods.all() {
            for name in names(pod) {
                found.entry((&pod.meta.namespace, name)).or_default().push(pod);
            }
        }
        found
    }
}

/// What a pod wants to have alone on its node.
fn exclusives(pod: &Pod) -> impl Iterator<Item = String> {
    let port = |HostPort { port, protocol, .. }: &HostPort| format!("host port {port}/{protocol}");
    let groups = placement::groups_of(&pod.meta.labels).map(|group| format!("exclusive group {group}"));
    groups.chain(pod.shape.host_ports.iter().map(port))
}

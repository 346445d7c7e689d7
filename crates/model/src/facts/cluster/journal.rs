//! Where the cluster has changed, so that a long list can keep the parts that no change has reached.

use std::collections::BTreeMap;

use super::{Cluster, Node};

#[derive(Clone, Debug)]
pub enum Change<'a> {
    /// An object in this namespace has changed.
    Namespace(&'a str),
    /// A node has changed but kept its labels, so it is still home to the same volumes.
    Node(&'a str),
    /// A node has come, gone or been relabelled. This is how it was before.
    Placement(&'a str, Option<Box<Node>>),
    Volume(&'a str),
    Anything,
}

/// The journal measures time by counting changes.
#[derive(Clone, Debug, Default)]
pub struct Journal {
    now: u64,
    anything: u64,
    namespaces: BTreeMap<String, u64>,
    nodes: BTreeMap<String, u64>,
}

impl Journal {
    pub fn now(&self) -> u64 {
        self.now
    }

    /// Whether a change after `then` has reached the namespace, its claims' volumes, or one of these nodes.
    pub fn has_changed<'a>(
        &self,
        then: u64,
        namespace: &str,
        mut nodes: impl Iterator<Item = &'a str>,
    ) -> bool {
        let is_later = |at: &u64| *at > then;
        is_later(&self.anything)
            || self.namespaces.get(namespace).is_some_and(is_later)
            || nodes.any(|node| self.nodes.get(node).is_some_and(is_later))
    }
}

impl Cluster {
    pub fn note(&mut self, change: Change) {
        let Self { journal, claims, volumes, nodes, .. } = self;
        journal.now += 1;
        let now = journal.now;
        match change {
            Change::Namespace(name) => _ = journal.namespaces.insert(name.into(), now),
            Change::Node(name) => _ = journal.nodes.insert(name.into(), now),
            Change::Placement(name, before) => {
                let states = [before.as_deref(), nodes.named(name)];
                let rehomed = claims.all().filter(|claim| {
                    let volume = claim.volume.as_deref().and_then(|name| volumes.named(name));
                    let [was, is] =
                        states.map(|node| volume.zip(node).is_some_and(|(it, node)| it.reaches(node)));
                    was != is
                });
                journal.namespaces.extend(rehomed.map(|claim| (claim.meta.namespace.clone(), now)));
                journal.nodes.insert(name.into(), now);
            }
            Change::Volume(name) => {
                let claims = claims.all().filter(|claim| claim.volume.as_deref() == Some(name));
                journal.namespaces.extend(claims.map(|claim| (claim.meta.namespace.clone(), now)));
            }
            Change::Anything => *journal = Journal { now, anything: now, ..Journal::default() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Key,
        fixtures::*,
        view::{workloads, workloads_after},
    };

    #[test]
    fn a_list_is_drawn_again_only_where_a_change_has_reached() {
        let mut cluster = cluster();
        cluster.bind(&Key::new("yard", "logs"), "far", "c");
        type Make = fn(&mut Cluster);
        let changes: [(Change, Make, bool); 5] = [
            (Change::Namespace("shop"), |cluster| cluster.db_pod().ready = false, true),
            (Change::Node("a"), |cluster| cluster.node_mut("a").ready = false, true),
            (
                Change::Placement("b", cluster.nodes.named("b").cloned().map(Box::new)),
                |cluster| {
                    cluster.node_mut("b").meta.labels =
                        std::mem::take(&mut cluster.node_mut("a").meta.labels);
                },
                true,
            ),
            (Change::Volume("old"), |cluster| cluster.volume_mut("old").path = Some("/new".into()), true),
            (Change::Anything, |cluster| drop(cluster.claims.0.remove(&Key::new("shop", CLAIM))), false),
        ];
        for (change, make, spares_the_yard) in changes {
            let (mut earlier, then) = (workloads(&cluster), cluster.journal.now());
            make(&mut cluster);
            cluster.note(change.clone());
            assert_ne!(earlier, workloads(&cluster));
            assert_eq!(workloads_after(&cluster, &earlier, then), workloads(&cluster), "{change:?}");
            earlier[1].claims.clear();
            let yard = workloads_after(&cluster, &earlier, then).pop().unwrap();
            assert_eq!(yard.claims.is_empty(), spares_the_yard, "{change:?}");
        }
    }
}

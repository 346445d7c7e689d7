//! The facts about a cluster that decisions rest on, slimmed from its objects.

mod controller;
mod journal;
mod node;
mod pod;
mod selector;
mod storage;
mod ties;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

pub use controller::{Budget, ClaimTemplate, Controller, Rollout};
use jiff::Timestamp;
pub use journal::{Change, Journal};
pub use node::{Disk, HOSTNAME, Node, Reserve, Taint};
pub use pod::{
    Container, ContainerState, HostPort, Image, Owner, Pod, PodShape, PodTerm, Spread, Toleration,
};
pub use selector::{NodeTerm, Operator, Requirement, Selector};
use serde::{Deserialize, Serialize};
pub use storage::{
    Claim, ClaimPhase, ClaimRef, Class, Export, Sighting, Size, Volume, VolumePhase, paths_overlap,
};
pub use ties::{Content, HostMount, Tie};

use crate::{Migration, Problem, Reason};

pub type Labels = BTreeMap<String, String>;
/// Amounts by resource name, in Kubernetes's base units: cores, bytes or items.
pub type Resources = BTreeMap<String, f64>;

/// An object's namespace, empty if it has none, and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// Sorts after every key in the namespace, and before those of the next.
    fn after_namespace(namespace: &str) -> Self {
        Self::new(format!("{namespace}\0"), "")
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            f.write_str(&self.name)
        } else {
            write!(f, "{}/{}", self.namespace, self.name)
        }
    }
}

/// Serializes as Kubernetes's `metadata`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub creation_timestamp: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<Timestamp>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: Labels,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
}

/// One version of one object. A write that carries it fails if the object has changed since.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub key: Key,
    pub uid: String,
    pub resource_version: String,
}

impl Meta {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn version(&self) -> Version {
        Version { key: self.key(), uid: self.uid.clone(), resource_version: self.resource_version.clone() }
    }

    /// Orders the versions of one kind of object. Both etcd and k3s's kine count upwards.
    pub fn revision(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }
}

/// The objects of one kind.
#[derive(Clone, Debug)]
pub struct Table<T>(pub BTreeMap<Key, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Table<T> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&T> {
        self.0.get(&Key::new(namespace, name))
    }

    /// An object of a kind that has no namespace.
    pub fn named(&self, name: &str) -> Option<&T> {
        self.get("", name)
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.0.values()
    }

    /// Those that have an object, in order.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        let after =
            |key: &&Key| self.0.range(Key::after_namespace(&key.namespace)..).next().map(|(key, _)| key);
        std::iter::successors(self.0.keys().next(), after).map(|key| key.namespace.as_str())
    }

    pub fn within<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
        self.0.range(Key::new(namespace, "")..Key::after_namespace(namespace)).map(|(_, object)| object)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// The UID of the namespace kube-system, if Drover may read that.
    pub id: Option<String>,
    pub nodes: Table<Node>,
    pub pods: Table<Pod>,
    pub claims: Table<Claim>,
    pub volumes: Table<Volume>,
    pub classes: Table<Class>,
    pub budgets: Table<Budget>,
    pub stateful_sets: Table<Controller>,
    pub deployments: Table<Controller>,
    pub cron_jobs: Table<Controller>,
    pub migrations: Table<Migration>,
    /// Each `Archive`, as the move without a target that it is.
    pub archives: Table<Migration>,
    pub schedules: Table<crate::archive::Schedule>,
    pub felis_servers: Table<crate::felis::Server>,
    /// By archive: how far this process has come in reading it back, in bytes.
    pub verifying: BTreeMap<String, u64>,
    pub admission: crate::admission::Records,
    pub declared: crate::declared::Declared,
    /// For each kind that Drover can do without and cannot list: why its table is empty.
    /// The reason is `NotFound` if the cluster does not define the kind.
    pub unreadable: BTreeMap<String, Problem>,
    /// The latest measurement of each volume, by name. Taken on demand, so most are absent.
    pub sizes: BTreeMap<String, Size>,
    /// The latest measurement of each node's storage disk, by name.
    pub disks: BTreeMap<String, Disk>,
    /// The latest look at each copy, by its volume's name or its archive's id.
    pub sightings: BTreeMap<String, Sighting>,
    /// The stale folders that this process last had the API server guard.
    pub guarded: Option<Vec<crate::stale::StaleFolder>>,
    pub journal: Journal,
}

impl Cluster {
    pub fn node(&self, name: &str) -> Result<&Node, Problem> {
        self.nodes.named(name).ok_or_else(|| {
            let known: Vec<_> = self.nodes.all().take(8).map(|node| node.meta.name.as_str()).collect();
            let more = if self.nodes.0.len() > known.len() { ", ..." } else { "" };
            let remedy = format!("Choose one of {}{more}.", known.join(", "));
            Problem::new(Reason::NotFound, format!("There is no node named {name:?}."), remedy)
        })
    }

    pub fn migration(&self, key: &Key) -> Result<&Migration, Problem> {
        self.migrations.0.get(key).ok_or_else(|| {
            let message =
                format!("There is no migration named {:?} in the namespace {:?}.", key.name, key.namespace);
            Problem::new(Reason::NotFound, message, "List them with `drover migrations list -A`.")
        })
    }

    /// Everything that may hold a claim's lock: moves, restores and archives.
    pub fn records(&self) -> impl Iterator<Item = &Migration> {
        self.migrations.all().chain(self.archives.all())
    }

    pub fn records_in<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a Migration> + use<'a> {
        self.migrations.within(namespace).chain(self.archives.within(namespace))
    }

    /// The same record as it is now.
    pub fn latest(&self, record: &Migration) -> Option<&Migration> {
        let table = if record.is_archive() { &self.archives } else { &self.migrations };
        table.0.get(&record.meta.key()).filter(|found| found.meta.uid == record.meta.uid)
    }

    pub fn is_online(&self, node: &str) -> bool {
        self.nodes.named(node).is_some_and(|node| node.ready)
    }

    pub fn volume_of(&self, claim: &Claim) -> Option<&Volume> {
        self.volumes.named(claim.volume.as_deref()?)
    }

    /// The one node that holds a node-local volume, even if that node has been removed.
    pub fn home_of<'a>(&'a self, volume: &'a Volume) -> Option<&'a str> {
        if volume.is_adrift() {
            return self.mooring_of(volume);
        }
        if volume.path.is_none() && !volume.is_node_local_csi() {
            return None;
        }
        let named = volume.named_host();
        if let Some(node) = named.and_then(|name| self.nodes.named(name)).filter(|node| volume.reaches(node))
        {
            return Some(&node.meta.name);
        }
        let mut reached = self.nodes.all().filter(|node| !volume.affinity.is_empty() && volume.reaches(node));
        match (reached.next(), reached.next()) {
            (Some(node), None) => Some(&node.meta.name),
            (None, _) => named,
            _ => None,
        }
    }

    /// The nodes on which pods have a volume now.
    pub fn nodes_using<'a>(&'a self, volume: &Volume) -> BTreeSet<&'a str> {
        let Some(claim) = &volume.claim else { return BTreeSet::new() };
        let pods = self.pods.within(&claim.namespace).filter(|pod| pod.shape.claims.contains(&claim.name));
        pods.filter(|pod| !pod.finished).filter_map(|pod| pod.node.as_deref()).collect()
    }

    /// A folder with no node affinity is where its pods are, or else where they last were.
    fn mooring_of<'a>(&'a self, volume: &'a Volume) -> Option<&'a str> {
        let nodes = self.nodes_using(volume);
        match nodes.len() {
            0 => volume.meta.annotation(crate::names::HOME),
            1 => nodes.first().copied(),
            _ => None,
        }
    }

    /// The template from which a StatefulSet would create this claim if it were missing.
    pub fn template_of(&self, namespace: &str, claim: &str) -> Option<&ClaimTemplate> {
        self.stateful_sets.within(namespace).find_map(|set| {
            set.claim_templates.iter().find(|template| {
                let pod = claim.strip_prefix(&template.name).and_then(|rest| rest.strip_prefix('-'));
                pod.is_some_and(|pod| set.ordinal_of(pod).is_some())
            })
        })
    }

    /// The StatefulSet or Deployment that made a pod.
    pub fn controller_of(&self, namespace: &str, owner: &Owner) -> Option<&Controller> {
        match owner.kind.as_str() {
            "StatefulSet" if owner.api_version == "apps/v1" => self.stateful_sets.get(namespace, &owner.name),
            // A Deployment names its ReplicaSets after itself and a hash.
            "ReplicaSet" => self.deployments.get(namespace, owner.name.rsplit_once('-')?.0),
            _ => None,
        }
    }
}

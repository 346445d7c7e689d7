//! Everything that one engine knows of its cluster.

mod journal;
mod readings;

use std::collections::{BTreeMap, BTreeSet};

pub use journal::{Change, Journal};

pub use super::objects::*;
use super::{
    archive::{NamedStore, Schedule},
    declared::Declared,
    migration::Migration,
    names,
    standby::{Report, Standby},
};
use crate::{Kind, Problem, Reason};

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// The UID of the namespace kube-system, if Drover may read that.
    pub id: Option<String>,
    pub sight: Sight,
    pub namespaces: Table<Meta>,
    pub nodes: Table<Node>,
    pub pods: Table<Pod>,
    pub claims: Table<Claim>,
    pub volumes: Table<Volume>,
    pub classes: Table<Class>,
    pub drivers: Table<Driver>,
    pub budgets: Table<Budget>,
    pub stateful_sets: Table<Controller>,
    pub deployments: Table<Controller>,
    pub cron_jobs: Table<Controller>,
    pub migrations: Table<Migration>,
    /// The `Archive` resources. They have the same status as migrations, and are read into the same type.
    pub archives: Table<Migration>,
    pub schedules: Table<Schedule>,
    pub stores: Table<NamedStore>,
    pub standbys: Table<Standby>,
    /// What each standby's receiver has last told this process, by its pod's name.
    pub reports: BTreeMap<String, Report>,
    pub managed: Table<Managed>,
    /// How many bytes of each archive this process has read back so far.
    pub verifying: BTreeMap<String, u64>,
    pub admission: AdmissionRecords,
    pub declared: Declared,
    /// For each kind that Drover can do without and cannot list: why its table is empty.
    /// The reason is `NotFound` if the cluster does not define the kind.
    pub unreadable: BTreeMap<String, Problem>,
    /// What has been measured on each node, and stored.
    pub usage: Table<Usage>,
    /// This process's own latest measurement of each volume, by name. Taken for plans, so most are absent.
    pub sizes: BTreeMap<String, Size>,
    /// This process's own latest measurement of each node's storage disk, by name.
    pub disks: BTreeMap<String, Disk>,
    /// The latest inspection of each copy, by its volume's name or its archive's id.
    pub inspections: BTreeMap<String, Inspection>,
    /// The stale folders that this process last had the API server guard.
    pub guarded: Option<Vec<StaleFolder>>,
    pub journal: Journal,
}

/// The metadata of admission's own objects.
#[derive(Clone, Debug, Default)]
pub struct AdmissionRecords {
    pub policies: Table<Meta>,
    pub bindings: Table<Meta>,
    /// Bootstrap token Secrets.
    pub invitations: Table<Meta>,
    /// ConfigMaps: each node's report, and a copy of each invitation that outlasts its token.
    pub notes: Table<Meta>,
    /// Why Drover may not list a kind, keyed by that kind. Moves need none of these kinds.
    pub unreadable: BTreeMap<String, Problem>,
}

/// How much of the cluster its reader may see.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Sight {
    #[default]
    Whole,
    /// Only Drover's records, of all namespaces or of one. Every other table is empty, which then means nothing.
    Records { namespace: Option<String> },
}

impl Cluster {
    pub fn is_partial(&self) -> bool {
        self.sight != Sight::Whole
    }

    /// Whether this label on Drover's namespace says yes.
    pub fn is_switched_on(&self, label: &str) -> bool {
        let value = self.namespaces.named(names::NAMESPACE).and_then(|own| own.label(label));
        value.is_some_and(|it| ["true", "t", "yes", "y", "on", "1"].contains(&it.to_lowercase().as_str()))
    }

    /// The store to use for a namespace where none is named. Of several defaults, the newest counts.
    pub fn default_store(&self, namespace: &str) -> Option<&NamedStore> {
        let defaults = self.stores.all().filter(|store| store.spec.default && store.serves(namespace));
        defaults.max_by_key(|store| store.meta.creation_timestamp)
    }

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

    /// The pods that name any of a record's claims.
    pub fn pods_of<'a>(&'a self, record: &'a Migration) -> impl Iterator<Item = &'a Pod> {
        self.pods.within(&record.meta.namespace).filter(|pod| record.is_used_by(pod))
    }

    /// Whether any volume that a record's claims had is on shared storage.
    pub fn has_shared_source(&self, record: &Migration) -> bool {
        let mut sources = record.status.volumes.iter().filter_map(|it| self.volumes.named(&it.source_volume));
        sources.any(Volume::is_networked)
    }

    /// The same record as it is now.
    pub fn latest(&self, record: &Migration) -> Option<&Migration> {
        let table = if record.is_archive() { &self.archives } else { &self.migrations };
        table.0.get(&record.meta.key()).filter(|found| found.meta.uid == record.meta.uid)
    }

    /// Fails if one of Drover's own kinds cannot be listed, so that an empty table is never taken for the truth.
    pub fn require_kind(&self, kind: &str) -> Result<(), Problem> {
        match self.unreadable.get(kind) {
            None => Ok(()),
            Some(problem) if problem.reason == Reason::NotFound => Err(Problem::new(
                Reason::DefinitionMissing,
                format!("The cluster has no definition of {kind}."),
                "Upgrade the chart, or run `drover definitions | kubectl apply --server-side -f -`.",
            )),
            Some(problem) => Err(problem.clone()),
        }
    }

    /// The managed workload that uses this claim now.
    pub(crate) fn managed_with(&self, namespace: &str, claim: &str) -> Option<&Managed> {
        if self.managed.0.is_empty() {
            return None;
        }
        self.managed.within(namespace).find(|workload| workload.claim == claim)
    }

    /// Whether managed workloads may exist that Drover is not allowed to list.
    pub(crate) fn hides_managed(&self) -> bool {
        let mut problems = Kind::MANAGED.iter().filter_map(|kind| self.unreadable.get(&format!("{kind:?}")));
        problems.any(|problem| problem.reason != Reason::NotFound)
    }

    /// Whether a managed workload uses this claim, or may use it unseen.
    pub(crate) fn may_be_managed(&self, claim: &Key) -> bool {
        self.hides_managed() || self.managed_with(&claim.namespace, &claim.name).is_some()
    }

    /// The managed workload that this claim was made for, if that uses another claim now.
    pub(crate) fn former_user(&self, claim: &Claim) -> Option<&Managed> {
        let Meta { namespace, name, .. } = &claim.meta;
        if self.managed.0.is_empty() || self.managed_with(namespace, name).is_some() {
            return None;
        }
        self.managed.within(namespace).find(|workload| workload.is_owner_of(claim))
    }

    /// The claim that has taken this one's place in a managed workload, or else this one.
    pub fn claim_in_use<'a>(&'a self, claim: &'a Claim) -> &'a Claim {
        let successor = self.former_user(claim).and_then(|it| self.claims.get(&it.meta.namespace, &it.claim));
        successor.unwrap_or(claim)
    }

    /// Shared storage counts as online. Only a look at it can tell otherwise.
    pub fn is_online(&self, place: &str) -> bool {
        place == names::SHARED_STORAGE || self.nodes.named(place).is_some_and(|node| node.ready)
    }

    /// Whether this is a node that the cluster no longer has.
    pub fn is_removed(&self, place: &str) -> bool {
        place != names::SHARED_STORAGE && self.nodes.named(place).is_none()
    }

    pub fn volume_of(&self, claim: &Claim) -> Option<&Volume> {
        self.volumes.named(claim.volume.as_deref()?)
    }

    /// The one node that holds a node-local volume, even if that node has been removed.
    pub fn home_of<'a>(&'a self, volume: &'a Volume) -> Option<&'a str> {
        if volume.lacks_node_affinity() {
            return self.node_of_pods(volume);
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

    /// A volume's node, or else [`names::SHARED_STORAGE`].
    pub fn place_of<'a>(&'a self, volume: &'a Volume) -> Option<&'a str> {
        self.home_of(volume).or(volume.is_networked().then_some(names::SHARED_STORAGE))
    }

    /// A node on which a pod can mount the volume. One that has it already comes first, since some volumes attach to one
    /// node at a time.
    pub fn node_to_reach<'a>(&'a self, volume: &'a Volume) -> Option<&'a str> {
        if !volume.is_networked() {
            return self.home_of(volume);
        }
        let is_able = |node: &&Node| {
            node.ready
                && !node.has_quarantine_taint()
                && volume.reaches(node)
                && volume.csi_driver.as_ref().is_none_or(|driver| node.csi_drivers.contains(driver))
        };
        let using = self.nodes_using(volume).into_iter().filter_map(|name| self.nodes.named(name));
        using.chain(self.nodes.all()).find(is_able).map(|node| node.meta.name.as_str())
    }

    /// The nodes on which pods have a volume now.
    pub(crate) fn nodes_using<'a>(&'a self, volume: &Volume) -> BTreeSet<&'a str> {
        self.pods_using(volume).filter_map(|pod| pod.node.as_deref()).collect()
    }

    fn pods_using<'a, 'v>(&'a self, volume: &'v Volume) -> impl Iterator<Item = &'a Pod> + use<'a, 'v> {
        let of_claim = |claim: &'v ClaimRef| {
            self.pods
                .within(&claim.namespace)
                .filter(|pod| !pod.finished && pod.shape.claims.contains(&claim.name))
        };
        volume.claim.iter().flat_map(of_claim)
    }

    /// A folder with no node affinity is where its pods are, or else where they last were. A pod that has yet to
    /// mount it proves nothing: it may be waiting for a folder that its node lacks.
    fn node_of_pods<'a>(&'a self, volume: &'a Volume) -> Option<&'a str> {
        let nodes = self.nodes_using(volume);
        match nodes.len() {
            0 => volume.meta.annotation(names::HOME),
            1 => nodes.first().copied().filter(|node| {
                let has_mounted = |pod: &Pod| pod.is_on(node) && (pod.ip.is_some() || pod.is_running());
                volume.meta.annotation(names::HOME) == Some(node) || self.pods_using(volume).any(has_mounted)
            }),
            _ => None,
        }
    }

    /// The template from which a StatefulSet would create this claim if it were missing.
    pub(crate) fn template_of(&self, namespace: &str, claim: &str) -> Option<(&Controller, &ClaimTemplate)> {
        self.stateful_sets.within(namespace).find_map(|set| {
            let template = set.claim_templates.iter().find(|template| {
                let pod = claim.strip_prefix(&template.name).and_then(|rest| rest.strip_prefix('-'));
                pod.is_some_and(|pod| set.ordinal_of(pod).is_some())
            });
            Some((set, template?))
        })
    }

    /// The class of the claims that a template gives.
    pub(crate) fn class_asked_by<'a>(&'a self, template: &'a ClaimTemplate) -> &'a str {
        let defaults = self.classes.all().filter(|class| class.is_default);
        let default =
            defaults.max_by_key(|class| class.meta.creation_timestamp).map(|class| &class.meta.name);
        template.class.as_ref().or(default).map_or("", String::as_str)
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

//! What has to move together: node-local claims, joined by the pods and templates that share them.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Cluster, Kind, Migration, MoveRequest, Problem, Reason, Subject,
    cluster::{Claim, Controller, Managed, Pod, PodShape, Tie, Volume},
    host_bound,
    migration::Storage,
    names,
};

#[derive(Clone, Debug)]
pub struct Group<'a> {
    pub namespace: &'a str,
    /// The claims are sorted by name. There is at least one.
    pub claims: Vec<&'a Claim>,
    /// Every pod that names one of the claims.
    pub pods: Vec<&'a Pod>,
    pub slots: Vec<Slot<'a>>,
    /// This is present if a platform's operator runs the workload.
    pub managed: Option<&'a Managed>,
}

/// A place for a pod in a controller, whether or not one runs: a Deployment, or a StatefulSet's ordinal.
#[derive(Clone, Copy, Debug)]
pub struct Slot<'a> {
    pub controller: &'a Controller,
    pub ordinal: Option<u32>,
}

impl Slot<'_> {
    pub(crate) fn kind(&self) -> Kind {
        if self.controller.first_ordinal.is_some() { Kind::StatefulSet } else { Kind::Deployment }
    }

    pub fn pod_name(&self) -> Option<String> {
        self.ordinal.map(|ordinal| format!("{}-{ordinal}", self.controller.meta.name))
    }

    fn claims(&self) -> Vec<String> {
        let own = self
            .controller
            .claim_templates
            .iter()
            .filter_map(|t| Some(format!("{}-{}", t.name, self.pod_name()?)));
        own.chain(self.controller.template.claims.iter().cloned()).collect()
    }
}

impl<'a> Group<'a> {
    /// The shortest name for exactly this group.
    pub fn subject(&self) -> Subject {
        if let Some(managed) = self.managed {
            return Subject::new(managed.kind, &managed.meta.name);
        }
        if let Some(slot) = self.slots.first() {
            let controller = slot.controller;
            let is_only_pod = controller.replicas <= 1 && slot.ordinal == controller.first_ordinal;
            return match slot.pod_name() {
                Some(pod) if !is_only_pod => Subject::new(Kind::Pod, pod),
                _ => Subject::new(slot.kind(), &controller.meta.name),
            };
        }
        match self.pods.iter().find(|pod| pod.is_live() && !pod.is_of_job()) {
            Some(pod) => Subject::new(Kind::Pod, &pod.meta.name),
            None => Subject::new(Kind::PersistentVolumeClaim, &self.claims[0].meta.name),
        }
    }

    /// The node that holds its first volume.
    pub fn node(&self, cluster: &'a Cluster) -> Option<&'a str> {
        self.claims.iter().find_map(|claim| cluster.home_of(cluster.volume_of(claim)?))
    }

    /// The pods that a move would stop.
    pub fn running(&self) -> impl Iterator<Item = &'a Pod> + use<'a, '_> {
        self.pods.iter().copied().filter(|pod| pod.node.is_some() && pod.is_live() && !pod.is_of_job())
    }

    /// What the pods that start after a move may look like: as they are now, or as their templates are.
    pub fn shapes(&self) -> impl Iterator<Item = &'a PodShape> + use<'a, '_> {
        let pods = self.pods.iter().filter(|pod| pod.is_live()).map(|pod| &pod.shape);
        pods.chain(self.slots.iter().map(|slot| &slot.controller.template))
    }

    /// The CronJobs whose pods would use its claims. They join no claims together, since none need run now.
    pub fn cron_jobs(&self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Controller> + use<'a, '_> {
        let uses_it = |cron: &&Controller| cron.template.claims.iter().any(|claim| self.has_claim(claim));
        cluster.cron_jobs.within(self.namespace).filter(uses_it)
    }

    pub fn has_claim(&self, name: &str) -> bool {
        self.claims.iter().any(|claim| claim.meta.name == name)
    }

    pub fn is_named_by(&self, subject: &Subject) -> bool {
        let name = &subject.name;
        match subject.kind {
            // An operator names a workload's StatefulSet after it.
            kind if self
                .managed
                .is_some_and(|it| it.meta.name == *name && [it.kind, Kind::StatefulSet].contains(&kind)) =>
            {
                true
            }
            Kind::PersistentVolumeClaim => self.has_claim(name),
            Kind::Pod => {
                self.pods.iter().any(|pod| pod.meta.name == *name)
                    || self.slots.iter().any(|slot| slot.pod_name().as_ref() == Some(name))
            }
            kind => self.slots.iter().any(|slot| slot.kind() == kind && slot.controller.meta.name == *name),
        }
    }
}

/// Every group in a namespace.
pub fn groups<'a>(cluster: &'a Cluster, namespace: &str) -> Vec<Group<'a>> {
    groups_on(cluster, namespace, |volume| cluster.home_of(volume).is_some())
}

/// The groups of the claims whose volumes count.
fn groups_on<'a>(cluster: &'a Cluster, namespace: &str, counts: impl Fn(&Volume) -> bool) -> Vec<Group<'a>> {
    let claims: Vec<&Claim> = cluster
        .claims
        .within(namespace)
        .filter(|claim| cluster.volume_of(claim).is_some_and(&counts))
        .filter(|claim| cluster.former_user(claim).is_none())
        .collect();
    let mut sets = Sets::new(claims.iter().map(|claim| claim.meta.name.as_str()));
    let pods: Vec<_> =
        cluster.pods.within(namespace).filter_map(|pod| Some((sets.join(&pod.shape.claims)?, pod))).collect();
    let slots: Vec<_> = slots(cluster, namespace, &sets)
        .into_iter()
        .filter_map(|slot| Some((sets.join(&slot.claims())?, slot)))
        .collect();

    let mut groups = BTreeMap::new();
    for (index, claim) in claims.iter().enumerate() {
        let empty = || Group {
            namespace: &claim.meta.namespace,
            claims: vec![],
            pods: vec![],
            slots: vec![],
            managed: None,
        };
        let group = groups.entry(sets.root(index)).or_insert_with(empty);
        group.claims.push(*claim);
        group.managed = group.managed.or(cluster.managed_with(namespace, &claim.meta.name));
    }
    for (index, pod) in pods {
        groups.entry(sets.root(index)).and_modify(|group| group.pods.push(pod));
    }
    for (index, slot) in slots {
        groups.entry(sets.root(index)).and_modify(|group| group.slots.push(slot));
    }
    groups.into_values().collect()
}

/// Every group outside Drover's own namespace.
pub fn all(cluster: &Cluster) -> Vec<Group<'_>> {
    namespaces(cluster).flat_map(|name| groups(cluster, name)).collect()
}

/// The namespaces that may have groups.
pub(crate) fn namespaces(cluster: &Cluster) -> impl Iterator<Item = &str> {
    cluster.claims.namespaces().filter(|name| *name != names::NAMESPACE)
}

/// The one group that a user means.
pub fn resolve<'a>(cluster: &'a Cluster, namespace: &str, subject: &Subject) -> Result<Group<'a>, Problem> {
    pick(groups(cluster, namespace), subject)?.ok_or_else(|| why_not_movable(cluster, namespace, subject))
}

/// The group that a move is about. Claims on shared storage count only if they are to get another class or volume: the
/// one that is named, or else all those of a workload that has no other.
pub fn to_move<'a>(
    cluster: &'a Cluster,
    namespace: &str,
    subject: &Subject,
    storage: &Storage,
) -> Result<Group<'a>, Problem> {
    let local = resolve(cluster, namespace, subject);
    let named =
        storage.claim.as_ref().and_then(|name| cluster.volume_of(cluster.claims.get(namespace, name)?));
    let may_leave = storage.class_name.is_some() || storage.volume_name.is_some();
    if !may_leave || local.is_ok() && !named.is_some_and(Volume::is_networked) {
        return local;
    }
    pick(groups_on(cluster, namespace, |volume| cluster.place_of(volume).is_some()), subject)?
        .map_or(local, Ok)
}

pub fn of_request<'a>(cluster: &'a Cluster, request: &MoveRequest) -> Result<Group<'a>, Problem> {
    to_move(cluster, &request.namespace, &request.workload, &request.storage)
}

fn pick<'a>(mut named: Vec<Group<'a>>, subject: &Subject) -> Result<Option<Group<'a>>, Problem> {
    named.retain(|group| group.is_named_by(subject));
    // Claims left by a scale-down do not make the StatefulSet's one pod ambiguous.
    let is_wanted =
        |group: &Group| group.slots.iter().any(|s| s.controller.wants(&s.pod_name().unwrap_or_default()));
    if named.iter().any(is_wanted) {
        named.retain(is_wanted);
    }
    if named.len() > 1 {
        let choices: Vec<_> = named.iter().take(5).flat_map(|g| g.slots.first()?.pod_name()).collect();
        let message = format!("{subject} has {} pods, each with its own data.", named.len());
        return Err(Problem::new(
            Reason::Ambiguous,
            message,
            format!("Name one: pod/{}.", choices.join(", pod/")),
        ));
    }
    Ok(named.pop())
}

/// The group that a record is about. Once its claims are recorded they name it, since pods come and go.
pub fn of_record<'a>(cluster: &'a Cluster, record: &Migration) -> Result<Group<'a>, Problem> {
    let by_claim =
        record.status.volumes.first().map(|it| Subject::new(Kind::PersistentVolumeClaim, &it.claim));
    let managed = record.status.platform.as_ref().map(|it| Subject::new(Kind::MANAGED[0], &it.server));
    let subject = managed.or(by_claim).unwrap_or_else(|| record.spec.workload.clone());
    to_move(cluster, &record.meta.namespace, &subject, &record.spec.storage)
}

/// A workload whose move may have taken its claims away for a moment, so that it is in no [`Group`].
pub struct Switching<'a> {
    pub record: &'a Migration,
    /// Its pods and slots. Unlike any other group, this has no claim.
    rest: Group<'a>,
}

impl<'a> Switching<'a> {
    /// The name that its group has before and after.
    pub(crate) fn subject(&self) -> Subject {
        let is_named =
            !self.rest.slots.is_empty() || self.rest.pods.iter().any(|pod| pod.is_live() && !pod.is_of_job());
        if is_named && !self.record.spec.workload.kind.is_managed() {
            self.rest.subject()
        } else {
            self.record.spec.workload.clone()
        }
    }

    pub(crate) fn pods(&self) -> &[&'a Pod] {
        &self.rest.pods
    }

    pub(crate) fn shapes(&self) -> impl Iterator<Item = &'a PodShape> + use<'a, '_> {
        self.rest.shapes()
    }

    pub(crate) fn has_claim(&self, name: &str) -> bool {
        self.record.status.volumes.iter().any(|it| it.claim == name || it.claim_after() == name)
    }

    pub fn is_named_by(&self, subject: &Subject) -> bool {
        self.record.spec.workload == *subject
            || subject.kind == Kind::PersistentVolumeClaim && self.has_claim(&subject.name)
            || self.rest.is_named_by(subject)
    }
}

/// The workloads of a namespace that a move or a restore is stopping, switching or starting.
pub fn switching<'a>(cluster: &'a Cluster, namespace: &str) -> impl Iterator<Item = Switching<'a>> + use<'a> {
    cluster.migrations.within(namespace).filter(|record| record.is_disrupting()).map(|record| {
        let namespace = &record.meta.namespace;
        let mut sets = Sets::new(record.status.volumes.iter().map(|it| it.claim.as_str()));
        let mut slots = slots(cluster, namespace, &sets);
        slots.retain(|slot| sets.join(&slot.claims()).is_some());
        let pods = cluster.pods_of(record).collect();
        Switching { record, rest: Group { namespace, claims: Vec::new(), pods, slots, managed: None } }
    })
}

fn why_not_movable(cluster: &Cluster, namespace: &str, subject: &Subject) -> Problem {
    let name = &subject.name;
    let of_controller = |controller| {
        let controller: &Controller = controller;
        (Slot { controller, ordinal: controller.first_ordinal }.claims(), Some(&controller.template))
    };
    let claims = match subject.kind {
        Kind::PersistentVolumeClaim => {
            cluster.claims.get(namespace, name).map(|_| (vec![name.clone()], None))
        }
        Kind::Pod => {
            cluster.pods.get(namespace, name).map(|pod| (pod.shape.claims.clone(), Some(&pod.shape)))
        }
        Kind::StatefulSet => cluster.stateful_sets.get(namespace, name).map(of_controller),
        Kind::Deployment => cluster.deployments.get(namespace, name).map(of_controller),
        _ => cluster.managed.get(namespace, name).map(|managed| (vec![managed.claim.clone()], None)),
    };
    let Some((claims, shape)) = claims else {
        let message = format!("There is no {subject} in the namespace {namespace:?}.");
        return Problem::new(
            Reason::NotFound,
            message,
            "Check the name and the namespace with `drover workloads -A`.",
        );
    };
    let volume_of = |name: &String| cluster.volume_of(cluster.claims.get(namespace, name)?);
    if let Some(unbound) = claims.iter().find(|name| volume_of(name).is_none()) {
        let message = format!("The claim {unbound} is not bound to a volume, so it has no data to move.");
        return Problem::new(
            Reason::Unbound,
            message,
            "Wait until it is bound, or let its pod start on the node you want.",
        );
    }
    let mut found = claims.iter().filter_map(|name| cluster.claims.get(namespace, name));
    if let Some((claim, user)) = found.find_map(|claim| Some((claim, cluster.former_user(claim)?))) {
        let user = Subject::new(user.kind, &user.meta.name);
        let message = format!("The claim {} is not the one that {user} uses now.", claim.meta.name);
        return Problem::new(Reason::NoLocalVolume, message, format!("Name {user} instead."));
    }
    if let Some(volume) =
        claims.iter().filter_map(volume_of).find(|it| it.path.is_some() || it.is_node_local_csi())
    {
        return host_bound::unknown_home(cluster, volume);
    }
    if let Some(problem) = shape.and_then(|shape| host_bound::refusal(subject, shape)) {
        return problem;
    }
    let message = match claims.first() {
        Some(claim) => {
            format!("The claim {claim} is not node-local: its volume is reached over the network.")
        }
        None => format!("{subject} has no volume claim."),
    };
    let has_scratch = shape.is_some_and(|shape| shape.ties.iter().any(|tie| matches!(tie, Tie::Scratch(_))));
    let loss = if has_scratch { " Its emptyDir starts empty there." } else { "" };
    let way_off = if claims.is_empty() { "" } else { " To leave that storage, name another with --class." };
    let remedy =
        format!("There is nothing to copy: evict the pod, and it can start on another node.{loss}{way_off}");
    Problem::new(Reason::NoLocalVolume, message, remedy)
}

fn slots<'a>(cluster: &'a Cluster, namespace: &str, sets: &Sets) -> Vec<Slot<'a>> {
    let mut slots: Vec<_> =
        cluster.deployments.within(namespace).map(|controller| Slot { controller, ordinal: None }).collect();
    for controller in cluster.stateful_sets.within(namespace) {
        let mut ordinals = BTreeSet::new();
        for template in &controller.claim_templates {
            let prefix = format!("{}-{}-", template.name, controller.meta.name);
            let suffixes =
                sets.index.range(prefix.as_str()..).map_while(|(name, _)| name.strip_prefix(&prefix));
            ordinals.extend(suffixes.filter_map(|suffix| suffix.parse::<u32>().ok()));
        }
        match ordinals.is_empty() {
            true => slots.push(Slot { controller, ordinal: controller.first_ordinal }),
            false => {
                slots.extend(ordinals.into_iter().map(|ordinal| Slot { controller, ordinal: Some(ordinal) }))
            }
        }
    }
    slots
}

/// Disjoint sets of claims.
struct Sets<'a> {
    index: BTreeMap<&'a str, usize>,
    parent: Vec<usize>,
}

impl<'a> Sets<'a> {
    fn new(claims: impl Iterator<Item = &'a str>) -> Self {
        let index: BTreeMap<_, _> = claims.enumerate().map(|(index, claim)| (claim, index)).collect();
        Self { parent: (0..index.len()).collect(), index }
    }

    fn root(&self, mut index: usize) -> usize {
        while self.parent[index] != index {
            index = self.parent[index];
        }
        index
    }

    /// Joins those of `names` that are known, and returns one of them.
    fn join(&mut self, names: &[String]) -> Option<usize> {
        let roots: Vec<_> =
            names.iter().filter_map(|name| Some(self.root(*self.index.get(name.as_str())?))).collect();
        let lowest = *roots.iter().min()?;
        roots.into_iter().for_each(|root| self.parent[root] = lowest);
        Some(lowest)
    }
}

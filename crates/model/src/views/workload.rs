use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::archive::ArchiveSummary;
use crate::{
    Cluster, Migration, Phase, Problem, Reason, Subject, archive,
    cluster::{Claim, Pod, Volume},
    group::{self, Group, Switching},
    host_bound::{self, HostBound},
    lock,
    migration::{Side, VolumeMove},
    names,
};

/// Pods and node-local claims that move together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct WorkloadView {
    pub namespace: String,
    /// What to ask for to move it.
    pub workload: Subject,
    pub node: String,
    pub state: WorkloadState,
    pub pods: Vec<PodView>,
    pub claims: Vec<ClaimView>,
    /// What its claims hold together, once each has a size.
    #[serde(default)]
    pub used_bytes: Option<u64>,
    /// When the oldest of those sizes was measured.
    #[serde(default)]
    pub measured_at: Option<Timestamp>,
    /// Its claims on shared volumes, which a move leaves alone.
    #[serde(default)]
    pub shared_claims: Vec<String>,
    /// The folders of its node that it writes to, which no move copies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_folders: Vec<String>,
    /// Why the workload has no claim that a move could take, and how to change that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unmovable: Option<Box<Problem>>,
    /// The move or the restore that holds its lock.
    pub migration: Option<MoveSummary>,
    /// The `Archive` that holds its lock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archiving: Option<String>,
    /// Its newest good archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive: Option<Box<ArchiveSummary>>,
    /// The interval of its archive schedule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive_every_seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum WorkloadState {
    Running,
    /// It has pods, and not all are Ready.
    Starting,
    Crashing,
    /// It has no pod.
    Stopped,
    /// Its node is offline, so nothing is known about it.
    Stranded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PodView {
    pub name: String,
    pub node: Option<String>,
    pub ready: bool,
    pub restarts: u32,
    /// Why it is not Ready, if that is known.
    pub trouble: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ClaimView {
    pub name: String,
    pub volume: String,
    /// A CSI volume has an empty path.
    pub path: String,
    pub requested_bytes: u64,
    /// The size that the data had when it was last measured or moved.
    pub used_bytes: Option<u64>,
    /// The time is absent if the size is only known from a move.
    #[serde(default)]
    pub measured_at: Option<Timestamp>,
    /// Why the last try to measure it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size_fault: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct MoveSummary {
    pub name: String,
    pub phase: Phase,
    pub target_node: String,
}

pub fn workloads(cluster: &Cluster) -> Vec<WorkloadView> {
    workloads_after(cluster, &[], 0)
}

/// The same list, with less work: `earlier` is what it was at the journal's time `then`.
/// So a view may rest only on its namespace's objects, their volumes, and its own node.
pub fn workloads_after(cluster: &Cluster, earlier: &[WorkloadView], then: u64) -> Vec<WorkloadView> {
    let mut views = Vec::with_capacity(cluster.claims.0.len());
    let namespaces: BTreeSet<_> = group::namespaces(cluster)
        .chain(cluster.pods.namespaces())
        .chain(cluster.migrations.namespaces())
        .collect();
    for namespace in namespaces.into_iter().filter(|name| *name != names::NAMESPACE) {
        let rest = &earlier[earlier.partition_point(|view| view.namespace.as_str() < namespace)..];
        let known = &rest[..rest.partition_point(|view| view.namespace == namespace)];
        let nodes = known.iter().map(|view| view.node.as_str());
        if !known.is_empty() && !cluster.journal.has_changed(then, namespace, nodes) {
            views.extend_from_slice(known);
            continue;
        }
        let open: Vec<_> = cluster.records_in(namespace).filter(lock::may_hold).collect();
        let archives = archives_in(cluster, namespace);
        let first = views.len();
        views.extend(group::groups(cluster, namespace).iter().map(|group| {
            let holder = if open.is_empty() { None } else { lock::holder_among(cluster, group, &open) };
            held_by(cluster, group, holder, &archives)
        }));
        let mut bound = host_bound::within(cluster, namespace);
        for switching in group::switching(cluster, namespace) {
            let mut listed = views[first..].iter().flat_map(|view| &view.claims);
            if !listed.any(|claim| switching.has_claim(&claim.name)) {
                let view = of_switching(cluster, &switching);
                let first_claim = |view: &WorkloadView| view.claims.first().map(|claim| claim.name.clone());
                let place = views[first..].partition_point(|other| first_claim(other) < first_claim(&view));
                bound.retain(|other| other.workload != view.workload);
                views.insert(first + place, view);
            }
        }
        views.extend(bound.into_iter().map(|bound| of_host_bound(cluster, bound)));
    }
    views
}

pub fn workload(cluster: &Cluster, group: &Group) -> WorkloadView {
    held_by(cluster, group, lock::holder(cluster, group), &archives_in(cluster, group.namespace))
}

/// The one that a user means, whether or not it can be moved.
pub fn named_workload(
    cluster: &Cluster,
    namespace: &str,
    subject: &Subject,
) -> Result<WorkloadView, Problem> {
    group::resolve(cluster, namespace, subject).map(|group| workload(cluster, &group)).or_else(|problem| {
        let mut switching =
            group::switching(cluster, namespace).filter(|_| problem.reason != Reason::Ambiguous);
        if let Some(switching) = switching.find(|it| it.is_named_by(subject)) {
            return Ok(of_switching(cluster, &switching));
        }
        let bound =
            host_bound::within(cluster, namespace).into_iter().find(|bound| bound.workload == *subject);
        bound.map(|bound| of_host_bound(cluster, bound)).ok_or(problem)
    })
}

/// While its claims are being replaced, the move's record says what the workload has.
fn of_switching(cluster: &Cluster, switching: &Switching) -> WorkloadView {
    let record @ Migration { meta, spec, status, .. } = switching.record;
    let is_on_target = status.true_copy == Side::Target;
    let node = if is_on_target { &spec.target_node } else { &status.source_node };
    let claim = |moved: &VolumeMove| {
        let (volume, path) = match is_on_target {
            true => (
                moved.target_volume.clone().unwrap_or_default(),
                moved.target_path.clone().unwrap_or_default(),
            ),
            false => (moved.source_volume.clone(), moved.source_path.clone()),
        };
        let name = moved.claim_on(status.true_copy).clone();
        let requested_bytes = cluster.volumes.named(&volume).map_or(0, |volume| volume.capacity_bytes);
        ClaimView {
            name,
            volume,
            path,
            requested_bytes,
            used_bytes: Some(moved.bytes),
            measured_at: None,
            size_fault: None,
        }
    };
    let has_its_data = |receipt: &archive::Receipt| {
        receipt.workload == switching.subject()
            || receipt.volumes.iter().any(|it| switching.has_claim(&it.claim))
    };
    let archives = cluster.records_in(&meta.namespace).filter_map(|it| Some((it, archive::good(it)?)));
    let newest = archives.filter(|(_, receipt)| has_its_data(receipt)).max_by_key(|(_, it)| it.taken_at);
    let schedules = cluster.schedules.within(&meta.namespace);
    let schedules =
        schedules.filter(|it| it.spec.workload.as_ref().is_some_and(|named| switching.is_named_by(named)));
    let folders = BTreeSet::from_iter(switching.shapes().flat_map(host_bound::folders));
    WorkloadView {
        namespace: meta.namespace.clone(),
        workload: switching.subject(),
        node: node.clone(),
        state: WorkloadState::of(cluster, node, switching.pods()),
        pods: switching.pods().iter().map(|pod| PodView::in_move(record, pod)).collect(),
        claims: status.volumes.iter().map(claim).collect(),
        used_bytes: Some(status.volumes.iter().map(|moved| moved.bytes).sum()),
        measured_at: None,
        shared_claims: Vec::new(),
        host_folders: folders.into_iter().map(Into::into).collect(),
        unmovable: None,
        migration: Some(MoveSummary::of(record)),
        archiving: None,
        archive: newest.map(ArchiveSummary::of).map(Box::new),
        archive_every_seconds: schedules.map(archive::Schedule::period).min(),
    }
}

fn of_host_bound(cluster: &Cluster, bound: HostBound) -> WorkloadView {
    WorkloadView {
        namespace: bound.namespace.into(),
        workload: bound.workload,
        node: bound.node.into(),
        state: WorkloadState::of(cluster, bound.node, &bound.pods),
        pods: bound.pods.iter().map(|pod| PodView::of(pod)).collect(),
        claims: Vec::new(),
        used_bytes: None,
        measured_at: None,
        shared_claims: Vec::new(),
        host_folders: bound.folders.into_iter().map(Into::into).collect(),
        unmovable: Some(Box::new(bound.problem)),
        migration: None,
        archiving: None,
        archive: None,
        archive_every_seconds: None,
    }
}

fn archives_in<'a>(cluster: &'a Cluster, namespace: &str) -> Vec<&'a Migration> {
    cluster
        .records_in(namespace)
        .filter(|record| archive::good(record).or(archive::restored(record)).is_some())
        .collect()
}

fn held_by(
    cluster: &Cluster,
    group: &Group,
    holder: Option<&Migration>,
    archives: &[&Migration],
) -> WorkloadView {
    let bound = group.claims.iter().filter_map(|claim| Some((*claim, cluster.volume_of(claim)?)));
    let bound: Vec<_> = bound.collect();
    let node = bound.iter().find_map(|(_, volume)| cluster.home_of(volume)).unwrap_or_default();
    let claims =
        exactly(bound.iter().map(|(claim, volume)| ClaimView::of(cluster, node, claim, volume)), bound.len());
    WorkloadView {
        namespace: group.namespace.into(),
        workload: group.subject(),
        node: node.into(),
        state: WorkloadState::of(cluster, node, &group.pods),
        used_bytes: claims.iter().map(|claim| claim.used_bytes).sum(),
        measured_at: claims.iter().map(|claim| claim.measured_at).min().flatten(),
        claims,
        pods: group
            .pods
            .iter()
            .map(|pod| holder.map_or_else(|| PodView::of(pod), |it| PodView::in_move(it, pod)))
            .collect(),
        shared_claims: crate::declared::shared::claims_of(cluster, group),
        host_folders: BTreeSet::from_iter(group.shapes().flat_map(host_bound::folders))
            .into_iter()
            .map(Into::into)
            .collect(),
        unmovable: None,
        archiving: holder.filter(|holder| holder.is_archive()).map(|holder| holder.meta.name.clone()),
        archive: archive::newest(archives, group).map(ArchiveSummary::of).map(Box::new),
        archive_every_seconds: archive::schedule::period_of(cluster, group),
        migration: holder.filter(|holder| !holder.is_archive()).map(MoveSummary::of),
    }
}

impl MoveSummary {
    fn of(Migration { meta, spec, status, .. }: &Migration) -> Self {
        Self { name: meta.name.clone(), phase: status.phase, target_node: spec.target_node.clone() }
    }
}

/// `collect` would leave room for four, in each of thousands of views.
fn exactly<T>(items: impl Iterator<Item = T>, count: usize) -> Vec<T> {
    let mut list = Vec::with_capacity(count);
    list.extend(items);
    list
}

impl WorkloadState {
    pub(super) fn of(cluster: &Cluster, node: &str, pods: &[&Pod]) -> Self {
        let live = || pods.iter().filter(|pod| pod.is_live() && !pod.is_of_job());
        if !cluster.is_online(node) {
            Self::Stranded
        } else if live().next().is_none() {
            Self::Stopped
        } else if live().any(|pod| pod.crash().is_some()) {
            Self::Crashing
        } else if live().all(|pod| pod.ready) {
            Self::Running
        } else {
            Self::Starting
        }
    }
}

impl PodView {
    pub(crate) fn of(pod: &Pod) -> Self {
        Self {
            name: pod.meta.name.clone(),
            node: pod.node.clone(),
            ready: pod.ready && pod.is_live(),
            restarts: pod.containers.iter().map(|container| container.restarts).sum(),
            trouble: pod.trouble(),
        }
    }

    /// The scheduler describes a fenced claim as if its volume were lost.
    pub(super) fn in_move(migration: &Migration, pod: &Pod) -> Self {
        let mut view = Self::of(pod);
        let is_fenced = migration.status.fenced || migration.is_disrupting();
        if let Some(trouble) =
            view.trouble.as_mut().filter(|trouble| is_fenced && trouble.contains("persistentvolumeclaim"))
        {
            *trouble = "It waits for the move to hand it its volume.".into();
        }
        view
    }
}

impl ClaimView {
    fn of(cluster: &Cluster, node: &str, claim: &Claim, volume: &Volume) -> Self {
        Self {
            name: claim.meta.name.clone(),
            volume: volume.meta.name.clone(),
            path: volume.location().cloned().unwrap_or_default(),
            requested_bytes: claim.requested_bytes,
            used_bytes: cluster.used_bytes(node, volume),
            measured_at: cluster.used(node, volume).map(|used| used.at),
            size_fault: cluster.reading(node, volume).and_then(|reading| reading.fault.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{cluster::ClaimPhase, fixtures::*};

    #[test]
    fn a_workload_stays_in_view_under_each_of_its_names_while_its_claim_is_replaced() {
        let states: [fn(&mut Cluster); 3] = [
            |cluster| (cluster.db_claim().phase, cluster.db_claim().volume) = (ClaimPhase::Pending, None),
            |cluster| cluster.claims.0.clear(),
            |cluster| (cluster.claims.0, cluster.pods.0) = Default::default(),
        ];
        for replace_claim in states {
            let (mut cluster, mut record) = (cluster(), migration("move"));
            record.spec.workload = "pvc/data-db-0".parse().unwrap();
            (record.status.phase, record.status.true_copy) = (Phase::Switching, Side::Target);
            record.status.volumes = vec![VolumeMove {
                claim: CLAIM.into(),
                target_volume: Some("new".into()),
                ..VolumeMove::default()
            }];
            cluster.migrations.0.insert(record.meta.key(), record);
            let archived = archive::tests::archived_at(0);
            cluster.archives.0.insert(archived.meta.key(), archived);
            let [before] = &workloads(&cluster)[..] else { panic!("it is listed once") };
            replace_claim(&mut cluster);

            let [listed] = &workloads(&cluster)[..] else { panic!("it is listed once") };
            assert_eq!(listed.workload, "sts/db".parse().unwrap());
            assert_eq!((&*listed.node, &*listed.claims[0].volume), ("b", "new"));
            assert_eq!(listed.migration.as_ref().map(|it| it.phase), Some(Phase::Switching));
            assert!(listed.archive.is_some() && listed.archive == before.archive);
            let named = |name: &str| named_workload(&cluster, "shop", &name.parse().unwrap());
            for name in ["sts/db", "pod/db-0", "pvc/data-db-0"] {
                assert_eq!(named(name).as_ref(), Ok(listed), "{name}");
            }
            assert!(named("sts/other").is_err());
        }
    }
}

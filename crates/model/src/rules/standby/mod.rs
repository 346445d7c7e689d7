//! What a standby holds, how it fares, and when an operation may take it.

mod health;

pub use health::{Health, behind_after, health, moment_of};

pub use crate::facts::standby::*;
use crate::{
    Cluster, Key, Migration, OperationKind, Problem, Reason, Subject,
    cluster::{Pod, Volume},
    group::{self, Group},
    migration::{Storage, Task, VolumeMove},
    names,
};

/// A standby by its name, or else by its workload's `KIND/NAME`.
pub fn find<'a>(cluster: &'a Cluster, key: &Key) -> Result<&'a Standby, Problem> {
    let by_workload = || of_workload(cluster, &key.namespace, &key.name.parse().ok()?);
    cluster.standbys.0.get(key).or_else(by_workload).ok_or_else(|| {
        let message = format!("There is no standby {:?} in the namespace {:?}.", key.name, key.namespace);
        Problem::new(Reason::NotFound, message, "List them with `drover standby list -A`.")
    })
}

pub fn of_workload<'a>(cluster: &'a Cluster, namespace: &str, workload: &Subject) -> Option<&'a Standby> {
    let group = group::resolve(cluster, namespace, workload).ok();
    let is_its = |standby: &&Standby| match &group {
        Some(group) => is_of(standby, group),
        None => standby.spec.workload == *workload,
    };
    cluster.standbys.within(namespace).filter(is_its).min_by_key(|standby| standby.status.volumes.is_empty())
}

pub fn is_of(standby: &Standby, group: &Group) -> bool {
    standby.status.volumes.iter().any(|part| group.has_claim(&part.claim))
        || group.is_named_by(&standby.spec.workload)
}

/// One of its volumes, unless that has become something else. An operation may have its lock.
pub fn volume<'a>(cluster: &'a Cluster, part: &VolumeMove) -> Option<&'a Volume> {
    let found = cluster.volumes.named(part.target_volume.as_deref()?)?;
    let is_same = Some(&found.meta.uid) == part.target_volume_uid.as_ref() && !found.meta.is_deleting();
    (is_same && found.points_at(names::NAMESPACE, &part.staging_claim)).then_some(found)
}

/// It is noted on the first volume, so only whoever has that volume's lock can raise it.
pub fn epoch_on(volume: &Volume) -> Option<u32> {
    volume.meta.annotation(names::STANDBY_EPOCH)?.parse().ok()
}

pub fn epoch(cluster: &Cluster, standby: &Standby) -> Option<u32> {
    epoch_on(cluster.volumes.named(standby.status.volumes.first()?.target_volume.as_deref()?)?)
}

/// Its sender or its receiver, in the present epoch.
pub fn pod<'a>(cluster: &'a Cluster, standby: &Standby, task: Task) -> Option<&'a Pod> {
    cluster.pods.get(names::NAMESPACE, &standby.pod_name(task, epoch(cluster, standby)?))
}

/// Whether the pod has its program, and runs it.
pub fn is_up(cluster: &Cluster, pod: &Pod) -> bool {
    let is_online = pod.node.as_deref().is_some_and(|node| cluster.is_online(node));
    is_online && pod.is_live() && pod.is_running() && pod.meta.annotation(names::LAUNCHED).is_some()
}

/// Whether it needs no engine any more: its sender runs, and nothing that helped to make it is left.
pub fn is_set_up(cluster: &Cluster, standby: &Standby) -> bool {
    let is_staged = |part: &VolumeMove| {
        cluster
            .claims
            .get(names::NAMESPACE, &part.staging_claim)
            .is_some_and(|claim| !claim.meta.is_deleting())
    };
    pod(cluster, standby, Task::Send).is_some_and(|pod| is_up(cluster, pod))
        && !standby.status.volumes.iter().any(is_staged)
}

pub fn report<'a>(cluster: &'a Cluster, standby: &Standby) -> Option<&'a Report> {
    cluster.reports.get(&standby.pod_name(Task::Receive, epoch(cluster, standby)?))
}

/// The newest that this process knows of.
pub fn last_round<'a>(cluster: &'a Cluster, standby: &'a Standby) -> Option<&'a Round> {
    let recorded = standby.status.last_round.as_ref();
    match report(cluster, standby) {
        Some(report) if recorded.is_none_or(|round| round.moment <= report.at) => report.round.as_ref(),
        _ => recorded,
    }
}

/// Whether it has a round of exactly these claims, from the volumes that they have now.
pub(crate) fn covers(cluster: &Cluster, standby: &Standby, group: &Group) -> bool {
    let parts = &standby.status.volumes;
    let has = |claim: &&crate::cluster::Claim| {
        let is_its = |part: &&VolumeMove| {
            part.claim == claim.meta.name && claim.volume.as_ref() == Some(&part.source_volume)
        };
        parts.iter().find(is_its).is_some_and(|part| volume(cluster, part).is_some())
    };
    parts.len() == group.claims.len()
        && group.claims.iter().all(has)
        && last_round(cluster, standby).is_some()
}

/// The standby that has this volume.
pub fn with_volume<'a>(cluster: &'a Cluster, namespace: &str, name: &str) -> Option<&'a Standby> {
    let is_it = |part: &VolumeMove| volume(cluster, part).is_some_and(|found| found.meta.name == name);
    cluster.standbys.within(namespace).find(|standby| standby.status.volumes.iter().any(is_it))
}

/// What decides whether an operation takes a standby's volumes, and makes none of its own.
pub(crate) struct Use<'a> {
    pub operation: OperationKind,
    pub storage: Option<&'a Storage>,
    /// The volume of the copy that a restore names.
    pub copy: Option<&'a str>,
}

/// The standby on `node` that such an operation promotes. A move needs one whose rounds go well.
pub(crate) fn to_promote<'a>(
    cluster: &'a Cluster,
    group: &Group,
    node: &str,
    by: &Use,
) -> Option<&'a Standby> {
    let is_in_step = |standby: &Standby| {
        let are_up = [Task::Send, Task::Receive]
            .map(|task| pod(cluster, standby, task).is_some_and(|it| is_up(cluster, it)));
        let goes_well = match report(cluster, standby) {
            Some(report) => report.is_connected && !report.is_sealed && report.trouble.is_none(),
            None => standby.status.phase == StandbyPhase::Ready,
        };
        are_up == [true; 2] && goes_well && !standby.meta.is_deleting()
    };
    let is_wanted = |standby: &Standby| match by.copy {
        Some(copy) => standby.status.volumes.iter().any(|part| part.target_volume.as_deref() == Some(copy)),
        // An operation that has it already goes on with it.
        None => by.operation.carries_data() && (is_in_step(standby) || borrower(cluster, standby).is_some()),
    };
    let mut standbys =
        cluster.standbys.within(group.namespace).filter(|_| by.storage.is_none_or(Storage::is_unchanged));
    standbys
        .find(|standby| standby.status.node == node && covers(cluster, standby, group) && is_wanted(standby))
}

/// The operation that is promoting its present volumes, or has done so.
pub fn borrower<'a>(cluster: &'a Cluster, standby: &Standby) -> Option<&'a Migration> {
    let stem = standby.stem();
    cluster.migrations.within(&standby.meta.namespace).find(|record| {
        let has_switched = record.status.true_copy == crate::migration::Side::Target;
        record.status.standby.as_ref().is_some_and(|it| it.stem == stem)
            && (has_switched || !record.status.phase.is_final())
    })
}

/// Why a standby cannot be promoted on another node, or into other storage.
pub(crate) fn stays_where_it_is(standby: &Standby) -> Problem {
    let node = &standby.status.node;
    let message = format!("A standby is promoted where it is, on {node}, and keeps its class and size.");
    Problem::new(Reason::Invalid, message, format!("Choose {node}, and move the workload on from there."))
}

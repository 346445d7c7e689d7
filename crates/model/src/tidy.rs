//! Work that belongs to no running move: discarding kept copies, and clearing up after lost records.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    Cluster, Migration,
    cluster::{ContainerState, Version, Volume},
    kept, names,
    step::{self, Action},
    units,
};

/// How many finished moves are remembered.
pub const RECORDS_KEPT: usize = 1000;
/// A pod that serves no move has done its work, or lost its engine, long before this.
const STRAY_POD_SECONDS: f64 = 600.0;
const WIPE_RETRY_SECONDS: f64 = 60.0;
pub const WIPE_TASK: &str = "wipe";

#[derive(Clone, Debug, PartialEq)]
pub enum Chore {
    /// Rests on a migration's absence, so the view of migrations must be confirmed current first.
    Orphan(Action),
    /// Lets the provisioner delete the volume and its folder.
    Reclaim(Version),
    /// Empties the folder of a volume that no provisioner made.
    Wipe {
        pod: String,
        node: String,
        path: String,
    },
    DeleteVolume(Version),
    DeletePod(Version),
    Forget(Version),
}

pub fn chores(cluster: &Cluster, now: Timestamp) -> Vec<Chore> {
    let mut chores: Vec<_> = orphans(cluster).into_iter().map(Chore::Orphan).collect();
    chores.extend(cluster.volumes.all().filter_map(|volume| discard(cluster, volume, now)));
    let wipes: BTreeSet<_> = cluster.volumes.all().filter(|v| kept::is_parked(v)).map(wipe_pod).collect();
    for pod in cluster.pods.within(names::NAMESPACE).filter(|pod| !pod.meta.is_deleting()) {
        let is_stray = match pod.meta.label(names::TASK_LABEL) {
            Some(WIPE_TASK) => pod.finished && !wipes.contains(&pod.meta.name),
            Some(_) if pod.meta.label(names::MIGRATION_LABEL).is_none() => {
                units::seconds_between(pod.meta.creation_timestamp, now) > STRAY_POD_SECONDS
            }
            _ => false,
        };
        chores.extend(is_stray.then(|| Chore::DeletePod(pod.meta.version())));
    }
    chores.extend(surplus_records(cluster).map(|migration| Chore::Forget(migration.meta.version())));
    chores
}

/// What a migration leaves when it is removed by force. A fence stays, since only a person can know it is safe to lift.
fn orphans(cluster: &Cluster) -> Vec<Action> {
    let known: BTreeSet<_> = cluster.migrations.all().map(|migration| migration.meta.uid.as_str()).collect();
    let is_unknown = |uid: Option<&str>| uid.is_some_and(|uid| !known.contains(uid));
    let is_orphan =
        |meta: &crate::cluster::Meta| is_unknown(meta.label(names::MIGRATION_LABEL)) && !meta.is_deleting();
    let stopping =
        cluster.migrations.all().filter(|migration| migration.status.fenced || migration.is_disrupting());
    let writers: BTreeSet<_> =
        stopping.flat_map(|migration| migration.status.writers()).map(|w| &w.uid).collect();
    let holders: BTreeSet<_> = cluster
        .migrations
        .all()
        .filter(|m| !m.is_settled() || m.status.is_resumable())
        .map(|m| m.meta.uid.as_str())
        .collect();

    let locks = cluster
        .volumes
        .all()
        .filter(|volume| volume.lock().is_some_and(|uid| !holders.contains(uid)))
        .map(step::unlocking);
    let pods = cluster.pods.within(names::NAMESPACE).filter(|pod| is_orphan(&pod.meta));
    let claims = cluster.claims.within(names::NAMESPACE).filter(|claim| is_orphan(&claim.meta));
    let held = cluster
        .pods
        .all()
        .filter(|pod| pod.meta.has_finalizer(names::FINALIZER) && !writers.contains(&pod.meta.uid));
    locks
        .chain(pods.map(|pod| Action::DeletePod(pod.meta.version())))
        .chain(claims.map(|claim| Action::DeleteClaim(claim.meta.version())))
        .chain(held.map(|pod| Action::ReleasePod(pod.meta.clone())))
        .collect()
}

fn wipe_pod(volume: &Volume) -> String {
    format!("{WIPE_TASK}-{}", volume.meta.uid)
}

fn discard(cluster: &Cluster, volume: &Volume, now: Timestamp) -> Option<Chore> {
    volume.meta.annotation(names::DISCARD_AT).filter(|_| !volume.meta.is_deleting())?;
    let copy = kept::describe(cluster, volume).filter(|copy| copy.in_use.is_none())?;
    copy.discard_at.filter(|at| *at <= now)?;
    if cluster.nodes.named(&copy.node).is_none() {
        return Some(Chore::DeleteVolume(volume.meta.version()));
    }
    if volume.is_provisioned() {
        return (volume.reclaim_policy != "Delete").then(|| Chore::Reclaim(volume.meta.version()));
    }
    let Some(pod) = cluster.pods.get(names::NAMESPACE, &wipe_pod(volume)) else {
        return Some(Chore::Wipe { pod: wipe_pod(volume), node: copy.node, path: copy.path });
    };
    match pod.containers.first()?.state {
        ContainerState::Terminated { exit_code: 0, .. } => Some(Chore::DeleteVolume(volume.meta.version())),
        _ => {
            let is_old = units::seconds_between(pod.meta.creation_timestamp, now) > WIPE_RETRY_SECONDS;
            (pod.finished && is_old && !pod.meta.is_deleting()).then(|| Chore::DeletePod(pod.meta.version()))
        }
    }
}

/// The oldest finished moves beyond the limit, but none that accounts for a kept copy or holds a lock.
fn surplus_records(cluster: &Cluster) -> impl Iterator<Item = &Migration> {
    let is_finished = |m: &&Migration| m.is_settled() && !m.status.is_resumable() && !m.meta.is_deleting();
    let mut finished: Vec<_> = cluster.migrations.all().filter(is_finished).collect();
    finished.sort_by_key(|migration| std::cmp::Reverse(migration.meta.creation_timestamp));
    let is_kept = |name: &String| cluster.volumes.named(name).is_some_and(kept::is_parked);
    finished.into_iter().skip(RECORDS_KEPT).filter(move |migration| {
        let mut volumes = migration.status.volumes.iter();
        !volumes.any(|volume| {
            is_kept(&volume.source_volume) || volume.target_volume.as_ref().is_some_and(is_kept)
        })
    })
}

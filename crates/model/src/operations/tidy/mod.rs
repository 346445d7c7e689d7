//! Work that belongs to no running move: discarding kept copies, and clearing up after lost records.

use std::{
    collections::BTreeSet,
    ops::ControlFlow::{self, Break, Continue},
};

use jiff::Timestamp;

use crate::{
    Cluster, Key, Migration,
    cluster::{ClaimPhase, ContainerState, Inspection, Meta, Version, Volume, VolumePhase},
    copies::{self, CopyLocation, Deleter, Verdict},
    effects::Write,
    kept::{self, KeptCopy, Parking},
    names, platforms, stale,
    steps::{locks, movers},
    units,
};

/// How many finished moves are remembered.
pub const RECORDS_KEPT: usize = 1000;
/// A pod that serves no move has done its work, or lost its engine, long before this.
const STRAY_POD_SECONDS: f64 = 600.0;
const STRAY_VIEW_SECONDS: f64 = 60.0;
/// How long a look at a folder stands: while its deletion is decided or held back, and when it is about to be erased.
const SAME_FOLDER_SECONDS: f64 = 60.0;
const ABOUT_TO_WIPE_SECONDS: f64 = 5.0;
const WIPE_RETRY_SECONDS: f64 = 60.0;
pub const WIPE_TASK: &str = "wipe";

#[derive(Clone, Debug, PartialEq)]
pub enum Chore {
    Write(Write),
    /// The write rests on a record's absence, so the view of records must be confirmed current first.
    Orphan(Write),
    /// Inspects the copy that a deletion would count on.
    Inspect(CopyLocation),
    /// Notes on the volume that the copy may go, and why. The copy's node must be seen to answer first.
    Clear {
        volume: Version,
        copy: Box<KeptCopy>,
        why: String,
    },
}

pub fn chores(cluster: &Cluster, now: Timestamp) -> Vec<Chore> {
    let mut chores: Vec<_> = orphans(cluster).into_iter().map(Chore::Orphan).collect();
    chores.extend(cluster.volumes.all().filter_map(|volume| discard(cluster, volume, now)));
    chores.extend(
        cluster
            .volumes
            .all()
            .filter(|v| could_capture_old_claim(cluster, v))
            .map(|v| Chore::Write(Write::ParkAgain(v.meta.version()))),
    );
    chores.extend(cluster.volumes.all().filter_map(|volume| passed_over(cluster, volume, now)));
    chores.extend(cluster.volumes.all().filter_map(|volume| missed_target(cluster, volume)));
    chores.extend(cluster.volumes.all().filter_map(|volume| lost_standby(cluster, volume)));
    chores.extend(cluster.volumes.all().filter_map(|volume| untouched(cluster, volume)));
    chores.extend(cluster.volumes.all().filter_map(|volume| stray_view(cluster, volume, now)));
    chores.extend(cluster.volumes.all().filter_map(|volume| note_home(cluster, volume)));
    chores.extend(
        cluster
            .volumes
            .all()
            .filter(|v| is_spent_placeholder(v))
            .map(|v| Chore::Write(Write::DeleteVolume(v.meta.version()))),
    );
    // A new engine writes the guard once in any case, since an earlier one may have left a guard that is not needed.
    if cluster.guarded != Some(stale::all(cluster)) {
        chores.push(Chore::Write(Write::GuardStaleFolders));
    }
    let wipes: BTreeSet<_> =
        cluster.volumes.all().filter(|v| due(cluster, v, now).is_some()).map(wipe_pod).collect();
    for pod in cluster.pods.within(names::NAMESPACE).filter(|pod| !pod.meta.is_deleting()) {
        let is_stray = match pod.meta.label(names::TASK_LABEL) {
            // A wipe that has yet to start is deleted too, since its copy may have been taken into use.
            Some(WIPE_TASK) => !wipes.contains(&pod.meta.name),
            // It may take hours, and has a deadline of its own.
            Some(names::REHEARSE_TASK) => false,
            Some(_) if pod.meta.label(names::MIGRATION_LABEL).is_none() => {
                units::seconds_between(pod.meta.creation_timestamp, now) > STRAY_POD_SECONDS
            }
            _ => false,
        };
        chores.extend(is_stray.then(|| Chore::Write(Write::DeletePod(pod.meta.version()))));
    }
    chores.extend(
        surplus_records(cluster)
            .map(|migration| Chore::Write(Write::DeleteMigration(migration.meta.version()))),
    );
    chores
}

/// What a record leaves when it has ended or is removed by force. A fence stays, since only a person can know it is safe to lift.
fn orphans(cluster: &Cluster) -> Vec<Write> {
    let stopping = cluster.records().filter(|migration| migration.status.fenced || migration.is_disrupting());
    let writers: BTreeSet<_> =
        stopping.flat_map(|migration| migration.status.writers()).map(|w| &w.uid).collect();
    let holders: BTreeSet<_> = cluster
        .records()
        .filter(|m| !m.is_settled() || m.status.is_resumable())
        .map(|m| m.meta.uid.as_str())
        .chain(cluster.standbys.all().map(|standby| standby.meta.uid.as_str()))
        .collect();

    // An engine that had stalled can make a mover or a staging claim for a record that has long ended.
    let is_orphan = |meta: &Meta| {
        meta.label(names::MIGRATION_LABEL).is_some_and(|uid| !holders.contains(uid)) && !meta.is_deleting()
    };

    let locks = cluster
        .volumes
        .all()
        .filter(|volume| volume.lock().is_some_and(|uid| !holders.contains(uid)))
        .map(|volume| locks::unlocking(cluster, volume));
    let pods = cluster.pods.within(names::NAMESPACE).filter(|pod| is_orphan(&pod.meta));
    let claims = cluster.claims.within(names::NAMESPACE).filter(|claim| is_orphan(&claim.meta));
    let pinned = cluster.migrations.all().filter(|migration| migration.status.watches_pods);
    let watched: BTreeSet<_> = pinned.flat_map(|it| cluster.pods_of(it)).map(|pod| &pod.meta.uid).collect();
    let with_finalizer = cluster.pods.all().filter(|pod| {
        pod.meta.has_finalizer(names::FINALIZER)
            && !writers.contains(&pod.meta.uid)
            && !watched.contains(&pod.meta.uid)
    });
    locks
        .chain(pods.map(|pod| Write::DeletePod(pod.meta.version())))
        .chain(claims.map(|claim| Write::DeleteClaim(claim.meta.version())))
        .chain(with_finalizer.map(|pod| Write::RemovePodFinalizer(pod.meta.clone())))
        .chain(platforms::orphaned_locks(cluster))
        .collect()
}

/// A kept copy that would capture its old claim, if that were ever created again.
fn could_capture_old_claim(cluster: &Cluster, volume: &Volume) -> bool {
    let is_kept = || volume.meta.label(names::KEPT_LABEL).is_some() && volume.lock().is_none();
    let Some(wanted) = volume.claim.as_ref().filter(|wanted| wanted.uid.is_none() && is_kept()) else {
        return false;
    };
    cluster.claims.get(&wanted.namespace, &wanted.name).is_some_and(|claim| {
        volume.meta.annotation(names::KEPT_CLAIM) == Some(&claim.meta.key().to_string())
            && claim.volume.as_ref().is_some_and(|bound| *bound != volume.meta.name)
    })
}

/// A copy that was reserved for a claim which has been bound to another volume. It would capture the next of that name.
fn passed_over(cluster: &Cluster, volume: &Volume, now: Timestamp) -> Option<Chore> {
    let is_reserved = volume.phase == VolumePhase::Available
        && volume.meta.label(names::KEPT_LABEL).is_none()
        && volume.lock().is_none();
    let copy = is_reserved.then(|| kept::describe(cluster, volume))??;
    cluster.claims.0.get(&copy.claim).filter(|claim| claim.phase == ClaimPhase::Bound)?;
    Some(Chore::Orphan(Write::Park(copy.parking(volume.meta.version(), now))))
}

/// A staged copy that an attempt's cleanup has missed, because that engine's view of volumes was behind.
fn missed_target(cluster: &Cluster, volume: &Volume) -> Option<Chore> {
    let is_staged = volume.reclaim_policy != "Delete" && !volume.meta.is_deleting() && volume.is_handled();
    let staging = volume.claim.as_ref().filter(|it| is_staged && it.namespace == names::NAMESPACE)?;
    // A staging claim's name has its record's short UID in it, and ends with the volume's index.
    let index: usize = staging.name.rsplit_once('-').filter(|_| !kept::is_parked(volume))?.1.parse().ok()?;
    let record =
        cluster.migrations.all().find(|it| staging.name.contains(&format!("-{}-", it.short_uid())))?;
    let part = record.status.volumes.get(index)?;
    let is_needed =
        part.staging_claim == staging.name && (!record.is_settled() || record.status.is_resumable());
    (!is_needed).then(|| {
        Chore::Orphan(Write::Park(Parking {
            volume: volume.meta.version(),
            claim: Key::new(&record.meta.namespace, &part.claim),
            migration: record.meta.name.clone(),
            bytes: Some(part.bytes),
            incomplete: true,
            moment: copies::staged_moment(record, part).unwrap_or(volume.began_at()),
            is_unwanted: true,
        }))
    })
}

/// The volume of a standby that was removed by force. Its last round may have been left half applied.
fn lost_standby(cluster: &Cluster, volume: &Volume) -> Option<Chore> {
    let (namespace, name) = volume.meta.annotation(names::STANDBY_OF)?.split_once('/')?;
    let staging =
        volume.claim.as_ref().filter(|it| it.namespace == names::NAMESPACE && !kept::is_parked(volume))?;
    let mut parts = cluster.standbys.within(namespace).flat_map(|standby| &standby.status.volumes);
    (volume.lock().is_none() && parts.all(|part| part.staging_claim != staging.name)).then(|| {
        Chore::Orphan(Write::Park(Parking {
            volume: volume.meta.version(),
            claim: Key::new(namespace, name),
            migration: staging.name.rsplit_once('-').map_or("", |(stem, _)| stem).into(),
            bytes: None,
            incomplete: true,
            moment: volume.began_at(),
            is_unwanted: false,
        }))
    })
}

/// A free volume that a move has taken, and has ended without writing to.
fn untouched(cluster: &Cluster, volume: &Volume) -> Option<Chore> {
    let is_left = volume.lock().is_none() && !volume.is_handled();
    let staging = volume.claim.as_ref().filter(|it| is_left && it.namespace == names::NAMESPACE)?;
    freeing(volume)
        .filter(|_| cluster.claims.get(names::NAMESPACE, &staging.name).is_none())
        .map(Chore::Write)
}

/// Only a volume that was free before can be made so again. No manifest counts on its data.
fn freeing(volume: &Volume) -> Option<Write> {
    let annotations = volume.meta.annotations.keys().filter(|key| key.starts_with(names::GROUP));
    Some(Write::FreeVolume {
        volume: volume.meta.version(),
        reclaim_policy: volume.meta.annotation(names::FROM_POOL)?.into(),
        annotations: annotations.cloned().collect(),
    })
}

/// A view whose pod has gone, or never came.
fn stray_view(cluster: &Cluster, view: &Volume, now: Timestamp) -> Option<Chore> {
    let is_stray = view.location().is_none()
        && view.is_view()
        && units::seconds_between(view.meta.creation_timestamp, now) > STRAY_VIEW_SECONDS
        && cluster.pods.get(names::NAMESPACE, &view.meta.name).is_none();
    is_stray.then(|| movers::removing_view(cluster, view)).flatten().map(Chore::Write)
}

fn wipe_pod(volume: &Volume) -> String {
    format!("{WIPE_TASK}-{}", volume.meta.uid)
}

fn note_home(cluster: &Cluster, volume: &Volume) -> Option<Chore> {
    let home = Some(volume)
        .filter(|volume| volume.lacks_node_affinity())
        .and_then(|volume| cluster.home_of(volume))?;
    note(volume, names::HOME, home)
}

fn note(volume: &Volume, key: &str, value: &str) -> Option<Chore> {
    (volume.meta.annotation(key) != Some(value))
        .then(|| Chore::Write(Write::Annotate(volume.meta.version(), [(key.into(), value.into())].into())))
}

fn is_spent_placeholder(volume: &Volume) -> bool {
    let is_left = || kept::is_parked(volume) || volume.phase == VolumePhase::Released;
    volume.is_placeholder() && is_left() && volume.lock().is_none() && !volume.meta.is_deleting()
}

/// A copy whose time has come. Nothing is left waiting for a silent node, to run when things may have changed.
fn due(cluster: &Cluster, volume: &Volume, now: Timestamp) -> Option<KeptCopy> {
    volume.meta.annotation(names::DISCARD_AT).filter(|_| !volume.meta.is_deleting())?;
    let copy = kept::describe(cluster, volume).filter(|copy| copy.in_use.is_none())?;
    copy.discard_at.filter(|at| *at <= now)?;
    // Only an admin has the record of a copy dropped while its folder stays on a removed node.
    let is_forgotten = cluster.is_removed(&copy.node) && !kept::has_retention(volume);
    (cluster.is_online(&copy.node) || is_forgotten).then_some(copy)
}

/// A hand-made volume's path may be a mount point, and have another disk by now, or none. Only a look from after the
/// deletion came due counts, and one that found the same folder counts for `trusted_seconds`.
fn check_same_folder(
    cluster: &Cluster,
    volume: &Volume,
    copy: &KeptCopy,
    trusted_seconds: f64,
    now: Timestamp,
) -> ControlFlow<Option<Chore>> {
    let KeptCopy { volume: name, node, path, .. } = copy;
    let is_wiped = !volume.is_provisioned() && !cluster.is_removed(node);
    let Some(known) = volume.meta.annotation(names::FOLDER_ID).filter(|_| is_wiped) else {
        return Continue(());
    };
    let age = |seen: &Inspection| units::seconds_between(seen.at, now);
    let is_harmless = |seen: &Inspection| seen.is_missing || seen.folder_id.as_deref() == Some(known);
    let seen = cluster.inspections.get(name).filter(|seen| Some(seen.at) >= copy.discard_at);
    match seen {
        Some(seen) if is_harmless(seen) && age(seen) < trusted_seconds => Continue(()),
        Some(seen) if !is_harmless(seen) && age(seen) < SAME_FOLDER_SECONDS => {
            let (fault, mend) = match seen.folder_id {
                Some(_) => ("is another folder now", "Mount the old disk there"),
                None => ("could not be told from another folder", "Check its disk"),
            };
            let cause = format!(
                "{path} on {node} {fault}, so it is not erased. {mend}, or run `kubectl delete pv {name}`."
            );
            Break(note(volume, names::DELETION_BLOCKER, &cause))
        }
        _ => Break(Some(Chore::Inspect(CopyLocation::Folder {
            volume: name.clone(),
            node: node.clone(),
            path: path.clone(),
        }))),
    }
}

fn discard(cluster: &Cluster, volume: &Volume, now: Timestamp) -> Option<Chore> {
    let copy = due(cluster, volume, now)?;
    if volume.meta.annotation(names::CLEARED).is_none() {
        // The deletion would wait for the taint to go, and by then the better copy may have gone too.
        let taints = cluster
            .nodes
            .named(&copy.node)
            .filter(|_| volume.is_provisioned() && volume.path.is_some())
            .map(|it| &it.taints);
        if let Some(taint) = taints.into_iter().flatten().find(|taint| taint.effect == "NoExecute") {
            let cause = format!("The taint {taint} on {} keeps the provisioner from deleting it.", copy.node);
            return note(volume, names::DELETION_BLOCKER, &cause);
        }
        if let Break(chore) = check_same_folder(cluster, volume, &copy, SAME_FOLDER_SECONDS, now) {
            return chore;
        }
        return match copies::may_delete(cluster, &copy.claim, &copy.volume, Deleter::Anyone, now) {
            Verdict::Inspect(location) => Some(Chore::Inspect(location)),
            Verdict::Last(problem) => note(volume, names::DELETION_BLOCKER, &problem.message),
            Verdict::Safe(better) => {
                let why = format!("{} was seen", better.title());
                Some(Chore::Clear { volume: volume.meta.version(), copy: Box::new(copy), why })
            }
        };
    }
    if !kept::is_parked(volume) {
        return match cluster
            .claims
            .0
            .get(&copy.claim)
            .filter(|claim| claim.volume.as_ref() == Some(&copy.volume))
        {
            Some(claim) => (!claim.meta.is_deleting())
                .then(|| Chore::Write(Write::DeleteUnchangedClaim(claim.meta.version()))),
            None => Some(Chore::Write(Write::ParkAgain(volume.meta.version()))),
        };
    }
    if cluster.is_removed(&copy.node) {
        return Some(Chore::Write(Write::DeleteVolume(volume.meta.version())));
    }
    if volume.is_provisioned() {
        return (volume.reclaim_policy != "Delete")
            .then(|| Chore::Write(Write::Reclaim(volume.meta.version())));
    }
    let Some(pod) = cluster.pods.get(names::NAMESPACE, &wipe_pod(volume)) else {
        if let Break(chore) = check_same_folder(cluster, volume, &copy, ABOUT_TO_WIPE_SECONDS, now) {
            return chore;
        }
        return Some(Chore::Write(Write::CreateWipePod {
            pod: wipe_pod(volume),
            node: copy.node,
            path: copy.path,
        }));
    };
    match pod.containers.first()?.state {
        ContainerState::Terminated { exit_code: 0, .. } => {
            Some(Chore::Write(freeing(volume).unwrap_or(Write::DeleteVolume(volume.meta.version()))))
        }
        _ => {
            let is_old = units::seconds_between(pod.meta.creation_timestamp, now) > WIPE_RETRY_SECONDS;
            (pod.finished && is_old && !pod.meta.is_deleting())
                .then(|| Chore::Write(Write::DeletePod(pod.meta.version())))
        }
    }
}

/// The oldest finished moves beyond the limit, but none that accounts for a kept copy or an archive, or holds a lock.
fn surplus_records(cluster: &Cluster) -> impl Iterator<Item = &Migration> {
    let is_finished = |m: &&Migration| m.is_settled() && !m.status.is_resumable() && !m.meta.is_deleting();
    let mut finished: Vec<_> = cluster.migrations.all().filter(is_finished).collect();
    finished.sort_by_key(|migration| std::cmp::Reverse(migration.meta.creation_timestamp));
    let is_kept = |name: &String| cluster.volumes.named(name).is_some_and(|it| kept::is_kept(cluster, it));
    finished.into_iter().skip(RECORDS_KEPT).filter(move |migration| {
        let mut volumes = migration.status.volumes.iter();
        crate::archive::receipt_of(migration).is_none()
            && !volumes.any(|volume| {
                is_kept(&volume.source_volume) || volume.target_volume.as_ref().is_some_and(is_kept)
            })
    })
}

#[cfg(test)]
mod tests;

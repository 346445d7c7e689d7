//! Work that belongs to no running move: discarding kept copies, and clearing up after lost records.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    Cluster, Migration, archive,
    cluster::{ContainerState, Version, Volume},
    felis, kept, names,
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
    /// Sets a kept copy aside again, after its old manifest was applied.
    ParkAgain(Version),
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
    /// Deletes the claim that a kept copy is still bound to.
    DeleteClaim(Version),
}

pub fn chores(cluster: &Cluster, now: Timestamp) -> Vec<Chore> {
    let mut chores: Vec<_> = orphans(cluster).into_iter().map(Chore::Orphan).collect();
    chores.extend(cluster.volumes.all().filter_map(|volume| discard(cluster, volume, now)));
    chores.extend(
        cluster
            .volumes
            .all()
            .filter(|v| is_stale_and_armed(cluster, v))
            .map(|v| Chore::ParkAgain(v.meta.version())),
    );
    let wipes: BTreeSet<_> =
        cluster.volumes.all().filter(|v| due(cluster, v, now).is_some()).map(wipe_pod).collect();
    for pod in cluster.pods.within(names::NAMESPACE).filter(|pod| !pod.meta.is_deleting()) {
        let is_stray = match pod.meta.label(names::TASK_LABEL) {
            // Even one that has yet to start, since its copy may have been taken into use.
            Some(WIPE_TASK) => !wipes.contains(&pod.meta.name),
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
    let known: BTreeSet<_> = cluster.records().map(|migration| migration.meta.uid.as_str()).collect();
    let is_unknown = |uid: Option<&str>| uid.is_some_and(|uid| !known.contains(uid));
    let is_orphan =
        |meta: &crate::cluster::Meta| is_unknown(meta.label(names::MIGRATION_LABEL)) && !meta.is_deleting();
    let stopping = cluster.records().filter(|migration| migration.status.fenced || migration.is_disrupting());
    let writers: BTreeSet<_> =
        stopping.flat_map(|migration| migration.status.writers()).map(|w| &w.uid).collect();
    let holders: BTreeSet<_> = cluster
        .records()
        .filter(|m| !m.is_settled() || m.status.is_resumable())
        .map(|m| m.meta.uid.as_str())
        .collect();

    let locks = cluster
        .volumes
        .all()
        .filter(|volume| volume.lock().is_some_and(|uid| !holders.contains(uid)))
        .map(|volume| step::unlocking(cluster, volume));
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
        .chain(felis::orphaned_locks(cluster))
        .collect()
}

/// A kept copy that would capture its old claim, if that were ever created again.
fn is_stale_and_armed(cluster: &Cluster, volume: &Volume) -> bool {
    let is_kept = volume.meta.label(names::KEPT_LABEL).is_some() && volume.lock().is_none();
    let Some(wanted) = volume.claim.as_ref().filter(|wanted| is_kept && wanted.uid.is_none()) else {
        return false;
    };
    cluster.claims.get(&wanted.namespace, &wanted.name).is_some_and(|claim| {
        volume.meta.annotation(names::KEPT_CLAIM) == Some(&claim.meta.key().to_string())
            && claim.volume.as_ref().is_some_and(|bound| *bound != volume.meta.name)
    })
}

fn wipe_pod(volume: &Volume) -> String {
    format!("{WIPE_TASK}-{}", volume.meta.uid)
}

/// A copy that may be deleted now. Nothing is left waiting for a silent node, to run when things may have changed.
fn due(cluster: &Cluster, volume: &Volume, now: Timestamp) -> Option<kept::KeptCopy> {
    volume.meta.annotation(names::DISCARD_AT).filter(|_| !volume.meta.is_deleting())?;
    let copy = kept::describe(cluster, volume).filter(|copy| copy.in_use.is_none())?;
    copy.discard_at.filter(|at| *at <= now)?;
    let is_silent = |node: &str| cluster.nodes.named(node).is_some_and(|node| !node.ready);
    // A retention does not run out while the kept copy may be the only one left.
    let is_out_of_reach = |claim| {
        !cluster
            .volume_of(claim)
            .and_then(|it| cluster.home_of(it))
            .is_some_and(|node| cluster.is_online(node))
    };
    let in_use =
        cluster.claims.0.get(&copy.claim).and_then(|claim| felis::successor(cluster, claim).or(Some(claim)));
    let is_last_resort = kept::has_retention(volume) && in_use.is_some_and(is_out_of_reach);
    (!is_silent(&copy.node) && !is_last_resort).then_some(copy)
}

fn discard(cluster: &Cluster, volume: &Volume, now: Timestamp) -> Option<Chore> {
    let copy = due(cluster, volume, now)?;
    if !kept::is_parked(volume) {
        return match cluster
            .claims
            .0
            .get(&copy.claim)
            .filter(|claim| claim.volume.as_ref() == Some(&copy.volume))
        {
            Some(claim) => (!claim.meta.is_deleting()).then(|| Chore::DeleteClaim(claim.meta.version())),
            None => Some(Chore::ParkAgain(volume.meta.version())),
        };
    }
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

/// The oldest finished moves beyond the limit, but none that accounts for a kept copy or an archive, or holds a lock.
fn surplus_records(cluster: &Cluster) -> impl Iterator<Item = &Migration> {
    let is_finished = |m: &&Migration| m.is_settled() && !m.status.is_resumable() && !m.meta.is_deleting();
    let mut finished: Vec<_> = cluster.migrations.all().filter(is_finished).collect();
    finished.sort_by_key(|migration| std::cmp::Reverse(migration.meta.creation_timestamp));
    let is_kept = |name: &String| cluster.volumes.named(name).is_some_and(|it| kept::is_kept(cluster, it));
    finished.into_iter().skip(RECORDS_KEPT).filter(move |migration| {
        let mut volumes = migration.status.volumes.iter();
        archive::receipt_of(migration).is_none()
            && !volumes.any(|volume| {
                is_kept(&volume.source_volume) || volume.target_volume.as_ref().is_some_and(is_kept)
            })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Key, Phase,
        cluster::ClaimRef,
        fixtures::*,
        migration::{Cleanup, VolumeMove},
    };

    /// The volume `kept` is parked, and due to be discarded at second 10.
    fn with_kept_copy() -> Cluster {
        let mut kept = volume("kept", "b", &Key::default());
        kept.claim = Some(ClaimRef {
            namespace: names::NAMESPACE.into(),
            name: kept::parking_name("kept"),
            uid: None,
        });
        kept.reclaim_policy = "Retain".into();
        kept.meta.labels = labels(&[(names::KEPT_LABEL, "true")]);
        kept.meta.annotations.extend(labels(&[
            (names::KEPT_CLAIM, "shop/data-db-0"),
            (names::DISCARD_AT, &at(10).to_string()),
        ]));
        let mut cluster = cluster();
        cluster.volumes.0.insert(kept.meta.key(), kept);
        cluster
    }

    fn finished(name: &str, source_volume: &str) -> Migration {
        let mut migration = migration(name);
        (migration.status.phase, migration.status.cleanup) = (Phase::Succeeded, Some(Cleanup::Done));
        migration.status.volumes =
            vec![VolumeMove { source_volume: source_volume.into(), ..VolumeMove::default() }];
        migration
    }

    #[test]
    fn a_kept_copy_is_deleted_only_when_due_and_unused() {
        assert_eq!(chores(&with_kept_copy(), at(9)), []);
        assert!(
            matches!(&chores(&with_kept_copy(), at(10))[..], [Chore::Reclaim(volume)] if volume.uid == "kept")
        );

        let uses: [fn(&mut Cluster); 7] = [
            |cluster| drop(cluster.volumes.0.remove(&Key::new("", "old"))),
            |cluster| cluster.node_mut("a").ready = false,
            |cluster| cluster.node_mut("b").ready = false,
            |cluster| cluster.db_claim().volume = Some("kept".into()),
            |cluster| cluster.volume_mut("kept").claim.as_mut().unwrap().name = "rescue".into(),
            |cluster| {
                cluster.bind(&Key::new("shop", "rescue"), "alias", "b");
                cluster.volume_mut("alias").path = Some("/storage/kept/db".into());
            },
            |cluster| {
                let mut back = migration("back");
                back.status.volumes =
                    vec![VolumeMove { seed_volume: Some("kept".into()), ..VolumeMove::default() }];
                cluster.migrations.0.insert(back.meta.key(), back);
            },
        ];
        for take_into_use in uses {
            let mut cluster = with_kept_copy();
            take_into_use(&mut cluster);
            assert_eq!(chores(&cluster, at(10)), []);
        }
    }

    #[test]
    fn a_kept_copy_that_is_reserved_for_its_old_claim_is_set_aside_again() {
        let mut cluster = with_kept_copy();
        cluster.volume_mut("kept").claim =
            Some(ClaimRef { namespace: "shop".into(), name: CLAIM.into(), uid: None });
        assert!(matches!(&chores(&cluster, at(0))[..], [Chore::ParkAgain(volume)] if volume.uid == "kept"));
        cluster.volume_mut("kept").meta.labels.clear();
        assert_eq!(chores(&cluster, at(0)), [], "an admin has taken it back");
    }

    #[test]
    fn a_wipe_is_withdrawn_when_its_copy_is_taken_into_use() {
        let mut cluster = with_kept_copy();
        let mut wipe = running_pod(names::NAMESPACE, "wipe-kept", "b");
        wipe.meta.labels = labels(&[(names::TASK_LABEL, WIPE_TASK)]);
        cluster.add_pod(wipe);
        cluster.db_claim().volume = Some("kept".into());
        assert!(matches!(&chores(&cluster, at(10))[..], [Chore::DeletePod(pod)] if pod.uid == "wipe-kept"));
    }

    #[test]
    fn old_records_are_pruned_but_not_one_with_a_kept_copy() {
        let mut cluster = with_kept_copy();
        for number in 0..RECORDS_KEPT as i64 + 2 {
            let mut record = finished(&format!("move-{number}"), if number == 0 { "kept" } else { "gone" });
            record.meta.creation_timestamp = at(number - 5000);
            cluster.migrations.0.insert(record.meta.key(), record);
        }
        assert!(matches!(&chores(&cluster, at(0))[..], [Chore::Forget(record)] if record.uid == "move-1"));
    }
}

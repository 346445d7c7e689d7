//! The chores that `drover_model::tidy` finds.

use drover_model::{
    Cluster, Migration, Timestamp, archive,
    cluster::{Table, Version},
    kept, names,
    tidy::{self, Chore},
};
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod};
use kube::{Api, api::DeleteParams};
use serde_json::json;

use crate::{
    Engine, Result,
    api::only_if_unchanged,
    archives::ArchiveResource,
    error,
    index::Indexed,
    migrations::{self, MigrationResource},
    pods::{Folder, HelperPod},
};

/// The folder itself stays: someone made it by hand, and it may be a mount point. Not every busybox has `-delete`.
const WIPE: &str = r#"find /data -xdev ! -type d -print0 | xargs -0r rm -f
find /data -xdev -mindepth 1 -depth -print0 | xargs -0r rmdir
[ -z "$(ls -A /data)" ]"#;

/// Tries every chore, and returns the first failure.
pub(crate) async fn tidy(engine: &Engine) -> Result<()> {
    let mut chores = engine.read(|cluster| tidy::chores(cluster, Timestamp::now()));
    if chores.iter().any(|chore| matches!(chore, Chore::Orphan(_))) {
        let is_current = knows_all_records(engine).await?;
        let again = engine.read(|cluster| tidy::chores(cluster, Timestamp::now()));
        chores.retain(|chore| again.contains(chore) && (is_current || !matches!(chore, Chore::Orphan(_))));
    }
    // An earlier engine may have left a guard that is no longer needed.
    if engine.read(|cluster| cluster.guarded.is_none()) && !chores.contains(&Chore::GuardStaleFolders) {
        chores.insert(0, Chore::GuardStaleFolders);
    }
    let mut outcome = Ok(());
    for chore in chores {
        tracing::debug!(?chore, "tidying");
        outcome = outcome.and(perform(engine, chore).await);
    }
    outcome
}

async fn knows_all_records(engine: &Engine) -> Result<bool> {
    // Where archives are hidden from this engine, it has started none.
    let sees_archives = engine.read(|cluster| !cluster.unreadable.contains_key(archive::KIND));
    Ok(knows_all::<MigrationResource>(engine, |cluster| &cluster.migrations).await?
        && (!sees_archives || knows_all::<ArchiveResource>(engine, |cluster| &cluster.archives).await?))
}

async fn knows_all<K: Indexed>(engine: &Engine, table: fn(&Cluster) -> &Table<Migration>) -> Result<bool> {
    let (records, what) = (Api::<K>::all(engine.client()), format!("list {}", K::plural(&())));
    let listed = error::call(&what, records.list_metadata(&Default::default())).await?;
    Ok(engine.read(|cluster| {
        listed.iter().map(|each| crate::index::facts::meta(&each.metadata)).all(|meta| {
            table(cluster).0.get(&meta.key()).is_some_and(|known| known.meta.revision() >= meta.revision())
        })
    }))
}

async fn perform(engine: &Engine, chore: Chore) -> Result<()> {
    match chore {
        Chore::Orphan(action) => migrations::write(engine, &action).await,
        Chore::Look(spot) => engine.look(&spot).await,
        Chore::GuardStaleFolders => engine.guard_stale_folders().await,
        Chore::Note(volume, key, value) => annotate(engine, &volume, key, &value).await,
        Chore::Clear { volume, copy, why } => {
            // A node that has just died would carry the deletion out when it is back, whatever has happened by then.
            if engine.read(|cluster| cluster.is_online(&copy.node)) && engine.is_silent(&copy.node).await? {
                return Ok(());
            }
            annotate(engine, &volume, names::CLEARED, &why).await?;
            let what = format!("Began to delete the copy of {} on {}, since {why}.", copy.claim, copy.node);
            engine.record("Drover", &copy.claim.namespace, what).await;
            Ok(())
        }
        Chore::ParkAgain(volume) => {
            let nobody = json!({ "namespace": names::NAMESPACE, "name": kept::parking_name(&volume.key.name), "uid": null });
            engine
                .patch::<PersistentVolume>(&volume, json!({ "spec": { "claimRef": nobody } }))
                .await
                .map(drop)
        }
        // A volume is reclaimed once it points at a claim's UID and no such claim exists.
        Chore::Reclaim(volume) => {
            let spec =
                json!({ "persistentVolumeReclaimPolicy": "Delete", "claimRef": { "uid": volume.uid } });
            engine.patch::<PersistentVolume>(&volume, json!({ "spec": spec })).await.map(drop)
        }
        Chore::Wipe { pod, node, path } => {
            let pod =
                HelperPod::new(engine, tidy::WIPE_TASK, &node).named(&pod).mounting(Folder::Writable(&path));
            engine.create_if_absent::<Pod>(&pod.running(WIPE).manifest()).await
        }
        Chore::DeleteVolume(volume) => {
            engine.delete::<PersistentVolume>(&volume, only_if_unchanged(&volume)).await
        }
        Chore::DeleteClaim(claim) => {
            engine.delete::<PersistentVolumeClaim>(&claim, only_if_unchanged(&claim)).await
        }
        Chore::DeletePod(pod) => engine.delete::<Pod>(&pod, DeleteParams::default()).await,
        Chore::Forget(record) => {
            engine.delete::<MigrationResource>(&record, only_if_unchanged(&record)).await
        }
    }
}

async fn annotate(engine: &Engine, volume: &Version, key: &str, value: &str) -> Result<()> {
    engine
        .patch::<PersistentVolume>(volume, json!({ "metadata": { "annotations": { key: value } } }))
        .await
        .map(drop)
}

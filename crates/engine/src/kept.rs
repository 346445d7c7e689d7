//! Discarding kept copies, and the other chores that `drover_model::tidy` finds.

use drover_model::{
    Cluster, Key, Migration, Problem, Reason, Timestamp, archive,
    cluster::Table,
    kept::{self, KeptCopy},
    names,
    tidy::{self, Chore},
    view,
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

impl Engine {
    /// Marks a kept copy for deletion, which the engine that holds the Lease carries out.
    pub async fn discard(&self, volume: &str, by: &str) -> Result<KeptCopy> {
        let found = self.read(|cluster| {
            let volume = cluster.volumes.named(volume)?;
            Some((volume.meta.version(), kept::describe(cluster, volume)?))
        });
        let Some((version, copy)) = found else {
            let message = format!("There is no kept copy named {volume:?}.");
            return Err(Problem::new(Reason::NotFound, message, "List them with `drover copies list`."));
        };
        if let Some(problem) = copy.in_use {
            return Err(problem);
        }
        let now = Timestamp::now();
        // A moment ago, so that it is due even on an engine whose clock is behind.
        let due = drover_model::units::after(now, -600.0);
        let annotations = json!({ names::DISCARD_AT: due, names::REQUESTED_BY: by });
        self.patch::<PersistentVolume>(&version, json!({ "metadata": { "annotations": annotations } }))
            .await?;
        self.record(
            by,
            &copy.claim.namespace,
            format!("Discarded the copy of {} on {}.", copy.claim, copy.node),
        )
        .await;
        Ok(KeptCopy { discard_at: Some(due), ..copy })
    }

    /// Discards every copy that one move has left.
    pub async fn discard_source(&self, migration: &Key, by: &str) -> Result<Vec<KeptCopy>> {
        let view =
            self.read(|cluster| cluster.migration(migration).map(|found| view::migration(cluster, found)))?;
        if view.kept.is_empty() {
            let phase = view.migration.status.phase;
            let message = format!("The migration {} is {phase:?} and has no kept copy.", migration.name);
            return Err(Problem::new(
                Reason::WrongPhase,
                message,
                "List the kept copies with `drover copies list`.",
            ));
        }
        if let Some(problem) = view.kept.iter().find_map(|copy| copy.in_use.clone()) {
            return Err(problem);
        }
        futures::future::try_join_all(view.kept.iter().map(|copy| self.discard(&copy.volume, by))).await
    }
}

/// Tries every chore, and returns the first failure.
pub(crate) async fn tidy(engine: &Engine) -> Result<()> {
    let mut chores = engine.read(|cluster| tidy::chores(cluster, Timestamp::now()));
    if chores.iter().any(|chore| matches!(chore, Chore::Orphan(_))) {
        let is_current = knows_all_records(engine).await?;
        let again = engine.read(|cluster| tidy::chores(cluster, Timestamp::now()));
        chores.retain(|chore| again.contains(chore) && (is_current || !matches!(chore, Chore::Orphan(_))));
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
        Chore::ParkAgain(volume) => {
            let nobody =
                json!({ "namespace": names::NAMESPACE, "name": kept::parking_name(&volume.key.name) });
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

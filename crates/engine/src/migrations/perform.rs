//! Carries out one action of a move, and notes what it learns.

use std::time::Duration;

use drover_model::{
    Key, Migration, Timestamp,
    cluster::Disk,
    names,
    step::{Action, Observed, Room, Task},
};
use drover_mover::events::Measured;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::Api;

use super::{claims, movers::Movers, passes::Passes, writes};
use crate::{Engine, Result, error, index::Indexed};

const WALK_LIMIT: Duration = Duration::from_secs(300);

pub(super) async fn perform(
    engine: &Engine,
    migration: &Migration,
    action: &Action,
    observed: &mut Observed,
    passes: &mut Passes,
) -> Result<()> {
    let movers = Movers { engine, migration };
    let (namespace, source) = (&migration.meta.namespace, &migration.status.source_node);
    match action {
        Action::Check { after_pass } => observed.check = Some(engine.check(migration, *after_pass).await?),
        Action::MeasureRoom { volume } => {
            let [source, target] = measure_ends(engine, migration, *volume).await?;
            observed
                .folder_ids
                .insert(*volume, [&source, &target].map(|end| end.as_ref()?.folder_id.clone()));
            let room = match source.zip(target) {
                Some((source, target)) => Some(room(engine, migration, source, target).await),
                None => None,
            };
            observed.rooms.insert(*volume, room);
        }
        Action::Look(spot) => engine.look(spot).await?,
        Action::GuardStaleFolders => engine.guard_stale_folders().await?,
        Action::NameFolder { volume, path, names } => {
            observed
                .folders
                .insert(*volume, engine.name_folder(&migration.spec.target_node, path, names).await?);
        }
        Action::CreateTarget { like, name, path, reclaim_policy } => {
            engine.create_twin(migration, like, name, path, reclaim_policy).await?;
        }
        Action::Explain { name, uid } => {
            let warning = engine.latest_warning(uid).await?;
            observed.explanations.insert(name.clone(), (Timestamp::now(), warning));
        }
        Action::ListWriters => {
            // In this order, a pod that runs and has no object was deleted, and is not merely new.
            let kubelet = engine.running_pods(source).await?;
            let pods = Api::<Pod>::namespaced(engine.client(), namespace);
            let listed = error::call("list the workload's pods", pods.list(&Default::default())).await?;
            listed.iter().for_each(|pod| engine.0.index.refresh(pod));
            observed.listed = Some((listed.iter().map(Indexed::fact).collect(), kubelet));
        }
        Action::AskKubelet => observed.kubelet = Some(engine.running_pods(source).await?),
        Action::ReadClaims => {
            let mut manifests = Vec::new();
            for volume in &migration.status.volumes {
                let claim = engine.get::<PersistentVolumeClaim>(&Key::new(namespace, &volume.claim)).await?;
                manifests.push(
                    claims::successor(&claim, volume.target_volume.as_deref().unwrap_or_default())
                        .to_string(),
                );
            }
            observed.new_claims = Some(manifests);
        }
        Action::ConsultStore => observed.store = Some(engine.consult_store(migration).await?),
        Action::WriteReceipt => engine.write_receipt(migration).await?,
        Action::ClearArchive => engine.clear_archive(migration).await,
        Action::TakeOutOfService(node) => {
            let by = migration.meta.annotation(names::REQUESTED_BY).unwrap_or("a recovery");
            engine.take_out_of_service(node, by).await?;
        }
        Action::HoldMigration(_) | Action::ReleaseMigration(_) => {
            let finalizers = writes::finalizers(&migration.meta, matches!(action, Action::HoldMigration(_)));
            engine.patch_record(migration, finalizers).await?;
        }
        Action::ReadMoverLog => observed.mover_log = Some(movers.log().await),
        Action::CreateStagingClaim { volume, class, bytes, volume_type } => {
            movers.create_staging_claim(*volume, class, *bytes, volume_type.as_deref()).await?;
        }
        Action::PullImages { pod, images, secrets } => movers.pull_images(pod, images, secrets).await?,
        Action::CreateMover { volume, task, path } => movers.create(*volume, *task, path).await?,
        Action::Launch { volume, task, uid } => movers.launch(*volume, *task, uid).await?,
        Action::StartPass { number, kind } => passes.start(engine, migration, *number, *kind),
        write => writes::write(engine, write).await?,
    }
    observed.did(action, Timestamp::now());
    Ok(())
}

/// Where the data comes from, and where it goes. Either is absent if its walk takes too long.
async fn measure_ends(
    engine: &Engine,
    migration: &Migration,
    volume: usize,
) -> Result<[Option<Measured>; 2]> {
    let [sender, receiver] = [Task::Send, Task::Receive].map(|task| task.pod_name(migration, volume));
    let status = &migration.status;
    let source = async {
        let Some(receipt) = &status.restored_from else { return engine.measure(&sender, WALK_LIMIT).await };
        let archived = receipt.volume_for(&status.volumes[volume].claim);
        Ok(archived.map(|it| Measured {
            allocated_bytes: it.data_bytes,
            files: it.files,
            ..Measured::default()
        }))
    };
    let target = async {
        if migration.is_archive() {
            Ok(Some(Measured::default()))
        } else {
            engine.measure(&receiver, WALK_LIMIT).await
        }
    };
    let (mut source, target) = tokio::try_join!(source, target)?;
    // An archive holds no slack at the end of a file.
    for source in source.iter_mut().filter(|_| migration.is_archive()) {
        source.allocated_bytes = source.allocated_bytes.min(source.apparent_bytes);
    }
    Ok([source, target])
}

async fn room(engine: &Engine, migration: &Migration, source: Measured, target: Measured) -> Room {
    let reserve = match migration.is_archive() {
        true => None,
        false => engine.reserve_of(&migration.spec.target_node, target.capacity_bytes).await,
    };
    Room {
        source_bytes: source.allocated_bytes,
        source_files: source.files,
        target_bytes: target.allocated_bytes,
        target_files: target.files,
        disk: Disk {
            capacity_bytes: target.capacity_bytes,
            free_bytes: target.free_bytes,
            free_inodes: target.free_inodes,
            measured_at: Timestamp::now(),
            reserve,
        },
    }
}

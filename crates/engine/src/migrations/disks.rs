//! Where a target would keep a new volume, and the room that it has there.

use std::sync::PoisonError;

use drover_model::{
    Problem, Reason,
    cluster::Disk,
    plan::{self, Plan},
};

use super::{
    provisioner,
    survey::{Depth, is_reusable},
};
use crate::{Engine, Result, pods};

pub(super) async fn storage_folder(engine: &Engine, outline: &Plan, node: &str) -> Result<Option<String>> {
    let found = engine.read(|cluster| {
        let source = cluster.volumes.named(&outline.volumes.first()?.volume)?;
        Some((source.clone(), plan::class_for(cluster, source)?.clone()))
    });
    let Some((source, class)) = found else { return Ok(None) };
    let configured = match class.provisioner == plan::LOCAL_PATH {
        true => provisioner::configured_folders(engine, &class.meta.name, node).await,
        false => None,
    };
    if configured.as_ref().is_some_and(Vec::is_empty) {
        let message = format!("The provisioner has no folder for volumes on {node}.");
        return Err(Problem::new(
            Reason::Provisioning,
            message,
            "Give it one in the nodePathMap of the ConfigMap local-path-config.",
        ));
    }
    Ok(engine.read(|cluster| plan::storage_folder(cluster, &source, node, &configured.unwrap_or_default())))
}

pub(super) async fn measure_disk(engine: &Engine, node: &str, folder: String, depth: Depth) -> Result<Disk> {
    let disks = || engine.0.measurements.disks.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (node.to_owned(), folder);
    if let Some(disk) = disks().get(&key).filter(|disk| is_reusable(depth, disk.measured_at)) {
        return Ok(*disk);
    }
    let disk = pods::probe_disk(engine, node, &key.1).await?;
    disks().insert(key, disk);
    Ok(disk)
}

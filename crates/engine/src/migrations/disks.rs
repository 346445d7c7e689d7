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

/// Fails if a free volume that would be filled there is not empty.
pub(super) async fn storage_folder(engine: &Engine, outline: &Plan, node: &str) -> Result<Option<String>> {
    let to_fill = outline.targets.iter().filter(|target| target.node == node).flat_map(|target| &target.volumes);
    let mut first = None;
    for name in to_fill {
        let Some(path) = engine.read(|cluster| cluster.volumes.named(name)?.path.clone()) else { continue };
        match pods::probe_size(engine, node, &path).await {
            Ok(Some(size)) if size.files == 0 => first = first.or(Some(path)),
            Ok(_) => return Err(plan::holds_files(name, &path, node)),
            Err(problem) if problem.reason == Reason::NotFound => {
                let message = format!("The folder {path} of the free volume {name} is missing on {node}.");
                return Err(Problem::new(Reason::Provisioning, message, "Make it, or mount its disk."));
            }
            Err(problem) => return Err(problem),
        }
    }
    if first.is_some() { Ok(first) } else { provisioners_folder(engine, outline, node).await }
}

async fn provisioners_folder(engine: &Engine, outline: &Plan, node: &str) -> Result<Option<String>> {
    let class = engine.read(|cluster| {
        let first = outline.volumes.first()?;
        plan::provisioning_class(cluster, cluster.volumes.named(&first.volume)?, first.target_storage.as_ref()).cloned()
    });
    let Some(class) = class else { return Ok(None) };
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
    Ok(engine.read(|cluster| plan::storage_folder(cluster, &class, node, &configured.unwrap_or_default())))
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

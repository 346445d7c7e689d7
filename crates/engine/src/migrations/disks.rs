//! Where a target would keep a new volume, and the room that it has there.

use std::sync::PoisonError;

use drover_model::{
    Problem, Reason,
    cluster::Disk,
    plan::{self, Plan},
};

use super::survey::{Depth, is_reusable};
use crate::{Engine, Result};

impl Engine {
    pub(super) async fn storage_folder(&self, outline: &Plan, node: &str) -> Result<Option<String>> {
        let found = self.read(|cluster| {
            let source = cluster.volumes.named(&outline.volumes.first()?.volume)?;
            Some((source.clone(), plan::class_for(cluster, source)?.clone()))
        });
        let Some((source, class)) = found else { return Ok(None) };
        let configured = match class.provisioner == plan::LOCAL_PATH {
            true => self.configured_folders(&class.meta.name, node).await,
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
        Ok(self.read(|cluster| plan::storage_folder(cluster, &source, node, &configured.unwrap_or_default())))
    }

    pub(super) async fn disk(&self, node: &str, folder: String, depth: Depth) -> Result<Disk> {
        let disks = || self.0.measurements.disks.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (node.to_owned(), folder);
        if let Some(disk) = disks().get(&key).filter(|disk| is_reusable(depth, disk.measured_at)) {
            return Ok(*disk);
        }
        let disk = self.probe_disk(node, &key.1).await?;
        disks().insert(key, disk);
        Ok(disk)
    }
}

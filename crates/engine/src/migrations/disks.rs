//! Where a target would keep a new volume, and the room that it has there.

use std::{collections::BTreeMap, sync::PoisonError};

use drover_model::{
    Problem, Reason, Timestamp,
    cluster::Disk,
    plan::{self, Plan},
    units,
};
use k8s_openapi::{api::storage::v1::CSIStorageCapacity, apimachinery::pkg::api::resource::Quantity};
use kube::Api;

use super::{
    provisioner,
    survey::{Depth, is_reusable},
};
use crate::{Engine, Result, error, index::facts::selector, pods};

/// Fails if a free volume that would be filled there is not empty.
pub(super) async fn storage_folder(engine: &Engine, outline: &Plan, node: &str) -> Result<Option<String>> {
    let to_fill =
        outline.targets.iter().filter(|target| target.node == node).flat_map(|target| &target.volumes);
    let mut first = None;
    for name in to_fill {
        let Some(path) = engine.read(|cluster| cluster.volumes.named(name)?.path.clone()) else { continue };
        match pods::probe_volume(engine, name, false).await {
            Ok(Some(found)) if found.files == 0 => first = first.or(Some(path)),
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
    let class = engine.read(|cluster| outline.volumes.first()?.provisioning_class(cluster).cloned());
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

/// The room that a CSI driver has on the node, if it publishes that. Fails if the new volumes do not fit.
pub(super) async fn pool(engine: &Engine, outline: &Plan, node: &str) -> Result<Option<Disk>> {
    let (sizes, labels) = engine.read(|cluster| {
        let mut sizes = BTreeMap::<_, Vec<_>>::new();
        for planned in &outline.volumes {
            let (source, target) = (cluster.volumes.named(&planned.volume), planned.target_storage.as_ref());
            if let Some((source, class)) = source.zip(planned.provisioning_class(cluster))
                && cluster.drivers.named(&class.provisioner).is_some()
            {
                let bytes = target.map_or(source.capacity_bytes, |it| it.requested_bytes);
                sizes.entry(class.meta.name.clone()).or_default().push(bytes);
            }
        }
        (sizes, cluster.nodes.named(node).map(|it| it.meta.labels.clone()).unwrap_or_default())
    });
    if sizes.is_empty() {
        return Ok(None);
    }
    let capacities = Api::<CSIStorageCapacity>::all(engine.client());
    let published = error::call("list the drivers' capacities", capacities.list(&Default::default())).await?;
    let mut free_bytes = None;
    for (class, sizes) in sizes {
        let of_class = || published.iter().filter(|it| it.storage_class_name == class);
        let is_here = |it: &&CSIStorageCapacity| {
            it.node_topology.as_ref().is_some_and(|it| selector(it).matches(&labels))
        };
        let bytes = |amount: &Option<Quantity>| Some(units::quantity(&amount.as_ref()?.0)? as u64);
        let pools = Vec::from_iter(of_class().filter(is_here).map(|it| {
            let (free, most) = (bytes(&it.capacity), bytes(&it.maximum_volume_size));
            (free.max(most).unwrap_or(0), most.or(free).unwrap_or(0))
        }));
        if of_class().next().is_some() {
            plan::pool_problem(&class, node, &sizes, &pools).map_or(Ok(()), Err)?;
            free_bytes = free_bytes.or(pools.iter().map(|(free, _)| *free).max());
        }
    }
    Ok(free_bytes.map(|free| Disk {
        capacity_bytes: free,
        free_bytes: free,
        measured_at: Timestamp::now(),
        ..Disk::default()
    }))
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

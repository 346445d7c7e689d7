//! What fills a node's disk, and how fast.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cluster, Problem,
    cluster::{Disk, DiskSample, VolumePhase},
    kept, names, usage,
};

/// The used part of a node's `disk` is `workloadBytes`, `keptBytes` and `otherBytes` together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct DiskUsage {
    /// The storage root on this disk. Without one, the disk is the kubelet's.
    pub root: Option<String>,
    pub workload_bytes: u64,
    pub kept_bytes: u64,
    /// The system, images, logs, strays, and volumes that have no size yet.
    pub other_bytes: u64,
    /// What the node's volumes hold on other file systems.
    pub elsewhere_bytes: u64,
    pub unmeasured_volumes: usize,
    /// The folders in a storage root that no volume owns, the largest first. Drover never deletes them.
    pub strays: Vec<StrayFolder>,
    /// How many more there are than the list holds.
    pub more_strays: usize,
    /// Up to a week of samples, the oldest first.
    pub trend: Vec<DiskSample>,
    /// There is no figure until the trend covers six hours.
    pub growth_bytes_per_day: Option<i64>,
    /// Whole days until the kubelet evicts pods or no byte is free, if that is within a year.
    pub full_in_days: Option<u64>,
    /// What the last measurement could not do.
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct StrayFolder {
    pub path: String,
    pub used_bytes: Option<u64>,
    pub measured_at: Option<Timestamp>,
}

impl DiskUsage {
    pub(super) fn of(cluster: &Cluster, node: &str, disk: &Disk) -> Option<Self> {
        let stored = cluster.usage_of(node)?;
        let mut view = Self {
            root: stored.disk_root.clone(),
            strays: strays(cluster, node),
            more_strays: stored.more_strays,
            trend: stored.trend.clone(),
            growth_bytes_per_day: stored.growth_bytes_per_day,
            full_in_days: stored.growth_bytes_per_day.and_then(|growth| usage::full_in_days(disk, growth)),
            problem: stored.problem.clone(),
            ..Self::default()
        };
        for (name, reading) in &stored.volumes {
            let Some(volume) = cluster.volumes.named(name).filter(|it| it.meta.uid == reading.uid) else {
                continue;
            };
            let is_claimed = volume.phase != VolumePhase::Released
                && volume.claim.as_ref().is_some_and(|claim| claim.namespace != names::NAMESPACE);
            match reading.used {
                None => view.unmeasured_volumes += 1,
                Some(used) if reading.elsewhere => view.elsewhere_bytes += used.bytes,
                Some(used) if kept::is_kept(cluster, volume) => view.kept_bytes += used.bytes,
                Some(used) if is_claimed => view.workload_bytes += used.bytes,
                Some(_) => {}
            }
        }
        let accounted = disk.free_bytes + view.workload_bytes + view.kept_bytes;
        Some(Self { other_bytes: disk.capacity_bytes.saturating_sub(accounted), ..view })
    }

    pub fn stray_bytes(&self) -> u64 {
        self.strays.iter().filter_map(|stray| stray.used_bytes).sum()
    }
}

pub(super) fn strays(cluster: &Cluster, node: &str) -> Vec<StrayFolder> {
    let stored = usage::known_strays(cluster, node).into_iter();
    let mut strays = Vec::from_iter(stored.map(|(path, reading)| StrayFolder {
        path: path.clone(),
        used_bytes: reading.used.map(|used| used.bytes),
        measured_at: reading.used.map(|used| used.at),
    }));
    strays.sort_by_key(|stray| std::cmp::Reverse(stray.used_bytes));
    strays
}

//! The metrics of disks and volumes. What has not been measured has no series.

use drover_model::cluster::Disk;
use drover_model::view::{DiskUsage, NodeView, WorkloadView};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

type Gauges = Family<Vec<(&'static str, String)>, Gauge>;
/// A metric's name, its help, and how to read it from a `T`.
type Metric<T> = (&'static str, &'static str, fn(&T) -> Option<i64>);

const OF_DISK: [Metric<Disk>; 3] = [
    ("node_disk_size_bytes", "The size of the disk with a node's volumes", |it| {
        Some(it.capacity_bytes as i64)
    }),
    ("node_disk_free_bytes", "What is free on it", |it| Some(it.free_bytes as i64)),
    ("node_disk_measured_timestamp_seconds", "When it was measured", |it| Some(it.measured_at.as_second())),
];
const OF_USAGE: [Metric<DiskUsage>; 4] = [
    ("node_disk_growth_bytes_per_day", "How fast a disk has filled in the last week", |it| {
        it.growth_bytes_per_day
    }),
    ("node_disk_full_in_days", "Whole days until a disk is full, if within a year", |it| {
        Some(it.full_in_days? as i64)
    }),
    ("node_stray_folders", "Folders in a storage root that no volume owns", |it| {
        Some((it.strays.len() + it.more_strays) as i64)
    }),
    ("node_stray_bytes", "What those folders hold", |it| Some(it.stray_bytes() as i64)),
];

pub(super) fn register(registry: &mut Registry, nodes: &[NodeView], workloads: &[WorkloadView]) {
    let mut family = |name: &str, help: &str| {
        let gauges = Gauges::default();
        registry.register(name, help, gauges.clone());
        gauges
    };
    let by_node = |gauges: Gauges, read: &dyn Fn(&NodeView) -> Option<i64>| {
        for (node, value) in nodes.iter().filter_map(|node| Some((node, read(node)?))) {
            gauges.get_or_create(&vec![("node", node.name.clone())]).set(value);
        }
    };
    for (name, help, read) in OF_DISK {
        by_node(family(name, help), &|node| read(node.disk.as_ref()?));
    }
    for (name, help, read) in OF_USAGE {
        by_node(family(name, help), &|node| read(node.usage.as_ref()?));
    }

    let parts =
        family("node_disk_used_bytes", "What is used of a disk, by workloads, kept copies and the rest");
    for (node, usage) in nodes.iter().filter_map(|node| Some((node, node.usage.as_ref()?))) {
        for (by, bytes) in
            [("workloads", usage.workload_bytes), ("kept", usage.kept_bytes), ("other", usage.other_bytes)]
        {
            parts.get_or_create(&vec![("node", node.name.clone()), ("by", by.into())]).set(bytes as i64);
        }
    }

    let claims = family("claim_used_bytes", "What a claim's volume holds");
    for workload in workloads {
        for (claim, bytes) in workload.claims.iter().filter_map(|claim| Some((claim, claim.used_bytes?))) {
            let labels =
                [("namespace", &workload.namespace), ("claim", &claim.name), ("node", &workload.node)];
            claims.get_or_create(&labels.map(|(key, value)| (key, value.clone())).into()).set(bytes as i64);
        }
    }
}

//! Questions to a node's kubelet, through the API server's proxy.

use std::time::Duration;

use drover_model::{
    Key, Reason, Timestamp,
    cluster::{Change, Disk, Reserve},
    effects::KubeletReport,
    names, units,
};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use serde_json::Value;

use crate::{Engine, Result, api, error};

const RUNNING_PODS: &str = "runningpods/";
const PATIENCE: Duration = Duration::from_secs(5);
const DISK_FRESH_SECONDS: f64 = 60.0;

pub(crate) async fn ask_kubelet(engine: &Engine, node: &str, path: &str) -> Result<Value> {
    // A timeout is the node's fault and not the API server's, so it must not be `ClusterUnreachable`.
    let timed_out =
        || error::failed(Reason::ApiError, &asking(node), "it does not answer", "Check that the node is up.");
    ask_in_time(engine, node, path).await.unwrap_or_else(|| Err(timed_out()))
}

/// Returns `None` if the kubelet does not answer in time.
async fn ask_in_time(engine: &Engine, node: &str, path: &str) -> Option<Result<Value>> {
    let request = async {
        let request = api::requests::<Node>("").get_subresource(&format!("proxy/{path}"), node);
        engine.0.client.request(request.map_err(kube::Error::BuildRequest)?).await
    };
    tokio::time::timeout(PATIENCE, error::call(&asking(node), request)).await.ok()
}

/// Lists the pods that the node's container runtime is running.
pub(crate) async fn running_pods(engine: &Engine, node: &str) -> Result<KubeletReport> {
    let list = ask_kubelet(engine, node, RUNNING_PODS).await?;
    let pods = list["items"].as_array().into_iter().flatten().map(|pod| {
        let field = |name: &str| pod["metadata"][name].as_str().unwrap_or_default().to_owned();
        (field("uid"), Key::new(field("namespace"), field("name")))
    });
    Ok(KubeletReport { at: Timestamp::now(), running: pods.collect() })
}

/// Whether the node's kubelet does not answer. The Ready condition will not do, because it outlasts a
/// dead node by most of a minute.
pub(crate) async fn is_silent(engine: &Engine, node: &str) -> Result<bool> {
    if node == names::SHARED_STORAGE {
        return Ok(false);
    }
    let mut answer = ask_in_time(engine, node, RUNNING_PODS).await;
    // A quick error may be a dropped connection, so it gets a second try. A timeout has waited long enough.
    if matches!(answer, Some(Err(_))) {
        tokio::time::sleep(Duration::from_millis(300)).await;
        answer = ask_in_time(engine, node, RUNNING_PODS).await;
    }
    match answer {
        Some(Err(problem)) if matches!(problem.reason, Reason::ClusterUnreachable | Reason::Forbidden) => {
            Err(problem)
        }
        answer => Ok(!matches!(answer, Some(Ok(_)))),
    }
}

/// Returns the kubelet's eviction thresholds for the file system of this size, or `None` if they apply
/// only to others.
pub(crate) async fn reserve_of(engine: &Engine, node: &str, capacity_bytes: u64) -> Option<Reserve> {
    let config = ask_kubelet(engine, node, "configz").await.ok()?;
    reserve(&config, &Value::Null, capacity_bytes)?;
    reserve(&config, &ask_kubelet(engine, node, "stats/summary").await.unwrap_or_default(), capacity_bytes)
}

/// The kubelet's own disk, which holds the volumes unless they were given another.
pub(crate) async fn disk_of(engine: &Engine, node: &str) -> Result<Disk> {
    let summary = ask_kubelet(engine, node, "stats/summary").await?;
    let figure = |name: &str| summary["node"]["fs"][name].as_u64();
    let (capacity_bytes, free_bytes) =
        figure("capacityBytes").zip(figure("availableBytes")).ok_or_else(|| {
            error::failed(Reason::ApiError, &asking(node), "it reports no disk", "Check that kubelet's log.")
        })?;
    let (free_inodes, measured_at) = (figure("inodesFree"), Timestamp::now());
    Ok(Disk { capacity_bytes, free_bytes, free_inodes, measured_at, reserve: None })
}

/// Puts each online node's disk into the index, unless it was measured in the last minute.
pub async fn refresh_disks(engine: &Engine) {
    let now = Timestamp::now();
    let stale: Vec<String> = engine.read(|cluster| {
        let is_fresh = |disk: &Disk| units::seconds_between(disk.measured_at, now) < DISK_FRESH_SECONDS;
        let online = cluster.nodes.all().filter(|node| node.ready).map(|node| node.meta.name.clone());
        online.filter(|name| !cluster.disks.get(name).is_some_and(is_fresh)).collect()
    });
    let refresh = |node: String| async move {
        let Ok(disk) = disk_of(engine, &node).await else { return };
        engine.0.index.write_noting(|cluster| {
            cluster.disks.insert(node.clone(), disk);
            Change::Node(&node)
        });
    };
    futures::stream::iter(stale).for_each_concurrent(16, refresh).await;
}

fn asking(node: &str) -> String {
    format!("ask the kubelet of {node}")
}

/// Finds the highest thresholds for the file system of this size. One that the summary does not describe is
/// assumed to match.
fn reserve(config: &Value, summary: &Value, capacity_bytes: u64) -> Option<Reserve> {
    let node = &summary["node"];
    let own = [("nodefs", &node["fs"]), ("imagefs", &node["runtime"]["imageFs"])];
    let own =
        own.into_iter().filter(|(_, fs)| fs["capacityBytes"].as_u64().is_none_or(|it| it == capacity_bytes));
    let threshold = |signal: String, total: u64| {
        let amounts = ["evictionHard", "evictionSoft"].into_iter().filter_map(|kind| {
            let text = config["kubeletconfig"][kind][&signal].as_str()?;
            // The kubelet takes 100% to mean that the threshold is off.
            match text.strip_suffix('%') {
                Some(share) => share
                    .parse()
                    .ok()
                    .filter(|share| *share < 100.0)
                    .map(|share: f64| share / 100.0 * total as f64),
                None => units::quantity(text),
            }
        });
        amounts.fold(0.0, f64::max) as u64
    };
    let found = own.fold(Reserve::default(), |most, (name, fs)| Reserve {
        bytes: most.bytes.max(threshold(format!("{name}.available"), capacity_bytes)),
        inodes: most.inodes.max(threshold(format!("{name}.inodesFree"), fs["inodes"].as_u64().unwrap_or(0))),
    });
    Some(found).filter(|found| *found != Reserve::default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_highest_threshold_on_the_same_file_system_counts() {
        let hard =
            json!({ "nodefs.available": "5%", "imagefs.available": "15%", "nodefs.inodesFree": "10%" });
        let config = json!({ "kubeletconfig": { "evictionHard": hard, "evictionSoft": { "nodefs.available": "1Ki" } } });
        let node = json!({ "fs": { "capacityBytes": 10_000, "inodes": 500 }, "runtime": { "imageFs": { "capacityBytes": 2000 } } });
        let summary = json!({ "node": node });
        assert_eq!(reserve(&config, &summary, 10_000), Some(Reserve { bytes: 1024, inodes: 50 }));
        assert_eq!(reserve(&config, &summary, 2000), Some(Reserve { bytes: 300, inodes: 0 }));
        assert_eq!(reserve(&config, &summary, 77_000), None);
        let off = json!({ "kubeletconfig": { "evictionHard": { "nodefs.available": "100%" } } });
        assert_eq!(reserve(&off, &summary, 10_000), None);
    }
}

//! Questions to a node's kubelet, through the API server's proxy.

use std::time::Duration;

use drover_model::{
    Key, Reason, Timestamp,
    cluster::{Change, Disk, Reserve},
    effects::KubeletReport,
    units,
};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use serde_json::Value;

use crate::{Engine, Result, api, error};

const PATIENCE: Duration = Duration::from_secs(5);
const DISK_FRESH_SECONDS: f64 = 60.0;

impl Engine {
    pub(crate) async fn ask_kubelet(&self, node: &str, path: &str) -> Result<Value> {
        let request = async {
            let request = api::requests::<Node>("").get_subresource(&format!("proxy/{path}"), node);
            self.0.client.request(request.map_err(kube::Error::BuildRequest)?).await
        };
        let what = format!("ask the kubelet of {node}");
        // Silence is the node's, not the API server's, so it must not pass for `ClusterUnreachable`.
        let silent =
            || error::failed(Reason::ApiError, &what, "it does not answer", "Check that the node is up.");
        tokio::time::timeout(PATIENCE, error::call(&what, request)).await.unwrap_or_else(|_| Err(silent()))
    }

    /// The pods that have a process on the node, as its container runtime has them.
    pub(crate) async fn running_pods(&self, node: &str) -> Result<KubeletReport> {
        let list = self.ask_kubelet(node, "runningpods/").await?;
        let pods = list["items"].as_array().into_iter().flatten().map(|pod| {
            let field = |name: &str| pod["metadata"][name].as_str().unwrap_or_default().to_owned();
            (field("uid"), Key::new(field("namespace"), field("name")))
        });
        Ok(KubeletReport { at: Timestamp::now(), running: pods.collect() })
    }

    /// A node that has just died is still Ready for most of a minute.
    pub(crate) async fn is_silent(&self, node: &str) -> Result<bool> {
        let mut answer = self.running_pods(node).await;
        if answer.as_ref().is_err_and(|problem| !problem.message.contains("does not answer")) {
            tokio::time::sleep(Duration::from_millis(300)).await;
            answer = self.running_pods(node).await;
        }
        match answer {
            Err(problem) if matches!(problem.reason, Reason::ClusterUnreachable | Reason::Forbidden) => {
                Err(problem)
            }
            answer => Ok(answer.is_err()),
        }
    }

    /// What the kubelet keeps free on the node's file system of this size. Absent if it guards only others.
    pub(crate) async fn reserve_of(&self, node: &str, capacity_bytes: u64) -> Option<Reserve> {
        let config = self.ask_kubelet(node, "configz").await.ok()?;
        reserve(&config, &Value::Null, capacity_bytes)?;
        reserve(&config, &self.ask_kubelet(node, "stats/summary").await.unwrap_or_default(), capacity_bytes)
    }

    /// Puts each online node's disk into the index, unless it was measured in the last minute.
    /// This is the kubelet's own disk, which holds the volumes unless they were given another.
    pub async fn refresh_disks(&self) {
        let now = Timestamp::now();
        let stale: Vec<String> = self.read(|cluster| {
            let is_fresh = |disk: &Disk| units::seconds_between(disk.measured_at, now) < DISK_FRESH_SECONDS;
            let online = cluster.nodes.all().filter(|node| node.ready).map(|node| node.meta.name.clone());
            online.filter(|name| !cluster.disks.get(name).is_some_and(is_fresh)).collect()
        });
        let refresh = |node: String| async move {
            let Ok(summary) = self.ask_kubelet(&node, "stats/summary").await else { return };
            let figure = |name: &str| summary["node"]["fs"][name].as_u64();
            if let (Some(capacity_bytes), Some(free_bytes)) =
                (figure("capacityBytes"), figure("availableBytes"))
            {
                let disk = Disk {
                    capacity_bytes,
                    free_bytes,
                    free_inodes: figure("inodesFree"),
                    measured_at: now,
                    reserve: None,
                };
                self.0.index.write_noting(|cluster| {
                    cluster.disks.insert(node.clone(), disk);
                    Change::Node(&node)
                });
            }
        };
        futures::stream::iter(stale).for_each_concurrent(16, refresh).await;
    }
}

/// A file system that the summary does not describe is taken to be this one.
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

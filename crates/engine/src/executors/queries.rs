//! Answers the questions that the watches cannot.

use std::time::Duration;

use drover_model::{
    Key, Migration, Timestamp,
    cluster::Disk,
    effects::{KubeletReport, Outcome, Query, Usage, Warning},
    migration::Task,
    recovery,
};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::Api;

use super::movers::Movers;
use crate::{
    Engine, Result, archives, copies, error,
    index::Indexed,
    kubelet,
    migrations::{self, claims},
    pods,
};

const WALK_LIMIT: Duration = Duration::from_secs(300);
/// The kubelet's Event has no reason of its own for this.
const MISSING_HOST_PATH: &str = "hostPath type check failed";

pub(super) async fn execute(engine: &Engine, record: &Migration, query: &Query) -> Result<Outcome> {
    let namespace = &record.meta.namespace;
    Ok(match query {
        Query::Check { after_pass } => {
            Outcome::Checked(migrations::check(engine, record, *after_pass).await?)
        }
        Query::MeasureFolders { volume, tasks } => Outcome::Measured(
            try_join_all(tasks.iter().map(|task| usage(engine, record, *volume, *task))).await?,
        ),
        Query::LatestWarning { uid, .. } => {
            let warning =
                |message: String| Warning { is_missing_folder: message.contains(MISSING_HOST_PATH), message };
            Outcome::Warning(migrations::latest_warning(engine, uid).await?.map(warning))
        }
        Query::ListWriters => {
            // In this order, a pod that runs and has no object was deleted, and is not merely new.
            let kubelet = running_at_source(engine, record).await?;
            let pods = Api::<Pod>::namespaced(engine.client(), namespace);
            let listed = error::call("list the workload's pods", pods.list(&Default::default())).await?;
            listed.iter().for_each(|pod| engine.0.index.refresh(pod));
            Outcome::Listed(listed.iter().map(Indexed::fact).collect(), kubelet)
        }
        Query::AskKubelet => Outcome::Running(running_at_source(engine, record).await?),
        Query::ReadClaims => {
            let mut manifests = Vec::new();
            for volume in &record.status.volumes {
                let claim = engine.get::<PersistentVolumeClaim>(&Key::new(namespace, &volume.claim)).await?;
                let target = volume.target_volume.as_deref().unwrap_or_default();
                manifests.push(claims::successor(&claim, target, volume.target_storage.as_ref()).to_string());
            }
            Outcome::Manifests(manifests)
        }
        Query::ReadMoverLog => Outcome::Log(Movers { engine, migration: record }.log().await),
        Query::CheckStore => {
            Outcome::Store(archives::consult_store(engine, record).await?.map(|found| found.map(Box::new)))
        }
        Query::Inspect(location) => copies::inspect(engine, location).await?,
    })
}

/// The pods on every node that can write to the source. It fails if one of those does not answer.
async fn running_at_source(engine: &Engine, record: &Migration) -> Result<KubeletReport> {
    let nodes = engine.read(|cluster| recovery::nodes_that_may_write(cluster, record));
    let reports = try_join_all(nodes.iter().map(|node| kubelet::running_pods(engine, node))).await?;
    Ok(KubeletReport {
        at: Timestamp::now(),
        running: reports.into_iter().flat_map(|it| it.running).collect(),
    })
}

async fn usage(engine: &Engine, record: &Migration, volume: usize, task: Task) -> Result<Option<Usage>> {
    let Some(found) = pods::measure(engine, &task.pod_name(record, volume), WALK_LIMIT).await? else {
        return Ok(None);
    };
    let reserve = match task {
        Task::Receive => kubelet::reserve_of(engine, &record.spec.target_node, found.capacity_bytes).await,
        _ => None,
    };
    Ok(Some(Usage {
        allocated_bytes: found.allocated_bytes,
        apparent_bytes: found.apparent_bytes,
        files: found.files,
        folder_id: found.folder_id,
        disk: Disk {
            capacity_bytes: found.capacity_bytes,
            free_bytes: found.free_bytes,
            free_inodes: found.free_inodes,
            measured_at: Timestamp::now(),
            reserve,
        },
    }))
}

//! A sender keeps the folder that its path named when it started. This finds out whether the path still names it.

use std::time::Duration;

use drover_model::{Migration, Problem, Reason, cluster::Pod, migration::Task};
use futures::future::try_join_all;

use crate::{
    Engine, Result,
    pods::{self, DATA, Folder, HelperPod},
};

const COMMAND_LIMIT: Duration = Duration::from_secs(20);

/// Returns a problem if the source's path now names another folder, as after a backup was restored or a disk
/// was mounted there.
pub(super) async fn swapped_folder(engine: &Engine, migration: &Migration) -> Result<Option<Problem>> {
    let status = &migration.status;
    let swapped =
        try_join_all((0..status.volumes.len()).map(|volume| is_swapped(engine, migration, volume))).await?;
    Ok(status.volumes.iter().zip(swapped).find(|(_, is_swapped)| *is_swapped).map(|(volume, _)| {
        let message = format!(
            "The folder {} on {} was replaced during the move.",
            volume.source_path, status.source_node
        );
        Problem::new(
            Reason::Interference,
            message,
            "Make sure that the workload uses the new one, then retry.",
        )
    }))
}

async fn is_swapped(engine: &Engine, migration: &Migration, volume: usize) -> Result<bool> {
    let script = &format!("stat -c %d:%i {DATA}");
    let source = &migration.status.volumes[volume].source_volume;
    let Some(path) = &engine.read(|cluster| cluster.volumes.named(source)?.folder().cloned()) else {
        return Ok(false);
    };
    let probe =
        HelperPod::new(engine, "probe", &migration.status.source_node).mounting(Folder::ReadOnly(path));
    let identify =
        |pod: String| async move { pods::exec(engine, &pod, script, &[], &[], COMMAND_LIMIT).await };
    match pods::with_pod(engine, probe, |pod: Pod| identify(pod.meta.name)).await {
        Err(problem) if problem.reason == Reason::NotFound => Ok(true),
        present => Ok(present? != identify(Task::Send.pod_name(migration, volume)).await?),
    }
}

//! Short-lived pods that look at a node's disk and leave nothing on it.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use drover_model::{
    Problem, Reason, Timestamp,
    cluster::{Disk, Pod, Size},
    mounts, names,
};
use drover_mover::events::{Event, Feature, Measured, Use};
use k8s_openapi::api::core::v1 as core;
use kube::api::DeleteParams;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::{DATA, Folder, HelperPod, exec, not_started, program, view};
use crate::{Engine, Result, index::Indexed, kubelet, migrations};

const START_LIMIT: Duration = Duration::from_secs(30);
const WALK_LIMIT: Duration = Duration::from_secs(20);
const QUICK_WALK_SECONDS: f64 = 1.0;
const EXPLAIN_EVERY: Duration = Duration::from_secs(2);
/// A probe pod's deadline, which ends it even if its engine has gone.
const LIFETIME_SECONDS: u32 = 300;

static PROBES: AtomicU32 = AtomicU32::new(0);

/// Measures a volume's data from a node that can reach it. Returns `None` if the walk takes too long. With `finds_features`, a
/// small volume's files are also opened, to fill in `uses`.
pub(crate) async fn probe_volume(
    engine: &Engine,
    volume: &str,
    finds_features: bool,
) -> Result<Option<Measured>> {
    let measure = |pod: Pod| async move {
        let mut found = program::measure(engine, &pod.meta.name, WALK_LIMIT).await?;
        if let Some(found) =
            found.as_mut().filter(|it| finds_features && it.walk_seconds < QUICK_WALK_SECONDS)
            && let Some(Event::Measured(more)) =
                program::ask(engine, &pod.meta.name, "measure", WALK_LIMIT).await?
        {
            found.uses = more.uses;
        }
        Ok(found)
    };
    with_mover(engine, volume, finds_features, measure).await
}

/// What tells a volume's folder from another at the same path. It takes no walk.
pub(crate) async fn probe_folder_id(engine: &Engine, volume: &str) -> Result<Option<String>> {
    let identify =
        |pod: Pod| async move { program::ask(engine, &pod.meta.name, "identify", WALK_LIMIT).await };
    Ok(match with_mover(engine, volume, false, identify).await? {
        Some(Event::Measured(found)) => found.folder_id,
        _ => None,
    })
}

/// Runs `work` on a pod that has the mover, and can read the volume.
async fn with_mover<T, F: Future<Output = Result<T>>>(
    engine: &Engine,
    volume: &str,
    sees_all_attributes: bool,
    work: impl FnOnce(Pod) -> F,
) -> Result<T> {
    let found = engine.read(|cluster| {
        let volume = cluster.volumes.named(volume)?;
        Some((cluster.node_to_reach(volume)?.to_owned(), mounts::of(cluster, volume)))
    });
    let (node, mount) = found.ok_or_else(|| {
        Problem::new(
            Reason::NoLocalVolume,
            format!("No node can reach the volume {volume}."),
            "Check its driver and its nodes.",
        )
    })?;
    let name = format!("probe-{:x}-{}", Timestamp::now().as_nanosecond(), PROBES.fetch_add(1, Relaxed));
    let pod = HelperPod::new(engine, "probe", &node).named(&name);
    let pod = if sees_all_attributes { pod.seeing_all_attributes() } else { pod };
    let work = |pod: Pod| async move {
        program::install_mover(engine, &pod).await?;
        work(pod).await
    };
    let result = async { with_pod(engine, pod.reaching(engine, &mount, false).await?, work).await }.await;
    view::remove(engine, &name).await;
    result
}

/// A volume's size, and the features that its files are known to use.
pub(crate) async fn probe_size(engine: &Engine, volume: &str) -> Result<Option<(Size, Vec<Use>)>> {
    Ok(probe_volume(engine, volume, true).await?.map(|measured| {
        let size = Size {
            bytes: measured.allocated_bytes,
            files: measured.files,
            walk_seconds: measured.walk_seconds,
            busy_bytes: measured.recently_changed_bytes.min(measured.allocated_bytes),
            trackable_bytes: measured.trackable_bytes.min(measured.allocated_bytes),
            read_bytes_per_second: measured.read_bytes_per_second,
            measured_at: Timestamp::now(),
        };
        (size, measured.uses)
    }))
}

/// What a receiver could not keep in a folder. This alone writes: it tries each feature in a folder of its own, and removes that.
pub(crate) async fn probe_abilities(engine: &Engine, node: &str, folder: &str) -> Result<Vec<Feature>> {
    let pod =
        HelperPod::new(engine, "probe", node).seeing_all_attributes().mounting(Folder::Existing(folder));
    let try_out = |pod: Pod| async move {
        program::install_mover(engine, &pod).await?;
        Ok(match program::ask(engine, &pod.meta.name, "abilities", WALK_LIMIT).await? {
            Some(Event::Abilities(found)) => found.lacks,
            _ => Vec::new(),
        })
    };
    with_pod(engine, pod, try_out).await
}

pub(crate) async fn probe_disk(engine: &Engine, node: &str, storage_folder: &str) -> Result<Disk> {
    let pod = HelperPod::new(engine, "probe", node).mounting(Folder::StorageRoot(storage_folder));
    let script = format!("stat -f -c '%S %b %a %c %d' {DATA}");
    let stat =
        |pod: Pod| async move { exec::exec(engine, &pod.meta.name, &script, &[], &[], WALK_LIMIT).await };
    let printed = with_pod(engine, pod, stat).await?;
    let figures: Vec<u64> = printed.split_whitespace().filter_map(|figure| figure.parse().ok()).collect();
    let [block, blocks, free_blocks, inodes, free_inodes] = figures[..] else {
        return Err(not_started(node, &format!("stat printed {printed:?}")));
    };
    Ok(Disk {
        capacity_bytes: block * blocks,
        free_bytes: block * free_blocks,
        free_inodes: (inodes > 0).then_some(free_inodes),
        measured_at: Timestamp::now(),
        reserve: kubelet::reserve_of(engine, node, block * blocks).await,
    })
}

/// Starts the pod, does `work` once it runs, and removes it. The pod must write to nothing that matters.
pub(crate) async fn with_pod<T, F: Future<Output = Result<T>>>(
    engine: &Engine,
    pod: HelperPod,
    work: impl FnOnce(Pod) -> F,
) -> Result<T> {
    let created = create_pod(engine, pod).await?;
    let outcome = async { work(await_running(engine, &created).await?).await }.await;
    let _ =
        engine.delete::<core::Pod>(&created.meta.version(), DeleteParams::default().grace_period(0)).await;
    outcome
}

/// Starts a pod, and returns once it runs. The caller must remove it, even if this fails.
pub(crate) async fn start_pod(engine: &Engine, pod: HelperPod) -> Result<Pod> {
    await_running(engine, &create_pod(engine, pod).await?).await
}

/// Returns once the pod runs, whether this creates it or finds it. It has no deadline.
pub(crate) async fn ensure_pod(engine: &Engine, manifest: serde_json::Value) -> Result<Pod> {
    let pod = match engine.create::<core::Pod>(&manifest).await {
        Err(problem) if problem.reason == Reason::Conflict => {
            let name = manifest["metadata"]["name"].as_str().unwrap_or_default();
            engine.get::<core::Pod>(&drover_model::Key::new(names::NAMESPACE, name)).await?
        }
        created => created?,
    };
    await_running(engine, &pod.fact()).await
}

async fn create_pod(engine: &Engine, pod: HelperPod) -> Result<Pod> {
    let mut manifest = pod.manifest();
    manifest["spec"]["activeDeadlineSeconds"] = json!(LIFETIME_SECONDS);
    let began = Instant::now();
    loop {
        match engine.create::<core::Pod>(&manifest).await {
            // A new namespace gets its service account a moment later.
            Err(problem) if problem.message.contains("serviceaccount") && began.elapsed() < START_LIMIT => {
                sleep(Duration::from_millis(100)).await;
            }
            created => return Ok(created?.fact()),
        }
    }
}

async fn await_running(engine: &Engine, created: &Pod) -> Result<Pod> {
    let (name, node) = (&created.meta.name, created.node.as_deref().unwrap_or_default());
    let began = Instant::now();
    loop {
        let started = engine.wait_for(|cluster| {
            let pod = cluster.pods.get(names::NAMESPACE, name)?;
            let ended = pod.finished.then(|| pod.message.as_deref().unwrap_or("it ended at once"));
            let failure = pod.image_error().or(ended).map(|cause| Err(not_started(node, cause)));
            failure.or_else(|| (pod.is_running() && pod.ip.is_some()).then(|| Ok(pod.clone())))
        });
        if let Ok(outcome) = timeout(EXPLAIN_EVERY, started).await {
            return outcome;
        }
        match migrations::latest_warning(engine, &created.meta.uid).await? {
            Some(warning) if warning.contains("hostPath type check failed") => {
                return Err(Problem { reason: Reason::NotFound, ..not_started(node, &warning) });
            }
            warning if began.elapsed() > START_LIMIT => {
                return Err(not_started(node, warning.as_deref().unwrap_or("it is still pending")));
            }
            _ => {}
        }
    }
}

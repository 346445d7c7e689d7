//! Restores a schedule's newest archive into a scratch volume, and runs the schedule's check on it.
//!
//! Both happen in one pod in Drover's namespace. The check has no token, no network and no volume but that one.

use std::time::Duration;

use drover_model::{
    Cluster, Key, Problem, Reason, Timestamp,
    archive::{self, Receipt, Rehearse, Schedule, rehearsal},
    cluster::{ContainerState, Pod},
    group, names,
    problem::sentence,
    units,
};
use k8s_openapi::api::{core::v1 as core, networking::v1::NetworkPolicy};
use kube::api::DeleteParams;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{ScheduleResource, policy, store_client, stream::Filling};
use crate::{
    Engine, Result, access, migrations,
    pods::{self, DATA, HelperPod, MOVER},
};

const CHECK_LIMIT: Duration = Duration::from_secs(3600);
const COMMAND_LIMIT: Duration = Duration::from_secs(20);
/// The pod ends by then even if its engine has gone.
const LIFETIME_SECONDS: u32 = 86_400;
/// A kubelet may evict pods once less than this share of its disk is free.
const KEPT_FREE_PERCENT: u64 = 15;
const FILLED: &str = "/drover/filled";

/// Runs the rehearsal that has waited longest, if any is due. Only one runs at a time.
pub(crate) async fn rehearse(engine: &Engine) -> Result<()> {
    remove_pods(engine).await?;
    let due = engine.read(|cluster| {
        let due = cluster
            .schedules
            .all()
            .filter_map(|it| Some((it, rehearsal::due(cluster, it, Timestamp::now())?)));
        let (schedule, (asked, receipt)) =
            due.min_by_key(|(schedule, _)| schedule.rehearsal().map(|last| last.time))?;
        Some((schedule.clone(), asked.clone(), receipt.clone()))
    });
    let Some((schedule, asked, receipt)) = due else { return Ok(()) };
    let outcome = run(engine, &schedule, &asked, &receipt).await;
    remove_pods(engine).await?;
    let is_stored = |cluster: &Cluster| {
        cluster.records_in(&receipt.namespace).any(|it| archive::good(it) == Some(&receipt))
    };
    let failure = match outcome {
        Err(problem) if problem.reason == Reason::ClusterUnreachable => return Err(problem),
        // It was pruned meanwhile, and a newer one is rehearsed next.
        Err(_) if !engine.read(is_stored) => return Ok(()),
        outcome => outcome.err().map(|problem| problem.to_string()),
    };
    let verdict = if failure.is_some() { "failed" } else { "passed" };
    let noted = json!(rehearsal::outcome(&schedule, &receipt.id, failure, Timestamp::now())).to_string();
    let patch = json!({ "metadata": { "annotations": { names::REHEARSAL: noted } } });
    engine.patch_any_version::<ScheduleResource>(&schedule.meta.version(), patch).await?;
    let done = format!("The rehearsal of the archive {} {verdict}.", receipt.id);
    access::record_activity(engine, "its schedule", &receipt.namespace, done).await;
    Ok(())
}

async fn remove_pods(engine: &Engine) -> Result<()> {
    let is_left = |pod: &&Pod| {
        pod.meta.label(names::TASK_LABEL) == Some(names::REHEARSE_TASK) && !pod.meta.is_deleting()
    };
    for pod in engine.read(|cluster| {
        Vec::from_iter(cluster.pods.within(names::NAMESPACE).filter(is_left).map(|it| it.meta.version()))
    }) {
        engine.delete::<core::Pod>(&pod, DeleteParams::default()).await?;
    }
    Ok(())
}

async fn run(engine: &Engine, schedule: &Schedule, asked: &Rehearse, receipt: &Receipt) -> Result<()> {
    policy::require(engine).await?;
    let client = store_client::open_store(engine, &receipt.namespace, &schedule.spec.store).await?;
    let (node, running) = engine
        .read(|cluster| {
            let group = group::resolve(cluster, &receipt.namespace, schedule.spec.workload.as_ref()?).ok()?;
            Some((group.node(cluster)?.to_owned(), group.running().next().map(|pod| pod.meta.key())))
        })
        .unwrap_or((receipt.node.clone(), None));
    let model = match running {
        Some(key) => spec_of(engine, &key).await?,
        None => core::PodSpec::default(),
    };
    isolate(engine).await?;
    let pod = pods::ensure_pod(engine, manifest(engine, &node, asked, receipt, &model)?).await?;
    pods::install_mover(engine, &pod).await?;
    check_room(engine, &pod, receipt).await?;
    for (index, volume) in receipt.volumes.iter().enumerate() {
        let filling = Filling { client: &client, receipt, volume, node: &node };
        let script = format!(
            r#"mkdir {DATA}/"$1"; set -f; exec {MOVER} $2 --dir {DATA}/"$1" --state /drover/state-{index}"#
        );
        let session = pods::open_bulk_session(
            engine,
            &pod.meta.name,
            &script,
            &[&volume.claim, &filling.unpack_command()],
        )
        .await?;
        filling.follow(session, true, |_| {}).await?;
    }
    pods::exec(engine, &pod.meta.name, &format!("touch {FILLED}"), &[], &[], COMMAND_LIMIT).await.or_else(
        |problem| {
            // The container may end before the command's own end is reported.
            if migrations::is_passing(&problem) { Err(problem) } else { Ok(String::new()) }
        },
    )?;
    let ended = engine.wait_for(|cluster| verdict(cluster.pods.get(names::NAMESPACE, &pod.meta.name)));
    let fault = timeout(CHECK_LIMIT, ended).await.unwrap_or(Some("The check took over an hour.".into()));
    fault.map_or(Ok(()), |fault| Err(Problem::new(Reason::Other, fault, "")))
}

async fn spec_of(engine: &Engine, pod: &Key) -> Result<core::PodSpec> {
    Ok(engine.get::<core::Pod>(pod).await?.spec.unwrap_or_default())
}

/// Gives nothing while the check has yet to end, and then what went wrong, if anything.
fn verdict(pod: Option<&Pod>) -> Option<Option<String>> {
    let Some(pod) = pod else { return Some(Some("Its pod was deleted.".into())) };
    match pod.containers.first().map(|check| &check.state) {
        Some(ContainerState::Terminated { exit_code: 0, .. }) => Some(None),
        Some(ContainerState::Terminated { exit_code, message }) => {
            let last = message
                .lines()
                .rfind(|line| !line.trim().is_empty())
                .map(|line| format!(" It last said: {}", sentence(line)));
            Some(Some(format!("The check exited with code {exit_code}.{}", last.unwrap_or_default())))
        }
        _ if pod.finished => Some(Some(sentence(pod.message.as_deref().unwrap_or("Its pod has ended")))),
        _ => pod.image_error().map(|cause| Some(sentence(cause))),
    }
}

async fn check_room(engine: &Engine, pod: &Pod, receipt: &Receipt) -> Result<()> {
    let disk = pods::measure(engine, &pod.meta.name, COMMAND_LIMIT).await?.unwrap_or_default();
    let room = disk.free_bytes.saturating_sub(disk.capacity_bytes / 100 * KEPT_FREE_PERCENT);
    let needed: u64 = receipt.volumes.iter().map(|volume| volume.data_bytes).sum();
    (needed <= room).then_some(()).ok_or_else(|| {
        let (needed, room, node) =
            (units::bytes(needed), units::bytes(room), pod.node.as_deref().unwrap_or_default());
        Problem::new(
            Reason::NoSpace,
            format!("It needs {needed}, and {node} can spare {room}."),
            "Free some space there.",
        )
    })
}

async fn isolate(engine: &Engine) -> Result<()> {
    let policy = json!({
        "metadata": { "namespace": names::NAMESPACE, "name": names::REHEARSE_TASK },
        "spec": { "podSelector": { "matchLabels": { names::TASK_LABEL: names::REHEARSE_TASK } }, "policyTypes": ["Ingress", "Egress"] },
    });
    engine.create_if_absent::<NetworkPolicy>(&policy).await
}

/// The helper is an init container, so the check starts once that has filled the volume. The check runs as the user of
/// the workload's first container.
fn manifest(
    engine: &Engine,
    node: &str,
    asked: &Rehearse,
    receipt: &Receipt,
    model: &core::PodSpec,
) -> Result<Value> {
    let first = model.containers.first().cloned().unwrap_or_default();
    let image = asked.image.clone().or(first.image).ok_or_else(|| {
        Problem::new(
            Reason::Invalid,
            "The workload has no running pod to take the check's image from.",
            "Name an image.",
        )
    })?;
    let (own, shared) =
        (first.security_context.unwrap_or_default(), model.security_context.clone().unwrap_or_default());
    let helper =
        HelperPod::new(engine, names::REHEARSE_TASK, node).with_scratch(DATA).seeing_all_attributes();
    let mut pod = helper
        .running(&format!("trap 'exit 143' TERM; until [ -e {FILLED} ]; do sleep 0.2; done"))
        .manifest();
    let spec = &mut pod["spec"];
    spec["initContainers"] = spec["containers"].take();
    spec["containers"] = json!([{
        "name": "check",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", asked.command.replace('$', "$$")],
        "workingDir": format!("{DATA}/{}", receipt.volumes[0].claim),
        "volumeMounts": [{ "name": "scratch", "mountPath": DATA }],
        "resources": { "limits": first.resources.and_then(|it| it.limits?.remove("memory")).map(|it| json!({ "memory": it })), "requests": { "memory": "0" } },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "runAsUser": own.run_as_user.or(shared.run_as_user),
            "runAsGroup": own.run_as_group.or(shared.run_as_group),
            "allowPrivilegeEscalation": false,
            "capabilities": { "drop": ["ALL"], "add": ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID"] },
            "seccompProfile": { "type": "RuntimeDefault" },
        },
    }]);
    spec["securityContext"] = json!({ "supplementalGroups": Vec::from_iter(shared.fs_group) });
    (spec["priorityClassName"], spec["activeDeadlineSeconds"]) = (Value::Null, json!(LIFETIME_SECONDS));
    Ok(pod)
}

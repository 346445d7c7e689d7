//! Answers the questions that the watches cannot.

use drover_model::{
    Cluster, Migration, OperationKind, Problem, Reason,
    archive::{self, Receipt, choice},
    cluster::{Content, Disk, Inspection},
    copies::{self, CopyLocation, Deleter, Verdict},
    effects::{self, Check, KubeletReport, Outcome, Query, Usage, Warning},
    group::{self, Group},
    migration::{Accept, Side, Task, VolumeMove},
    names, operations,
    plan::{self, Findings, Plan, Question},
    recovery, units,
};
use serde_json::json;

use super::client::{Client, Result, problem};
use crate::{
    clock::{self, SECOND, Time},
    world::{
        World,
        api::{CLAIMS, PODS},
        driver,
        machines::{NODES, node_index},
        processes::Process,
        workloads::{HOST_FOLDER, NAMESPACE},
    },
};

pub const KUBELET_PATIENCE: Time = 5 * SECOND;
const DISK_BYTES: u64 = 100 << 30;

pub fn execute(client: &mut Client, record: &Migration, query: &Query) -> Result<Outcome> {
    let (world, view) = (&*client.world, &mut *client.view);
    Ok(match query {
        Query::Check { after_pass } => {
            let plan =
                group::of_record(view, record).and_then(|it| survey(world, view, &it, &Question::of(record)));
            let check = Check::of(record, plan, *after_pass, clock::timestamp(world.now()));
            let swapped = || swapped_folder(world, record, *after_pass);
            Outcome::Checked(Check { blocker: check.blocker.or_else(swapped), ..check })
        }
        Query::MeasureFolders { volume, tasks } => {
            let measure =
                |task: &Task| mover(world, &task.pod_name(record, *volume)).map(|it| Some(usage(world, it)));
            Outcome::Measured(tasks.iter().map(measure).collect::<Result<_>>()?)
        }
        Query::LatestWarning { name, .. } => {
            let pod = world.api.objects.pods.get(names::NAMESPACE, name);
            let place =
                pod.and_then(|pod| Some((node_index(pod.node.as_ref()?), pod.shape.host_mounts.first()?)));
            let is_missing = place.is_some_and(|(node, it)| {
                world.is_reachable(node)
                    && world
                        .disks
                        .find(node, &it.path)
                        .is_none_or(|folder| it.kind != driver::VIEW && !driver::allows(world, it, folder))
            });
            Outcome::Warning(
                is_missing
                    .then(|| Warning { message: "Its folder is missing.".into(), is_missing_folder: true }),
            )
        }
        Query::ListWriters => {
            let kubelet = running_at_source(world, view, record)?;
            let pods = Vec::from_iter(world.api.objects.pods.within(NAMESPACE).cloned());
            pods.iter().for_each(|pod| client.refresh(PODS, &pod.meta.key()));
            Outcome::Listed(pods, kubelet)
        }
        Query::AskKubelet => Outcome::Running(running_at_source(world, view, record)?),
        Query::ReadClaims => {
            let mut manifests = Vec::new();
            for volume in &record.status.volumes {
                let Some(claim) = world.api.get(CLAIMS, &drover_model::Key::new(NAMESPACE, &volume.claim))
                else {
                    return problem(Reason::NotFound, "The claim is gone.");
                };
                let annotations =
                    json!({ names::NAMES_VOLUME: claim.volume_pinned_by_manifest.then_some("true") });
                let (class, bytes) = (volume.target_storage.as_ref())
                    .map_or((&claim.class, claim.requested_bytes), |it| (&it.class_name, it.requested_bytes));
                let requests = json!({ "storage": units::exact_quantity(bytes) });
                let spec = json!({ "volumeName": volume.target_volume, "storageClassName": class, "resources": { "requests": requests } });
                manifests
                    .push(json!({ "metadata": { "annotations": annotations }, "spec": spec }).to_string());
            }
            Outcome::Manifests(manifests)
        }
        Query::ReadMoverLog => Outcome::Log(Vec::new()),
        Query::CheckStore => {
            let has_worked = view.records().any(|it| archive::receipt_of(it).is_some());
            match world.store.reach() {
                Err(problem) if has_worked => return Err(problem),
                reached => Outcome::Store(
                    reached.and_then(|()| find_archive(world, view, record)).map(|it| it.map(Box::new)),
                ),
            }
        }
        Query::Inspect(location) => inspect(world, view, location),
    })
}

/// Makes a plan, with what only the nodes and the API server can tell.
pub fn survey(world: &World, view: &Cluster, group: &Group, question: &Question) -> Result<Plan> {
    let (mut findings, now) = (Findings::default(), world.now());
    let is_silent = |node: &&str| view.is_online(node) && !world.is_reachable(node_index(node));
    let source = group.node(view).unwrap_or_default();
    if is_silent(&source) && question.operation != OperationKind::Recovery {
        findings.blockers.push(plan::unreachable(Side::Source, source, "does not answer"));
    }
    for node in NODES.into_iter().filter(is_silent) {
        findings.node_blockers.insert(node.into(), plan::unreachable(Side::Target, node, "does not answer"));
    }
    let is_evicted = group.managed.is_none() && group.running().any(|pod| pod.ready);
    if is_evicted
        && now < world.api.refuses_evictions_until
        && !question.accept.contains(&Accept::DisruptionBudget)
    {
        findings.blockers.push(Problem::new(
            Reason::DisruptionBudget,
            "A disruption budget would refuse.",
            "",
        ));
    }
    if group.shapes().any(|shape| !shape.host_mounts.is_empty()) {
        for node in NODES.into_iter().filter(|node| world.is_reachable(node_index(node))) {
            let content = if node == source { Content::Data } else { Content::Absent };
            findings.hosts.insert(node.into(), [(HOST_FOLDER.into(), content)].into());
        }
    }
    operations::plan(view, group, question, &findings, clock::timestamp(now))
}

/// A sender keeps the folder that its path named when it started.
fn swapped_folder(world: &World, record: &Migration, after_pass: u32) -> Option<Problem> {
    let is_swapped = |(index, volume): (usize, &VolumeMove)| {
        mover(world, &Task::Send.pod_name(record, index))
            .is_ok_and(|sender| world.disks.find(sender.node, &volume.source_path) != Some(sender.folders[0]))
    };
    let is_swapped = Check::needs_folder_probe(record, after_pass, clock::timestamp(world.now()))
        && record.status.volumes.iter().enumerate().any(is_swapped);
    is_swapped.then(|| Problem::new(Reason::Interference, "The folder was replaced during the move.", ""))
}

/// The process of the pod with this name in Drover's namespace, if a command can be run in it.
pub fn mover<'a>(world: &'a World, pod: &str) -> Result<&'a Process> {
    match world.processes.iter().find(|it| it.pod.name == pod && it.is_running()) {
        Some(process) if world.is_reachable(process.node) => Ok(process),
        _ => problem(Reason::ApiError, "The mover does not answer."),
    }
}

fn usage(world: &World, mover: &Process) -> Usage {
    let folder = mover.folders[0];
    let data = Some(world.disks.folders[folder].data).filter(|_| world.disks.is_present(folder));
    let (bytes, files) = data.map_or((0, 0), |data| (world.disks.bytes(data), world.disks.files(data)));
    let free_bytes = if world.machines[mover.node].is_disk_full { 0 } else { DISK_BYTES / 2 };
    let disk = Disk { capacity_bytes: DISK_BYTES, free_bytes, ..Disk::default() };
    Usage { allocated_bytes: bytes, apparent_bytes: bytes, files, folder_id: Some(folder.to_string()), disk }
}

fn running_at_source(world: &World, view: &Cluster, record: &Migration) -> Result<KubeletReport> {
    let mut report = KubeletReport { at: clock::timestamp(world.now()), ..KubeletReport::default() };
    for node in recovery::nodes_that_may_write(view, record) {
        report.running.extend(running_pods(world, &node)?.running);
    }
    Ok(report)
}

fn running_pods(world: &World, node: &str) -> Result<KubeletReport> {
    let node = node_index(node);
    if !world.is_reachable(node) {
        return problem(Reason::ApiError, "The kubelet does not answer.");
    }
    let running = world.processes.iter().filter(|it| it.node == node && it.is_running());
    let running = running.map(|process| (process.uid.clone(), process.pod.clone())).collect();
    Ok(KubeletReport { at: clock::timestamp(world.now()), running })
}

fn find_archive(world: &World, cluster: &Cluster, record: &Migration) -> Result<Option<Receipt>> {
    let Some(restore) = &record.spec.restore else { return Ok(None) };
    let workload = &group::of_record(cluster, record).map_or(record.spec.workload.clone(), |it| it.subject());
    let id = match &restore.archive {
        Some(id) => id.clone(),
        None => {
            let listed = &Vec::from_iter(world.store.receipts().map(|it| (it.id.clone(), Ok(it.clone()))));
            let records =
                &Vec::from_iter(cluster.records().filter(|it| archive::receipt_of(it).is_some()).cloned());
            choice::Question {
                cluster,
                namespace: NAMESPACE,
                workload,
                store: &restore.store,
                listed,
                records,
            }
            .newest()?
            .id
        }
    };
    let receipt = world.store.receipt(&id)?;
    match choice::is_of(cluster, NAMESPACE, workload, receipt) {
        true => Ok(Some(receipt.clone())),
        false => Err(receipt.foreign_to(workload)),
    }
}

/// Looks where a copy should be, and notes in the view what is there.
pub fn inspect(world: &World, view: &mut Cluster, location: &CopyLocation) -> Outcome {
    let unseen = |fault: &str| Inspection { fault: Some(fault.into()), ..Inspection::default() };
    let seen = match location {
        CopyLocation::Archive { id, .. } => {
            world.store.receipt(id).map_or(unseen("could not be seen"), |_| Inspection::default())
        }
        CopyLocation::Folder { node, .. } if !world.answers(node) => unseen("is out of reach"),
        CopyLocation::Folder { node, path, .. } => match world
            .disks
            .find(NODES.iter().position(|it| it == node).unwrap_or(0), path)
        {
            None => Inspection { is_missing: true, ..unseen("has lost its folder") },
            Some(folder) => {
                let data = world.disks.folders[folder].data;
                let files_and_bytes = Some((world.disks.files(data), world.disks.bytes(data)));
                Inspection { files_and_bytes, folder_id: Some(folder.to_string()), ..Inspection::default() }
            }
        },
    };
    let outcome =
        Outcome::Inspected(location.id().into(), Inspection { at: clock::timestamp(world.now()), ..seen });
    effects::remember(view, &outcome);
    outcome
}

/// Whether the copy `id` is the last, by looks that are all made now.
pub fn is_last_copy(
    world: &World,
    view: &mut Cluster,
    claim: &drover_model::Key,
    id: &str,
    deleter: Deleter,
) -> bool {
    view.inspections.clear();
    loop {
        match copies::may_delete(view, claim, id, deleter, clock::timestamp(world.now())) {
            Verdict::Safe(_) => return false,
            Verdict::Last(_) => return true,
            Verdict::Inspect(location) => drop(inspect(world, view, &location)),
        }
    }
}

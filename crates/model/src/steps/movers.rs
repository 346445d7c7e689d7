//! The pods that an operation runs in Drover's namespace.

use std::ops::ControlFlow::Continue;

use super::{
    context::{Context, Flow, act, wait},
    pending,
};
use crate::{
    Cluster, Problem, Reason,
    cluster::{Claim, ContainerState, Mount, Pod, Volume},
    effects::{MoverCommand, Write},
    migration::{MigrationStatus, Mover, Task, VolumeMove},
    mounts, names,
    problem::sentence,
};

/// Long enough to pull the mover's image.
const START_SECONDS: f64 = 180.0;

pub(crate) fn own_pods<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a Pod> + use<'a> {
    own_pods_of(cx.cluster, &cx.migration.meta.uid)
}

/// The pods of the record or the standby with this UID.
pub(crate) fn own_pods_of<'a>(cluster: &'a Cluster, uid: &'a str) -> impl Iterator<Item = &'a Pod> {
    cluster
        .pods
        .within(names::NAMESPACE)
        .filter(move |pod| pod.meta.label(names::MIGRATION_LABEL) == Some(uid))
}

pub(crate) fn find<'a>(cx: &Context<'a>, task: Task, volume: usize) -> Option<&'a Pod> {
    cx.cluster.pods.get(names::NAMESPACE, &task.pod_name(cx.migration, volume))
}

/// Deletes the chosen pods, and waits until the kubelet has confirmed that they are gone.
pub(crate) fn remove(cx: &Context, is_chosen: impl Fn(&Pod) -> bool) -> Flow {
    if let Some(pod) = own_pods(cx).find(|pod| is_chosen(pod) && !pod.meta.is_deleting()) {
        act(Write::DeletePod(pod.meta.version()))?;
    }
    if own_pods(cx).any(is_chosen) { wait() } else { Continue(()) }
}

/// Keeps a folder from being deleted under its receiver, unless the node is offline.
pub(crate) fn await_receiver_gone(cx: &Context) -> Flow {
    match cx.cluster.is_online(cx.target_node()) {
        true => remove(cx, |pod| pod.meta.label(names::TASK_LABEL) == Some(Task::Receive.word())),
        false => Continue(()),
    }
}

/// An earlier attempt's receiver must be gone before a new one writes to the same folder.
pub(crate) fn remove_earlier(cx: &Context) -> Flow {
    let suffix = format!("-{}", cx.status.attempt);
    remove(cx, |pod| !pod.meta.name.ends_with(&suffix))
}

pub(crate) fn create_senders(cx: &Context) -> Flow {
    cx.volumes().try_for_each(|(index, volume)| cx.source.create_sender(cx, index, volume))
}

/// Creates a mover's pod on a volume's data, unless this attempt has done so before.
pub(crate) fn create(cx: &Context, index: usize, task: Task, node: &str, data: Option<&Volume>) -> Flow {
    let name = task.pod_name(cx.migration, index);
    let is_recorded = cx.status.volumes[index].movers.iter().any(|mover| mover.pod == name);
    if is_recorded || find(cx, task, index).is_some() {
        return Continue(());
    }
    let Some(data) = data else {
        return cx
            .interfered(format!("A volume of the claim {} was deleted", cx.status.volumes[index].claim));
    };
    let mount = match mounts::of(cx.cluster, data) {
        view @ Mount::View(_) if mounts::is_for_one_pod(cx.cluster, data) => {
            borrow(cx, index, task, node, view)?
        }
        mount => mount,
    };
    act(MoverCommand::Create { volume: index, task, node: node.into(), mount })
}

/// Has another pod mount the view first. Once that has gone, the driver lets the workload have the volume, though the
/// mover still does.
fn borrow(cx: &Context, index: usize, task: Task, node: &str, view: Mount) -> Flow<Mount> {
    let task = if task == Task::Receive { Task::MountTarget } else { Task::MountSource };
    let Some(pod) = find(cx, task, index) else {
        return act(MoverCommand::Create { volume: index, task, node: node.into(), mount: view });
    };
    if let Some(cause) = pod.image_error() {
        cx.fail(cannot_start(pod, sentence(cause)))?;
    }
    if !pod.is_running() || !pod.is_live() {
        pending::await_object(cx, &pod.meta, START_SECONDS, |cause| cannot_start(pod, cause))?;
    }
    Continue(Mount::Borrowed { pod_uid: pod.meta.uid.clone(), volume: pod.meta.name.clone() })
}

fn is_lender(pod: &Pod) -> bool {
    [Task::MountSource, Task::MountTarget]
        .iter()
        .any(|task| pod.meta.label(names::TASK_LABEL) == Some(task.word()))
}

/// The movers that every volume needs. A store takes the place of the other end, and a standby has its own.
pub(crate) fn tasks(cx: &Context) -> &'static [Task] {
    match (cx.source.has_sender(), cx.destination.is_volume()) {
        _ if cx.status.standby.is_some() => &[],
        (true, true) => &[Task::Receive, Task::Send],
        (true, false) => &[Task::Send],
        (false, _) => &[Task::Receive],
    }
}

fn tasks_of(cx: &Context, volume: &VolumeMove) -> impl Iterator<Item = Task> + use<> {
    tasks(cx).iter().copied().chain(volume.seed_volume.is_some().then_some(Task::Seed))
}

/// Creates the target's movers, records every mover's UID, and only then gives them the program.
pub(crate) fn launch(cx: &Context) -> Flow {
    let volumes = || cx.status.volumes.iter().enumerate();
    for (index, volume) in volumes().filter(|_| tasks(cx).contains(&Task::Receive)) {
        // The record may be newer than this engine's view of volumes.
        let Some(target) = cx.target_volume(volume) else { return wait() };
        create(cx, index, Task::Receive, cx.target_node(), Some(target))?;
        if let Some(seed) = &volume.seed_volume {
            match cx.cluster.volumes.named(seed) {
                Some(seed) => create(cx, index, Task::Seed, cx.target_node(), Some(seed))?,
                None => cx.record(|status| drop_seeds(status, "It was removed."))?,
            }
        }
    }
    if let Some((index, volume)) = volumes().find(|(_, volume)| volume.movers.is_empty()) {
        let as_record = |pod: &Pod| Mover { pod: pod.meta.name.clone(), uid: pod.meta.uid.clone() };
        let Some(movers) = tasks_of(cx, volume).map(|task| find(cx, task, index).map(as_record)).collect()
        else {
            return wait();
        };
        cx.record(|status| status.volumes[index].movers = movers)?;
    }
    for (index, volume) in volumes() {
        for task in tasks_of(cx, volume) {
            let pod = match (started(cx, index, task), task) {
                (Err(problem), Task::Seed) => cx.record(|status| drop_seeds(status, &problem.message))?,
                (Err(problem), _) => cx.fail(problem)?,
                (Ok(pod), _) => pod,
            };
            if !pod.is_running() || pod.ip.is_none() {
                pending::await_object(cx, &pod.meta, START_SECONDS, |cause| cannot_start(pod, cause))?;
            }
            if !cx.observed.launched.contains(&pod.meta.uid) {
                let has_peer = tasks(cx).len() > 1;
                act(MoverCommand::Launch { volume: index, task, uid: pod.meta.uid.clone(), has_peer })?;
            }
        }
    }
    remove(cx, is_lender)
}

/// A seed only saves time, so the move goes on without it.
pub(crate) fn drop_seeds(status: &mut MigrationStatus, cause: &str) {
    status.volumes.iter_mut().for_each(|volume| volume.seed_volume = None);
    let message = format!("The kept copy could not be used as a seed. {cause}");
    status.warnings.push(Problem::new(
        Reason::MoverFailed,
        message,
        "Nothing needs doing: the source is copied in full.",
    ));
}

fn started<'a>(cx: &Context<'a>, volume: usize, task: Task) -> Result<&'a Pod, Problem> {
    let pod = alive(cx, volume, task)?;
    let warning = cx.observed.warnings.get(&pod.meta.name).and_then(|(_, warning)| warning.as_ref());
    let missing_folder = warning.filter(|warning| warning.is_missing_folder).map(|warning| &*warning.message);
    match pod.image_error().or(missing_folder) {
        Some(cause) => Err(cannot_start(pod, sentence(cause))),
        None => Ok(pod),
    }
}

fn cannot_start(pod: &Pod, cause: String) -> Problem {
    let message = format!("The mover on {} did not start: {cause}", pod.node.as_deref().unwrap_or_default());
    Problem::new(
        Reason::MoverFailed,
        message,
        "Mend that, then retry. If its image cannot be pulled, set --mover-image.",
    )
}

/// The recorded mover, unless it has ended or been replaced.
pub(crate) fn alive<'a>(cx: &Context<'a>, volume: usize, task: Task) -> Result<&'a Pod, Problem> {
    let is_recorded =
        |pod: &&Pod| cx.status.volumes[volume].movers.iter().any(|mover| mover.uid == pod.meta.uid);
    let ending = match find(cx, task, volume).filter(is_recorded).filter(|pod| !pod.meta.is_deleting()) {
        None => "was deleted.".into(),
        Some(pod) => match (&pod.message, pod.containers.first().map(|container| &container.state)) {
            (Some(message), _) if pod.finished => format!("was ended: {}", sentence(message)),
            (_, Some(ContainerState::Terminated { exit_code, .. })) => {
                format!("exited with code {exit_code}.")
            }
            _ if pod.finished => "has ended.".into(),
            _ => return Ok(pod),
        },
    };
    let (role, node) = match task {
        Task::Send => ("sending", cx.migration.sending_node()),
        Task::Receive => ("receiving", cx.target_node()),
        _ => ("seeding", cx.target_node()),
    };
    let remedy = if cx.can_resume() { "Retry: the copy goes on from where it was." } else { "Retry." };
    Err(Problem::new(Reason::MoverFailed, format!("The {role} mover on {node} {ending}"), remedy))
}

/// Whether the receiver has exited with success, as it does once it is sealed.
pub(crate) fn has_receiver_ended_well(cx: &Context, volume: usize) -> bool {
    let container = find(cx, Task::Receive, volume).and_then(|pod| pod.containers.first());
    container
        .is_some_and(|container| matches!(container.state, ContainerState::Terminated { exit_code: 0, .. }))
}

/// The staging claims that no retry will need.
pub(crate) fn needless_claims<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a Claim> {
    let volumes = cx.status.volumes.iter().filter(|_| !cx.status.is_resumable());
    volumes.filter_map(|volume| cx.cluster.claims.get(names::NAMESPACE, &volume.staging_claim))
}

/// The next write that removes a view. Its policy is `Retain`, so the data stays.
pub(crate) fn removing_view(cluster: &Cluster, view: &Volume) -> Option<Write> {
    match cluster.claims.get(names::NAMESPACE, &view.meta.name).filter(|claim| !claim.meta.is_deleting()) {
        Some(claim) => Some(Write::DeleteClaim(claim.meta.version())),
        None => {
            (view.is_view() && !view.meta.is_deleting()).then(|| Write::DeleteVolume(view.meta.version()))
        }
    }
}

/// Deletes the movers, their views and the staging claims, without waiting for them to go. A sender that has yet to
/// compare the kept copy stays.
pub(crate) fn remove_helpers(cx: &Context) -> Flow {
    let senders = cx.volumes().filter(|_| cx.status.is_comparing());
    let needed = Vec::from_iter(senders.map(|(index, _)| Task::Send.pod_name(cx.migration, index)));
    if let Some(pod) = own_pods(cx).find(|pod| !pod.meta.is_deleting() && !needed.contains(&pod.meta.name)) {
        act(Write::DeletePod(pod.meta.version()))?;
    }
    let is_own = |view: &&Volume| {
        view.location().is_none()
            && view.meta.label(names::MIGRATION_LABEL) == Some(&cx.migration.meta.uid)
            && !needed.contains(&view.meta.name)
    };
    if let Some(write) =
        cx.cluster.volumes.all().filter(is_own).find_map(|view| removing_view(cx.cluster, view))
    {
        act(write)?;
    }
    match needless_claims(cx).find(|claim| !claim.meta.is_deleting()) {
        Some(claim) => act(Write::DeleteClaim(claim.meta.version())),
        None => Continue(()),
    }
}

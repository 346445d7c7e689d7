//! The pods that a move runs in Drover's namespace.

use std::{collections::BTreeSet, ops::ControlFlow::Continue};

use super::{Action, Context, Flow, Task, act, group_of, wait, wait_until};
use crate::{
    Problem, Reason,
    cluster::{ContainerState, Meta, Pod},
    migration::{MigrationStatus, Mover, VolumeMove},
    names,
    problem::sentence,
    units,
};

/// Long enough to pull the mover's image.
const START_SECONDS: f64 = 180.0;
const PULL_SECONDS: f64 = 1800.0;
/// How long an object may be pending before its Events are looked up, and how often.
const EXPLAIN_SECONDS: f64 = 3.0;

pub(super) fn own_pods<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a Pod> + use<'a> {
    let uid = cx.migration.meta.uid.as_str();
    cx.cluster
        .pods
        .within(names::NAMESPACE)
        .filter(move |pod| pod.meta.label(names::MIGRATION_LABEL) == Some(uid))
}

fn find<'a>(cx: &Context<'a>, task: Task, volume: usize) -> Option<&'a Pod> {
    cx.cluster.pods.get(names::NAMESPACE, &task.pod_name(cx.migration, volume))
}

/// Deletes the chosen pods, and waits until the kubelet has confirmed that they are gone.
pub(super) fn remove(cx: &Context, is_chosen: impl Fn(&Pod) -> bool) -> Flow {
    if let Some(pod) = own_pods(cx).find(|pod| is_chosen(pod) && !pod.meta.is_deleting()) {
        act(Action::DeletePod(pod.meta.version()))?;
    }
    if own_pods(cx).any(is_chosen) { wait() } else { Continue(()) }
}

/// An earlier attempt's receiver must be gone before a new one writes to the same folder.
pub(super) fn remove_earlier(cx: &Context) -> Flow {
    let suffix = format!("-{}", cx.status.attempt);
    remove(cx, |pod| !pod.meta.name.ends_with(&suffix))
}

pub(super) fn create_on_source(cx: &Context) -> Flow {
    let mut volumes = cx.status.volumes.iter().enumerate().filter(|_| tasks(cx).contains(&Task::Send));
    volumes.try_for_each(|(index, volume)| {
        let path = match &volume.restored_volume {
            Some(copy) => cx.cluster.volumes.named(copy).and_then(|copy| copy.path.as_ref()),
            None => Some(&volume.source_path),
        };
        path.map_or_else(
            || cx.interfered("The copy was deleted".into()),
            |path| create(cx, index, Task::Send, path),
        )
    })
}

fn create(cx: &Context, volume: usize, task: Task, path: &str) -> Flow {
    let name = task.pod_name(cx.migration, volume);
    let is_recorded = cx.status.volumes[volume].movers.iter().any(|mover| mover.pod == name);
    if is_recorded || find(cx, task, volume).is_some() {
        return Continue(());
    }
    act(Action::CreateMover { volume, task, path: path.into() })
}

/// The movers that every volume needs. A store takes the place of the other end.
pub(super) fn tasks(cx: &Context) -> &'static [Task] {
    match cx.purpose() {
        _ if cx.migration.is_between_movers() => &[Task::Receive, Task::Send],
        purpose if purpose.is_archive() => &[Task::Send],
        _ => &[Task::Receive],
    }
}

fn tasks_of(cx: &Context, volume: &VolumeMove) -> impl Iterator<Item = Task> + use<> {
    tasks(cx).iter().copied().chain(volume.seed_volume.is_some().then_some(Task::Seed))
}

/// Creates the target's movers, records every mover's UID, and only then gives them the program.
pub(super) fn launch(cx: &Context) -> Flow {
    let volumes = || cx.status.volumes.iter().enumerate();
    for (index, volume) in volumes().filter(|_| tasks(cx).contains(&Task::Receive)) {
        volume.target_path.iter().try_for_each(|path| create(cx, index, Task::Receive, path))?;
        if let Some(seed) = &volume.seed_volume {
            match cx.cluster.volumes.named(seed).and_then(|seed| seed.path.as_ref()) {
                Some(path) => create(cx, index, Task::Seed, path)?,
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
                await_object(cx, &pod.meta, START_SECONDS, |cause| cannot_start(pod, cause))?;
            }
            if !cx.observed.launched.contains(&pod.meta.uid) {
                act(Action::Launch { volume: index, task, uid: pod.meta.uid.clone() })?;
            }
        }
    }
    Continue(())
}

/// A seed only saves time, so the move goes on without it.
pub(super) fn drop_seeds(status: &mut MigrationStatus, cause: &str) {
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
    let warning = cx.observed.explanations.get(&pod.meta.name).and_then(|(_, warning)| warning.as_deref());
    let missing_folder = warning.filter(|warning| warning.contains("hostPath type check failed"));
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
pub(super) fn alive<'a>(cx: &Context<'a>, volume: usize, task: Task) -> Result<&'a Pod, Problem> {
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
        Task::Seed | Task::Pull => ("seeding", cx.target_node()),
    };
    let remedy = if cx.status.from_scratch { "Retry." } else { "Retry: the copy goes on from where it was." };
    Err(Problem::new(Reason::MoverFailed, format!("The {role} mover on {node} {ending}"), remedy))
}

/// Whether it has ended as it does once it is sealed.
pub(super) fn has_receiver_ended_well(cx: &Context, volume: usize) -> bool {
    let container = find(cx, Task::Receive, volume).and_then(|pod| pod.containers.first());
    container
        .is_some_and(|container| matches!(container.state, ContainerState::Terminated { exit_code: 0, .. }))
}

/// Waits for a pod or a claim, shows what its Events say, and gives up after `seconds`.
pub(super) fn await_object(
    cx: &Context,
    object: &Meta,
    seconds: f64,
    problem: impl Fn(String) -> Problem,
) -> Flow {
    let began = cx.status.phase_began().max(Some(object.creation_timestamp));
    let explained = cx.observed.explanations.get(&object.name);
    let cause = explained.and_then(|(_, warning)| warning.as_deref()).map(sentence);
    if cx.now >= cx.deadline(began, seconds) {
        cx.fail(problem(
            cause
                .clone()
                .unwrap_or_else(|| format!("it was still pending after {}.", units::duration(seconds))),
        ))?;
    }
    if let Some(cause) = cause {
        cx.say(format!("Still waiting. {}", problem(cause).message))?;
    }
    let due = cx.deadline(explained.map(|(at, _)| *at).or(began), EXPLAIN_SECONDS);
    if cx.now < due {
        wait_until(due)
    } else {
        act(Action::Explain { name: object.name.clone(), uid: object.uid.clone() })
    }
}

/// Starts a pod with the workload's images and a command that does not exist, so none of their code runs.
pub(super) fn pull_images(cx: &Context) -> Flow {
    if cx.status.images_pulled || cx.migration.is_archive() || find(cx, Task::Pull, 0).is_some() {
        return Continue(());
    }
    let group = group_of(cx.cluster, cx.migration).ok().filter(|group| group.running().count() > 0);
    let Some(group) = group else { return cx.record(|status| status.images_pulled = true) };
    let images: BTreeSet<_> = group.shapes().flat_map(|shape| shape.images.clone()).collect();
    let secrets: BTreeSet<_> = group.shapes().flat_map(|shape| shape.pull_secrets.clone()).collect();
    let pod = Task::Pull.pod_name(cx.migration, 0);
    act(Action::PullImages { pod, images: Vec::from_iter(images), secrets: Vec::from_iter(secrets) })
}

pub(super) fn await_images(cx: &Context) -> Flow {
    let Some(pod) = find(cx, Task::Pull, 0) else { return Continue(()) };
    if cx.status.images_pulled {
        return if pod.meta.is_deleting() {
            Continue(())
        } else {
            act(Action::DeletePod(pod.meta.version()))
        };
    }
    let problem = |cause| {
        let message = format!("The workload's images cannot be pulled on {}: {cause}", cx.target_node());
        Problem::new(Reason::ImagePull, message, "Make them available there, then retry.")
    };
    if let Some(cause) = pod.image_error().or(pod.message.as_deref().filter(|_| pod.finished)) {
        cx.fail(problem(sentence(cause)))?;
    }
    let is_past_pull = |state: &ContainerState| match state {
        ContainerState::Unreported => false,
        ContainerState::Waiting { reason, .. } => {
            reason.starts_with("CreateContainer") || reason == "RunContainerError"
        }
        ContainerState::Running | ContainerState::Terminated { .. } => true,
    };
    if pod.containers.iter().all(|container| is_past_pull(&container.state)) {
        cx.record(|status| status.images_pulled = true)?;
    }
    cx.say(format!("Pulling the workload's images on {}.", cx.target_node()))?;
    let deadline = cx.deadline(Some(pod.meta.creation_timestamp), PULL_SECONDS);
    if cx.now < deadline {
        wait_until(deadline)
    } else {
        cx.fail(problem("it took over half an hour.".into()))
    }
}

//! Pulling the workload's images on the target, so that the outage does not wait for them.

use std::{collections::BTreeSet, ops::ControlFlow::Continue};

use super::{
    context::{Context, Flow, act, wait_until},
    movers,
};
use crate::{
    Problem, Reason,
    cluster::ContainerState,
    effects::{MoverCommand, Write},
    group,
    migration::Task,
    problem::sentence,
};

const PULL_SECONDS: f64 = 1800.0;

/// Starts a pod with the workload's images and a command that does not exist, so none of their code runs.
pub(crate) fn start_pull(cx: &Context) -> Flow {
    if cx.status.images_pulled || movers::find(cx, Task::Pull, 0).is_some() {
        return Continue(());
    }
    let group = group::of_record(cx.cluster, cx.migration).ok().filter(|group| group.running().count() > 0);
    let Some(group) = group else { return cx.record(|status| status.images_pulled = true) };
    let images: BTreeSet<_> = group.shapes().flat_map(|shape| shape.images.clone()).collect();
    let secrets: BTreeSet<_> = group.shapes().flat_map(|shape| shape.pull_secrets.clone()).collect();
    let pod = Task::Pull.pod_name(cx.migration, 0);
    act(MoverCommand::PullImages { pod, images: Vec::from_iter(images), secrets: Vec::from_iter(secrets) })
}

pub(crate) fn await_pull(cx: &Context) -> Flow {
    let Some(pod) = movers::find(cx, Task::Pull, 0) else { return Continue(()) };
    if cx.status.images_pulled {
        return if pod.meta.is_deleting() { Continue(()) } else { act(Write::DeletePod(pod.meta.version())) };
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

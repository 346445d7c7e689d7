//! A standby's two pods. Kubernetes starts them again after a reboot, so they need an engine only to be made.

use std::ops::ControlFlow::Continue;

use super::{Flow, Keeping, act, held_up, wait};
use crate::{
    Problem, Reason, admission,
    cluster::Pod,
    effects::{StandbyCommand, StandbyMover, StandbySettings, Write},
    group::{self, Group},
    kept,
    migration::Task,
    names, plan, standby, standby_plan,
    steps::movers::own_pods_of,
};

/// Deletes the chosen pods, without waiting for them to go.
pub(super) fn remove(cx: &Keeping, is_chosen: impl Fn(&Pod) -> bool) -> Flow {
    match own_pods_of(cx.cluster, &cx.standby.meta.uid).find(|pod| is_chosen(pod) && !pod.meta.is_deleting())
    {
        Some(pod) => act(Write::DeletePod(pod.meta.version())),
        None => Continue(()),
    }
}

/// All that a promotion needs. It changes no epoch, and so cannot undo a seal.
pub(super) fn keep_receiver(cx: &Keeping) -> Flow {
    let group = group::of_record(cx.cluster, &cx.as_move).ok();
    keep(cx, Task::Receive, group.as_ref()).map_continue(drop)
}

pub(super) fn keep_both(cx: &Keeping, group: &Group) -> Flow {
    if let Some(node) =
        cx.cluster.nodes.named(&cx.status.node).filter(|node| admission::is_waiting(cx.cluster, node))
    {
        remove(cx, |pod| is_doing(pod, Task::Send))?;
        let (name, remedy) = (&node.meta.name, "Approve it, or create the standby on another node.");
        held_up(Problem::new(
            Reason::Unapproved,
            format!("{name} is not approved, so no data goes there."),
            remedy,
        ))?;
    }
    drop_spent_seeds(cx)?;
    begin_epoch_if_due(cx)?;
    keep(cx, Task::Receive, Some(group))?;
    if cx.status.volumes.iter().any(|part| part.seed_volume.is_some()) {
        wait()?;
    }
    if cx.status.whole_at.is_some() && standby::report(cx.cluster, cx.standby).is_some() {
        cx.record(|status| status.whole_at = None)?;
    }
    keep(cx, Task::Send, Some(group)).map_continue(drop)
}

/// A receiver reports once it has copied its seeds. It must not go on mounting them, since they may be discarded.
fn drop_spent_seeds(cx: &Keeping) -> Flow {
    let mut seeds = cx.status.volumes.iter().filter_map(|part| part.seed_volume.as_ref());
    let is_there = |name: &String| {
        cx.cluster
            .volumes
            .named(name)
            .is_some_and(|it| kept::is_kept(cx.cluster, it) && !it.meta.is_deleting())
    };
    if seeds.any(|seed| !is_there(seed) || standby::report(cx.cluster, cx.standby).is_some()) {
        cx.record(|status| status.volumes.iter_mut().for_each(|part| part.seed_volume = None))?;
    }
    Continue(())
}

fn tracks_writes(cx: &Keeping) -> bool {
    plan::tracks_writes(cx.cluster, cx.as_move.operation(), cx.standby.spec.track_writes)
}

/// New pods are needed if anything that they were made with has changed, or after a promotion that turned back.
fn begin_epoch_if_due(cx: &Keeping) -> Flow {
    let Some(first) = standby::volume(cx.cluster, &cx.status.volumes[0]) else { return wait() };
    let sources =
        Vec::from_iter(cx.status.volumes.iter().map(|part| (&part.source_volume, &part.seed_volume)));
    let terms = serde_json::json!([env!("CARGO_PKG_VERSION"), cx.standby.stem(), sources, tracks_writes(cx)])
        .to_string();
    let terms = blake3::hash(terms.as_bytes()).to_hex()[..16].to_owned();
    let is_sealed = standby::report(cx.cluster, cx.standby).is_some_and(|report| report.is_sealed);
    if !is_sealed && first.meta.annotation(names::REVISION) == Some(&terms) {
        return Continue(());
    }
    let epoch = standby::epoch_on(first).map_or(1, |epoch| epoch + 1);
    act(Write::Annotate(
        first.meta.version(),
        [(names::STANDBY_EPOCH.into(), epoch.to_string()), (names::REVISION.into(), terms)].into(),
    ))
}

fn is_doing(pod: &Pod, task: Task) -> bool {
    pod.meta.label(names::TASK_LABEL) == Some(task.word())
}

/// Continues once the pod runs its program, with its present settings.
fn keep<'a>(cx: &Keeping<'a>, task: Task, group: Option<&Group>) -> Flow<&'a Pod> {
    let Some(epoch) = standby::epoch(cx.cluster, cx.standby) else { return wait() };
    let name = cx.standby.pod_name(task, epoch);
    let is_spent = |pod: &Pod| is_doing(pod, task) && (pod.meta.name != name || pod.finished);
    remove(cx, is_spent)?;
    let node = if task == Task::Send { &cx.status.source_node } else { &cx.status.node };
    if !cx.cluster.is_online(node)
        || own_pods_of(cx.cluster, &cx.standby.meta.uid).any(|pod| is_spent(pod) && pod.is_on(node))
    {
        wait()?;
    }
    let settings = settings(cx, task, group);
    let Some(pod) = cx.cluster.pods.get(names::NAMESPACE, &name) else {
        return describe(cx, task, node, epoch, settings)
            .map_or_else(wait, |mover| act(StandbyCommand::CreateMover(mover.into())));
    };
    if !pod.is_live() || !pod.is_running() || pod.ip.is_none() {
        wait()?;
    }
    if pod.meta.annotation(names::LAUNCHED).is_none() {
        act(StandbyCommand::LaunchMover(pod.meta.version()))?;
    }
    let text = settings.text();
    if pod.meta.annotation(names::SETTINGS) != Some(&text) {
        act(Write::AnnotatePod(pod.meta.version(), [(names::SETTINGS.into(), text)].into()))?;
    }
    Continue(pod)
}

fn settings(cx: &Keeping, task: Task, group: Option<&Group>) -> StandbySettings {
    let other = if task == Task::Send { Task::Receive } else { Task::Send };
    let peer = standby::pod(cx.cluster, cx.standby, other).and_then(|pod| pod.ip.as_ref()?.parse().ok());
    if task == Task::Receive {
        return StandbySettings { peer, whole_at: cx.status.whole_at, ..StandbySettings::default() };
    }
    StandbySettings {
        peer,
        every_seconds: cx.standby.spec.every_seconds,
        pause_budget_seconds: group.map_or(0.0, |group| standby_plan::pause_budget(&cx.standby.spec, group)),
        sources: cx
            .status
            .volumes
            .iter()
            .map(|part| (part.source_volume.clone(), part.source_path.clone()))
            .collect(),
        whole_at: None,
    }
}

/// Every folder comes from a PersistentVolume, and none from the status.
fn describe(
    cx: &Keeping,
    task: Task,
    node: &str,
    epoch: u32,
    settings: StandbySettings,
) -> Option<StandbyMover> {
    let (cluster, parts) = (cx.cluster, &cx.status.volumes);
    let folder = |name: &String| cluster.volumes.named(name)?.folder().cloned();
    let folders = parts.iter().map(|part| match task {
        Task::Send => folder(&part.source_volume),
        _ => standby::volume(cluster, part)?.folder().cloned(),
    });
    let seeds = parts
        .iter()
        .filter_map(|part| part.seed_volume.as_ref())
        .filter(|_| task == Task::Receive)
        .map(folder);
    Some(StandbyMover {
        name: cx.standby.pod_name(task, epoch),
        task,
        node: node.into(),
        owner: cx.standby.meta.uid.clone(),
        journal: cluster.claims.get(names::NAMESPACE, &cx.standby.journal_claim())?.meta.version(),
        epoch,
        folders: folders.collect::<Option<_>>()?,
        seeds: seeds.collect::<Option<_>>()?,
        tracks_writes: task == Task::Send && tracks_writes(cx),
        settings,
    })
}

//! What must stay true from Copying until the switch is recorded.

use std::ops::ControlFlow::Continue;

use super::{Context, Flow, Task, movers};
use crate::{
    Phase, Problem, Purpose, Reason,
    migration::{Accept, Side},
    names, plan, recovery,
};

pub(super) fn nodes(cx: &Context) -> Flow {
    let (source, target) = (cx.source_node(), cx.target_node());
    let problem = match cx.purpose() {
        // Once its pods are removed, a node that comes back runs nothing.
        Purpose::Recovery if cx.status.writers.is_some() => None,
        Purpose::Recovery => recovery::objection(cx.cluster, source),
        _ if cx.cluster.is_online(source) => None,
        Purpose::Restore => Some(recovery::unconfirmed(source)),
        _ => Some(plan::unreachable(Side::Source, source, "went offline")),
    };
    let is_target_lost = !cx.migration.is_archive() && !cx.cluster.is_online(target);
    let problem =
        problem.or_else(|| is_target_lost.then(|| plan::unreachable(Side::Target, target, "went offline")));
    problem.map_or(Continue(()), |problem| cx.fail(problem))
}

/// A mover is never evicted, so it must give way by itself before it crowds out the target's own pods.
fn pressure(cx: &Context) -> Flow {
    let target = cx
        .cluster
        .nodes
        .named(cx.target_node())
        .filter(|node| node.pressures.iter().any(|it| it == "DiskPressure"));
    let is_copying = matches!(cx.status.phase, Phase::Copying | Phase::Synced);
    match target.filter(|_| is_copying && !cx.migration.spec.accept.contains(&Accept::LowDisk)) {
        Some(node) => {
            let message =
                format!("The kubelet of {} reports disk pressure, and evicts pods.", node.meta.name);
            cx.fail(Problem::new(Reason::LowDisk, message, "Free some space there and retry, or cancel."))
        }
        None => Continue(()),
    }
}

/// The claims are the same objects, and both volumes are still this move's.
pub(super) fn storage(cx: &Context) -> Flow {
    for volume in &cx.status.volumes {
        if !cx
            .claim(volume)
            .is_some_and(|claim| claim.meta.uid == volume.claim_uid && !claim.meta.is_deleting())
        {
            cx.interfered(format!("The claim {} was deleted or replaced", volume.claim))?;
        }
        let is_ours = |found: &&crate::cluster::Volume| {
            cx.holds(found) && found.reclaim_policy == "Retain" && !found.meta.is_deleting()
        };
        if !cx
            .source(volume)
            .filter(is_ours)
            .is_some_and(|source| source.points_at(cx.namespace(), &volume.claim))
        {
            cx.interfered(format!("The source volume {} was changed", volume.source_volume))?;
        }
        let target =
            cx.target(volume).filter(is_ours).filter(|t| cx.cluster.home_of(t) == Some(cx.target_node()));
        if !cx.migration.is_archive()
            && !target.is_some_and(|target| target.points_at(names::NAMESPACE, &volume.staging_claim))
        {
            cx.interfered(format!("The new volume for the claim {} was changed", volume.claim))?;
        }
    }
    Continue(())
}

pub(super) fn movers(cx: &Context) -> Flow {
    let is_restore = cx.purpose().is_restore();
    let may_be_sealed =
        is_restore && cx.migration.is_between_movers() || !is_restore && cx.status.phase == Phase::Finishing;
    // A receiver ends once it is sealed.
    let is_needed = |volume, task| {
        let has_ended_well =
            may_be_sealed && task == Task::Receive && movers::has_receiver_ended_well(cx, volume);
        !(has_ended_well || is_restore && cx.status.verified)
    };
    let all = (0..cx.status.volumes.len())
        .flat_map(|volume| movers::tasks(cx).iter().map(move |task| (volume, *task)));
    match all
        .filter(|(volume, task)| is_needed(*volume, *task))
        .find_map(|(volume, task)| movers::alive(cx, volume, task).err())
    {
        Some(problem) => cx.fail(problem),
        None => Continue(()),
    }
}

pub(super) fn all(cx: &Context) -> Flow {
    nodes(cx)?;
    pressure(cx)?;
    storage(cx)?;
    movers(cx)
}

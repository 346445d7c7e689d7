//! What must stay true from Copying until the switch is recorded.

use std::ops::ControlFlow::Continue;

use super::{Context, Flow, Task, movers};
use crate::{migration::Side, names, plan};

pub(super) fn nodes(cx: &Context) -> Flow {
    for (side, node) in [(Side::Source, cx.source_node()), (Side::Target, cx.target_node())] {
        if !cx.cluster.is_online(node) {
            cx.fail(plan::unreachable(side, node, "went offline"))?;
        }
    }
    Continue(())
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
        if !target.is_some_and(|target| target.points_at(names::NAMESPACE, &volume.staging_claim)) {
            cx.interfered(format!("The new volume for the claim {} was changed", volume.claim))?;
        }
    }
    Continue(())
}

pub(super) fn movers(cx: &Context, tasks: &[Task]) -> Flow {
    let mut all =
        (0..cx.status.volumes.len()).flat_map(|volume| tasks.iter().map(move |task| (volume, *task)));
    match all.find_map(|(volume, task)| movers::alive(cx, volume, task).err()) {
        Some(problem) => cx.fail(problem),
        None => Continue(()),
    }
}

pub(super) fn all(cx: &Context) -> Flow {
    nodes(cx)?;
    storage(cx)?;
    movers(cx, &[Task::Receive, Task::Send])
}

//! What must stay true from the first pass until the switch is recorded.

use std::ops::ControlFlow::Continue;

use super::{
    context::{Context, Flow},
    movers,
};
use crate::{
    cluster::Volume,
    migration::{Side, Task},
    plan,
};

pub(crate) fn source_node(cx: &Context) -> Flow {
    match cx.cluster.is_online(cx.source_node()) {
        true => Continue(()),
        false => cx.fail(plan::unreachable(Side::Source, cx.source_node(), "went offline")),
    }
}

/// The claims are the same objects, and the volumes on both sides are still this operation's.
pub(crate) fn volumes(cx: &Context) -> Flow {
    for volume in &cx.status.volumes {
        if !cx
            .claim(volume)
            .is_some_and(|claim| claim.meta.uid == volume.claim_uid && !claim.meta.is_deleting())
        {
            cx.interfered(format!("The claim {} was deleted or replaced", volume.claim))?;
        }
        let source = cx.source_volume(volume).filter(|source| is_protected(cx, source));
        if !source.is_some_and(|source| source.points_at(cx.namespace(), &volume.claim)) {
            cx.interfered(format!("The source volume {} was changed", volume.source_volume))?;
        }
        if !cx.destination.is_intact(cx, volume) {
            cx.interfered(format!("The new volume for the claim {} was changed", volume.claim))?;
        }
    }
    Continue(())
}

/// Whether this operation has the volume's lock, and nothing is about to delete the volume.
pub(crate) fn is_protected(cx: &Context, volume: &Volume) -> bool {
    cx.has_locked(volume) && volume.reclaim_policy == "Retain" && !volume.meta.is_deleting()
}

/// Every mover still runs. With `may_be_sealed`, a receiver may also have exited as it does after the final pass.
pub(crate) fn movers_alive(cx: &Context, may_be_sealed: bool) -> Flow {
    for (volume, _) in cx.volumes() {
        for &task in movers::tasks(cx) {
            let is_sealed =
                may_be_sealed && task == Task::Receive && movers::has_receiver_ended_well(cx, volume);
            if let Some(problem) = movers::alive(cx, volume, task).err().filter(|_| !is_sealed) {
                cx.fail(problem)?;
            }
        }
    }
    Continue(())
}

/// All of the above, for a copy of current data that has yet to reach its final pass.
pub(crate) fn all(cx: &Context) -> Flow {
    source_node(cx)?;
    cx.destination.check_node(cx)?;
    volumes(cx)?;
    movers_alive(cx, false)
}

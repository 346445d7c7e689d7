//! A free volume that someone made by hand, as the destination.
//!
//! It may hold a stranger's files. So it is first only reserved, and is not marked as handled until it has been seen
//! to be empty. Nothing lists, fills or wipes a volume without that mark. Tidying frees one that is given up.

use std::ops::ControlFlow::Continue;

use super::node_volume::{Supply, keep_if_needed, record_target, staging_claim};
use crate::{
    Problem, Reason,
    cluster::Volume,
    copies::CopyLocation,
    effects::{Query, Write},
    kept::Parking,
    migration::VolumeMove,
    names, plan,
    steps::{
        context::{Context, Flow, act, wait},
        lineage, locks, movers, parking,
    },
};

pub(super) struct HandMadeVolume;

impl Supply for HandMadeVolume {
    fn request(&self, cx: &Context, volume: &VolumeMove) -> Flow {
        let (Some(claim), Some(wanted)) = (cx.claim(volume), &volume.target_storage) else { return wait() };
        let Some(taken) = taken(cx, volume) else {
            if volume.target_volume.is_some() {
                cx.interfered(format!("The new volume for the claim {} was changed", volume.claim))?;
            }
            return match plan::matching_volume(cx.cluster, claim, wanted, cx.target_node(), plan::is_free) {
                Some(free) => act(Write::TakeVolume {
                    volume: free.meta.version(),
                    holder: cx.migration.meta.uid.clone(),
                    staging_claim: volume.staging_claim.clone(),
                    reclaim_policy: free.reclaim_policy.clone(),
                }),
                None => cx.fail(plan::no_free_volume(cx.cluster, claim, wanted, cx.target_node())),
            };
        };
        staging_claim(cx, volume, &wanted.class_name, wanted.requested_bytes, None, Some(&taken.meta.name))
    }

    fn acquire(&self, cx: &Context, index: usize, volume: &VolumeMove) -> Flow {
        let Some(target) = taken(cx, volume) else { return wait() };
        if !target.is_handled() {
            check_empty(cx, target)?;
        }
        if !target.is_handled() || !cx.has_locked(target) {
            act(locks::locking(cx, target, "Retain"))?;
        }
        record_target(cx, index, volume, target)
    }

    fn release(&self, cx: &Context, volume: &VolumeMove) -> Flow {
        let Some(staged) = taken(cx, volume).filter(|it| it.is_handled()) else { return Continue(()) };
        keep_if_needed(cx, volume, staged)?;
        movers::await_receiver_gone(cx)?;
        act(Write::Park(Parking { is_unwanted: true, ..parking::describe(cx, volume, staged, true) }))
    }
}

/// The volume that is reserved for the staging claim. An engine with a stale view may have reserved a second one.
fn taken<'a>(cx: &Context<'a>, volume: &VolumeMove) -> Option<&'a Volume> {
    let reserved =
        cx.cluster.volumes.all().filter(|it| it.points_at(names::NAMESPACE, &volume.staging_claim));
    let is_recorded = |it: &&Volume| volume.target_volume_uid.as_ref().is_none_or(|uid| *uid == it.meta.uid);
    reserved.filter(is_recorded).min_by_key(|it| !it.is_handled())
}

fn check_empty(cx: &Context, target: &Volume) -> Flow {
    let (name, node, path) = (&target.meta.name, cx.target_node(), target.path.clone().unwrap_or_default());
    let seen = cx.cluster.inspections.get(name).filter(|it| Some(it.at) >= cx.status.phase_began());
    match seen.map(|it| (&it.fault, it.files_and_bytes)) {
        None => act(Query::Inspect(CopyLocation::Folder { volume: name.clone(), node: node.into(), path })),
        Some((Some(fault), _)) => {
            let message = format!("The free volume {name} {fault}.");
            cx.fail(Problem::new(
                Reason::Provisioning,
                message,
                "Check that its disk is mounted, then retry.",
            ))
        }
        Some((None, Some((0, _)))) => {
            lineage::annotate(target, [(names::FOLDER_ID, seen.and_then(|it| it.folder_id.clone()))])
        }
        Some(_) => cx.fail(plan::holds_files(name, &path, node)),
    }
}

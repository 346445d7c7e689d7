//! Taking a standby's volumes, and its movers, in place of new ones.

use super::context::Context;
use crate::{
    group::Group,
    migration::{MigrationStatus, Mover, Promotion, Task, Tracking, VolumeMove},
    names, plan,
    standby::{self, Standby},
};

/// The standby that this operation is to promote.
pub(super) fn choose<'a>(cx: &Context<'a>, group: &Group) -> Option<&'a Standby> {
    // An archive needs a sender of the operation's own.
    let question = Some(plan::Question::of(cx.migration)).filter(|_| cx.migration.spec.store().is_none())?;
    standby::to_promote(cx.cluster, group, cx.target_node(), &question.as_use())
}

/// Gives the record's volumes the standby's as their targets.
pub(super) fn begin(cx: &Context, standby: &Standby, status: &mut MigrationStatus) {
    let (round, sender) =
        (standby::last_round(cx.cluster, standby), standby::pod(cx.cluster, standby, Task::Send));
    for volume in &mut status.volumes {
        let mut parts = standby.status.volumes.iter().enumerate();
        let Some((index, part)) = parts.find(|(_, part)| part.claim == volume.claim) else { continue };
        *volume = VolumeMove {
            claim_uid: volume.claim_uid.clone(),
            bytes: round.and_then(|round| round.bytes.get(index).copied()).unwrap_or_default(),
            movers: Vec::from_iter(
                sender.map(|pod| Mover { pod: pod.meta.name.clone(), uid: pod.meta.uid.clone() }),
            ),
            seed_volume: None,
            ..part.clone()
        };
    }
    let Standby { meta, .. } = standby;
    status.standby =
        Some(Promotion { name: meta.name.clone(), uid: meta.uid.clone(), stem: standby.stem(), epoch: 0 });
    status.from_scratch = true;
    if cx.source.is_current() {
        // The standby has been read back when it was filled.
        status.verified = true;
        let is_tracked = sender.is_some_and(|pod| pod.meta.annotation(names::TRACKS_WRITES).is_some());
        status.tracking = is_tracked.then_some(Tracking::On);
    }
    // The standby has pulled them, and a workload that is down gains nothing by waiting for a second look.
    status.images_pulled = cx.migration.operation().presumes_source_dead();
    status.message = format!("Taking over the standby {}.", meta.name);
}

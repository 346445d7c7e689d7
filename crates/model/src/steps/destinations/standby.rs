//! A standby's volume, as the destination. Its lock passes from the standby to the operation, and back if that fails.

use std::ops::ControlFlow::Continue;

use super::{node_volume::Supply, provisioned::reclaim_policy};
use crate::{
    effects::Write,
    lock,
    migration::{Side, VolumeMove},
    names, standby,
    steps::{
        context::{Context, Flow, act},
        locks,
    },
};

pub(super) struct StandbyVolume;

impl Supply for StandbyVolume {
    fn request(&self, _: &Context, _: &VolumeMove) -> Flow {
        Continue(())
    }

    fn acquire(&self, cx: &Context, _: usize, volume: &VolumeMove) -> Flow {
        let (Some(target), Some(promotion)) = (standby::volume(cx.cluster, volume), &cx.status.standby)
        else {
            return cx.interfered("The standby was deleted".into());
        };
        if !cx.has_locked(target) {
            let holder = cx.cluster.records().find(|record| Some(record.meta.uid.as_str()) == target.lock());
            if let Some(holder) = holder.filter(|holder| !lock::has_failed_early(holder)) {
                cx.fail(lock::refusal(holder))?;
            }
            act(locks::locking(cx, target, reclaim_policy(cx, volume)))?;
        }
        // Its data counts as this operation's, and so as later than the copies that were made meanwhile.
        if let Some(began) = cx.status.timeline.first().filter(|first| target.began_at() < first.at) {
            act(Write::Annotate(
                target.meta.version(),
                [(names::TAKEN_AT.into(), began.at.to_string())].into(),
            ))?;
        }
        // With the lock here, no later epoch can begin. So a seal of this one is final.
        match standby::epoch_on(target).filter(|epoch| *epoch > promotion.epoch) {
            Some(epoch) => cx.record(|status| status.standby.iter_mut().for_each(|it| it.epoch = epoch)),
            None => Continue(()),
        }
    }

    fn release(&self, cx: &Context, volume: &VolumeMove) -> Flow {
        let unused = standby::volume(cx.cluster, volume).filter(|_| cx.status.true_copy == Side::Source);
        match unused.filter(|target| cx.has_locked(target)).zip(cx.status.standby.as_ref()) {
            Some((target, standby)) => act(Write::Lock {
                volume: target.meta.version(),
                holder: standby.uid.clone(),
                reclaim_policy: "Retain".into(),
            }),
            None => Continue(()),
        }
    }
}

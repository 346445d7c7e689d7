//! The lock on a volume. It names one record, makes the volume `Retain`, and never expires.

use std::ops::ControlFlow::Continue;

use super::context::{Context, Flow, act, wait};
use crate::{
    Cluster,
    cluster::{Claim, Volume, VolumePhase},
    effects::Write,
    kept, lock,
    migration::VolumeMove,
    names,
};

/// Locks every source volume, or fails if another operation has one.
pub(crate) fn lock_sources(cx: &Context) -> Flow {
    cx.status.volumes.iter().try_for_each(|volume| lock_source(cx, volume))
}

/// Takes the source volumes' locks from operations that have failed before their switch.
pub(crate) fn take_over_from_failed(cx: &Context) -> Flow {
    let has_failed = |uid| cx.cluster.records().any(|it| it.meta.uid == uid && lock::has_failed_early(it));
    let is_bound = |volume: &&VolumeMove| {
        cx.claim(volume).is_some_and(|it| it.volume.as_ref() == Some(&volume.source_volume))
    };
    let mut sources = cx.status.volumes.iter().filter(is_bound).filter_map(|volume| cx.source_volume(volume));
    match sources.find(|source| source.lock().is_some_and(has_failed)) {
        Some(source) => {
            act(locking(cx, source, source.meta.annotation(names::RECLAIM_POLICY).unwrap_or("Retain")))
        }
        None => Continue(()),
    }
}

fn lock_source(cx: &Context, volume: &VolumeMove) -> Flow {
    let claim = cx.claim(volume).filter(|claim| claim.volume.as_ref() == Some(&volume.source_volume));
    let (Some(claim), Some(source)) = (claim, cx.source_volume(volume)) else {
        return cx.interfered(format!("The claim {} was deleted or given another volume", volume.claim));
    };
    if claim.meta.uid != volume.claim_uid {
        let recreated = |each: &&mut VolumeMove| each.claim == volume.claim;
        cx.record(|status| {
            status.volumes.iter_mut().filter(recreated).for_each(|v| v.claim_uid = claim.meta.uid.clone())
        })?;
    }
    let Some(uid) = source.lock() else {
        return act(locking(cx, source, &source.reclaim_policy));
    };
    if cx.has_locked(source) {
        return Continue(());
    }
    let holder = cx.cluster.records().find(|other| other.meta.uid == uid);
    match holder.filter(|holder| holder.is_active() || holder.status.is_resumable()) {
        Some(holder) => cx.fail(lock::refusal(holder)),
        None => wait(),
    }
}

pub(crate) fn locking(cx: &Context, volume: &Volume, reclaim_policy: &str) -> Write {
    Write::Lock {
        volume: volume.meta.version(),
        holder: cx.migration.meta.uid.clone(),
        reclaim_policy: reclaim_policy.into(),
    }
}

pub(crate) fn unlock(cx: &Context) -> Flow {
    match cx.cluster.volumes.all().find(|volume| cx.has_locked(volume)) {
        Some(volume) => act(unlocking(cx.cluster, volume)),
        None => Continue(()),
    }
}

/// The reclaim policy comes back only on a volume that is in use, since `Delete` would erase any other.
pub(crate) fn unlocking(cluster: &Cluster, volume: &Volume) -> Write {
    let claim = volume.claim.as_ref().and_then(|claim| cluster.claims.get(&claim.namespace, &claim.name));
    let is_its_own = |claim: &Claim| volume.claim_uid() == Some(&claim.meta.uid) && !claim.meta.is_deleting();
    let is_in_use = volume.phase == VolumePhase::Bound
        && claim.is_some_and(is_its_own)
        && !kept::is_kept(cluster, volume);
    let reclaim_policy = volume.meta.annotation(names::RECLAIM_POLICY).filter(|_| is_in_use).map(Into::into);
    Write::Unlock { volume: volume.meta.version(), reclaim_policy }
}

/// Gives each source volume that has no node affinity one. No pod can then start on another node's folder of that path.
pub(crate) fn set_node_affinities(cx: &Context) -> Flow {
    let mut sources = cx.status.volumes.iter().filter_map(|volume| cx.source_volume(volume));
    let Some(source) = sources.find(|source| source.lacks_node_affinity()) else { return Continue(()) };
    if cx.cluster.home_of(source) != Some(cx.source_node()) {
        cx.interfered(format!("A pod took the volume {} to another node", source.meta.name))?;
    }
    act(affinity_to_source_node(cx, source))
}

pub(crate) fn affinity_to_source_node(cx: &Context, source: &Volume) -> Write {
    let node = cx.source_node();
    Write::SetNodeAffinity(
        source.meta.version(),
        cx.cluster.nodes.named(node).map_or(node, |it| it.hostname()).into(),
    )
}

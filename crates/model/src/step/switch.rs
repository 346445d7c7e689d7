//! Switching: bind each claim's name to its new volume.
//!
//! Every target is reserved and every source parked before any claim is deleted. Whoever creates
//! the claim again, a StatefulSet or a GitOps tool, can then get nothing but the true copy.

use std::ops::ControlFlow::Continue;

use super::{Action, Context, Flow, Parking, act, finish, start, stop, wait};
use crate::{
    Key, Problem, Reason,
    cluster::{Claim, ClaimPhase, Pod, Volume, VolumePhase},
    copies, kept,
    migration::{Side, VolumeMove},
    names,
};

pub(super) fn next(cx: &Context) -> Flow {
    stop::await_fenced_view(cx)?;
    if cx.observed.obstacle.as_ref().is_some_and(|obstacle| obstacle.problem.reason == Reason::Interference) {
        abandon(cx, Side::Target, format!("The namespace {} was deleted", cx.namespace()))?;
    }
    cx.handling().switch(cx)?;
    cx.record(|status| {
        status.end_outage_step("switch", cx.now);
        start::begin(cx, status);
    })
}

pub(super) fn rebind(cx: &Context) -> Flow {
    let volumes = || cx.status.volumes.iter();
    volumes().try_for_each(|volume| check_source_is_still_fenced(cx, volume))?;
    volumes().try_for_each(|volume| reserve_target(cx, volume))?;
    for volume in volumes() {
        if let Some(source) = cx.source(volume).filter(|source| !kept::is_parked(source)) {
            park(cx, volume, source, false)?;
        }
    }
    await_reservations(cx)?;
    stop::release_writers(cx)?;
    finish::remove_latecomers(cx)?;
    volumes().try_for_each(|volume| replace_claim(cx, volume))?;
    volumes().try_for_each(|volume| await_binding(cx, volume))?;
    volumes().try_for_each(|volume| dress_claim(cx, volume))
}

/// The binder must know of a reservation before it sees the new claim.
pub(crate) fn await_reservations(cx: &Context) -> Flow {
    let is_unseen = |target: &Volume| target.claim_uid().is_none() && target.phase != VolumePhase::Available;
    if cx.status.volumes.iter().filter_map(|volume| cx.target(volume)).any(is_unseen) {
        wait()
    } else {
        Continue(())
    }
}

/// If someone bound the source again before it was parked, the workload may have written to it.
pub(crate) fn check_source_is_still_fenced(cx: &Context, volume: &VolumeMove) -> Flow {
    let source = cx.source(volume).filter(|source| source.points_at(cx.namespace(), &volume.claim));
    match source {
        Some(source) if source.claim_uid().is_some() => {
            abandon(cx, Side::Source, format!("The claim {} was bound to its old volume again", volume.claim))
        }
        Some(_) if cx.target(volume).is_none_or(|target| target.meta.is_deleting()) => {
            abandon(cx, Side::Source, format!("The new volume for the claim {} was deleted", volume.claim))
        }
        _ => Continue(()),
    }
}

pub(crate) fn abandon<T>(cx: &Context, true_copy: Side, what: String) -> Flow<T> {
    let true_volumes = cx.status.volumes.iter().filter_map(|volume| match true_copy {
        Side::Source => Some(volume.source_volume.as_str()),
        Side::Target => volume.target_volume.as_deref(),
    });
    let true_volumes = Vec::from_iter(true_volumes).join(" and ");
    let remedy = format!(
        "Nothing is deleted, and the true copy is the volume {true_volumes}. If the claim has another, bind it by hand as the manual shows."
    );
    cx.record(|status| {
        status.abandoned = true;
        status.true_copy = true_copy;
        status.fenced = true_copy == Side::Source;
        cx.mark_failed(
            status,
            Problem::new(Reason::Interference, format!("{what} during the switch."), remedy),
        );
    })
}

pub(crate) fn reserve_target(cx: &Context, volume: &VolumeMove) -> Flow {
    let Some(target) = cx.target(volume) else {
        return abandon(
            cx,
            Side::Target,
            format!("The new volume for the claim {} was deleted", volume.claim),
        );
    };
    // A reservation does not hold a claim that asks for more than the volume has: that gets a new, empty one.
    let template =
        cx.cluster.template_of(cx.namespace(), &volume.claim).map(|template| template.requested_bytes);
    let asked = template.max(cx.claim(volume).map(|claim| claim.requested_bytes));
    let grow_to = asked.filter(|asked| *asked > target.capacity_bytes);
    // Released: it was bound to a claim that someone has deleted again.
    let is_stale = target.phase == VolumePhase::Released && target.claim_uid().is_some();
    let is_reserved = target.points_at(cx.namespace(), volume.claim_after()) && !is_stale;
    if is_reserved && (grow_to.is_none() || target.claim_uid().is_some()) {
        return Continue(());
    }
    act(Action::Reserve {
        volume: target.meta.version(),
        claim: Key::new(cx.namespace(), volume.claim_after()),
        like: Box::new(cx.source(volume).unwrap_or(target).clone()),
        bytes: volume.bytes,
        grow_to,
    })
}

pub(super) fn park(cx: &Context, volume: &VolumeMove, parked: &Volume, incomplete: bool) -> Flow {
    act(Action::Park(parking(cx, volume, parked, incomplete)))
}

pub(crate) fn parking(cx: &Context, volume: &VolumeMove, parked: &Volume, incomplete: bool) -> Parking {
    // A restore never looks at the source.
    let last_known = || {
        let measured = cx.cluster.sizes.get(&parked.meta.name).map(|size| size.bytes);
        measured.or_else(|| parked.meta.annotation(names::SIZE_BYTES)?.parse().ok())
    };
    Parking {
        volume: parked.meta.version(),
        claim: Key::new(cx.namespace(), &volume.claim),
        migration: cx.migration.meta.name.clone(),
        bytes: if cx.purpose().is_restore() && !incomplete { last_known() } else { Some(volume.bytes) },
        incomplete,
        moment: copies::staged_moment(cx.migration, volume).filter(|_| incomplete).unwrap_or(cx.now),
        is_unwanted: false,
    }
}

fn replace_claim(cx: &Context, volume: &VolumeMove) -> Flow {
    let Some(claim) = cx.claim(volume) else {
        let manifest = volume.new_claim.clone().unwrap_or_default();
        return act(Action::CreateClaim { claim: Key::new(cx.namespace(), &volume.claim), manifest });
    };
    let is_old = claim.meta.uid == volume.claim_uid;
    let names_another = claim.volume.is_some() && claim.volume != volume.target_volume;
    if !is_old && names_another && claim.phase == ClaimPhase::Bound {
        abandon(cx, Side::Target, format!("The claim {} was bound to a third volume", volume.claim))?;
    }
    if (is_old || names_another) && !claim.meta.is_deleting() {
        if let Some(set) = crate::declared::clone_set::awaited_by(cx.cluster, claim) {
            cx.say(format!("Waiting for the CloneSet {set} to make the pod of {} again.", volume.claim))?;
            wait()?;
        }
        act(Action::DeleteClaim(claim.meta.version()))?;
    }
    Continue(())
}

fn await_binding(cx: &Context, volume: &VolumeMove) -> Flow {
    let Some(claim) = cx.claim(volume) else { return wait() };
    if claim.meta.is_deleting() {
        if is_held_in_vain(cx, claim) {
            act(Action::ReleaseClaim(claim.meta.version()))?;
        }
        let patience = cx.deadline(cx.status.phase_began(), 5.0);
        if cx.now < patience {
            super::wait_until(patience)?;
        }
        let pods = cx.pods().filter(|pod| pod.node.is_some()).map(|pod| format!("the pod {}", pod.meta.name));
        let holders: Vec<_> =
            pods.chain(claim.meta.finalizers.iter().map(|f| format!("the finalizer {f}"))).collect();
        cx.say(format!(
            "Waiting for the old claim {} to go. It is held by {}.",
            volume.claim,
            holders.join(" and ")
        ))?;
        wait()?;
    }
    if is_bound_to_target(cx, volume) {
        Continue(())
    } else {
        cx.nudge(Action::NudgeClaim(claim.meta.version()))
    }
}

/// Kubernetes keeps a claim for any pod that has a node, even a finished job's, or one that the fence has kept from starting.
fn is_held_in_vain(cx: &Context, claim: &Claim) -> bool {
    let cannot_start = |pod: &Pod| {
        pod.shape.pinned_to.is_some()
            && !pod.is_running()
            && finish::latecomers(cx).any(|it| it.meta.uid == pod.meta.uid)
    };
    let mut holders =
        cx.pods().filter(|pod| pod.node.is_some() && pod.shape.claims.contains(&claim.meta.name)).peekable();
    claim.meta.finalizers == ["kubernetes.io/pvc-protection"]
        && holders.peek().is_some()
        && holders.all(|pod| pod.is_reported_stopped() && !pod.meta.is_deleting() || cannot_start(pod))
}

fn dress_claim(cx: &Context, volume: &VolumeMove) -> Flow {
    let claim = cx.claim(volume).filter(|claim| !cx.observed.dressed.contains(&claim.meta.key()));
    match claim.zip(volume.new_claim.clone()) {
        Some((claim, manifest)) => act(Action::DressClaim { claim: claim.meta.version(), manifest }),
        None => Continue(()),
    }
}

pub(crate) fn is_bound_to_target(cx: &Context, volume: &VolumeMove) -> bool {
    cx.claim_after(volume)
        .filter(|claim| !claim.meta.is_deleting())
        .is_some_and(|claim| claim.phase == ClaimPhase::Bound && claim.volume == volume.target_volume)
}

//! Switching: bind each claim's name to its new volume.
//!
//! Every target is reserved and every source parked before any claim is deleted. Whoever creates
//! the claim again, a StatefulSet or a GitOps tool, can then get nothing but the true copy.

use std::ops::ControlFlow::Continue;

use super::{
    context::{Context, Flow, act, wait, wait_until},
    fence,
    lineage::former_request,
    parking, start, stop,
};
use crate::{
    Key, Problem, Reason,
    cluster::{Claim, ClaimPhase, Pod, Volume, VolumePhase},
    declared,
    effects::Write,
    kept,
    migration::{Side, VolumeMove},
};

/// Switches the workload to the target, and enters `Starting`.
pub(crate) fn run(cx: &Context) -> Flow {
    fence::await_fenced_view(cx)?;
    if cx.observed.obstacle.as_ref().is_some_and(|obstacle| obstacle.problem.reason == Reason::Interference) {
        abandon(cx, Side::Target, format!("The namespace {} was deleted", cx.namespace()))?;
    }
    cx.workload.switch(cx)?;
    cx.record(|status| {
        status.warnings.extend(lost_races(cx));
        status.end_outage_step("switch", cx.now);
        start::begin(cx, status);
    })
}

/// Replaces each claim with one of the same name on the target.
pub(crate) fn rebind(cx: &Context) -> Flow {
    let volumes = || cx.status.volumes.iter();
    volumes().try_for_each(|volume| check_source_is_still_fenced(cx, volume))?;
    volumes().try_for_each(|volume| reserve_target(cx, volume))?;
    for volume in volumes() {
        if let Some(source) = cx.source_volume(volume).filter(|source| !kept::is_parked(source)) {
            parking::park(cx, volume, source, false)?;
        }
    }
    await_reservations(cx)?;
    stop::release_writers(cx)?;
    stop::remove_late_pods(cx)?;
    volumes().try_for_each(|volume| replace_claim(cx, volume))?;
    volumes().try_for_each(|volume| await_binding(cx, volume))?;
    volumes().try_for_each(|volume| copy_claim_metadata(cx, volume))?;
    volumes().try_for_each(|volume| describe_target(cx, volume))
}

/// The binder must know of a reservation before it sees the new claim.
pub(crate) fn await_reservations(cx: &Context) -> Flow {
    let is_unseen = |target: &Volume| target.claim_uid().is_none() && target.phase != VolumePhase::Available;
    if cx.status.volumes.iter().filter_map(|volume| cx.target_volume(volume)).any(is_unseen) {
        wait()
    } else {
        Continue(())
    }
}

/// If someone bound the source again before it was parked, the workload may have written to it.
pub(crate) fn check_source_is_still_fenced(cx: &Context, volume: &VolumeMove) -> Flow {
    let source = cx.source_volume(volume).filter(|source| source.points_at(cx.namespace(), &volume.claim));
    match source {
        Some(source) if source.claim_uid().is_some() => {
            abandon(cx, Side::Source, format!("The claim {} was bound to its old volume again", volume.claim))
        }
        Some(_) if cx.target_volume(volume).is_none_or(|target| target.meta.is_deleting()) => {
            abandon(cx, Side::Source, format!("The new volume for the claim {} was deleted", volume.claim))
        }
        _ => Continue(()),
    }
}

/// Fails for good in mid-switch, and records which side has the true copy.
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
    let Some(target) = cx.target_volume(volume) else {
        return abandon(
            cx,
            Side::Target,
            format!("The new volume for the claim {} was deleted", volume.claim),
        );
    };
    // A reservation does not hold a claim that asks for more than the volume has: that gets a new, empty one.
    let template = cx.cluster.template_of(cx.namespace(), &volume.claim).map(|(_, template)| template);
    let asked =
        template.map(|it| it.requested_bytes).max(cx.claim(volume).map(|claim| claim.requested_bytes));
    let asked = asked.max(former_request(target));
    let grow_to = asked.filter(|asked| *asked > target.capacity_bytes);
    // A Released target was bound to a claim that someone has deleted again.
    let is_stale = target.phase == VolumePhase::Released && target.claim_uid().is_some();
    let is_reserved = target.points_at(cx.namespace(), volume.claim_after()) && !is_stale;
    if is_reserved && (grow_to.is_none() || target.claim_uid().is_some()) {
        return Continue(());
    }
    // The scheduler sees only the volumes of a claim's own class, and would have a new one provisioned.
    let source = cx.source_volume(volume).unwrap_or(target);
    let class = template.map_or(source.class.as_str(), |it| cx.cluster.class_asked_by(it)).into();
    let mut like = Volume { class, ..source.clone() };
    if volume.is_static() {
        like.meta = target.meta.clone();
    }
    act(Write::Reserve {
        volume: target.meta.version(),
        claim: Key::new(cx.namespace(), volume.claim_after()),
        like: Box::new(like),
        bytes: volume.bytes,
        grow_to,
    })
}

fn replace_claim(cx: &Context, volume: &VolumeMove) -> Flow {
    let Some(claim) = cx.claim(volume) else {
        let manifest = volume.new_claim.clone().unwrap_or_default();
        return act(Write::CreateClaim { claim: Key::new(cx.namespace(), &volume.claim), manifest });
    };
    let is_old = claim.meta.uid == volume.claim_uid;
    let names_another = claim.volume.is_some() && claim.volume != volume.target_volume;
    if !is_old && names_another && claim.phase == ClaimPhase::Bound {
        abandon(cx, Side::Target, format!("The claim {} was bound to a third volume", volume.claim))?;
    }
    if (is_old || names_another) && !claim.meta.is_deleting() {
        if let Some(set) = declared::clone_set::awaited_by(cx.cluster, claim) {
            cx.say(format!("Waiting for the CloneSet {set} to make the pod of {} again.", volume.claim))?;
            wait()?;
        }
        act(Write::DeleteClaim(claim.meta.version()))?;
    }
    Continue(())
}

fn await_binding(cx: &Context, volume: &VolumeMove) -> Flow {
    let Some(claim) = cx.claim(volume) else { return wait() };
    if claim.meta.is_deleting() {
        if is_protected_needlessly(cx, claim) {
            act(Write::RemoveClaimFinalizers(claim.meta.version()))?;
        }
        let patience = cx.deadline(cx.status.phase_began(), 5.0);
        if cx.now < patience {
            wait_until(patience)?;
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
    if cx.is_bound_to_target(volume) {
        Continue(())
    } else {
        cx.nudge(Write::NudgeClaim(claim.meta.version()))
    }
}

/// Kubernetes keeps a claim for any pod that has a node, even a finished job's, or one that the fence has kept from starting.
fn is_protected_needlessly(cx: &Context, claim: &Claim) -> bool {
    let cannot_start = |pod: &Pod| {
        pod.shape.pinned_to.is_some()
            && !pod.is_running()
            && stop::late_pods(cx).any(|it| it.meta.uid == pod.meta.uid)
    };
    let mut holders =
        cx.pods().filter(|pod| pod.node.is_some() && pod.shape.claims.contains(&claim.meta.name)).peekable();
    claim.meta.finalizers == ["kubernetes.io/pvc-protection"]
        && holders.peek().is_some()
        && holders.all(|pod| pod.is_reported_stopped() && !pod.meta.is_deleting() || cannot_start(pod))
}

/// The reservation has made the target fit any claim of its name. Now that one is bound, it can say what it is.
fn describe_target(cx: &Context, volume: &VolumeMove) -> Flow {
    let Some(target) = cx.target_volume(volume) else { return Continue(()) };
    let source = cx.source_volume(volume).unwrap_or(target);
    let class = volume.target_storage.as_ref().map_or(&source.class, |it| &it.class_name);
    // A folder has no limit, so it may as well keep the size that a template asks for.
    let has_own_size =
        target.folder().is_none() || volume.target_storage.is_some() || former_request(target).is_some();
    let capacity_bytes =
        volume.target_capacity_bytes.filter(|_| has_own_size).unwrap_or(target.capacity_bytes);
    if (class, capacity_bytes) == (&target.class, target.capacity_bytes) {
        return Continue(());
    }
    // Kubernetes would expand a claim whose status is below its request.
    let claim = cx
        .claim(volume)
        .filter(|it| it.requested_bytes <= capacity_bytes && capacity_bytes != target.capacity_bytes);
    let claim = claim.map(|claim| claim.meta.version());
    act(Write::Describe { volume: target.meta.version(), class: class.clone(), capacity_bytes, claim })
}

/// A StatefulSet or a GitOps tool that has made the claim first has given it the old class or size.
fn lost_races(cx: &Context) -> Vec<Problem> {
    let warning = |volume: &VolumeMove| {
        let (claim, wanted) = (cx.claim(volume)?, volume.target_storage.as_ref()?);
        (claim.class != wanted.class_name || claim.requested_bytes != wanted.requested_bytes).then(|| {
            let message = format!(
                "The claim {} was made again from its manifest, so it names that class and size. It is bound to the new volume all the same.",
                volume.claim
            );
            Problem::new(Reason::Manifest, message, "Nothing needs doing.")
        })
    };
    cx.status.volumes.iter().filter_map(warning).collect()
}

fn copy_claim_metadata(cx: &Context, volume: &VolumeMove) -> Flow {
    let claim =
        cx.claim(volume).filter(|claim| !cx.observed.claims_with_metadata.contains(&claim.meta.key()));
    match claim.zip(volume.new_claim.clone()) {
        Some((claim, manifest)) => act(Write::CopyClaimMetadata { claim: claim.meta.version(), manifest }),
        None => Continue(()),
    }
}

//! The fence. A source volume's `claimRef` loses its UID, so the claim turns `Lost` and the kubelet starts no pod on it.
//! It holds without an engine.

use std::ops::ControlFlow::Continue;

use super::{
    context::{Context, Flow, act, wait, wait_until},
    locks, parking,
};
use crate::{
    Key, Problem, Reason,
    cluster::{ClaimPhase, Volume, VolumePhase},
    effects::Write,
    kept,
    migration::VolumeMove,
    names,
};

const FENCE_SECONDS: f64 = 30.0;

/// Continues once every claim is `Lost`.
pub(crate) fn raise(cx: &Context) -> Flow {
    let sides =
        || cx.status.volumes.iter().filter_map(|volume| cx.claim(volume).zip(cx.source_volume(volume)));
    if let Some((_, source)) = sides().find(|(_, source)| source.claim_uid().is_some()) {
        act(Write::Fence(source.meta.version()))?;
    }
    let unsettled = sides()
        .find(|(claim, source)| claim.phase != ClaimPhase::Lost || source.phase != VolumePhase::Available);
    let Some((claim, source)) = unsettled else { return Continue(()) };
    let deadline = cx.deadline(cx.status.phase_began(), FENCE_SECONDS);
    if cx.now >= deadline {
        let message =
            format!("The claim {} could not be fenced: Kubernetes did not mark it Lost.", claim.meta.name);
        cx.fail(Problem::new(
            Reason::ApiError,
            message,
            "Check that the controller manager runs, then retry.",
        ))?;
    }
    match source.phase {
        VolumePhase::Available => cx.nudge(Write::NudgeClaim(claim.meta.version())),
        _ => wait_until(deadline),
    }
}

/// Waits out a view of the source from before the fence, and fails if the fence was lifted since.
pub(crate) fn check(cx: &Context) -> Flow {
    await_fenced_view(cx)?;
    match cx
        .status
        .volumes
        .iter()
        .find(|volume| cx.source_volume(volume).is_some_and(|source| source.claim_uid().is_some()))
    {
        Some(volume) => cx.interfered(format!("The fence on the claim {} was lifted", volume.claim)),
        None => Continue(()),
    }
}

pub(crate) fn await_fenced_view(cx: &Context) -> Flow {
    let is_stale = cx.status.volumes.iter().any(|volume| {
        let fenced = volume.fenced_version.as_ref().and_then(|version| version.parse().ok());
        cx.source_volume(volume).is_some_and(|source| Some(source.meta.revision()) < fenced)
    });
    if is_stale { wait() } else { Continue(()) }
}

/// Another operation may have taken the lock over. If that ends without a switch, the fence is still this record's to lift.
pub(crate) fn regain_lock(cx: &Context, volume: &VolumeMove) -> Flow {
    let is_bound = cx.claim(volume).is_some_and(|claim| claim.volume.as_ref() == Some(&volume.source_volume));
    let fenced = cx.source_volume(volume).filter(|source| {
        is_bound && source.points_at(cx.namespace(), &volume.claim) && source.claim_uid().is_none()
    });
    match fenced.filter(|source| !cx.has_locked(source)) {
        Some(source) if source.lock().is_some() => wait(),
        Some(source) => {
            let policy = source.meta.annotation(names::RECLAIM_POLICY).unwrap_or(&source.reclaim_policy);
            act(locks::locking(cx, source, policy))
        }
        None => Continue(()),
    }
}

/// Whether this attempt has lifted its fence on the volume.
pub(crate) fn is_lifted(cx: &Context, source: &Volume) -> bool {
    source.meta.annotation(names::UNFENCED) == Some(&cx.migration.attempt_id())
}

pub(crate) fn lift(cx: &Context, volume: &VolumeMove) -> Flow {
    let reserved_target =
        cx.target_volume(volume).filter(|target| target.points_at(cx.namespace(), &volume.claim));
    let Some(source) = cx.source_volume(volume).filter(|source| cx.has_locked(source)) else {
        return Continue(());
    };
    match reserved_target.map(|target| (target, target.claim_uid())) {
        Some((target, None)) => parking::park(cx, volume, target, true)?,
        // Someone made the claim again in mid-switch, and it has the target, which is whole.
        Some(_) if kept::is_parked(source) => return Continue(()),
        Some(_) => parking::park(cx, volume, source, false)?,
        None => {}
    }
    if is_lifted(cx, source) {
        return Continue(());
    }
    // A claim that is on its way out leaves the volume reserved for its successor.
    let claim = cx
        .claim(volume)
        .filter(|claim| claim.volume.as_ref() == Some(&source.meta.name) && !claim.meta.is_deleting());
    act(unfencing(cx, volume, source, source.claim_uid().or(claim.map(|claim| claim.meta.uid.as_str()))))
}

fn unfencing(cx: &Context, volume: &VolumeMove, source: &Volume, claim_uid: Option<&str>) -> Write {
    Write::Unfence {
        volume: source.meta.version(),
        claim: Key::new(cx.namespace(), &volume.claim),
        claim_uid: claim_uid.map(Into::into),
        attempt: cx.migration.attempt_id(),
    }
}

/// Once one volume waits for its claim's successor, so do the others whose claims are deleted. A workload that is installed
/// again would otherwise get some of its old volumes beside new, empty ones.
pub(crate) fn reserve_together(cx: &Context) -> Flow {
    let lifted = || {
        let sources = cx.status.volumes.iter().filter_map(|volume| Some((volume, cx.source_volume(volume)?)));
        sources.filter(|(volume, source)| {
            cx.has_locked(source)
                && source.meta.annotation(names::UNFENCED).is_some()
                && source.points_at(cx.namespace(), &volume.claim)
        })
    };
    let is_released = |(volume, source): &(&VolumeMove, &Volume)| {
        source.claim_uid() == Some(&volume.claim_uid)
            && cx
                .claim(volume)
                .is_none_or(|claim| claim.meta.uid != volume.claim_uid || claim.meta.is_deleting())
    };
    match lifted().find(is_released).filter(|_| lifted().any(|(_, source)| source.claim_uid().is_none())) {
        Some((volume, source)) => act(unfencing(cx, volume, source, None)),
        None => Continue(()),
    }
}

pub(crate) fn await_rebinding(cx: &Context, volume: &VolumeMove) -> Flow {
    match cx.claim(volume).zip(cx.source_volume(volume)) {
        Some((claim, source))
            if claim.phase != ClaimPhase::Bound && source.claim_uid() == Some(&claim.meta.uid) =>
        {
            cx.nudge(Write::NudgeClaim(claim.meta.version()))
        }
        _ => Continue(()),
    }
}

//! Finishing: the last pass, which seals the receiver, and then the commit.

use std::ops::ControlFlow::Continue;

use super::{Action, Context, Flow, RoundState, act, passes, restore, stop, vitals};
use crate::{
    Phase, Problem, Purpose, Reason,
    cluster::Pod,
    migration::{Pass, PassKind, Side},
};

pub(super) fn next(cx: &Context) -> Flow {
    vitals::nodes(cx)?;
    vitals::storage(cx)?;
    check_quiet(cx)?;
    let is_move = cx.purpose() == Purpose::Move;
    // A mover that has died is known here long before its peer gives up on it.
    if is_move && matches!(passes::start(cx, PassKind::Final)?, RoundState::Running(_)) {
        vitals::movers(cx)?;
    }
    stop::release_writers(cx)?;
    if !is_move {
        vitals::movers(cx)?;
        restore::fill(cx)?;
    }
    let new_claims = cx.handling().new_claims(cx)?;
    let pass = if is_move { Some(last_pass(cx)?) } else { None };
    cx.handling().make_way(cx)?;
    cx.record(|status| {
        for (volume, manifest) in status.volumes.iter_mut().zip(new_claims) {
            volume.new_claim = Some(manifest);
        }
        status.true_copy = Side::Target;
        status.fenced = false;
        status.end_outage_step(
            if is_move {
                "last pass"
            } else if restore::stops_first(cx) {
                "restore"
            } else {
                "stop"
            },
            cx.now,
        );
        pass.into_iter().for_each(|pass| passes::book(cx, status, pass));
        status.enter(Phase::Switching, cx.now, "Binding the claim to the new volume.");
    })
}

/// The fence still stands, and nothing has got past it.
pub(super) fn check_quiet(cx: &Context) -> Flow {
    stop::fence_holds(cx)?;
    // What a dead node last said of its pods means nothing.
    match latecomers(cx).find(|pod| pod.is_running() && cx.purpose() != Purpose::Recovery) {
        Some(pod) => cx.interfered(format!("The pod {} started in spite of the fence", pod.meta.name)),
        None => Continue(()),
    }
}

pub(super) fn last_pass(cx: &Context) -> Flow<Pass> {
    match passes::follow(cx, PassKind::Final)? {
        Ok((pass, true)) => Continue(pass),
        Ok((_, false)) => {
            let message = "The receiving mover did not confirm that it is sealed.";
            cx.fail(Problem::new(
                Reason::MoverFailed,
                message,
                "Check that --mover-image has this version, then retry.",
            ))
        }
        Err(problem) => cx.fail(problem),
    }
}

/// Pods that were given a node after the fence went up. The kubelet does not start them.
pub(super) fn latecomers<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a Pod> + use<'a> {
    let writers = cx.status.writers();
    cx.pods().filter(|pod| pod.node.is_some() && !writers.iter().any(|writer| writer.uid == pod.meta.uid))
}

/// A latecomer on the source would keep the old claim from going, and could never start.
pub(super) fn remove_latecomers(cx: &Context) -> Flow {
    let is_being_replaced =
        |volume| cx.claim_after(volume).is_some_and(|claim| claim.meta.uid == volume.claim_uid);
    // A restore's target may be its source.
    let is_on_source = |pod: &Pod| {
        !pod.is_on(cx.target_node())
            || pod.is_on(cx.source_node()) && cx.status.volumes.iter().any(is_being_replaced)
    };
    // One that names its node would be back at once.
    let can_go = |pod: &Pod| {
        (cx.handling().stops(pod) || pod.is_of_job() && pod.is_live()) && pod.shape.pinned_to.is_none()
    };
    match latecomers(cx).find(|pod| can_go(pod) && is_on_source(pod) && !pod.meta.is_deleting()) {
        Some(pod) => act(Action::DeletePod(pod.meta.version())),
        None => Continue(()),
    }
}

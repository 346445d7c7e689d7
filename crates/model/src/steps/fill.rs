//! Filling the target from an earlier copy, which does not change meanwhile.

use std::ops::ControlFlow::Continue;

use super::{
    context::{Context, Flow, act, wait},
    health, passes, prepare, stop,
};
use crate::{
    Phase,
    cluster::{Claim, Volume},
    effects::{Query, Write},
    kept::{self, KeptCopy},
    names,
};

/// Continues once the target is whole, verified and sealed.
pub(crate) fn run(cx: &Context) -> Flow {
    if cx.status.verified {
        return Continue(());
    }
    let kinds = cx.source.fill_passes();
    let kind = kinds[cx.status.passes.len().min(kinds.len() - 1)];
    let pass = passes::complete(cx, kind)?;
    cx.source.check_pass(cx, &pass)?;
    cx.record(|status| {
        status.verified = kinds.last() == Some(&kind);
        passes::add(cx, status, pass);
    })
}

/// The target's node and both sides' volumes are sound, and the movers run for as long as they are needed.
pub(crate) fn check_health(cx: &Context) -> Flow {
    cx.destination.check_node(cx)?;
    health::volumes(cx)?;
    if cx.status.verified { Continue(()) } else { health::movers_alive(cx, cx.source.has_sender()) }
}

/// Waits for the admin's cutover if the spec asks for that, checks the plan again, and enters `Stopping`.
pub(crate) fn cut_over(cx: &Context) -> Flow {
    if cx.migration.spec.hold && !cx.migration.spec.cutover {
        if cx.status.phase != Phase::Synced {
            cx.record(|status| {
                status.enter(Phase::Synced, cx.now, "Restored, and waiting to be told to cut over.")
            })?;
        }
        wait()?;
    }
    let after_pass = cx.status.passes.last().map_or(0, |last| last.number);
    if !prepare::has_fresh_plan(cx, after_pass)? {
        act(Query::Check { after_pass })?;
    }
    cx.record(|status| stop::begin(cx, status))
}

/// Keeps the claims' kept copies until an admin discards them, since one may be newer than what is restored.
pub(crate) fn end_retentions(cx: &Context) -> Flow {
    match kept_copies(cx).find(|(volume, _)| kept::has_retention(volume)) {
        Some((volume, _)) => act(Write::EndRetention(volume.meta.version())),
        None => Continue(()),
    }
}

/// The copies of these claims that earlier operations have kept.
pub(crate) fn kept_copies<'a>(cx: &'a Context) -> impl Iterator<Item = (&'a Volume, KeptCopy)> {
    let is_restored = |claim: &Claim| {
        let now_used = &cx.cluster.claim_in_use(claim).meta;
        now_used.namespace == cx.namespace() && cx.status.volumes.iter().any(|it| it.claim == now_used.name)
    };
    let is_of_restored = move |volume: &&Volume| {
        let claim = volume.meta.annotation(names::KEPT_CLAIM).and_then(|key| key.split_once('/'));
        claim.and_then(|(namespace, name)| cx.cluster.claims.get(namespace, name)).is_some_and(is_restored)
    };
    cx.cluster
        .volumes
        .all()
        .filter(is_of_restored)
        .filter_map(|volume| Some((volume, kept::describe(cx.cluster, volume)?)))
}

/// What a restore or a recovery is doing meanwhile.
pub(crate) fn activity(cx: &Context) -> &'static str {
    if cx.status.standby.is_some() { "Sealing the standby." } else { "Filling the new volume." }
}

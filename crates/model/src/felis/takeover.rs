//! Whether a server is still as the attempt found it.

use std::ops::ControlFlow::Continue;

use jiff::Timestamp;

use super::server::Server;
use super::{lock, record};
use crate::{
    Problem, Reason, group,
    migration::PlatformState,
    names,
    steps::context::{Context, Flow, wait, wait_until},
};

/// How long a view of the server that lacks a recorded lock is waited out.
const LAGGING_VIEW_SECONDS: f64 = 30.0;

/// Notes what an attempt finds, if its workload is a server.
pub(super) fn recognize(cx: &Context) -> Flow {
    if cx.status.platform.is_some() {
        return Continue(());
    }
    let Some(server) =
        group::of_record(cx.cluster, cx.migration).ok().and_then(|group| group.managed).map(Server::of)
    else {
        return match cx.status.volumes.iter().find(|volume| volume.target_claim.is_some()) {
            Some(volume) => {
                cx.supersede(superseded(&format!("No server has the claim {} any more", volume.claim), false))
            }
            None => Continue(()),
        };
    };
    // A move that a recovery overtakes may have stopped it.
    let overtaken =
        lock::taker(server).and_then(|(uid, _)| cx.cluster.records().find(|it| it.meta.uid == uid));
    let resume = overtaken
        .filter(|it| it.meta.uid != cx.migration.meta.uid)
        .and_then(|it| it.status.platform.as_ref())
        .is_some_and(|state| state.resume);
    cx.record(|status| {
        let id = record::id(cx.migration);
        let claim = format!("world-{}-m{}", server.meta.name, names::shorten(&id, 12));
        status.volumes[0].target_claim = cx.destination.is_volume().then_some(claim);
        status.platform = Some(PlatformState {
            server: server.meta.name.clone(),
            uid: server.meta.uid.clone(),
            started: cx.now,
            node: server.node.unwrap_or_default().into(),
            record: record::fingerprint(server),
            resume,
            ..PlatformState::default()
        });
    })
}

pub(super) fn find<'a>(cx: &Context<'a>, state: &PlatformState) -> Option<Server<'a>> {
    cx.cluster
        .managed
        .get(cx.namespace(), &state.server)
        .filter(|server| server.meta.uid == state.uid)
        .map(Server::of)
}

pub(super) fn has_lock(cx: &Context, state: &PlatformState, server: Server) -> bool {
    server.meta.annotation(lock::LOCK) == Some(&state.lock())
        && server.meta.annotation(lock::HOLDER) == Some(&state.holder(cx.migration))
}

/// What is no longer as this attempt found it.
pub(super) fn change(cx: &Context, state: &PlatformState, server: Server) -> Option<&'static str> {
    let is_placed =
        server.node.unwrap_or_default() == state.node && server.claim == cx.status.volumes[0].claim;
    let changes = [
        (state.locked && !has_lock(cx, state, server), "maintenance lock"),
        (!is_placed, "node or claim"),
        (record::fingerprint(server) != state.record, "migration record"),
    ];
    changes.into_iter().find(|(has_changed, _)| *has_changed).map(|(_, what)| what)
}

/// Continues with the server, unless something else has taken it over. Every write to it carries the version that was checked.
pub(super) fn check<'a>(cx: &Context<'a>) -> Flow<(&'a PlatformState, Server<'a>)> {
    let Some(state) = &cx.status.platform else { return wait() };
    let patience = cx.deadline(cx.status.phase_began(), LAGGING_VIEW_SECONDS);
    let what = match find(cx, state).filter(|server| !server.meta.is_deleting()) {
        Some(server) if state.locked && predates_lock(cx, state, server) && cx.now < patience => {
            return wait_until(patience);
        }
        Some(server) => match change(cx, state, server) {
            Some(what) => format!("Something else changed the {what} of {}", state.server),
            None => return Continue((state, server)),
        },
        None => format!("The server {} was deleted", state.server),
    };
    cx.supersede(superseded(&what, state.resume))
}

/// Felis never touches Drover's own annotation. A view that lacks it, or has an earlier holder's, is most likely behind.
fn predates_lock(cx: &Context, state: &PlatformState, server: Server) -> bool {
    server.meta.annotation(lock::HOLDER).is_none_or(|holder| {
        let taken_at: Option<Timestamp> = holder.rsplit_once('@').and_then(|(_, time)| time.parse().ok());
        holder != state.holder(cx.migration) && taken_at <= Some(state.started)
    })
}

pub(super) fn superseded(what: &str, was_stopped: bool) -> Problem {
    let stopped = if was_stopped { " Drover had stopped it, and does not start it." } else { "" };
    let remedy = format!("See in Felis what became of the server, then ask again.{stopped}");
    Problem::new(Reason::Superseded, format!("{what}, so this is superseded."), remedy)
}

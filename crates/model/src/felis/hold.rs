//! Whether a server is still as the attempt found it.

use std::ops::ControlFlow::Continue;

use super::{Hold, Server, lock, record};
use crate::{
    Problem, Reason, names,
    step::{Context, Flow, group_of, wait},
};

/// Notes what an attempt finds, if its workload is a server.
pub(crate) fn recognize(cx: &Context) -> Flow {
    if cx.status.felis.is_some() {
        return Continue(());
    }
    let Some(server) = group_of(cx.cluster, cx.migration).ok().and_then(|group| group.server) else {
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
        .and_then(|it| it.status.felis.as_ref())
        .is_some_and(|hold| hold.resume);
    cx.record(|status| {
        let id = record::id(cx.migration);
        let claim = format!("world-{}-m{}", server.meta.name, names::shorten(&id, 12));
        status.volumes[0].target_claim = (!cx.migration.is_archive()).then_some(claim);
        status.felis = Some(Hold {
            server: server.meta.name.clone(),
            uid: server.meta.uid.clone(),
            started: cx.now,
            node: server.node.clone().unwrap_or_default(),
            record: record::fingerprint(server),
            resume,
            ..Hold::default()
        });
    })
}

pub(super) fn find<'a>(cx: &Context<'a>, hold: &Hold) -> Option<&'a Server> {
    cx.cluster.felis_servers.get(cx.namespace(), &hold.server).filter(|server| server.meta.uid == hold.uid)
}

pub(super) fn has_lock(cx: &Context, hold: &Hold, server: &Server) -> bool {
    server.meta.annotation(lock::LOCK) == Some(&hold.lock())
        && server.meta.annotation(lock::HOLDER) == Some(&hold.holder(cx.migration))
}

/// What is no longer as this attempt found it.
pub(super) fn change(cx: &Context, hold: &Hold, server: &Server) -> Option<&'static str> {
    let is_placed = server.node.as_deref().unwrap_or_default() == hold.node
        && server.active_claim() == cx.status.volumes[0].claim;
    let changes = [
        (hold.locked && !has_lock(cx, hold, server), "maintenance lock"),
        (!is_placed, "node or claim"),
        (record::fingerprint(server) != hold.record, "migration record"),
    ];
    changes.into_iter().find(|(has_changed, _)| *has_changed).map(|(_, what)| what)
}

/// The server, as long as nothing else has taken it over. Every write to it carries the version that was checked.
pub(super) fn held<'a>(cx: &Context<'a>) -> Flow<(&'a Hold, &'a Server)> {
    let Some(hold) = &cx.status.felis else { return wait() };
    let what = match find(cx, hold).filter(|server| !server.meta.is_deleting()) {
        Some(server) => match change(cx, hold, server) {
            Some(what) => format!("Something else changed the {what} of {}", hold.server),
            None => return Continue((hold, server)),
        },
        None => format!("The server {} was deleted", hold.server),
    };
    cx.supersede(superseded(&what, hold.resume))
}

pub(super) fn superseded(what: &str, was_stopped: bool) -> Problem {
    let stopped = if was_stopped { " Drover had stopped it, and does not start it." } else { "" };
    let remedy = format!("See in Felis what became of the server, then ask again.{stopped}");
    Problem::new(Reason::Superseded, format!("{what}, so this is superseded."), remedy)
}

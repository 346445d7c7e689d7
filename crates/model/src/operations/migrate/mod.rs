//! A move: copy the data while the workload runs, stop it, copy the rest, and start it on the target.

mod copying;
mod state;

use std::ops::ControlFlow::Break;

use super::lifecycle::Operation;
use crate::steps::{destinations::NodeVolume, sources::OwnFolder};
use crate::{
    Phase,
    effects::{PassState, Step},
    migration::PassKind,
    platforms,
    steps::{
        archive, commit,
        context::{Context, Destination, Flow, Source},
        health, locks, passes, pins, prepare, start, stop, switch, tracking,
    },
};
pub(super) use state::Move;

impl Operation for Move {
    fn source(&self) -> &dyn Source {
        &OwnFolder
    }

    fn destination(&self) -> &dyn Destination {
        &NodeVolume
    }

    fn advance(&self, cx: &Context) -> Flow {
        match cx.status.phase {
            Phase::Preparing => {
                let warnings = prepare::check_plan(cx)?;
                if self.archives_first {
                    archive::check_store(cx)?;
                }
                prepare::list_volumes(cx)?;
                platforms::recognize(cx)?;
                health::source_node(cx)?;
                cx.destination.check_node(cx)?;
                locks::lock_sources(cx)?;
                locks::set_node_affinities(cx)?;
                prepare::queue(cx)?;
                cx.workload.lock(cx)?;
                tracking::choose(cx)?;
                let sizes = prepare::provision(cx)?;
                prepare::finish(cx, warnings, sizes, |status| {
                    status.enter(Phase::Copying, cx.now, "Copying while the workload runs.")
                })
            }
            Phase::Copying | Phase::Synced => {
                health::all(cx)?;
                let pins = pins::Pins::of(cx);
                pins::watch(cx, &pins)?;
                if self.archives_first {
                    archive::pack(cx)?;
                    archive::store(cx)?;
                }
                copying::seed(self, cx)?;
                copying::until_cutover(self, cx, &pins)?;
                cx.record(|status| stop::begin(cx, status))
            }
            Phase::Stopping => {
                health::all(cx)?;
                stop::fence_and_list_writers(cx)?;
                match stop::stop_writers(cx, "Copying the last changes.") {
                    Break(Step::Wait(until)) => copying::while_stopping(cx, until),
                    next => next,
                }
            }
            Phase::Finishing => {
                health::source_node(cx)?;
                cx.destination.check_node(cx)?;
                health::volumes(cx)?;
                stop::check_still_stopped(cx)?;
                // A mover that has died is known here long before its peer gives up on it.
                if let PassState::Running(_) = passes::start(cx, PassKind::Final)? {
                    health::movers_alive(cx, true)?;
                }
                stop::release_writers(cx)?;
                commit::record_switch(cx, "last pass", || {
                    passes::complete(cx, PassKind::Final).map_continue(Some)
                })
            }
            Phase::Switching => switch::run(cx),
            _ => start::run(cx, "Moved"),
        }
    }
}

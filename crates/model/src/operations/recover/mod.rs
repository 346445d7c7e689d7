//! A recovery: fill a new volume from an earlier copy, write off the pods of a dead node, and start the workload anew.

mod dead_node;

use std::ops::ControlFlow::Continue;

use super::{lifecycle::Operation, origin::Origin};
use crate::steps::destinations::NodeVolume;
use crate::{
    Migration, Phase, platforms,
    steps::{
        commit,
        context::{Context, Destination, Flow, Source},
        fence, fill, locks, prepare, start, stop, switch,
    },
};

pub(super) struct Recovery<'a> {
    origin: Origin<'a>,
}

impl<'a> Recovery<'a> {
    pub(super) fn read(record: &'a Migration) -> Self {
        Self { origin: Origin::read(record) }
    }
}

impl Operation for Recovery<'_> {
    fn source(&self) -> &dyn Source {
        self.origin.source()
    }

    fn destination(&self) -> &dyn Destination {
        &NodeVolume
    }

    fn advance(&self, cx: &Context) -> Flow {
        match cx.status.phase {
            Phase::Preparing => {
                let warnings = prepare::check_plan(cx)?;
                let archive = self.origin.check_store(cx)?;
                prepare::list_volumes(cx)?;
                platforms::recognize(cx)?;
                self.origin.choose(cx, archive, |found| dead_node::newer_copies(cx, found))?;
                dead_node::check_confirmed(cx)?;
                cx.destination.check_node(cx)?;
                locks::take_over_from_failed(cx)?;
                locks::lock_sources(cx)?;
                locks::set_node_affinities(cx)?;
                prepare::queue(cx)?;
                cx.workload.lock(cx)?;
                let sizes = prepare::provision(cx)?;
                prepare::finish(cx, warnings, sizes, |status| {
                    status.enter(Phase::Copying, cx.now, fill::activity(cx))
                })
            }
            Phase::Copying | Phase::Synced => {
                dead_node::check_confirmed(cx)?;
                fill::check_health(cx)?;
                fill::end_retentions(cx)?;
                fill::run(cx)?;
                fill::cut_over(cx)
            }
            Phase::Stopping => {
                dead_node::check_confirmed(cx)?;
                fill::check_health(cx)?;
                dead_node::fence_and_write_off_pods(cx)?;
                stop::stop_writers(cx, "Getting ready to switch.")
            }
            Phase::Finishing => {
                fill::check_health(cx)?;
                // What a dead node last said of its pods means nothing, so only the fence is checked.
                fence::check(cx)?;
                stop::release_writers(cx)?;
                // An edit of the spec can make a recovery of a restore that has yet to fill its volume.
                fill::run(cx)?;
                commit::record_switch(cx, "stop", || Continue(None))
            }
            Phase::Switching => switch::run(cx),
            _ => start::run(cx, &self.origin.done()),
        }
    }
}

//! A restore: fill a new volume from an earlier copy, stop the workload, and start it on that volume.

use std::ops::ControlFlow::Continue;

use super::{lifecycle::Operation, origin::Origin};
use crate::steps::destinations::NodeVolume;
use crate::{
    Migration, Phase, copies, platforms, recovery,
    steps::{
        commit,
        context::{Context, Destination, Flow, Source},
        fill, locks, prepare, start, stop, switch,
    },
};

pub(super) struct Restore<'a> {
    origin: Origin<'a>,
    /// The workload is not stopped until an admin asks for the cutover.
    waits_for_admin: bool,
}

impl Operation for Restore<'_> {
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
                self.origin.choose(cx, archive, |_| Vec::new())?;
                check_source_node(cx)?;
                cx.destination.check_node(cx)?;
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
                check_source_node(cx)?;
                fill::check_health(cx)?;
                fill::end_retentions(cx)?;
                if !self.stops_first(cx) {
                    fill::run(cx)?;
                }
                fill::cut_over(cx)
            }
            Phase::Stopping => {
                check_source_node(cx)?;
                fill::check_health(cx)?;
                stop::fence_and_list_writers(cx)?;
                stop::stop_writers(
                    cx,
                    if cx.status.verified { "Getting ready to switch." } else { fill::activity(cx) },
                )
            }
            Phase::Finishing => {
                check_source_node(cx)?;
                fill::check_health(cx)?;
                stop::check_still_stopped(cx)?;
                stop::release_writers(cx)?;
                fill::run(cx)?;
                commit::record_switch(cx, if self.stops_first(cx) { "restore" } else { "stop" }, || {
                    Continue(None)
                })
            }
            Phase::Switching => switch::run(cx),
            _ => start::run(cx, &self.origin.done()),
        }
    }
}

impl<'a> Restore<'a> {
    pub(super) fn read(record: &'a Migration) -> Self {
        Self { origin: Origin::read(record), waits_for_admin: record.spec.hold }
    }

    /// A workload that has begun anew on an empty volume must not go on taking writes there while the new one fills.
    fn stops_first(&self, cx: &Context) -> bool {
        let has_begun_anew = |volume| {
            let found = cx.source_volume(volume).zip(copies::staged_moment(cx.migration, volume));
            found.is_some_and(|(source, moment)| {
                source.is_placeholder() || copies::began_after(source, moment)
            })
        };
        !self.waits_for_admin && cx.status.volumes.iter().all(has_begun_anew)
    }
}

/// Only a recovery may replace the data of a node that is offline.
fn check_source_node(cx: &Context) -> Flow {
    match cx.cluster.is_online(cx.source_node()) {
        true => Continue(()),
        false => cx.fail(recovery::unconfirmed(cx.source_node())),
    }
}

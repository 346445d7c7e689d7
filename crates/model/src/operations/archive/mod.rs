//! An archive: stream the data into a store, read it back, and write its receipt. The workload may be stopped meanwhile.

mod state;

use self::state::ArchivePhase;
use super::lifecycle::Operation;
use crate::steps::{destinations::IntoStore, sources::OwnFolder};
use crate::{
    Phase, platforms,
    steps::{
        archive,
        context::{Context, Destination, Flow, Source},
        health, locks, prepare, rollback, stop, tracking,
    },
    units,
};
pub(super) use state::Archive;

impl Operation for Archive<'_> {
    fn source(&self) -> &dyn Source {
        &OwnFolder
    }

    fn destination(&self) -> &dyn Destination {
        &IntoStore
    }

    /// Once the archive has been read back, its receipt may already be written.
    fn is_too_late_to_cancel(&self) -> bool {
        matches!(self.phase, ArchivePhase::Storing { is_read_back: true, .. })
    }

    fn needs_workload(&self) -> bool {
        !matches!(self.phase, ArchivePhase::Storing { .. })
    }

    fn advance(&self, cx: &Context) -> Flow {
        match self.phase {
            ArchivePhase::Preparing => {
                let warnings = prepare::check_plan(cx)?;
                archive::check_store(cx)?;
                prepare::list_volumes(cx)?;
                platforms::recognize(cx)?;
                health::source_node(cx)?;
                locks::lock_sources(cx)?;
                if self.stops_workload {
                    locks::set_node_affinities(cx)?;
                }
                prepare::queue(cx)?;
                cx.workload.lock(cx)?;
                tracking::choose(cx)?;
                let sizes = prepare::provision(cx)?;
                prepare::finish(cx, warnings, sizes, |status| match self.stops_workload {
                    true => stop::begin(cx, status),
                    false => status.enter(Phase::Copying, cx.now, "Writing the archive."),
                })
            }
            ArchivePhase::Stopping => {
                health::all(cx)?;
                stop::fence_and_list_writers(cx)?;
                stop::stop_writers(cx, "Writing the archive.")
            }
            ArchivePhase::Packing => {
                health::all(cx)?;
                if cx.status.fenced {
                    stop::check_still_stopped(cx)?;
                    stop::release_writers(cx)?;
                }
                archive::pack(cx)
            }
            ArchivePhase::Storing { receipt, .. } => {
                // If the node has just died, this archive matters more than ever.
                rollback::put_workload_back_if_online(cx)?;
                if cx.status.phase == Phase::Finishing {
                    cx.record(|status| status.enter(Phase::Copying, cx.now, "Reading the archive back."))?;
                }
                archive::store(cx)?;
                if !cx.status.fenced {
                    locks::unlock(cx)?;
                }
                let (size, how) = (units::bytes(receipt.bytes()), receipt.how());
                let message = format!("Stored as {}: {size}, taken {how}.", receipt.id);
                cx.record(|status| status.enter(Phase::Succeeded, cx.now, message))
            }
        }
    }
}

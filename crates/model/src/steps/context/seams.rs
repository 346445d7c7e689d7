//! The three things that vary between operations. Each kind of workload, source and destination is one file.

use std::ops::ControlFlow::Continue;

use jiff::Timestamp;

use super::{Context, Flow};
use crate::{
    Cluster, Migration, Problem,
    cluster::Pod,
    effects::{Usage, Write},
    migration::{Pass, PassKind, Task, VolumeMove},
};

/// How a kind of workload is stopped, switched and started.
pub(crate) trait Workload: Sync {
    /// Whether [`recognize`](Self::recognize) has found that the record's workload is of this kind.
    fn is_recorded_in(&self, _: &Migration) -> bool {
        false
    }

    /// Records the workload's state at the start of an attempt, if it is of this kind.
    fn recognize(&self, _: &Context) -> Flow {
        Continue(())
    }

    /// Takes the lock that the workload's platform has of its own.
    fn lock(&self, _: &Context) -> Flow {
        Continue(())
    }

    /// The writes that release such locks whose records have ended or gone.
    fn orphaned_locks(&self, _: &Cluster) -> Vec<Write> {
        Vec::new()
    }

    /// Fails the attempt if something else has taken the workload over. Runs before every step up to the switch.
    fn check(&self, _: &Context) -> Flow {
        Continue(())
    }

    /// Whether this pod is stopped and started with the workload. Any other user of a claim is waited for.
    fn stops(&self, pod: &Pod) -> bool;

    /// Waits for whatever must end before the claims are fenced.
    fn await_other_pods(&self, _: &Context) -> Flow {
        Continue(())
    }

    /// Stops the workload. It is called repeatedly after the claims are fenced, so no new pod can use them.
    /// `running` is the next pod to stop, or `None` when all are stopping or stopped.
    fn stop(&self, cx: &Context, running: Option<&Pod>) -> Flow;

    /// The manifests of the claims that the switch creates, by volume.
    fn new_claims(&self, cx: &Context) -> Flow<Vec<String>>;

    /// Runs last before the switch is recorded. It must do no harm if the operation then rolls back.
    fn prepare_switch(&self, _: &Context) -> Flow {
        Continue(())
    }

    /// Makes the workload use the target volumes.
    fn switch(&self, cx: &Context) -> Flow;

    /// Undoes [`lock`](Self::lock) and [`stop`](Self::stop), once no fence stands.
    fn release(&self, _: &Context) -> Flow {
        Continue(())
    }

    /// How many Ready pods mean that the workload is back.
    fn expected_pods(&self, cx: &Context) -> usize;

    /// Gets the new pods onto `node` without waiting out a back-off. `since` is when they could first start.
    fn expedite_pods(&self, _: &Context, _node: &str, _since: Option<Timestamp>) -> Flow {
        Continue(())
    }
}

/// Where the data comes from.
pub(crate) trait Source {
    /// Whether this is the data that the workload has now, and not an earlier copy of it.
    fn is_current(&self) -> bool;

    /// Whether a sending mover reads the data. Otherwise the engine streams it.
    fn has_sender(&self) -> bool {
        true
    }

    /// Creates the pod that reads one volume's data.
    fn create_sender(&self, cx: &Context, index: usize, volume: &VolumeMove) -> Flow;

    /// The size of one volume's data, once the folders are measured. It is absent if that took too long.
    fn usage(&self, cx: &Context, index: usize, _: &VolumeMove) -> Option<Usage> {
        cx.observed.usage.get(&(index, Task::Send)).cloned().flatten()
    }

    /// Judges a volume that has no files. It fails the attempt, or continues with a warning or with none.
    fn check_empty(&self, cx: &Context, volume: &VolumeMove) -> Flow<Option<Problem>>;

    /// The passes that fill, verify and seal an empty target from data that does not change.
    fn fill_passes(&self) -> &'static [PassKind] {
        &[PassKind::Copy, PassKind::ReadBack, PassKind::Final]
    }

    /// Fails the attempt if one of those has ended without giving what it should.
    fn check_pass(&self, _: &Context, _: &Pass) -> Flow {
        Continue(())
    }

    /// The message to show during a pass from this source, if the phase's own will not do.
    fn activity(&self, _: &Context, _: PassKind) -> Option<String> {
        None
    }
}

/// Where the data goes.
pub(crate) trait Destination {
    /// Whether this is a volume on the target node, with a receiving mover, that the workload can be switched to.
    fn is_volume(&self) -> bool;

    /// How many other operations are ahead of this one for the same resources, and a word for them.
    fn queue_ahead(&self, cx: &Context) -> (usize, &'static str);

    /// Fails the attempt if the destination's node cannot take the data.
    fn check_node(&self, _: &Context) -> Flow {
        Continue(())
    }

    /// Asks for the place for one volume's data, and does not wait for it.
    fn request(&self, _: &Context, _: &VolumeMove) -> Flow {
        Continue(())
    }

    /// Continues once that place exists, is locked, and is in the record.
    fn acquire(&self, _: &Context, _index: usize, _: &VolumeMove) -> Flow {
        Continue(())
    }

    /// Whether that place is still this operation's alone.
    fn is_intact(&self, _: &Context, _: &VolumeMove) -> bool {
        true
    }

    /// How many bytes data of this size takes here.
    fn bytes_for(&self, usage: &Usage) -> u64 {
        usage.allocated_bytes
    }

    /// Gives up a place that never became the true copy.
    fn release(&self, _: &Context, _: &VolumeMove) -> Flow {
        Continue(())
    }
}

//! A store as the destination. The engine streams the data into it, so there is nothing to provision.

use super::queue_position;
use crate::{
    Migration,
    effects::Usage,
    steps::context::{Context, Destination},
};

pub(crate) struct IntoStore;

impl Destination for IntoStore {
    fn is_volume(&self) -> bool {
        false
    }

    /// Every archive passes through the engine, whatever its node.
    fn queue_ahead(&self, cx: &Context) -> (usize, &'static str) {
        let is_ahead =
            |other: &&Migration| other.is_active() && queue_position(other) < queue_position(cx.migration);
        (cx.cluster.archives.all().filter(is_ahead).count(), "archives")
    }

    /// An archive holds no slack at the end of a file.
    fn bytes_for(&self, usage: &Usage) -> u64 {
        usage.allocated_bytes.min(usage.apparent_bytes)
    }
}

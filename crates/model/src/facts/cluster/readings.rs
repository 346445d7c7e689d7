//! The latest that is known of the size of a volume or a disk.

use super::{Cluster, Disk, Reading, Usage, Used, Volume};
use crate::names;

impl Cluster {
    pub fn usage_of(&self, node: &str) -> Option<&Usage> {
        if self.usage.0.is_empty() {
            return None;
        }
        self.usage.get(names::NAMESPACE, &Usage::name_for(node))
    }

    pub(crate) fn reading(&self, node: &str, volume: &Volume) -> Option<&Reading> {
        self.usage_of(node)?.volumes.get(&volume.meta.name).filter(|reading| reading.uid == volume.meta.uid)
    }

    /// The newer of the stored reading and the one that this process has taken for a plan.
    pub(crate) fn used(&self, node: &str, volume: &Volume) -> Option<Used> {
        let planned =
            self.sizes.get(&volume.meta.name).map(|it| Used { bytes: it.bytes, at: it.measured_at });
        let stored = self.reading(node, volume).and_then(|reading| reading.used);
        planned.into_iter().chain(stored).max_by_key(|used| used.at)
    }

    /// The last reading, or else the size that the data had when it was last moved.
    pub(crate) fn used_bytes(&self, node: &str, volume: &Volume) -> Option<u64> {
        let when_moved = || volume.meta.annotation(names::SIZE_BYTES)?.parse().ok();
        self.used(node, volume).map(|used| used.bytes).or_else(when_moved)
    }

    /// The stored reading of a node's disk, unless this process has a newer one of the same disk.
    pub(crate) fn disk_of(&self, node: &str) -> Option<Disk> {
        let own = self.disks.get(node).copied();
        let Some(stored) = self.usage_of(node).and_then(|usage| usage.disk) else { return own };
        let is_newer =
            |it: &Disk| it.capacity_bytes == stored.capacity_bytes && it.measured_at > stored.measured_at;
        Some(
            own.filter(is_newer)
                .map_or(stored, |own| Disk { reserve: own.reserve.or(stored.reserve), ..own }),
        )
    }
}

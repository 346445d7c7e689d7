//! What the records of a workload's moves say of its home.

use super::order::Direction;
use crate::{Cluster, Migration, group::Group, migration::Side};

/// The moves and restores that have put the workload on a node, the oldest first.
pub(crate) fn switched_moves<'a>(cluster: &'a Cluster, group: &Group) -> Vec<&'a Migration> {
    let is_its = |record: &&Migration| {
        // A managed workload has a claim of a new name after each move.
        let is_named = group.managed.is_some() && group.is_named_by(&record.spec.workload);
        record.status.true_copy == Side::Target
            && (is_named || record.status.volumes.iter().any(|volume| group.has_claim(volume.claim_after())))
    };
    let mut records = Vec::from_iter(cluster.migrations.within(group.namespace).filter(is_its));
    records.sort_by_key(|record| record.meta.creation_timestamp);
    records
}

/// Whether a drain has taken the workload from the node, and no admin has chosen another place for it since.
pub(super) fn was_taken_from(cluster: &Cluster, group: &Group, node: &str) -> bool {
    let records = switched_moves(cluster, group);
    // These are the nodes that drains have taken it from, the earliest first.
    let mut homes = Vec::new();
    for record in &records {
        let drained = Direction::Away.node_of(record);
        match homes.iter().position(|home| *home == record.spec.target_node) {
            Some(reached) => homes.truncate(reached),
            None if drained.is_none() && record.status.source_node != record.spec.target_node => {
                homes.clear();
            }
            None => {}
        }
        homes.extend(drained);
    }
    homes.contains(&node) && records.last().map(|last| &*last.spec.target_node) == group.node(cluster)
}

//! When a standby is promoted without an admin's word.

use jiff::Timestamp;

use crate::{
    Cluster, Migration, MoveRequest, group,
    migration::RestoreCopy,
    names, recovery,
    standby::{Standby, covers, last_round},
    units,
};

/// The recovery to start now. The proof that the machine is off is a taint that Drover has not set.
pub fn due(cluster: &Cluster, standby: &Standby, now: Timestamp) -> Option<MoveRequest> {
    let limit = standby.spec.failover_within_seconds.filter(|_| !standby.meta.is_deleting())?;
    let source = cluster.nodes.named(&standby.status.source_node).filter(|node| !node.ready)?;
    let is_fenced = source.taints.iter().any(|taint| taint.key == recovery::OUT_OF_SERVICE_TAINT)
        && source.meta.annotation(names::OUT_OF_SERVICE).is_none();
    // The machine may have taken writes until it was fenced, however long it had been silent.
    let is_recent = units::seconds_between(last_round(cluster, standby)?.moment, now) <= limit as f64;
    let group = group::of_record(cluster, &standby.as_move()).ok()?;
    // One that has failed or was cancelled is left to an admin.
    let is_of_this_outage = |record: &Migration| {
        record.operation().presumes_source_dead()
            && Some(record.meta.creation_timestamp) >= source.offline_since
            && (group.is_named_by(&record.spec.workload)
                || record.status.volumes.iter().any(|it| group.has_claim(&it.claim)))
    };
    let is_due = is_fenced
        && is_recent
        && cluster.is_online(&standby.status.node)
        && covers(cluster, standby, &group)
        && !cluster.migrations.within(group.namespace).any(is_of_this_outage);
    let volume = standby.status.volumes.first()?.target_volume.clone().filter(|_| is_due)?;
    let request = MoveRequest::new(group.namespace, group.subject(), Some(standby.status.node.clone()));
    Some(MoveRequest { restore_copy: Some(RestoreCopy { volume, recover: true }), ..request })
}

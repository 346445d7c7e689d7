//! Archives that a named store has and the cluster has no record of, as after the cluster was rebuilt.

use super::{ArchiveSpec, Receipt, Stage, Store, Taken};
use crate::{
    Cluster, Phase,
    cluster::Meta,
    migration::{Cleanup, MigrationStatus},
    names,
};

/// Whether the archive should get a record, by which lists and recoveries know of it. One that another cluster has
/// taken while this one existed gets none, since it may be of a namesake.
pub fn is_wanted(cluster: &Cluster, receipt: &Receipt) -> bool {
    let mut records = cluster.records_in(&receipt.namespace);
    let cluster_began = cluster.namespaces.named("kube-system").map(|it| it.creation_timestamp);
    !records.any(|record| record.status.archive.as_ref().is_some_and(|taken| taken.receipt.id == receipt.id))
        && (receipt.stranger_in(cluster).is_none()
            || cluster_began.is_some_and(|began| receipt.taken_at < began))
}

pub fn spec(receipt: &Receipt, store: Store) -> ArchiveSpec {
    ArchiveSpec::new(receipt.workload.clone(), store, false)
}

/// The status of an `Archive` that only stands for what is in a store. It has nothing left to do.
pub fn status(record: &Meta) -> Option<MigrationStatus> {
    let text = record.annotation(names::IMPORTED_RECEIPT)?;
    let receipt = Receipt::parse(text.as_bytes(), &record.namespace, &record.name).ok()?;
    let mut status = MigrationStatus {
        attempt: 1,
        from_scratch: true,
        source_node: receipt.node.clone(),
        ..MigrationStatus::default()
    };
    status.enter(
        Phase::Succeeded,
        receipt.taken_at,
        format!("Found in its store. It was taken {}.", receipt.how()),
    );
    (status.cleanup, status.archive) = (Some(Cleanup::Done), Some(Taken { stage: Stage::Stored, receipt }));
    Some(status)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        archive::{good, receipt_of, tests::archived_at},
        fixtures::*,
    };

    #[test]
    fn a_predecessors_archive_gets_one_record_and_a_contemporarys_none() {
        let mut receipt = receipt_of(&archived_at(0)).unwrap().clone();
        let (mut cluster, system) =
            (cluster(), Meta { creation_timestamp: at(10), ..meta("", "kube-system") });
        cluster.namespaces.0.insert(system.key(), system);
        (cluster.id, receipt.cluster_id) = (Some("new".into()), Some("old".into()));
        assert!(is_wanted(&cluster, &receipt));
        assert!(!is_wanted(&cluster, &Receipt { taken_at: at(20), ..receipt.clone() }));

        let mut own = meta("shop", &receipt.id);
        own.annotations.insert(names::IMPORTED_RECEIPT.into(), serde_json::json!(receipt).to_string());
        assert_eq!(status(&Meta { namespace: "bank".into(), ..own.clone() }), None);
        let record = spec(&receipt, Store::named("b")).into_record(own.clone(), status(&own).unwrap());
        assert!(record.is_settled() && good(&record) == Some(&receipt));
        cluster.archives.0.insert(own.key(), record);
        assert!(!is_wanted(&cluster, &receipt));
    }
}

//! The copies of many workloads at once.

use foldhash::HashMap;
use jiff::Timestamp;

use super::{DataCopy, among, choice, in_use};
use crate::{
    Cluster, Key, Migration,
    archive::receipt_of,
    cluster::{Claim, Volume},
    group::Group,
    kept,
};

/// The kept volumes and the records of each claim, so that a long list need not search the cluster for each row.
pub(crate) struct Stock<'a> {
    cluster: &'a Cluster,
    volumes: HashMap<Key, Vec<&'a Volume>>,
    records: HashMap<(&'a str, &'a str), Vec<&'a Migration>>,
}

impl<'a> Stock<'a> {
    pub(crate) fn of(cluster: &'a Cluster) -> Self {
        let mut stock = Self { cluster, volumes: HashMap::default(), records: HashMap::default() };
        for volume in cluster.volumes.all() {
            if let Some(claim) = kept::claim_of(cluster, volume) {
                stock.volumes.entry(in_use(cluster, &claim)).or_default().push(volume);
            }
        }
        for record in cluster.records() {
            let receipts = receipt_of(record).into_iter().chain(&record.status.restored_from);
            let archived = receipts.flat_map(|receipt| &receipt.volumes).map(|volume| &volume.claim);
            for claim in record.status.volumes.iter().map(|volume| &volume.claim).chain(archived) {
                let own = stock.records.entry((&record.meta.namespace, claim)).or_default();
                if own.last().is_none_or(|last| !std::ptr::eq(*last, record)) {
                    own.push(record);
                }
            }
        }
        stock
    }

    /// The copy that a recovery would take if the workload's node died now.
    pub(crate) fn fallback(&self, group: &Group, now: Timestamp) -> Option<DataCopy> {
        let copies_of = |claim: &&Claim| {
            let key = claim.meta.key();
            // A managed workload's records name its earlier claims.
            let records = match group.managed {
                Some(_) => Vec::from_iter(self.cluster.records_in(group.namespace)),
                None => self.records.get(&(group.namespace, &key.name)).cloned().unwrap_or_default(),
            };
            among(self.cluster, &key, self.volumes.get(&key).into_iter().flatten().copied(), &records, now)
        };
        let mut copies =
            choice::whole_copies(self.cluster, group, &Vec::from_iter(group.claims.iter().map(copies_of)));
        copies.retain(|each| Some(each.copy.place.as_str()) != group.node(self.cluster));
        choice::preferred(&copies, &[]).map(|chosen| chosen.copy)
    }
}

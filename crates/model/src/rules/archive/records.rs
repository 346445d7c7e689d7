//! What the cluster's records say about archives. No store is asked.

use jiff::Timestamp;

use super::{ArchiveSpec, Receipt, Stage};
use crate::{Cluster, Migration, Problem, Reason, group::Group, migration::Side, names};

/// No two attempts have the same id, so none can touch another's files.
pub fn new_id(record: &Migration, now: Timestamp) -> String {
    let time: String = format!("{now:.0}").replace('T', "_").replace(['-', ':', 'Z'], "").replace('_', "-");
    format!("{}-{time}-{}", names::shorten(&record.spec.workload.name, 100), record.attempt_id())
}

/// The receipt of the archive that a record has stored, unless that has been deleted.
pub fn receipt_of(record: &Migration) -> Option<&Receipt> {
    let stored = record.status.archive.as_ref().filter(|taken| taken.stage == Stage::Stored);
    stored.filter(|_| record.meta.annotation(names::ARCHIVE_DELETED).is_none()).map(|taken| &taken.receipt)
}

/// The same, unless the archive has been found damaged.
pub fn good(record: &Migration) -> Option<&Receipt> {
    receipt_of(record).filter(|_| record.meta.annotation(names::DAMAGE).is_none())
}

/// The archive that a record has switched its workload to.
pub fn restored(record: &Migration) -> Option<&Receipt> {
    record.status.restored_from.as_ref().filter(|_| record.status.true_copy == Side::Target)
}

/// Why a failed restore may not be tried again: it would undo what a later switch has brought.
pub fn overtaken(cluster: &Cluster, record: &Migration) -> Option<Problem> {
    let shares_a_claim = |other: &Migration| {
        other.status.volumes.iter().any(|it| record.status.volumes.iter().any(|own| own.claim == it.claim))
    };
    (record.operation().reads_earlier_copy() && record.status.true_copy == Side::Source).then_some(())?;
    let later = cluster.migrations.within(&record.meta.namespace).find(|other| {
        other.status.true_copy == Side::Target
            && other.status.phase_began() > record.status.phase_began()
            && (other.spec.workload == record.spec.workload || shares_a_claim(other))
    })?;
    let message = format!("The restore {} was overtaken by {}.", record.meta.name, later.meta.name);
    Some(Problem::new(
        Reason::WrongPhase,
        message,
        "To go back to its copy all the same, start a new restore.",
    ))
}

/// Whether a request means this very archive. It never means a scheduled one, which its schedule would prune later.
pub fn is_asked_by(record: &Migration, asked: &ArchiveSpec) -> bool {
    record.is_archive()
        && record.meta.annotation(names::SCHEDULE).is_none()
        && record.spec.store() == Some(&asked.store)
        && record.spec.stop == asked.stop
        && record.spec.archive == asked.options
        && !record.is_cancel_requested()
}

/// The restore that is reading this archive, or is about to.
pub fn restoring<'a>(cluster: &'a Cluster, namespace: &str, id: &str) -> Option<&'a Migration> {
    let restores = cluster.migrations.all().filter(|each| each.is_active());
    restores.filter_map(|each| Some((each, each.spec.restore.as_ref()?))).find_map(|(each, restore)| {
        let owner = restore.from.as_ref().map_or(&each.meta.namespace, |from| &from.namespace);
        let found = each.status.restored_from.as_ref().map(|receipt| receipt.id.as_str());
        (owner == namespace && found.or(restore.archive.as_deref()) == Some(id)).then_some(each)
    })
}

impl Receipt {
    /// Whether it has all these claims. It has more if a Job had joined them to others.
    /// A managed workload's claim has a new name after each move.
    pub fn is_of(&self, group: &Group) -> bool {
        self.namespace == group.namespace && self.fills(group)
    }

    /// The same, whatever its namespace.
    pub fn fills(&self, group: &Group) -> bool {
        let has = |name: &String| self.volumes.iter().any(|volume| volume.claim == *name);
        group.claims.iter().all(|claim| has(&claim.meta.name))
            || self.volumes.len() == 1
                && group.claims.len() == 1
                && group.managed.is_some()
                && self.workload == group.subject()
    }

    /// The same, but not for an earlier managed workload of the same name, which may have been someone else's.
    pub(crate) fn belongs_to(&self, group: &Group) -> bool {
        self.is_of(group) && group.managed.is_none_or(|it| it.meta.creation_timestamp <= self.taken_at)
    }

    /// Says whose it is, if it is known to be from another cluster.
    pub fn stranger_in(&self, cluster: &Cluster) -> Option<Problem> {
        let (theirs, ours) = self.cluster_id.as_ref().zip(cluster.id.as_ref()).filter(|(a, b)| a != b)?;
        let Self { id, cluster: name, node, .. } = self;
        let message = format!(
            "The archive {id} is from another cluster, {name:?} with the id {theirs}, and its node {node}. \
             This cluster's id is {ours}."
        );
        Some(Problem::new(Reason::ForeignArchive, message, "Make sure that this is the data that you want."))
    }
}

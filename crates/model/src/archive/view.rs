//! The archives that the cluster has a record of. No store is asked.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Receipt, Stage, Store};
use crate::{
    Cluster, Migration, Phase, Problem, Reason, Subject,
    group::Group,
    migration::{Control, Side},
    names,
};

/// An archive, or the try for one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ArchiveView {
    pub namespace: String,
    /// Its id in the store, or until it has one, its record's name.
    pub id: String,
    /// The `Archive` that took it. Absent if a move did, or if only the store knows of it.
    pub record: Option<String>,
    pub workload: Subject,
    pub store: Store,
    pub state: ArchiveState,
    pub message: String,
    pub taken_at: Timestamp,
    pub receipt: Option<Receipt>,
    /// When it was last read back whole.
    pub verified_at: Option<Timestamp>,
    pub schedule: Option<String>,
    /// Of the pass that runs.
    pub bytes_done: u64,
    pub bytes_total: u64,
    pub can_retry: bool,
    pub can_cancel: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum ArchiveState {
    Running,
    Stored,
    Verifying,
    Damaged,
    Failed,
    Cancelled,
}

/// A workload's newest good archive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ArchiveSummary {
    pub id: String,
    pub store: Store,
    pub taken_at: Timestamp,
    pub live: bool,
}

/// The receipt of the archive that a record has stored, unless that has been deleted.
pub fn receipt_of(record: &Migration) -> Option<&Receipt> {
    let stored = record.status.archive.as_ref().filter(|taken| taken.stage == Stage::Stored);
    stored.filter(|_| record.meta.annotation(names::ARCHIVE_DELETED).is_none()).map(|taken| &taken.receipt)
}

/// Unless it has been found damaged.
pub fn good(record: &Migration) -> Option<&Receipt> {
    receipt_of(record).filter(|_| record.meta.annotation(names::DAMAGE).is_none())
}

/// The good archive that is nearest to what the workload has now. After a restore, that is not one which it left behind.
pub fn newest(records: &[&Migration], group: &Group) -> Option<ArchiveSummary> {
    let restores =
        records.iter().filter_map(|record| Some((restored(record)?, record.status.timeline.first()?.at)));
    let last_restore = restores.filter(|(receipt, _)| receipt.is_of(group)).max_by_key(|(_, at)| *at);
    let is_current = |receipt: &Receipt| {
        last_restore.is_none_or(|(from, at)| receipt.id == from.id || receipt.taken_at > at)
    };
    // An earlier server of the same name may have been someone else's.
    let is_own = |receipt: &&Receipt| {
        receipt.is_of(group)
            && group.server.is_none_or(|server| server.meta.creation_timestamp <= receipt.taken_at)
    };
    let own = records.iter().filter_map(|record| Some((record, good(record).filter(is_own)?)));
    let (record, receipt) = own.max_by_key(|(_, receipt)| (is_current(receipt), receipt.taken_at))?;
    let (id, store) = (receipt.id.clone(), record.spec.archive_to.clone()?);
    Some(ArchiveSummary { id, store, taken_at: receipt.taken_at, live: receipt.live })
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
    (record.purpose().is_restore() && record.status.true_copy == Side::Source).then_some(())?;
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

/// The restore that is reading this archive, or is about to.
pub fn restoring<'a>(cluster: &'a Cluster, namespace: &str, id: &str) -> Option<&'a Migration> {
    cluster.migrations.within(namespace).filter(|each| each.is_active()).find(|each| {
        let asked = each.spec.restore.as_ref().and_then(|restore| restore.archive.as_deref());
        each.status.restored_from.as_ref().map(|receipt| receipt.id.as_str()).or(asked) == Some(id)
    })
}

/// Newest first.
pub fn list(cluster: &Cluster) -> Vec<ArchiveView> {
    let shown = cluster.records().filter(|record| record.is_archive() || receipt_of(record).is_some());
    let mut views: Vec<_> = shown.map(|record| view(cluster, record)).collect();
    views.sort_by_key(|view| std::cmp::Reverse(view.taken_at));
    views
}

pub fn view(cluster: &Cluster, record: &Migration) -> ArchiveView {
    let Migration { meta, spec, status, .. } = record;
    let store = spec.archive_to.clone().unwrap_or_default();
    let known = match receipt_of(record) {
        Some(receipt) => ArchiveView {
            verified_at: meta.annotation(names::VERIFIED_AT).and_then(|time| time.parse().ok()),
            ..ArchiveView::stored(cluster, receipt.clone(), store, meta.annotation(names::DAMAGE))
        },
        None => ArchiveView {
            namespace: meta.namespace.clone(),
            id: meta.name.clone(),
            record: None,
            workload: spec.workload.clone(),
            store,
            state: match status.phase {
                _ if record.is_active() => ArchiveState::Running,
                Phase::Failed => ArchiveState::Failed,
                _ => ArchiveState::Cancelled,
            },
            message: status.message.clone(),
            taken_at: meta.creation_timestamp,
            receipt: None,
            verified_at: None,
            schedule: None,
            bytes_done: status.progress.bytes_done,
            bytes_total: status.progress.bytes_total,
            can_retry: !record.is_active() && record.allows(Control::Retry).is_ok(),
            can_cancel: record.is_active() && !record.is_cancel_requested(),
        },
    };
    let schedule = meta.annotation(names::SCHEDULE).map(Into::into);
    ArchiveView { record: record.is_archive().then(|| meta.name.clone()), schedule, ..known }
}

impl ArchiveView {
    /// By its receipt, or until it has one, by the name that it was asked for under.
    pub fn is_of(&self, group: &Group) -> bool {
        self.receipt
            .as_ref()
            .map_or_else(|| group.is_named_by(&self.workload), |receipt| receipt.is_of(group))
    }

    pub fn stored(cluster: &Cluster, receipt: Receipt, store: Store, damage: Option<&str>) -> Self {
        let read = cluster.verifying.get(&receipt.id);
        Self {
            namespace: receipt.namespace.clone(),
            id: receipt.id.clone(),
            record: None,
            workload: receipt.workload.clone(),
            store,
            state: match (read, damage) {
                (Some(_), _) => ArchiveState::Verifying,
                (None, Some(_)) => ArchiveState::Damaged,
                (None, None) => ArchiveState::Stored,
            },
            message: damage.unwrap_or_default().into(),
            taken_at: receipt.taken_at,
            verified_at: None,
            schedule: None,
            bytes_done: read.copied().unwrap_or(0),
            bytes_total: receipt.bytes(),
            can_retry: false,
            can_cancel: false,
            receipt: Some(receipt),
        }
    }
}

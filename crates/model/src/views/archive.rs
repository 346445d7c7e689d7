//! The archives that the cluster has a record of. No store is asked.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cluster, Migration, Phase, Subject,
    archive::{Receipt, Schedule, Store, receipt_of, schedule},
    group::Group,
    migration::Control,
    names,
};

/// An archive, or the attempt to take one.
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
    /// The bytes that the running pass has done.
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

impl ArchiveSummary {
    pub(super) fn of((record, receipt): (&Migration, &Receipt)) -> Self {
        let store = record.spec.archive_to.clone().unwrap_or_default();
        Self { id: receipt.id.clone(), store, taken_at: receipt.taken_at, live: receipt.live }
    }
}

/// The last archive that a schedule took, or tried to take.
pub fn latest(cluster: &Cluster, schedule: &Schedule) -> Option<ArchiveView> {
    schedule::taken_by(cluster, schedule).first().map(|record| view(cluster, record))
}

/// The newest comes first.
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
    /// Whether the archive is this group's. Until it has a receipt, the name that it was asked for under decides.
    pub fn is_of(&self, group: &Group) -> bool {
        self.receipt
            .as_ref()
            .map_or_else(|| group.is_named_by(&self.workload), |receipt| receipt.is_of(group))
    }

    pub fn stored(cluster: &Cluster, receipt: Receipt, store: Store, damage: Option<&str>) -> Self {
        let read = cluster.verifying.get(&receipt.id);
        // An archive in a named store consists of more than what it has added.
        let is_shared = store.name.is_some();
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
            bytes_total: if is_shared {
                receipt.volumes.iter().map(|it| it.data_bytes).sum()
            } else {
                receipt.bytes()
            },
            can_retry: false,
            can_cancel: false,
            receipt: Some(receipt),
        }
    }
}

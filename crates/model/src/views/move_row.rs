//! A move as one row of a list.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::migration::{Actions, controls};
use crate::{Cluster, Key, Migration, Phase, Subject};

/// What a list shows of a move.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct MoveRow {
    pub key: Key,
    pub workload: Subject,
    pub source: String,
    pub target: String,
    pub phase: Phase,
    pub message: String,
    pub started: Timestamp,
    /// The progress of its latest pass.
    pub bytes_done: u64,
    pub bytes_total: u64,
    /// What has reached the target, which is the figure to list once it has ended.
    pub bytes_copied: u64,
    pub downtime_seconds: Option<f64>,
    pub restores: bool,
    pub needs_admin: bool,
    pub actions: Actions,
}

pub fn move_row(cluster: &Cluster, migration: &Migration) -> MoveRow {
    let offered = may_have_buttons(migration).then(|| controls(cluster, migration));
    let (needs_admin, actions) = offered.unwrap_or_default();
    let Migration { meta, spec, status, .. } = migration;
    let cause = status.failure.as_ref().filter(|_| status.phase == Phase::Failed);
    MoveRow {
        key: meta.key(),
        workload: spec.workload.clone(),
        source: status.source_node.clone(),
        target: spec.target_node.clone(),
        phase: status.phase,
        message: cause.map_or(&status.message, |failure| &failure.problem.message).clone(),
        started: meta.creation_timestamp,
        bytes_done: status.progress.bytes_done,
        bytes_total: status.progress.bytes_total,
        bytes_copied: status.bytes_copied(),
        downtime_seconds: status.downtime_seconds,
        restores: migration.operation().reads_earlier_copy(),
        needs_admin,
        actions,
    }
}

/// The moves that run or wait for an admin.
pub fn open_moves(cluster: &Cluster) -> Vec<MoveRow> {
    let rows =
        cluster.migrations.all().filter(|each| may_have_buttons(each)).map(|each| move_row(cluster, each));
    rows.filter(|row| row.needs_admin || !row.phase.is_final()).collect()
}

fn may_have_buttons(migration: &Migration) -> bool {
    !matches!(migration.status.phase, Phase::Succeeded | Phase::Cancelled)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fixtures::*,
        migration::{Pass, PassKind},
    };

    #[test]
    fn a_cancelled_move_lists_what_it_had_copied() {
        let mut record = migration("move");
        record.status.phase = Phase::Cancelled;
        (record.status.progress.bytes_done, record.status.progress.bytes_total) = (3, 12);
        assert_eq!(move_row(&cluster(), &record).bytes_copied, 3);

        record.status.passes.push(Pass { bytes_total: 12, ..Pass::default() });
        record.status.progress.kind = PassKind::ReadBack;
        assert_eq!(move_row(&cluster(), &record).bytes_copied, 12);
    }
}

//! Which steps run, in which order. Each operation has a folder, whose `mod.rs` is its whole sequence.
//!
//! [`decide`] gives the next step of a move, an archive, a restore or a recovery. A standby, a drain, a retirement and the
//! engine's tidying have entry points of their own.

mod archive;
pub mod drain;
mod lifecycle;
mod migrate;
mod origin;
mod recover;
mod restore;
pub mod retire;
pub mod standby;
pub mod tidy;

use jiff::Timestamp;

use self::{archive::Archive, lifecycle::Operation, migrate::Move, recover::Recovery, restore::Restore};
use crate::{
    Cluster, Migration, OperationKind, Problem,
    effects::{Observed, Step},
    group::Group,
    plan::{Findings, Plan, Question},
    platforms,
    steps::context::Context,
};

/// The next step of a record's operation.
pub fn decide(record: &Migration, cluster: &Cluster, observed: &Observed, now: Timestamp) -> Step {
    let run = |operation: &dyn Operation| {
        let cx = Context {
            migration: record,
            status: &record.status,
            cluster,
            observed,
            now,
            noun: record.operation().noun(),
            workload: platforms::workload_of(record),
            source: operation.source(),
            destination: operation.destination(),
        };
        lifecycle::run(operation, &cx).break_value().unwrap_or(Step::Done)
    };
    match record.operation() {
        OperationKind::Move => run(&Move::read(record)),
        OperationKind::LiveArchive | OperationKind::StoppedArchive => run(&Archive::read(record)),
        OperationKind::Restore => run(&Restore::read(record)),
        OperationKind::Recovery => run(&Recovery::read(record)),
    }
}

/// What an operation would do, and what stands in its way. It fails only if the target does not exist.
pub fn plan(
    cluster: &Cluster,
    group: &Group,
    question: &Question,
    findings: &Findings,
    now: Timestamp,
) -> Result<Plan, Problem> {
    crate::plan::plan(platforms::RULES, cluster, group, question, findings, now)
}

#[cfg(test)]
mod tests;

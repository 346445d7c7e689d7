//! What all recorded operations share: the finalizer, attempts, cancelling, rolling back and cleaning up.

use crate::{
    Phase, names,
    steps::{
        cleanup,
        context::{Context, Destination, Flow, Source, act},
        prepare, rollback,
    },
};

pub(super) trait Operation {
    fn source(&self) -> &dyn Source;

    fn destination(&self) -> &dyn Destination;

    /// Runs the steps of the present phase. It is not called during a rollback or in a final phase.
    fn advance(&self, cx: &Context) -> Flow;

    /// Whether a cancel is ignored even though no switch has been recorded.
    fn is_too_late_to_cancel(&self) -> bool {
        false
    }

    /// Whether the operation still fails if something else takes the workload over.
    fn needs_workload(&self) -> bool {
        true
    }
}

pub(super) fn run(operation: &dyn Operation, cx: &Context) -> Flow {
    let (record, status) = (cx.migration, cx.status);
    if record.is_active() && !record.meta.is_deleting() && !record.meta.has_finalizer(names::FINALIZER) {
        act(cleanup::record_finalizer(record, true))?;
    }
    if status.attempt == 0 {
        prepare::begin_attempt(cx)?;
    }
    let can_roll_back = status.phase < Phase::Switching && status.ending.is_none();
    if can_roll_back && record.is_cancel_requested() && !operation.is_too_late_to_cancel() {
        cx.record(|status| status.begin_rollback(Phase::Cancelled))?;
    }
    if let Some(problem) = cx.lasting_obstacle() {
        let message = format!("{} Drover keeps trying.", problem.message);
        if can_roll_back {
            cx.fail(problem.clone())?;
        } else if status.message != message {
            cx.record(|status| status.message = message)?;
        }
    }
    if can_roll_back && operation.needs_workload() {
        cx.workload.check(cx)?;
    }
    match status.ending {
        Some(_) => rollback::finish(cx),
        None if status.phase.is_final() => cleanup::run(cx),
        None => operation.advance(cx),
    }
}

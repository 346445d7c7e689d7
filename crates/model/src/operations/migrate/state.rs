use crate::{Migration, migration::MigrationStatus};

/// The part of a record that only a move has.
#[derive(Clone, Copy)]
pub(crate) struct Move {
    /// It takes an archive before the copy begins.
    pub archives_first: bool,
    pub cutover: Cutover,
    /// How long the final pass may be expected to take.
    pub budget_seconds: f64,
    /// Passes do not get short enough for the budget, so only an admin can start the cutover.
    pub exceeds_budget: bool,
    pub expected_outage_seconds: Option<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cutover {
    /// As soon as a pass fits the budget.
    Automatic,
    /// When an admin asks for it.
    Manual,
    /// An admin has asked for it.
    Requested,
}

impl Move {
    pub(crate) fn read(Migration { spec, status, .. }: &Migration) -> Self {
        Self {
            archives_first: spec.archive_to.is_some(),
            cutover: match (spec.cutover, spec.hold) {
                (true, _) => Cutover::Requested,
                (false, true) => Cutover::Manual,
                (false, false) => Cutover::Automatic,
            },
            budget_seconds: spec.outage_budget(),
            exceeds_budget: status.exceeds_budget,
            expected_outage_seconds: status.expected_outage_seconds,
        }
    }

    pub(crate) fn write(self, status: &mut MigrationStatus) {
        status.exceeds_budget = self.exceeds_budget;
        status.expected_outage_seconds = self.expected_outage_seconds;
    }
}

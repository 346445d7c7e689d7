//! What a decision can ask for, and how the answers are remembered. An engine carries effects out on Kubernetes, and
//! the simulator carries the same ones out on its world.

mod command;
mod observed;
mod outcome;
mod query;
mod standby;
mod write;

use jiff::Timestamp;

use crate::migration::MigrationStatus;
pub use command::{MoverCommand, StoreCommand};
pub use observed::{Observed, Obstacle, STORE_PATIENCE_SECONDS, observe, remember};
pub use outcome::{Check, KubeletReport, Outcome, Packing, PassReport, PassState, Usage, Warning};
pub use query::Query;
pub use standby::{STANDBY_PORT, StandbyCommand, StandbyMover, StandbySettings};
pub use write::Write;

/// The result of a decision.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Replace the status, on condition that the record is unchanged.
    Record(Box<MigrationStatus>),
    Act(Effect),
    /// Wait until something changes, or at the latest until this time.
    Wait(Option<Timestamp>),
    /// Nothing is left to do until the record itself changes.
    Done,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Write(Write),
    Query(Query),
    Mover(MoverCommand),
    Store(StoreCommand),
    Standby(StandbyCommand),
}

impl Effect {
    /// The name of the write, the query or the command, such as `Fence`.
    pub fn name(&self) -> String {
        let text = match self {
            Self::Write(it) => format!("{it:?}"),
            Self::Query(it) => format!("{it:?}"),
            Self::Mover(it) => format!("{it:?}"),
            Self::Store(it) => format!("{it:?}"),
            Self::Standby(it) => format!("{it:?}"),
        };
        text.chars().take_while(char::is_ascii_alphabetic).collect()
    }
}

impl From<Write> for Effect {
    fn from(it: Write) -> Self {
        Self::Write(it)
    }
}

impl From<Query> for Effect {
    fn from(it: Query) -> Self {
        Self::Query(it)
    }
}

impl From<MoverCommand> for Effect {
    fn from(it: MoverCommand) -> Self {
        Self::Mover(it)
    }
}

impl From<StoreCommand> for Effect {
    fn from(it: StoreCommand) -> Self {
        Self::Store(it)
    }
}

impl From<StandbyCommand> for Effect {
    fn from(it: StandbyCommand) -> Self {
        Self::Standby(it)
    }
}

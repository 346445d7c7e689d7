//! Stores, the receipts in them, and the resources that ask for archives.

mod receipt;
mod restore;
mod schedule;
mod store;

pub use receipt::{ArchivedVolume, Receipt, Stage, Taken, is_id};
pub use restore::Restore;
pub use schedule::{Schedule, ScheduleSpec, ScheduleStatus};
pub use store::{Location, Store};

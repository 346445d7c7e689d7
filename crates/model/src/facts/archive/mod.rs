//! Stores, the receipts in them, and the resources that ask for archives.

mod named_store;
mod options;
mod receipt;
mod restore;
mod schedule;
mod store;
mod timing;

pub use named_store::{NamedStore, PASSWORD_KEY, STORE_KIND, StoreSpec, StoreStatus};
pub use options::{ArchiveOptions, Consistency, DEFAULT_PAUSE_SECONDS, Hooks};
pub use receipt::{ArchivedVolume, Receipt, Stage, Taken, is_id};
pub use restore::{ArchiveOwner, Restore};
pub use schedule::{Rehearsal, Rehearse, Schedule, ScheduleSpec, ScheduleStatus};
pub use store::{Location, Store};
pub use timing::Timing;

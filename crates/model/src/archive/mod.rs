//! Archives: where they are kept, what their receipts say, and when the next is due.

pub mod choice;
mod receipt;
mod resource;
pub mod schedule;
mod store;
mod view;

pub use receipt::{ArchivedVolume, Receipt, Stage, Taken, is_id, new_id};
pub use resource::{Archive, ArchiveSpec, KIND, Restore};
pub use schedule::{Schedule, ScheduleSpec};
pub use store::{Location, Store};
pub use view::{
    ArchiveState, ArchiveSummary, ArchiveView, good, list, newest, overtaken, receipt_of, restored,
    restoring, view,
};

#[cfg(test)]
pub(crate) mod tests;

//! Which archives a workload has, which one a restore means, and when the next is due.

pub mod choice;
pub mod health;
pub mod hooks;
pub mod import;
pub mod moment;
mod records;
pub mod rehearsal;
pub mod renaming;
mod retention;
pub mod schedule;
pub mod selection;

pub(crate) use choice::newest;
pub use records::{good, is_asked_by, new_id, overtaken, receipt_of, restored, restoring};

pub use crate::facts::{
    archive::*,
    migration::{ARCHIVE_KIND as KIND, Archive, ArchiveSpec},
};

#[cfg(test)]
pub(crate) mod tests;

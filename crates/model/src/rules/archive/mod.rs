//! Which archives a workload has, which one a restore means, and when the next is due.

pub mod choice;
pub mod health;
mod records;
pub mod schedule;

pub(crate) use choice::newest;
pub use records::{good, is_asked_by, new_id, overtaken, receipt_of, restored, restoring};

pub use crate::facts::{
    archive::*,
    migration::{ARCHIVE_KIND as KIND, Archive, ArchiveSpec},
};

#[cfg(test)]
pub(crate) mod tests;

//! The server's half of everything about archives, restores and recovery.

mod actions;
mod forms;
mod pages;
mod questions;
mod restores;

pub use actions::{ArchiveAction, ArchiveDone};
pub(super) use forms::store_of;

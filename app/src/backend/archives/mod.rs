//! The server's half of everything about archives, restores and recovery.

mod forms;
mod pages;
mod questions;
mod restores;

pub(super) use forms::store_of;

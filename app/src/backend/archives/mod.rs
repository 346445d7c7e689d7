//! The answers about archives, restores and recovery.

mod dialogs;
mod pages;
mod restores;

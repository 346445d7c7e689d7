//! The answers about archives, restores and recovery.

mod dialogs;
mod files;
mod pages;
mod restores;
mod taking;

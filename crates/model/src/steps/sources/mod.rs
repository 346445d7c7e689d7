//! The kinds of [`Source`](super::context::Source).

mod folder;
mod kept_folder;
mod standby;
mod store;

pub(crate) use folder::OwnFolder;
pub(crate) use kept_folder::KeptFolder;
pub(crate) use standby::FromStandby;
pub(crate) use store::FromStore;

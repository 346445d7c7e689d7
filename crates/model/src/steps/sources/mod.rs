//! The kinds of [`Source`](super::context::Source).

mod folder;
mod kept_folder;
mod store;

pub(crate) use folder::OwnFolder;
pub(crate) use kept_folder::KeptFolder;
pub(crate) use store::FromStore;

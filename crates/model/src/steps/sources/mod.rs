//! The kinds of [`Source`](super::context::Source).

mod folder;
mod kept_folder;
mod store;

pub use folder::OwnFolder;
pub use kept_folder::KeptFolder;
pub use store::FromStore;

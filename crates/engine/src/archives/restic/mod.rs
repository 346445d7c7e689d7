//! A namespace's archives in a named store, as a restic repository.
//!
//! rustic makes and opens the repository, reads its index, and prunes it. It takes no locks, and it cannot store a file
//! from the hashes of its pieces, so those two things are here.

mod builder;
mod check;
mod cipher;
mod export;
mod files;
mod index;
mod lock;
mod node;
mod packer;
mod reader;
mod repository;
mod snapshots;

pub(super) use builder::{TreeBuilder, join_volumes};
pub(super) use check::Depth;
pub(super) use lock::{Access, Locked};
pub(super) use node::StoredNode;
pub(super) use packer::Packer;
pub(super) use repository::Repository;
pub(super) use snapshots::Reclaim;

//! The resources in which an admin declares a workload or a shared volume.

pub(crate) mod clone_set;
pub(crate) mod microservice;
pub(crate) mod nfs;
pub(crate) mod placement;
mod word;

pub use word::Word;

use super::objects::{Meta, Table};

/// The kinds that Drover can do without. A cluster may lack their definitions, or Drover the right to list them.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub nfs_volumes: Table<nfs::NfsVolume>,
    pub microservices: Table<microservice::Microservice>,
    pub clone_sets: Table<clone_set::CloneSet>,
    pub priority_classes: Table<Meta>,
}

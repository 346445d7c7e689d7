//! Kubernetes objects, reduced to the fields that decisions need.

mod controller;
mod label_selector;
mod managed;
mod meta;
mod node;
mod pod;
mod selector;
mod storage;
mod ties;
mod usage;

pub use controller::{Budget, ClaimTemplate, Controller, Rollout};
pub use label_selector::LabelSelector;
pub use managed::Managed;
pub use meta::{Condition, Key, Labels, Meta, Resources, Table, Version};
pub use node::{Disk, HOSTNAME, Node, Reserve, Taint};
pub use pod::{
    Container, ContainerState, HostPort, Image, Owner, Pod, PodShape, PodTerm, Spread, Toleration,
};
pub use selector::{NodeTerm, Operator, Requirement, Selector};
pub use storage::{
    Claim, ClaimPhase, ClaimRef, Class, Driver, Export, Inspection, Mount, Size, StaleFolder, Volume,
    VolumePhase, paths_overlap,
};
pub use ties::{Content, HostMount, Tie};
pub use usage::{DiskSample, Reading, Usage, Used};

//! Drover's plain types and pure decisions. Nothing here does I/O or reads a clock.

pub mod activity;
pub mod admission;
pub mod archive;
pub mod cluster;
pub mod copies;
pub mod declared;
pub mod drain;
pub mod felis;
pub mod group;
mod headline;
pub mod host_bound;
pub mod kept;
pub mod lock;
pub mod migration;
pub mod names;
pub mod plan;
pub mod problem;
pub mod recovery;
pub mod stale;
pub mod step;
pub mod subject;
pub mod tidy;
pub mod units;
pub mod view;

#[cfg(test)]
mod fixtures;

pub use cluster::{Cluster, Key};
pub use headline::Headline;
pub use jiff::Timestamp;
pub use migration::{Migration, MoveRequest, Phase, Purpose};
pub use problem::{Problem, Reason};
pub use subject::{Kind, Subject};

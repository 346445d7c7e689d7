//! What the panel, the REST API and the command line show, derived from the cluster.

pub mod activity;
mod advice;
pub mod archive;
pub mod declared;
mod maintenance;
mod migration;
mod move_row;
mod node;
pub mod restore;
mod safety;
pub mod schedule;
pub mod session;
mod standby;
mod usage;
pub mod webhook;
mod workload;

pub use maintenance::{BlockedDrain, Discard, blocked_drains};
pub use migration::{Actions, MigrationView, Note, controls, migration, migrations, volume_in_use};
pub use move_row::{MoveRow, move_row, open_moves};
pub use node::{Approval, NextStep, NodeAdvice, NodeView, Role, node, nodes};
pub use safety::{Concern, Exposure, Safety, SafetyQuestion, safety};
pub use standby::{StandbyView, standby};
pub use usage::{DiskUsage, StrayFolder};
pub use workload::{
    ClaimView, MoveSummary, PodView, WorkloadState, WorkloadView, named_workload, workload, workloads,
    workloads_after,
};

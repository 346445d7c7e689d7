//! Drover's plain types and pure decisions. Nothing here does I/O or reads a clock.
//!
//! The modules are layers, and each imports only those before it: `facts`, `rules`, `effects`, `steps`, `felis`,
//! `platforms`, `operations`, `views`. `make lint` checks that.

#![warn(unreachable_pub)]

pub mod effects;
mod facts;
pub mod felis;
pub mod operations;
pub mod platforms;
mod rules;
mod steps;
mod views;

#[cfg(test)]
mod fixtures;

pub use facts::{
    cluster::{self, Cluster},
    headline::Headline,
    migration::{self, Migration, MoveRequest, OperationKind, Phase},
    names,
    objects::Key,
    problem::{self, Problem, Reason},
    subject::{self, Kind, Subject},
    units,
};
pub use jiff::Timestamp;
pub use rules::{
    admission, archive, copies, declared, failover, group, host_bound, kept, lock, mounts, notices, plan,
    recovery, repeat, rights, stale, standby, standby_plan, usage,
};
pub use views::activity;

/// What the panel, the REST API and the command line show.
pub mod view {
    pub use crate::views::*;
}

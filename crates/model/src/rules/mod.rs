//! What is allowed, and why not. A rule reads facts and changes nothing.

pub mod admission;
pub mod archive;
pub mod copies;
pub mod declared;
pub mod failover;
pub mod group;
pub mod host_bound;
pub mod kept;
pub mod lock;
pub mod mounts;
pub mod notices;
pub mod plan;
pub mod recovery;
pub mod repeat;
pub mod rights;
pub mod stale;
pub mod standby;
pub mod standby_plan;
pub mod usage;

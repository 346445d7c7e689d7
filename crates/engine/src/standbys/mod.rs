//! Standbys: asking for one, keeping it, hearing from it, and failing over to it.

mod commands;
mod driver;
mod failover;
mod reports;
mod requests;
mod resource;

pub(crate) use commands::{CONTROL_SOCKET, execute};
pub(crate) use driver::supervise;
pub(crate) use failover::fail_over;
pub use reports::look;
pub(crate) use reports::{listen, round_of};
pub use requests::{create, delete, plan};
pub(crate) use resource::{StandbyResource, definition};

//! Moves: asking for one, steering it, and carrying it out.

pub(crate) mod claims;
mod disks;
mod driver;
mod events;
mod folders;
mod hosts;
mod link;
mod movers;
mod passes;
mod perform;
mod preflight;
mod provisioner;
mod records;
mod requests;
mod resource;
mod survey;
mod writes;

pub(crate) use driver::supervise;
pub(crate) use preflight::as_forecast;
pub(crate) use resource::{MigrationResource, definition};
pub(crate) use survey::{Measurements, is_passing};
pub(crate) use writes::{affinity_to, parked, write};

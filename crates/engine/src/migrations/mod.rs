//! Moves: asking for one, steering it, and carrying it out.

pub(crate) mod claims;
mod disks;
mod driver;
mod events;
mod folders;
mod hosts;
mod link;
mod passes;
mod preflight;
mod provisioner;
mod records;
mod requests;
mod resource;
mod survey;

pub(crate) use driver::supervise;
pub(crate) use passes::Passes;
pub(crate) use preflight::as_forecast;
pub(crate) use resource::{MigrationResource, definition};
pub(crate) use survey::{Measurements, is_passing};

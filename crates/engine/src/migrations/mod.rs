//! Moves: asking for one, steering it, and carrying it out.

mod claims;
mod driver;
mod events;
mod folders;
mod link;
mod movers;
mod passes;
mod perform;
mod preflight;
mod records;
mod requests;
mod resource;
mod survey;
mod writes;

pub(crate) use driver::supervise;
pub(crate) use preflight::as_forecast;
pub(crate) use resource::{MigrationResource, definition};
pub(crate) use survey::{Measurements, is_passing};
pub(crate) use writes::write;

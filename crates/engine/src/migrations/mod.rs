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
mod requests;
mod resource;
mod survey;
mod writes;

pub(crate) use driver::supervise;
pub(crate) use resource::{MigrationResource, definition};
pub(crate) use survey::Measurements;
pub(crate) use writes::write;

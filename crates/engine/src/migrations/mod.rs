//! Moves: asking for one, steering it, and carrying it out.

pub(crate) mod claims;
mod disks;
mod driver;
mod events;
mod features;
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
pub(crate) mod unplanned;

pub(crate) use driver::supervise;
pub(crate) use events::latest_warning;
pub use events::notes;
pub(crate) use passes::Passes;
pub(crate) use preflight::as_forecast;
pub(crate) use provisioner::{configured_folders, create_twin, name_folder};
pub(crate) use records::{annotate_record, create_record};
pub use requests::{control, lock_holder, migrate, move_back, retry};
pub(crate) use requests::{create_migration, steer};
pub(crate) use resource::{MigrationResource, definition};
pub use survey::plan;
pub(crate) use survey::{Measurements, archive_refusal, check, is_passing};

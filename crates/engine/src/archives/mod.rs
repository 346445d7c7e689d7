//! Archives: the stores that hold them, the streams to and from those, and what a user can ask for.

mod catalog;
mod find;
mod multipart;
pub(crate) mod outage;
mod place;
mod presence;
mod records;
mod recover;
mod refusal;
mod requests;
mod resources;
mod restore;
mod s3;
mod schedules;
mod shelf;
mod stream;
mod transfer;

pub use catalog::Found;
pub use recover::{Recovered, Recovery};
pub(crate) use resources::{ArchiveResource, ScheduleResource, archive_definition, schedule_definition};
pub(crate) use schedules::{prune, take_due};
pub(crate) use stream::Stream;

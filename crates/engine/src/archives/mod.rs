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
mod store_client;
mod stream;
mod transfer;

pub(crate) use catalog::check_presence;
pub use catalog::{Found, delete_archive, forget_archive, list_store, locate_archive, verify_archive};
pub use find::preview_restore;
pub(crate) use records::{clear_archive, consult_store, write_receipt};
pub use recover::{Recovered, Recovery, dead_node_of, recover, recovery_plan};
pub(crate) use requests::try_store;
pub use requests::{control_archive, find_record, take};
pub(crate) use resources::{ArchiveResource, ScheduleResource, archive_definition, schedule_definition};
pub use restore::restore;
pub(crate) use schedules::{prune, take_due};
pub use schedules::{schedule, unschedule};
pub(crate) use stream::Stream;

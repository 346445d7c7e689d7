//! Archives: the stores that hold them, the streams to and from those, and what a user can ask for.

mod blocking;
mod browse;
mod catalog;
mod deletion;
mod find;
mod formats;
mod multipart;
pub(crate) mod outage;
mod part;
mod place;
pub(crate) mod policy;
mod presence;
mod records;
mod recover;
mod refusal;
mod rehearsal;
mod requests;
mod resources;
mod restic;
mod restore;
mod s3;
mod schedules;
mod scheduling;
mod store_checks;
mod store_client;
mod stores;
mod stream;
mod tars;
mod transfer;

pub use blocking::Chunks;
pub use browse::{ArchivedFile, FileDownload, FileKind, download, list_files};
pub(crate) use catalog::check_presence;
pub use catalog::{Found, list_store, locate_archive, verify_archive};
pub use deletion::{delete_archive, forget_archive};
pub use find::preview_restore;
pub(crate) use records::{clear_archive, consult_store, write_receipt};
pub use recover::{Recovered, Recovery, dead_node_of, recover, recovery_plan};
pub(crate) use rehearsal::rehearse;
pub(crate) use requests::try_store;
pub use requests::{control_archive, find_record, take};
pub(crate) use resources::{
    ArchiveResource, ScheduleResource, StoreResource, archive_definition, schedule_definition,
    store_definition,
};
pub use restore::restore;
pub(crate) use schedules::{prune, take_due};
pub use scheduling::{WhichSchedule, schedule, unschedule};
pub(crate) use store_checks::StoreChecks;
pub use stores::{add_store, change_store, choose_store, remove_store, set_pausing};
pub(crate) use stream::Stream;

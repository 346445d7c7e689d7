//! How full the nodes' disks are: what to measure next, and how a visit is recorded.

mod places;
mod record;
mod schedule;
mod trend;

pub(crate) use places::known_strays;
pub use places::{containers, roots, strays};
pub use record::{Found, STRAYS_KEPT, Walk, record};
pub use schedule::{Folder, Lane, Visit, due, is_stray_due, whole};
pub(crate) use trend::full_in_days;

#[cfg(test)]
pub(crate) mod tests;

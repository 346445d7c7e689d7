//! The kinds of [`Destination`](super::context::Destination).

mod provisioned;
mod store;

use jiff::Timestamp;

use crate::{Key, Migration};
pub(crate) use provisioned::ProvisionedFolder;
pub(crate) use store::IntoStore;

/// The order in which operations were asked for.
fn queue_position(record: &Migration) -> (Timestamp, Key) {
    (record.meta.creation_timestamp, record.meta.key())
}

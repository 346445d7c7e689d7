//! The kinds of [`Destination`](super::context::Destination).

mod hand_made;
mod node_volume;
mod provisioned;
mod store;

use jiff::Timestamp;

use crate::{Key, Migration};
pub(crate) use node_volume::NodeVolume;
pub(crate) use store::IntoStore;

/// The order in which operations were asked for.
fn queue_position(record: &Migration) -> (Timestamp, Key) {
    (record.meta.creation_timestamp, record.meta.key())
}

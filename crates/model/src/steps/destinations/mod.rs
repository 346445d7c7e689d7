//! The kinds of [`Destination`](super::context::Destination).

mod hand_made;
mod node_volume;
mod provisioned;
mod store;

use jiff::Timestamp;

use crate::{Key, Migration, migration::VolumeMove};
pub(crate) use node_volume::NodeVolume;
pub(crate) use store::IntoStore;

fn supply(volume: &VolumeMove) -> &'static dyn node_volume::Supply {
    if volume.is_static() { &hand_made::HandMadeVolume } else { &provisioned::Provisioned }
}

/// The order in which operations were asked for.
fn queue_position(record: &Migration) -> (Timestamp, Key) {
    (record.meta.creation_timestamp, record.meta.key())
}

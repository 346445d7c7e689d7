//! The kinds of [`Destination`](super::context::Destination).

mod hand_made;
mod node_volume;
mod provisioned;
mod standby;
mod store;

use jiff::Timestamp;

use super::context::Context;
use crate::{Key, Migration, migration::VolumeMove};
pub(crate) use node_volume::NodeVolume;
pub(crate) use store::IntoStore;

fn supply(cx: &Context, volume: &VolumeMove) -> &'static dyn node_volume::Supply {
    match (&cx.status.standby, volume.is_static()) {
        (Some(_), _) => &standby::StandbyVolume,
        (None, true) => &hand_made::HandMadeVolume,
        (None, false) => &provisioned::Provisioned,
    }
}

/// The order in which operations were asked for.
fn queue_position(record: &Migration) -> (Timestamp, Key) {
    (record.meta.creation_timestamp, record.meta.key())
}

//! Setting a volume aside as a kept copy.

use super::context::{Context, Flow, act};
use crate::{Key, cluster::Volume, copies, effects::Write, kept::Parking, migration::VolumeMove, names};

pub(crate) fn park(cx: &Context, volume: &VolumeMove, parked: &Volume, incomplete: bool) -> Flow {
    act(Write::Park(describe(cx, volume, parked, incomplete)))
}

pub(crate) fn describe(cx: &Context, volume: &VolumeMove, parked: &Volume, incomplete: bool) -> Parking {
    // When the data comes from elsewhere, the old volume is never measured.
    let last_known = || {
        let measured = cx.cluster.sizes.get(&parked.meta.name).map(|size| size.bytes);
        measured.or_else(|| parked.meta.annotation(names::SIZE_BYTES)?.parse().ok())
    };
    Parking {
        volume: parked.meta.version(),
        claim: Key::new(cx.namespace(), &volume.claim),
        migration: cx.migration.meta.name.clone(),
        bytes: if !cx.source.is_current() && !incomplete { last_known() } else { Some(volume.bytes) },
        incomplete,
        moment: copies::staged_moment(cx.migration, volume).filter(|_| incomplete).unwrap_or(cx.now),
        is_unwanted: false,
    }
}

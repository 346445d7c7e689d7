//! An archive in a store, as the source. The engine streams it to the receiver.

use std::ops::ControlFlow::Continue;

use crate::{
    Problem,
    archive::Receipt,
    effects::Usage,
    migration::{PassKind, VolumeMove},
    steps::context::{Context, Flow, Source},
};

pub(crate) struct FromStore<'a> {
    /// The archive that this attempt found.
    pub receipt: Option<&'a Receipt>,
}

impl Source for FromStore<'_> {
    fn is_current(&self) -> bool {
        false
    }

    fn has_sender(&self) -> bool {
        false
    }

    fn create_sender(&self, _: &Context, _: usize, _: &VolumeMove) -> Flow {
        Continue(())
    }

    fn usage(&self, _: &Context, _: usize, volume: &VolumeMove) -> Option<Usage> {
        let archived = self.receipt?.volume_for(&volume.claim)?;
        Some(Usage { allocated_bytes: archived.data_bytes, files: archived.files, ..Usage::default() })
    }

    /// A receipt proves that the volume really was empty.
    fn check_empty(&self, _: &Context, _: &VolumeMove) -> Flow<Option<Problem>> {
        Continue(None)
    }

    fn fill_passes(&self) -> &'static [PassKind] {
        &[PassKind::Unpack, PassKind::CheckFiles]
    }
}

//! The folder of a kept or a staged copy, as the source.

use crate::{
    Problem, Reason,
    migration::{DataCopy, PassKind, Task, VolumeMove},
    steps::{
        context::{Context, Flow, Source},
        movers,
    },
};

pub(crate) struct KeptFolder<'a> {
    /// The volume that the admin named.
    pub wanted: &'a str,
    /// The copy that this attempt found under that name.
    pub copy: Option<&'a DataCopy>,
}

impl Source for KeptFolder<'_> {
    fn is_current(&self) -> bool {
        false
    }

    fn create_sender(&self, cx: &Context, index: usize, volume: &VolumeMove) -> Flow {
        let found = volume.restored_volume.as_ref().and_then(|name| cx.cluster.volumes.named(name));
        match found.and_then(|found| cx.cluster.node_to_reach(found)).filter(|_| self.copy.is_some()) {
            Some(node) => movers::create(cx, index, Task::Send, node, found),
            None => cx.interfered("The copy was deleted".into()),
        }
    }

    fn check_empty(&self, cx: &Context, volume: &VolumeMove) -> Flow<Option<Problem>> {
        let copy = volume.restored_volume.as_deref().unwrap_or(self.wanted);
        let remedy = "Check that its disk is mounted, or choose another copy.";
        cx.fail(Problem::new(
            Reason::NoLocalVolume,
            format!("The folder of the copy {copy} is empty."),
            remedy,
        ))
    }

    fn activity(&self, _: &Context, _: PassKind) -> Option<String> {
        self.copy.map(|copy| format!("Filling the new volume from {}.", copy.title()))
    }
}

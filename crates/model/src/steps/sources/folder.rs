//! The claim's own volume, as the source.

use std::ops::ControlFlow::Continue;

use crate::{
    Phase, Problem,
    migration::{PassKind, Task, VolumeMove},
    plan,
    steps::{
        context::{Context, Flow, Source},
        movers,
    },
};

pub(crate) struct OwnFolder;

impl Source for OwnFolder {
    fn is_current(&self) -> bool {
        true
    }

    fn create_sender(&self, cx: &Context, index: usize, volume: &VolumeMove) -> Flow {
        movers::create(cx, index, Task::Send, cx.source_node(), cx.source_volume(volume))
    }

    fn check_empty(&self, cx: &Context, volume: &VolumeMove) -> Flow<Option<Problem>> {
        let is_running = cx.pods().any(|pod| pod.is_running());
        match plan::emptiness(cx.source_volume(volume), &volume.claim, is_running) {
            Ok(warning) => Continue(Some(warning)),
            Err(blocker) => cx.fail(blocker),
        }
    }

    fn activity(&self, cx: &Context, kind: PassKind) -> Option<String> {
        (cx.status.phase == Phase::Copying).then(|| match cx.status.down_since {
            Some(_) => format!("{}. The workload is down, since its pin has been changed.", kind.activity()),
            None => format!("{} while the workload runs.", kind.activity()),
        })
    }
}

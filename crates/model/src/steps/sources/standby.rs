//! A standby's last committed round, as the source. It is already in place, and has only to be sealed.

use std::ops::ControlFlow::Continue;

use crate::{
    Problem, Reason,
    migration::{Pass, PassKind, VolumeMove},
    steps::context::{Context, Flow, Source},
};

pub(crate) struct FromStandby;

impl Source for FromStandby {
    fn is_current(&self) -> bool {
        false
    }

    fn has_sender(&self) -> bool {
        false
    }

    fn create_sender(&self, _: &Context, _: usize, _: &VolumeMove) -> Flow {
        Continue(())
    }

    fn check_empty(&self, _: &Context, _: &VolumeMove) -> Flow<Option<Problem>> {
        Continue(None)
    }

    fn fill_passes(&self) -> &'static [PassKind] {
        &[PassKind::Final]
    }

    fn check_pass(&self, cx: &Context, pass: &Pass) -> Flow {
        if pass.moment.is_some() {
            return Continue(());
        }
        let remedy =
            format!("Choose another copy. `drover nodes recover {} --dry-run` lists them.", cx.source_node());
        cx.fail(Problem::new(Reason::NoMoment, "The standby has no whole round.", remedy))
    }
}

//! The commit: the one record that makes the target the true copy.

use super::{
    context::{Context, Flow},
    passes,
};
use crate::{
    Phase,
    migration::{Pass, Side},
};

/// Enters `Switching`. `last_pass` continues once the target is whole, verified and sealed, with a pass to add to the
/// record. `outage_step` names the part of the outage that ends here.
pub(crate) fn record_switch(
    cx: &Context,
    outage_step: &str,
    last_pass: impl FnOnce() -> Flow<Option<Pass>>,
) -> Flow {
    let new_claims = cx.workload.new_claims(cx)?;
    let pass = last_pass()?;
    cx.workload.prepare_switch(cx)?;
    cx.record(|status| {
        for (volume, manifest) in status.volumes.iter_mut().zip(new_claims) {
            volume.new_claim = Some(manifest);
        }
        status.true_copy = Side::Target;
        status.fenced = false;
        status.end_outage_step(outage_step, cx.now);
        pass.into_iter().for_each(|pass| passes::add(cx, status, pass));
        status.enter(Phase::Switching, cx.now, "Binding the claim to the new volume.");
    })
}

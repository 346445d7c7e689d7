//! Tracking writes: the choice before the senders are made, and the comparison after the switch.

use std::ops::ControlFlow::Continue;

use super::{
    context::{Context, Flow, wait},
    movers, passes,
};
use crate::{
    Problem, Reason,
    effects::PassState,
    migration::{PassKind, Side, Task, Tracking},
    plan,
};

/// Records the choice, which holds for the whole attempt once a sender exists.
pub(crate) fn choose(cx: &Context) -> Flow {
    let is_wanted = plan::tracks_writes(cx.cluster, cx.migration.operation(), cx.migration.spec.track_writes);
    if is_wanted
        && cx.status.tracking.is_none()
        && cx.status.standby.is_none()
        && movers::find(cx, Task::Send, 0).is_none()
    {
        cx.record(|status| status.tracking = Some(Tracking::On))?;
    }
    Continue(())
}

/// Has the senders read the kept copy, and records whether it equals what they delivered.
pub(crate) fn compare(cx: &Context) -> Flow {
    if cx.status.tracking != Some(Tracking::Comparing) {
        return Continue(());
    }
    if cx.status.true_copy == Side::Source {
        return cx.record(|status| status.tracking = Some(Tracking::On));
    }
    let losses: Option<Vec<_>> =
        cx.volumes().map(|(volume, _)| movers::alive(cx, volume, Task::Send).err()).collect();
    let differences = match losses.and_then(|of_all| of_all.into_iter().next()) {
        _ if cx.migration.meta.is_deleting() => Err("The record was deleted.".into()),
        _ if !cx.cluster.is_online(cx.source_node()) => Err(format!("{} went offline.", cx.source_node())),
        Some(problem) => Err(problem.message),
        None => match passes::start(cx, PassKind::Compare)? {
            PassState::Running(_) => wait()?,
            PassState::Done { warnings, .. } => Ok(warnings),
            PassState::Failed(problem) => Err(problem.message),
        },
    };
    let (verdict, warnings) = match differences {
        Ok(found) if found.is_empty() => (Tracking::Confirmed, found),
        Ok(found) => (Tracking::Differs, found),
        Err(cause) => {
            let message = format!("The kept copy could not be compared with what was delivered. {cause}");
            let remedy = "No retention discards it. Check the workload's data, and then discard it yourself.";
            (Tracking::Unconfirmed, vec![Problem::new(Reason::Untracked, message, remedy)])
        }
    };
    cx.record(|status| {
        status.tracking = Some(verdict);
        status.warnings.extend(warnings);
    })
}

//! Finishing: the last pass, which seals the receiver, and then the commit.

use std::ops::ControlFlow::Continue;

use super::{Action, Context, Flow, RoundState, Task, act, movers, passes, stop, vitals};
use crate::{
    Phase, Problem, Reason,
    cluster::Pod,
    migration::{PassKind, Side},
};

pub(super) fn next(cx: &Context) -> Flow {
    vitals::nodes(cx)?;
    vitals::storage(cx)?;
    stop::fence_holds(cx)?;
    if let Some(pod) = latecomers(cx).find(|pod| pod.is_running()) {
        cx.interfered(format!("The pod {} started in spite of the fence", pod.meta.name))?;
    }
    // A mover that has died is known here long before its peer gives up on it.
    if matches!(passes::start(cx, PassKind::Final)?, RoundState::Running(_)) {
        vitals::movers(cx, &[Task::Send])?;
        let mut unsealed =
            (0..cx.status.volumes.len()).filter(|volume| !movers::has_receiver_ended_well(cx, *volume));
        if let Some(problem) = unsealed.find_map(|volume| movers::alive(cx, volume, Task::Receive).err()) {
            cx.fail(problem)?;
        }
    }
    stop::release_writers(cx)?;
    let Some(new_claims) = &cx.observed.new_claims else { return act(Action::ReadClaims) };

    let pass = match passes::follow(cx, PassKind::Final)? {
        Ok((pass, true)) => pass,
        Ok((_, false)) => {
            let message = "The receiving mover did not confirm that it is sealed.";
            cx.fail(Problem::new(
                Reason::MoverFailed,
                message,
                "Check that --mover-image has this version, then retry.",
            ))?
        }
        Err(problem) => cx.fail(problem)?,
    };
    cx.record(|status| {
        passes::book(cx, status, pass);
        for (volume, manifest) in status.volumes.iter_mut().zip(new_claims) {
            volume.new_claim = Some(manifest.clone());
        }
        status.true_copy = Side::Target;
        status.fenced = false;
        status.end_outage_step("last pass", cx.now);
        status.enter(Phase::Switching, cx.now, "Binding the claim to the new volume.");
    })
}

/// Pods that were given a node after the fence went up. The kubelet does not start them.
fn latecomers<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a Pod> + use<'a> {
    let writers = cx.status.writers();
    cx.pods().filter(|pod| pod.node.is_some() && !writers.iter().any(|writer| writer.uid == pod.meta.uid))
}

/// A latecomer on the source would keep the old claim from going, and could never start.
pub(super) fn remove_latecomers(cx: &Context) -> Flow {
    match latecomers(cx).find(|pod| !pod.is_on(cx.target_node()) && !pod.meta.is_deleting()) {
        Some(pod) => act(Action::DeletePod(pod.meta.version())),
        None => Continue(()),
    }
}

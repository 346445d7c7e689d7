//! The seam between kinds of workload. The provided methods are for ordinary pods, which keep their claim's name.

use std::ops::ControlFlow::Continue;

use jiff::Timestamp;

use super::{Action, Context, Flow, act, start, switch};
use crate::{cluster::Pod, felis, migration::Accept};

pub(crate) trait Handling {
    /// Takes whatever lock the workload's platform has of its own.
    fn secure(&self, _: &Context) -> Flow {
        Continue(())
    }

    /// Runs before every step up to the switch.
    fn guard(&self, _: &Context) -> Flow {
        Continue(())
    }

    /// Whether this user of a claim is stopped and started, or else is a bystander.
    fn stops(&self, pod: &Pod) -> bool {
        !pod.runs_its_course()
    }

    fn await_bystanders(&self, _: &Context) -> Flow {
        Continue(())
    }

    /// Runs behind the fence, with a pod that has not begun to stop for as long as there is one.
    fn stop(&self, cx: &Context, running: Option<&Pod>) -> Flow {
        let passes_budget = cx.migration.spec.accept.contains(&Accept::DisruptionBudget);
        let stopping = if passes_budget { Action::DeletePod } else { Action::Evict };
        running.map_or(Continue(()), |pod| act(stopping(pod.meta.version())))
    }

    /// The manifests of the claims that the switch creates, by volume.
    fn new_claims(&self, cx: &Context) -> Flow<Vec<String>> {
        cx.observed.new_claims.clone().map_or_else(|| act(Action::ReadClaims), Continue)
    }

    /// The last that happens before the switch is recorded. It must be harmless if the move then turns back.
    fn make_way(&self, _: &Context) -> Flow {
        Continue(())
    }

    fn switch(&self, cx: &Context) -> Flow {
        switch::rebind(cx)
    }

    /// Undoes [`secure`](Self::secure) and [`stop`](Self::stop), once no fence stands.
    fn let_go(&self, _: &Context) -> Flow {
        Continue(())
    }

    /// How many Ready pods mean that the workload is back.
    fn expected_pods(&self, cx: &Context) -> usize {
        start::expected_count(cx)
    }

    fn hurry(&self, cx: &Context, node: &str, since: Option<Timestamp>) -> Flow {
        start::hurry(cx, node, since)
    }
}

struct Ordinary;

impl Handling for Ordinary {}

impl Context<'_> {
    pub(super) fn handling(&self) -> &'static dyn Handling {
        if self.status.felis.is_some() { &felis::steps::Felis } else { &Ordinary }
    }
}

/// Records which handling a new attempt's workload needs.
pub(super) fn choose(cx: &Context) -> Flow {
    felis::recognize(cx)
}

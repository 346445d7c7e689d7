//! A drain: empty a node of stateful workloads, one move at a time. A node annotation is its only stored state.

mod progress;

use jiff::Timestamp;

use crate::{
    Cluster, MoveRequest, Problem, Reason,
    cluster::{Labels, Node},
    effects::Write,
    names,
    plan::Plan,
};
pub use progress::{Drain, DrainItem, DrainState, Next, describe, given, mark, started_at};

#[derive(Debug, PartialEq)]
pub enum DrainStep {
    Write(Box<Write>),
    /// Make this request's plan with fresh measurements, and give it to [`next_move`].
    Plan(Box<MoveRequest>),
    Wait,
}

/// The next step of a node that is being drained.
pub fn decide(cluster: &Cluster, node: &Node, now: Timestamp) -> DrainStep {
    match describe(cluster, node, now).next() {
        // Uncordoning is the plain way to call a drain off.
        next if next == Next::Finished || !node.cordoned => {
            DrainStep::Write(Write::EndDrain(node.meta.version()).into())
        }
        Next::Move(item) => {
            DrainStep::Plan(Box::new(MoveRequest::new(&item.namespace, item.workload.clone(), None)))
        }
        Next::Evict(item) => match cluster.pods.get(&item.namespace, &item.workload.name) {
            Some(pod) => DrainStep::Write(Write::Evict(pod.meta.version()).into()),
            None => DrainStep::Wait,
        },
        _ => DrainStep::Wait,
    }
}

/// The move to create, with its record's annotations. `node` is as [`decide`] saw it.
pub fn next_move(
    cluster: &Cluster,
    node: &Node,
    plan: &Plan,
) -> Result<Option<(MoveRequest, Labels)>, Problem> {
    let is_unchanged = cluster.nodes.named(&node.meta.name).is_some_and(|now| mark(now) == mark(node));
    if !is_unchanged || plan.blockers.iter().any(|blocker| blocker.reason == Reason::DisruptionBudget) {
        return Ok(None);
    }
    // If even the best target is ruled out, the move fails before it changes anything, and its record says why.
    let target = plan.spread_target(&given(cluster, node))?.node.clone();
    let by = node.meta.annotation(names::REQUESTED_BY).unwrap_or_default();
    let annotations = [(names::REQUESTED_BY.into(), by.into()), (names::DRAIN.into(), mark(node))];
    Ok(Some((MoveRequest::new(&plan.namespace, plan.workload.clone(), Some(target)), annotations.into())))
}

#[cfg(test)]
mod tests;

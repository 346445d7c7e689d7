//! A drain empties a node of stateful workloads, one move at a time, and a return brings them home in the same way.
//! The node's annotations are their only stored state.

mod evictions;
mod history;
mod item;
mod moves;
mod order;
mod progress;

pub use evictions::LeftPod;
pub(crate) use evictions::{loss_of, tenants};
pub(crate) use history::switched_moves;
pub use item::{DrainItem, DrainState};
use jiff::Timestamp;
pub use order::{Direction, DrainOptions, Order, started_at};
pub use progress::{Drain, Next, describe, progress};

use crate::{
    Cluster, MoveRequest, Problem, Reason,
    cluster::{Labels, Node},
    effects::Write,
    names,
    plan::Plan,
};

#[derive(Debug, PartialEq)]
pub enum DrainStep {
    Write(Box<Write>),
    /// Make this request's plan with fresh measurements, and give it to [`next_move`].
    Plan(Box<MoveRequest>),
    Wait,
}

/// The next step of a node's drain or return.
pub fn decide(cluster: &Cluster, node: &Node, now: Timestamp) -> DrainStep {
    let Some(order) = Order::of(node) else { return DrainStep::Wait };
    if order.is_called_off(node) {
        return ending(node);
    }
    // What was refused has its next turn only when nothing else can go on.
    match step(cluster, node, &order, now) {
        DrainStep::Wait => {
            order.retrying(now).map_or(DrainStep::Wait, |order| step(cluster, node, &order, now))
        }
        step => step,
    }
}

fn step(cluster: &Cluster, node: &Node, order: &Order, now: Timestamp) -> DrainStep {
    match progress(cluster, node, order, now).next() {
        Next::Finished => ending(node),
        Next::Move(item) => DrainStep::Plan(Box::new(order.request(&item.namespace, &item.workload))),
        Next::Evict(item) => match cluster.pods.get(&item.namespace, &item.workload.name) {
            Some(pod) => DrainStep::Write(Write::Evict(pod.meta.version()).into()),
            None => DrainStep::Wait,
        },
        Next::Wait | Next::Stuck => DrainStep::Wait,
    }
}

fn ending(node: &Node) -> DrainStep {
    DrainStep::Write(Write::EndDrain(node.meta.version()).into())
}

/// The move to create, with its record's annotations. `node` is as [`decide`] saw it.
pub fn next_move(
    cluster: &Cluster,
    node: &Node,
    plan: &Plan,
) -> Result<Option<(MoveRequest, Labels)>, Problem> {
    let present = cluster.nodes.named(&node.meta.name).and_then(Order::of);
    let is_unchanged = |order: &Order| present.is_some_and(|present| present.mark == order.mark);
    let Some(order) = Order::of(node).filter(is_unchanged) else { return Ok(None) };
    if let Some(budget) = plan.blockers.iter().find(|blocker| blocker.reason == Reason::DisruptionBudget) {
        return Err(budget.clone());
    }
    // If even the best target is ruled out, the move fails before it changes anything, and its record says why.
    let target = moves::target_in(plan, &order, &moves::given(cluster, &order))?.node.clone();
    let request = MoveRequest { target_node: Some(target), ..order.request(&plan.namespace, &plan.workload) };
    let annotations =
        [(names::REQUESTED_BY.into(), order.by), (order.direction.annotation().into(), order.mark)];
    Ok(Some((request, annotations.into())))
}

#[cfg(test)]
mod tests;

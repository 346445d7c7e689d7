//! Retiring a node: drain it, name what is still on its disk, and remove it. Only the drain is stored.

mod leftovers;
mod obstacles;

use std::collections::BTreeMap;

use jiff::Timestamp;
pub use leftovers::{Leftover, LeftoverKind};
use serde::{Deserialize, Serialize};

use super::drain::{self, Direction, Drain, DrainOptions, Next, Order};
use crate::{Cluster, Problem, Reason, cluster::Node};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Retirement {
    pub node: String,
    pub uid: String,
    pub stage: RetirementStage,
    /// What has to move or be evicted first.
    pub drain: Drain,
    /// What rules out the removal. No confirmation passes these.
    pub obstacles: Vec<Problem>,
    /// What goes out of reach with the node. Nothing of its disk is erased.
    pub leftovers: Vec<Leftover>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum RetirementStage {
    /// It has obstacles.
    Blocked,
    /// Its drain has work to do.
    Drain,
    /// A leftover would be lost, and has not been given up.
    Confirm,
    Ready,
    Removed,
}

/// What only a look at the nodes can tell.
#[derive(Clone, Debug, Default)]
pub struct Looks {
    /// For each kept copy that was checked: why it must stay, unless a better one has just been seen.
    pub copies: BTreeMap<String, Option<Problem>>,
    /// Why the node's storage roots could not be listed just now.
    pub unseen: Option<String>,
}

/// The drain that a retirement needs. It always evicts.
pub fn order(node: &Node, options: &DrainOptions) -> Order {
    let asked = Order::asked(node, Direction::Away, &DrainOptions { evict: false, ..options.clone() });
    Order::asked(node, Direction::Away, &DrainOptions { evict: true, ..asked.options })
}

/// `given_up` are the ids of the leftovers whose loss an admin has confirmed.
pub fn assess(
    cluster: &Cluster,
    node: &Node,
    order: &Order,
    looks: &Looks,
    given_up: &[String],
    now: Timestamp,
) -> Retirement {
    let drain = drain::progress(cluster, node, order, now);
    let can_drain = node.ready && !matches!(drain.next(), Next::Finished | Next::Stuck);
    let mut obstacles = Vec::from_iter(obstacles::of_role(node));
    if !can_drain {
        obstacles.extend(obstacles::of_data(cluster, node, &drain));
    }
    let mut leftovers = leftovers::all(cluster, node, &drain, looks, now);
    leftovers.iter_mut().for_each(|it| it.given_up = it.loss.is_some() && given_up.contains(&it.id));
    let stage = if !obstacles.is_empty() {
        RetirementStage::Blocked
    } else if can_drain {
        RetirementStage::Drain
    } else if leftovers.iter().any(Leftover::needs_confirming) {
        RetirementStage::Confirm
    } else {
        RetirementStage::Ready
    };
    Retirement {
        node: node.meta.name.clone(),
        uid: node.meta.uid.clone(),
        stage,
        drain,
        obstacles,
        leftovers,
    }
}

impl Retirement {
    /// Why it cannot go on without an admin.
    pub fn refusal(&self) -> Option<Problem> {
        let node = &self.node;
        if let Some(obstacle) = self.obstacles.first() {
            let message = format!("{node} is not removed. {}", obstacle.message);
            return Some(Problem { message, ..obstacle.clone() });
        }
        (self.stage == RetirementStage::Confirm).then(|| {
            let open = self.leftovers.iter().filter(|it| it.needs_confirming());
            let ids = Vec::from_iter(open.map(|it| it.id.as_str())).join(", ");
            Problem::new(
                Reason::LastCopy,
                format!("{node} is not removed, because what it holds may exist nowhere else: {ids}."),
                format!("Save what you need, or give up each by name, as in `drover nodes retire {node} --give-up ID`."),
            )
        })
    }
}

#[cfg(test)]
mod tests;

//! The drains that need an admin, and the fate of each copy in a bulk discard.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cluster, Problem, Reason, copies,
    kept::KeptCopy,
    operations::drain::{self, Direction, DrainItem, Order},
};

/// A drain or a return that cannot finish without an admin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct BlockedDrain {
    pub node: String,
    pub direction: Direction,
    /// How it stands, as a sentence.
    pub headline: String,
    /// What holds it up. There is at least one item, and each has a problem.
    pub items: Vec<DrainItem>,
}

/// Only the workloads of the namespaces that the reader `sees` count.
pub fn blocked_drains(cluster: &Cluster, sees: impl Fn(&str) -> bool, now: Timestamp) -> Vec<BlockedDrain> {
    let blocked = cluster.nodes.all().filter_map(|node| {
        let order = Order::of(node).filter(|order| !order.is_called_off(node))?;
        let mut items = drain::progress(cluster, node, &order, now).remaining;
        items.retain(|item| item.needs_admin && sees(&item.namespace));
        let (first, more) = items.split_first()?;
        let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        let (noun, name) = (order.direction.noun(), &order.node);
        let headline =
            format!("The {noun} of {name} is blocked by {} in {}{more}.", first.workload, first.namespace);
        Some(BlockedDrain { node: order.node, direction: order.direction, headline, items })
    });
    blocked.collect()
}

/// What became of one copy in a bulk discard, or what would.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Discard {
    pub volume: String,
    /// It is absent if a volume that was named is not one of the chosen copies.
    pub copy: Option<KeptCopy>,
    /// Why the copy stays. Without one it is marked for deletion, or would be if a better copy is then seen.
    pub refusal: Option<Problem>,
}

impl Discard {
    /// Notes what is known to keep the copy, with no look at any node.
    pub fn foresee(&mut self, cluster: &Cluster, deleter: copies::Deleter, now: Timestamp) {
        if let (Some(copy), None) = (&self.copy, &self.refusal) {
            let last = || copies::standing_objection(cluster, &copy.claim, &copy.volume, deleter, now);
            self.refusal = copy.in_use.clone().or_else(last);
        }
    }

    pub fn unknown(volume: &str) -> Self {
        let message = format!("There is no kept copy named {volume:?} among those that were chosen.");
        let problem = Problem::new(Reason::NotFound, message, "List them with `drover copies list -A`.");
        Self { volume: volume.into(), copy: None, refusal: Some(problem) }
    }
}

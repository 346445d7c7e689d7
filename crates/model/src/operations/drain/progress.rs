//! How a node's drain or return stands, worked out from the cluster.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    evictions::{self, LeftPod},
    history,
    item::{DrainItem, DrainState},
    moves,
    order::{Direction, DrainOptions, Order},
};
use crate::{Cluster, Key, Migration, Reason, cluster::Node, group, host_bound, units};

/// A wait for a disruption budget that lasts longer than this is unlikely to end by itself.
const PATIENCE_SECONDS: f64 = 300.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    pub node: String,
    #[serde(default)]
    pub direction: Direction,
    #[serde(default)]
    pub options: DrainOptions,
    /// The time is absent if it has not been started, or has ended.
    pub started_at: Option<Timestamp>,
    /// The workloads that have yet to move, in the order in which they do.
    pub remaining: Vec<DrainItem>,
    /// The sum of their known sizes.
    #[serde(default)]
    pub used_bytes: u64,
    /// The pods that `evict` does not touch. They do not keep the drain from finishing.
    #[serde(default)]
    pub left: Vec<LeftPod>,
    /// The moves of this node's drains and returns that run now.
    pub moving: Vec<Key>,
    /// It has been started, and something in it needs an admin.
    #[serde(default)]
    pub needs_admin: bool,
}

#[derive(Debug, PartialEq)]
pub enum Next<'a> {
    Move(&'a DrainItem),
    Evict(&'a DrainItem),
    Wait,
    /// Nothing more can move without an admin.
    Stuck,
    Finished,
}

/// The node's running drain, or else what one with no options would do.
pub fn describe(cluster: &Cluster, node: &Node, now: Timestamp) -> Drain {
    progress(cluster, node, &Order::asked(node, Direction::Away, &DrainOptions::default()), now)
}

pub fn progress(cluster: &Cluster, node: &Node, order: &Order, now: Timestamp) -> Drain {
    let name = node.meta.name.as_str();
    let (remaining, left) = match order.direction {
        Direction::Away => leaving(cluster, node, order, now),
        Direction::Home => {
            let mut away = group::all(cluster);
            away.retain(|group| history::was_taken_from(cluster, group, name));
            (moves::items(cluster, order, &away, now), Vec::new())
        }
    };
    // The last move of an earlier order may yet change what this one has to do.
    let is_moving = |m: &&Migration| {
        let is_ours = [Direction::Away, Direction::Home].iter().any(|it| it.node_of(m) == Some(name));
        is_ours && m.is_active() && !moves::is_paused(m)
    };
    let mut drain = Drain {
        node: name.into(),
        direction: order.direction,
        options: order.options.clone(),
        started_at: order.started_at,
        used_bytes: remaining.iter().filter_map(|item| item.used_bytes).sum(),
        remaining,
        left,
        moving: cluster.migrations.all().filter(is_moving).map(|migration| migration.meta.key()).collect(),
        needs_admin: false,
    };
    if drain.first(DrainState::Moving).is_none() && has_stood_still(cluster, order, now) {
        for item in &mut drain.remaining {
            item.needs_admin |= item.problem.as_ref().is_some_and(|it| it.reason == Reason::DisruptionBudget);
        }
    }
    drain.needs_admin = order.started_at.is_some() && drain.remaining.iter().any(|item| item.needs_admin);
    drain
}

fn leaving(cluster: &Cluster, node: &Node, order: &Order, now: Timestamp) -> (Vec<DrainItem>, Vec<LeftPod>) {
    let name = node.meta.name.as_str();
    let mut here = group::all(cluster);
    here.retain(|group| group.node(cluster) == Some(name));
    let bound = Vec::from_iter(host_bound::all(cluster).filter(|bound| bound.node == name));
    let with_data = here.iter().flat_map(|it| &it.pods).chain(bound.iter().flat_map(|it| &it.pods));
    let listed = BTreeSet::from_iter(with_data.map(|pod| pod.meta.key()));
    let (evictions, left) = evictions::sort_out(cluster, node, order, &listed, now);

    let mut remaining = moves::items(cluster, order, &here, now);
    remaining.extend(evictions);
    remaining.extend(bound.into_iter().map(|bound| DrainItem {
        host_folders: bound.folders.into_iter().map(Into::into).collect(),
        ..DrainItem::queued(bound.namespace, bound.workload, name).blocked(bound.problem)
    }));
    (remaining, left)
}

fn has_stood_still(cluster: &Cluster, order: &Order, now: Timestamp) -> bool {
    let own = cluster.migrations.all().filter(|migration| order.has_started(migration));
    let latest = own.filter_map(|migration| migration.status.phase_began()).chain(order.started_at).max();
    latest.is_some_and(|at| units::seconds_between(at, now) > PATIENCE_SECONDS)
}

impl Drain {
    pub fn next(&self) -> Next<'_> {
        // Stateless pods stop side by side, as far as their budgets allow.
        let takes_turn = |item: &DrainItem| item.state == DrainState::Moving && !item.stateless;
        if !self.moving.is_empty() || self.remaining.iter().any(takes_turn) {
            Next::Wait
        } else if let Some(item) = self.first(DrainState::Queued) {
            if item.evict { Next::Evict(item) } else { Next::Move(item) }
        } else if self.first(DrainState::Moving).or(self.first(DrainState::Waiting)).is_some() {
            Next::Wait
        } else if self.remaining.is_empty() {
            Next::Finished
        } else {
            Next::Stuck
        }
    }

    /// How many of the workloads that can move have no size yet.
    pub fn unmeasured(&self) -> usize {
        self.remaining.iter().filter(|item| item.target.is_some() && item.used_bytes.is_none()).count()
    }

    fn first(&self, state: DrainState) -> Option<&DrainItem> {
        self.remaining.iter().find(|item| item.state == state)
    }
}

//! The record of who did what.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Key, Migration,
    migration::Control,
    operations::{
        drain::{Direction, Order},
        retire::Retirement,
    },
    units,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Entry {
    pub at: Timestamp,
    pub who: String,
    /// What was done, as one sentence.
    pub what: String,
    /// The namespace is empty if the entry concerns a node or the whole cluster.
    pub namespace: String,
}

pub fn started(migration: &Migration) -> String {
    let accepted = Vec::from_iter(migration.spec.accept.iter().map(|it| it.word()));
    let accepted =
        if accepted.is_empty() { String::new() } else { format!(", accepting {}", accepted.join(" and ")) };
    format!("Started {}{accepted}.", the_move(migration))
}

pub fn controlled(migration: &Migration, control: Control) -> String {
    let asked = match control {
        Control::Retry => "retry",
        Control::Cancel => "cancel",
        Control::Cutover => "cut over",
    };
    format!("Asked to {asked} {}.", the_move(migration))
}

pub fn drain_started(order: &Order) -> String {
    let Order { node, options, .. } = order;
    let terms = [
        options.target_node.as_ref().map(|target| format!(" to {target}")),
        Some(options.storage.in_words()),
        options.bytes_per_second.map(|rate| format!(", at {} a second", units::bytes(rate))),
        options
            .keep_source_seconds
            .map(|seconds| format!(", keeping sources for {}", units::period(seconds))),
        options.evict.then(|| ", evicting stateless pods".into()),
    ];
    let terms = String::from_iter(terms.into_iter().flatten());
    match order.direction {
        Direction::Away => format!("Started to drain {node}{terms}."),
        Direction::Home => format!("Uncordoned {node}, and started to bring its workloads home{terms}."),
    }
}

pub fn moved(order: &Order, migration: &Migration) -> String {
    format!("Started {}, for the {} of {}.", the_move(migration), order.direction.noun(), order.node)
}

pub fn evicted(order: &Order, pod: &Key) -> String {
    format!("Evicted pod/{} in {}, for the drain of {}.", pod.name, pod.namespace, order.node)
}

pub fn drain_ended(order: &Order, is_called_off: bool) -> String {
    let end = match order.direction {
        _ if !is_called_off => "has finished",
        Direction::Away => "has ended, because the node was uncordoned",
        Direction::Home => "has ended, because the node was cordoned",
    };
    format!("The {} of {} {end}.", order.direction.noun(), order.node)
}

pub fn retired(retirement: &Retirement) -> String {
    let lost = Vec::from_iter(retirement.leftovers.iter().filter(|it| it.given_up).map(|it| it.id.as_str()));
    let lost = if lost.is_empty() { String::new() } else { format!(", giving up {}", lost.join(", ")) };
    format!("Retired {}{lost}.", retirement.node)
}

fn the_move(migration: &Migration) -> String {
    let Migration { meta, spec, .. } = migration;
    let to = spec
        .archive_to
        .as_ref()
        .filter(|_| migration.is_archive())
        .map_or(spec.target_node.as_str(), |store| store.label());
    let (noun, storage) = (migration.operation().noun(), spec.storage.in_words());
    format!("the {noun} of {} in {} to {to}{storage}", spec.workload, meta.namespace)
}

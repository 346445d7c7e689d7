//! The record of who did what.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Migration, migration::Control};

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

fn the_move(migration: &Migration) -> String {
    let Migration { meta, spec, .. } = migration;
    let to = spec
        .archive_to
        .as_ref()
        .filter(|_| migration.is_archive())
        .map_or(&spec.target_node, |store| &store.url);
    format!("the {} of {} in {} to {to}", migration.operation().noun(), spec.workload, meta.namespace)
}

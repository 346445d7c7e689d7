//! Search, filter, order and paging, as a page asks for them.

use std::cmp::Reverse;

use drover_model::activity::Entry;
use drover_model::kept::KeptCopy;
use drover_model::view::{Approval, NodeView, WorkloadState, WorkloadView};
use drover_model::{Migration, Phase};

use crate::data::{ListOptions, Listing, NodeRow, Paging};
use crate::widgets::requested_bytes;

const PAGE_SIZE: usize = 50;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank<'a> {
    Number(Option<i64>),
    Text(&'a str),
}

pub(super) trait Listed {
    /// The texts in which a search looks.
    fn texts(&self) -> Vec<&str>;
    fn rank(&self, column: &str) -> Rank<'_>;
    fn passes(&self, _filter: &str) -> bool {
        true
    }
}

/// Filters, sorts and pages `items`. They keep their order unless the options name one. `row` is called only
/// for the items on the page.
pub(super) fn list<'a, T: Listed + 'a, Row>(
    ListOptions { search, filter, order, page }: &ListOptions,
    items: impl Iterator<Item = &'a T>,
    row: impl Fn(&T) -> Row,
) -> Listing<Row> {
    let mut items: Vec<_> = items.collect();
    let total = items.len();
    items.retain(|item| item.passes(filter));
    for word in search.to_lowercase().split_whitespace() {
        items.retain(|item| item.texts().iter().any(|text| text.to_lowercase().contains(word)));
    }
    match order.strip_prefix('-') {
        Some(column) => items.sort_by_cached_key(|item| Reverse(T::rank(item, column))),
        None => items.sort_by_cached_key(|item| T::rank(item, order)),
    }
    let pages = items.len().div_ceil(PAGE_SIZE).max(1);
    let page = (*page).clamp(1, pages);
    let rows = items.iter().skip((page - 1) * PAGE_SIZE).take(PAGE_SIZE).map(|item| row(item)).collect();
    Listing { rows, paging: Paging { page, pages, matching: items.len(), total } }
}

fn number<'a>(value: impl Into<Option<u64>>) -> Rank<'a> {
    Rank::Number(value.into().map(|value| value as i64))
}

/// A borrowed [`NodeRow`], so that only the nodes on the current page are cloned.
pub(super) struct Counted<'a> {
    pub node: &'a NodeView,
    pub workloads: usize,
}

impl Counted<'_> {
    pub(super) fn row(&self) -> NodeRow {
        let mut node = self.node.clone();
        // Only the node's own page shows these.
        if let Some(usage) = &mut node.usage {
            (usage.trend, usage.strays) = Default::default();
        }
        NodeRow { node, workloads: self.workloads }
    }
}

impl Listed for Counted<'_> {
    fn texts(&self) -> Vec<&str> {
        let node = &self.node;
        [&node.name, &node.version, &node.architecture]
            .into_iter()
            .chain(&node.addresses)
            .map(String::as_str)
            .collect()
    }

    fn rank(&self, column: &str) -> Rank<'_> {
        match column {
            "name" => Rank::Text(&self.node.name),
            "version" => Rank::Text(&self.node.version),
            "free" => number(self.node.disk.map(|disk| disk.free_bytes)),
            "workloads" => number(self.workloads as u64),
            _ => number(None),
        }
    }

    fn passes(&self, filter: &str) -> bool {
        match filter {
            "waiting" => self.node.approval <= Approval::Revoked,
            "cordoned" => self.node.cordoned,
            "offline" => !self.node.ready,
            _ => true,
        }
    }
}

impl Listed for WorkloadView {
    fn texts(&self) -> Vec<&str> {
        let claims = self.claims.iter().map(|claim| claim.name.as_str());
        [&self.workload.name, self.workload.kind.word(), &self.namespace, &self.node]
            .into_iter()
            .chain(claims)
            .collect()
    }

    fn rank(&self, column: &str) -> Rank<'_> {
        match column {
            "name" => Rank::Text(&self.workload.name),
            "node" => Rank::Text(&self.node),
            "archived" => Rank::Number(self.archive.as_ref().map(|archive| archive.taken_at.as_second())),
            "size" => number(self.used_bytes.unwrap_or_else(|| requested_bytes(self))),
            _ => number(None),
        }
    }

    fn passes(&self, filter: &str) -> bool {
        let phase = self.migration.as_ref().map(|current| current.phase);
        match filter {
            "running" => self.state == WorkloadState::Running,
            "stopped" => self.state == WorkloadState::Stopped,
            "moving" => phase.is_some_and(|phase| !phase.is_final()),
            "trouble" => {
                matches!(self.state, WorkloadState::Crashing | WorkloadState::Stranded)
                    || phase == Some(Phase::Failed)
            }
            _ => true,
        }
    }
}

impl Listed for Migration {
    fn texts(&self) -> Vec<&str> {
        vec![
            &self.meta.name,
            &self.meta.namespace,
            &self.spec.workload.name,
            &self.spec.target_node,
            &self.status.source_node,
        ]
    }

    fn rank(&self, column: &str) -> Rank<'_> {
        match column {
            "name" => Rank::Text(&self.spec.workload.name),
            "size" => number(self.status.bytes_copied()),
            "outage" => number(self.status.downtime_seconds.map(|seconds| (seconds * 1000.0) as u64)),
            "started" => Rank::Number(Some(self.meta.creation_timestamp.as_second())),
            _ => Rank::Number(Some(-self.meta.creation_timestamp.as_second())),
        }
    }

    fn passes(&self, filter: &str) -> bool {
        match filter {
            "running" => self.is_active(),
            "succeeded" => self.status.phase == Phase::Succeeded,
            "failed" => self.status.phase == Phase::Failed,
            "cancelled" => self.status.phase == Phase::Cancelled,
            _ => true,
        }
    }
}

impl Listed for KeptCopy {
    fn texts(&self) -> Vec<&str> {
        vec![&self.claim.name, &self.claim.namespace, &self.node, &self.volume]
    }

    fn rank(&self, column: &str) -> Rank<'_> {
        match column {
            "name" => Rank::Text(&self.claim.name),
            "node" => Rank::Text(&self.node),
            "size" => number(self.used_bytes),
            "kept" => Rank::Number(self.kept_at.map(|time| time.as_second())),
            _ => number(None),
        }
    }
}

impl Listed for Entry {
    fn texts(&self) -> Vec<&str> {
        vec![&self.who, &self.what]
    }

    fn rank(&self, column: &str) -> Rank<'_> {
        match column {
            "who" => Rank::Text(&self.who),
            "when" => Rank::Number(Some(self.at.as_millisecond())),
            _ => number(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::address::Address;

    fn seconds(query: &str) -> (Vec<i64>, usize, usize) {
        let entry = |second| Entry {
            at: Timestamp::from_second(second).unwrap(),
            who: if second % 2 == 0 { "Even" } else { "Odd" }.into(),
            what: format!("did #{second}."),
            namespace: String::new(),
        };
        let entries: Vec<_> = (0..120).map(entry).collect();
        let listing =
            list(&ListOptions::of(&Address::parse(query)), entries.iter(), |entry| entry.at.as_second());
        (listing.rows, listing.paging.page, listing.paging.matching)
    }

    #[test]
    fn every_word_must_match_in_any_case() {
        assert_eq!(seconds("?q=oDD+%2311"), (vec![11, 111, 113, 115, 117, 119], 1, 6));
    }

    #[test]
    fn a_page_beyond_the_end_is_the_last_one() {
        assert_eq!(seconds("?sort=-when&page=99"), ((0..20).rev().collect(), 3, 120));
        assert_eq!(seconds("?page=0&sort=nonsense").0, (0..50).collect::<Vec<_>>());
    }
}

//! Which archive is a workload's newest.
//!
//! A restore that names no archive never falls back to an older one by itself, since that would lose more than was
//! asked for.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::{Receipt, Store, good, receipt_of, restored};
use crate::{
    Cluster, Migration, Problem, Reason, Subject,
    group::{self, Group},
    names,
};

/// The start of the id that stands for a snapshot which cannot be read, and so may be any workload's newest.
pub const UNREADABLE: &str = "unreadable-snapshot-";

pub struct Question<'a> {
    pub cluster: &'a Cluster,
    pub namespace: &'a str,
    pub workload: &'a Subject,
    pub store: &'a Store,
    /// The ids that have a receipt in the store, each with the receipt or with what is wrong with it.
    pub listed: &'a [(String, Result<Receipt, Problem>)],
    /// The records that have stored an archive there.
    pub records: &'a [Migration],
}

#[derive(Debug)]
pub struct Choice {
    /// The store may lack it, if only a record knows of it.
    pub id: String,
    /// Names the next archive, for when this one proves unusable.
    pub way_out: Option<String>,
}

/// Whether an archive is the workload's. The claims decide, or the name if the workload does not exist.
pub fn is_of(cluster: &Cluster, namespace: &str, workload: &Subject, receipt: &Receipt) -> bool {
    match group::resolve(cluster, namespace, workload) {
        Ok(group) => receipt.is_of(&group),
        Err(_) => receipt.is_named_by(workload),
    }
}

/// Sorts the newest archive last. `last_restore` is an archive that the workload went back to, and the time of that.
/// The archives that the restore passed over then count as older than all others.
fn recency(receipt: &Receipt, last_restore: Option<(&Receipt, Timestamp)>) -> (bool, Timestamp) {
    let is_current = last_restore.is_none_or(|(from, at)| receipt.id == from.id || receipt.taken_at > at);
    (is_current, receipt.taken_at)
}

/// The good archive that is nearest to the data which the workload has now, with the record that took it.
pub(crate) fn newest<'a>(records: &[&'a Migration], group: &Group) -> Option<(&'a Migration, &'a Receipt)> {
    let restores =
        records.iter().filter_map(|record| Some((restored(record)?, record.status.timeline.first()?.at)));
    let last_restore = restores.filter(|(receipt, _)| receipt.is_of(group)).max_by_key(|(_, at)| *at);
    let own =
        records.iter().filter_map(|record| Some((*record, good(record).filter(|it| it.belongs_to(group))?)));
    own.max_by_key(|(_, receipt)| recency(receipt, last_restore))
}

impl Question<'_> {
    pub fn newest(&self) -> Result<Choice, Problem> {
        let candidates = self.candidates();
        let Some((newest, older)) = candidates.split_first() else {
            return Err(self.unreadable_after(None).cloned().unwrap_or_else(|| self.none_found()));
        };
        let mut usable = candidates.iter().filter(|it| self.is_listed(it) && self.damage(it).is_none());
        if let Some(problem) = self.unreadable_after(Some(newest)) {
            let remedy = usable.next().map_or("Put its receipt back.".into(), |next| way_out(next));
            return Err(Problem { remedy, ..problem.clone() });
        }
        self.check_cluster(newest, older)?;
        let way_out =
            usable.find(|it| it.id != newest.id && !self.are_rivals(newest, it)).map(|it| way_out(it));
        // The only one is tried all the same, since it may have been mended.
        if let Some((damage, way_out)) = self.damage(newest).zip(way_out.as_ref()) {
            let message = format!("The newest archive, {}, is known to be damaged. {damage}", newest.id);
            let verify = format!("drover archive verify {} -n {}", newest.id, self.namespace);
            let remedy = format!("{way_out} If you have mended the newest, run `{verify}` first.");
            return Err(Problem::new(Reason::DamagedArchive, message, remedy));
        }
        if let Some(old) = older.iter().find(|old| self.is_listed(old) && newest.has_shrunk_since(old)) {
            let message = format!(
                "The newest archive, {}, is empty or far smaller than the older {}.",
                newest.id, old.id
            );
            return Err(Problem::new(Reason::Invalid, message, "Name the one that you mean with --archive."));
        }
        Ok(Choice { id: newest.id.clone(), way_out })
    }

    fn sound(&self) -> impl Iterator<Item = &Receipt> {
        self.listed.iter().filter_map(|(_, receipt)| receipt.as_ref().ok())
    }

    /// The workload's archives, newest first. Those that the store has lost are among them.
    fn candidates(&self) -> Vec<&Receipt> {
        let lost = self.records.iter().filter_map(receipt_of).filter(|it| !self.is_listed(it));
        let mut all = Vec::from_iter(self.sound().chain(lost));
        all.retain(|receipt| is_of(self.cluster, self.namespace, self.workload, receipt));
        all.sort_by_key(|receipt| Reverse(recency(receipt, None)));
        all
    }

    fn is_listed(&self, receipt: &Receipt) -> bool {
        self.sound().any(|listed| listed.id == receipt.id)
    }

    fn record_of(&self, receipt: &Receipt) -> Option<&Migration> {
        self.records.iter().find(|record| receipt_of(record).is_some_and(|it| it.id == receipt.id))
    }

    fn damage(&self, receipt: &Receipt) -> Option<&str> {
        self.record_of(receipt)?.meta.annotation(names::DAMAGE)
    }

    /// An id begins with the workload's name and the time.
    fn unreadable_after(&self, newest: Option<&Receipt>) -> Option<&Problem> {
        let is_later = |id: &String| {
            let mut names = newest.iter().map(|it| &it.workload.name).chain([&self.workload.name]);
            let is_its = names.any(|name| id.starts_with(&format!("{name}-2")));
            id.starts_with(UNREADABLE) || is_its && newest.is_none_or(|it| *id > it.id)
        };
        self.listed.iter().rev().find_map(|(id, receipt)| receipt.as_ref().err().filter(|_| is_later(id)))
    }

    fn none_found(&self) -> Problem {
        let (url, workload) = (self.store.label(), self.workload);
        let remedy = format!(
            "See what it has with `drover archive list -n {} {}`.",
            self.namespace,
            self.store.flags()
        );
        match self.sound().max_by_key(|receipt| receipt.taken_at).map(|other| other.foreign_to(workload)) {
            Some(Problem { reason, message, .. }) => {
                Problem::new(reason, format!("{url} has no archive of {workload}. {message}"), remedy)
            }
            None => {
                let message = format!(
                    "{url} has no archive of {workload} with a receipt in the namespace {}.",
                    self.namespace
                );
                Problem::new(Reason::NotFound, message, remedy)
            }
        }
    }

    fn is_own(&self, receipt: &Receipt) -> bool {
        self.record_of(receipt)
            .is_some_and(|record| record.meta.annotation(names::IMPORTED_RECEIPT).is_none())
            || receipt.cluster_id.is_some() && receipt.cluster_id == self.cluster.id
    }

    /// Whether two clusters took them. Where a receipt has no id, only its cluster's name can tell.
    fn are_rivals(&self, a: &Receipt, b: &Receipt) -> bool {
        match (a.cluster_id.as_ref().zip(b.cluster_id.as_ref()), self.is_own(a), self.is_own(b)) {
            (Some((a, b)), ..) => a != b,
            (None, own_a, own_b) if own_a == own_b => false,
            (None, ..) => {
                a.cluster != b.cluster || [a, b].iter().any(|it| it.stranger_in(self.cluster).is_some())
            }
        }
    }

    /// Another cluster's archive is taken unasked only where this cluster may be that one's successor.
    fn check_cluster(&self, newest: &Receipt, older: &[&Receipt]) -> Result<(), Problem> {
        if self.is_own(newest) {
            return Ok(());
        }
        let rivals = || older.iter().filter(|old| self.are_rivals(newest, old));
        let own = rivals().find(|old| self.is_own(old));
        let whose =
            format!("The newest archive, {}, is from another cluster, {:?}", newest.id, newest.cluster);
        let (message, remedy) = match (own, rivals().next()) {
            (Some(own), _) => (
                format!("{whose}, which shares the store with this one."),
                format!("Add --archive {} for this cluster's newest, or name the other.", own.id),
            ),
            (None, Some(third)) => (
                format!("{whose}, and {} is from a third, {:?}.", third.id, third.cluster),
                "Name the one that you mean with --archive.".into(),
            ),
            (None, None) if newest.stranger_in(self.cluster).is_some() && self.had_data_before(newest) => (
                format!("{whose}, and {} already had data here when it was taken.", self.workload),
                format!("To replace that with the other cluster's, add --archive {}.", newest.id),
            ),
            (None, None) => return Ok(()),
        };
        Err(Problem::new(Reason::ForeignArchive, message, remedy))
    }

    /// A move gives it a new volume, so the records of moves count too.
    fn had_data_before(&self, receipt: &Receipt) -> bool {
        let Ok(group) = group::resolve(self.cluster, self.namespace, self.workload) else { return false };
        let volumes =
            group.claims.iter().filter_map(|claim| self.cluster.volume_of(claim)).map(|it| &it.meta);
        let moves = self.cluster.records_in(self.namespace).filter(|it| group.is_named_by(&it.spec.workload));
        let moves = moves.filter(|it| !it.operation().reads_earlier_copy()).map(|it| &it.meta);
        volumes.chain(moves).any(|meta| meta.creation_timestamp < receipt.taken_at)
    }
}

fn way_out(next: &Receipt) -> String {
    format!("To restore the next one, of {:.0}, add --archive {}.", next.taken_at, next.id)
}

#[cfg(test)]
mod tests;

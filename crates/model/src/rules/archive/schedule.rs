//! When a schedule takes and prunes archives. The `Archive`s that it has asked for are its only state.

use jiff::Timestamp;

use super::{ArchiveSpec, Schedule, good, receipt_of, restoring, retention};
use crate::{
    Cluster, Kind, Migration, OperationKind, Phase, Problem, Reason, Subject,
    cluster::{Labels, Meta},
    group::{self, Group},
    lock, names, units,
};

const RETRY_SECONDS: f64 = 600.0;
/// Older archives go only on the strength of one that was read back this recently.
const TRUSTED_SECONDS: f64 = 3600.0;
/// How many records of archives that were asked for by hand, and never came about, are remembered.
const FAILURES_KEPT: usize = 100;

/// An archive that is due.
#[derive(Clone, Debug, PartialEq)]
pub struct Due {
    pub schedule: Meta,
    /// The annotations that tie the archive to its schedule.
    pub annotations: Labels,
    pub name: String,
    pub spec: ArchiveSpec,
}

/// Archives to remove, once the store has shown that it still has `keeper`.
#[derive(Clone, Debug, PartialEq)]
pub struct Pruning {
    pub keeper: Migration,
    pub surplus: Vec<Migration>,
}

/// A name for a group that outlasts its pods, and a change in their number.
pub fn lasting_subject(group: &Group) -> Subject {
    Some(group.subject())
        .filter(|subject| subject.kind.is_managed() || subject.kind == Kind::Deployment)
        .unwrap_or_else(|| Subject::new(Kind::PersistentVolumeClaim, &group.claims[0].meta.name))
}

pub fn all_of<'a>(cluster: &'a Cluster, group: &Group) -> Vec<&'a Schedule> {
    let is_its =
        |schedule: &&Schedule| schedule.spec.workload.as_ref().is_some_and(|it| group.is_named_by(it));
    cluster.schedules.within(group.namespace).filter(is_its).collect()
}

/// The time between the archives of the workload's most frequent schedule.
pub fn period_of(cluster: &Cluster, group: &Group) -> Option<u64> {
    all_of(cluster, group).into_iter().map(Schedule::period).min()
}

/// The one of a workload's schedules that a command means if it names none. It is never one that a selector keeps.
pub fn unnamed<'a>(schedules: &[&'a Schedule]) -> Result<Option<&'a Schedule>, Problem> {
    let is_unnamed =
        |it: &&&Schedule| it.parent_uid().is_none() && it.meta.annotation(names::NAMED).is_none();
    match Vec::from_iter(schedules.iter().filter(is_unnamed))[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        ref several => {
            let names = Vec::from_iter(several.iter().map(|it| it.meta.name.as_str())).join(", ");
            Err(Problem::new(
                Reason::Ambiguous,
                format!("The workload has the schedules {names}."),
                "Choose one with --name.",
            ))
        }
    }
}

/// Newest first. Those of an earlier schedule of its name, or in a store that it has left, are not its own.
pub(crate) fn taken_by<'a>(cluster: &'a Cluster, schedule: &Schedule) -> Vec<&'a Migration> {
    let is_its = |record: &&Migration| {
        let Migration { meta, spec, .. } = record;
        let is_same_object = meta.annotation(names::SCHEDULE_UID).map_or_else(
            || meta.creation_timestamp >= schedule.meta.creation_timestamp,
            |uid| uid == schedule.archive_mark(),
        );
        let is_in_its_store =
            spec.archive_to.as_ref().is_some_and(|store| store.label() == schedule.spec.store.label());
        meta.annotation(names::SCHEDULE) == Some(&schedule.meta.name) && is_same_object && is_in_its_store
    };
    let mut records: Vec<_> = cluster.archives.within(&schedule.meta.namespace).filter(is_its).collect();
    records.sort_by_key(|record| std::cmp::Reverse(record.meta.creation_timestamp));
    records
}

pub fn due(cluster: &Cluster, now: Timestamp) -> Vec<Due> {
    let due = |schedule: &Schedule| {
        let Schedule { meta, spec, .. } = schedule;
        let (named, timing) = (spec.workload.as_ref()?, spec.check().and_then(|()| spec.timing()).ok()?);
        let is_waiting = match taken_by(cluster, schedule).first() {
            None => spec.cron.is_some() && now < timing.first(meta.creation_timestamp),
            Some(last) => {
                let (began, next) = (last.meta.creation_timestamp, timing.next(last.meta.creation_timestamp));
                let is_done = good(last).is_some() || last.status.phase == Phase::Cancelled;
                last.is_active()
                    || now < if is_done { next } else { next.min(units::after(began, RETRY_SECONDS)) }
            }
        };
        if is_waiting {
            return None;
        }
        // If the workload cannot be found, the archive fails, and its record says why.
        let (name, workload) = match group::resolve(cluster, &meta.namespace, named) {
            Ok(group) if lock::holder(cluster, &group).is_some_and(Migration::is_active) => return None,
            Ok(group) => (lock::next_name_for(cluster, &group, OperationKind::LiveArchive), group.subject()),
            Err(_) if cluster.migrations.within(&meta.namespace).any(Migration::is_disrupting) => {
                return None;
            }
            Err(_) => {
                (format!("{}-{}", names::shorten(&meta.name, 200), now.as_second() / 10), named.clone())
            }
        };
        let marks = [(names::SCHEDULE, &*meta.name), (names::SCHEDULE_UID, schedule.archive_mark())];
        Some(Due {
            annotations: marks.map(|(key, value)| (key.into(), value.into())).into(),
            schedule: meta.clone(),
            name,
            spec: ArchiveSpec {
                options: spec.options.clone(),
                ..ArchiveSpec::new(workload, spec.store.clone(), spec.stop)
            },
        })
    };
    cluster.schedules.all().filter(|schedule| !schedule.meta.is_deleting()).filter_map(due).collect()
}

/// Everything older than the newest `keep` good archives that no other rule keeps. A damaged one never takes a good
/// one's place.
pub fn prunings(cluster: &Cluster, now: Timestamp) -> Vec<Pruning> {
    let pruning = |schedule: &Schedule| {
        let records = taken_by(cluster, schedule);
        let sound: Vec<_> = records.iter().copied().filter(|record| good(record).is_some()).collect();
        let is_recent = |record: &&&Migration| {
            record.status.phase_began().is_some_and(|at| units::seconds_between(at, now) < TRUSTED_SECONDS)
        };
        let keeper = sound.first().filter(is_recent)?;
        let oldest_kept = sound.get(schedule.spec.keep.max(1) as usize - 1)?;
        let receipts = Vec::from_iter(sound.iter().filter_map(|record| good(record)));
        let retained = retention::kept(&schedule.spec, &schedule.spec.zone().ok()?, &receipts);
        let is_surplus = |record: &&&Migration| {
            receipt_of(record).is_some_and(|receipt| {
                good(keeper).is_some_and(|new| new.replaces(receipt))
                    && !retained.contains(receipt.id.as_str())
                    && record.is_settled()
                    && restoring(cluster, &receipt.namespace, &receipt.id).is_none()
            })
        };
        let older = records.iter().skip_while(|record| record.meta.uid != oldest_kept.meta.uid).skip(1);
        let surplus: Vec<_> = older.filter(is_surplus).map(|record| (*record).clone()).collect();
        (!surplus.is_empty()).then(|| Pruning { keeper: (*keeper).clone(), surplus })
    };
    cluster.schedules.all().filter_map(pruning).collect()
}

/// Records that stand for no archive, and that a later one or the end of their schedule has made uninteresting.
pub fn spent_records(cluster: &Cluster) -> Vec<&Migration> {
    let is_spent = |record: &&Migration| {
        record.is_settled() && receipt_of(record).is_none() && !record.meta.is_deleting()
    };
    // A failure stays while the next try runs, because the schedule is failing until that has succeeded.
    let scheduled = cluster.schedules.all().flat_map(|schedule| {
        taken_by(cluster, schedule).into_iter().skip_while(|record| record.is_active()).skip(1)
    });
    let has_outlived_its_schedule = |record: &&Migration| {
        let schedule = record.meta.annotation(names::SCHEDULE);
        schedule.is_some_and(|name| cluster.schedules.get(&record.meta.namespace, name).is_none())
            && cluster.require_kind("ArchiveSchedule").is_ok()
    };
    let scheduled = scheduled.chain(cluster.archives.all().filter(has_outlived_its_schedule));
    let mut all: Vec<_> = cluster.archives.all().filter(is_spent).collect();
    all.sort_by_key(|record| std::cmp::Reverse(record.meta.creation_timestamp));
    scheduled.filter(is_spent).chain(all.into_iter().skip(FAILURES_KEPT)).collect()
}

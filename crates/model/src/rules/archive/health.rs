//! Whether a schedule does its job, judged by the archives that it has asked for.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Receipt, Schedule, ScheduleStatus, Timing, good, receipt_of, schedule::taken_by, selection};
use crate::{Cluster, Migration, Phase, cluster::Condition, group, names, problem::sentence, units};

/// An archive may begin this late, as it does behind a move, before it counts as missed.
const GRACE_SECONDS: f64 = 900.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum ScheduleState {
    /// Its first archive has not ended yet.
    Pending,
    /// Its newest archive is good, and the next is not late.
    Healthy,
    /// Its newest archive has failed, or is damaged.
    Failing,
    /// Nothing has failed, but an archive that was due has not come.
    Overdue,
    /// The workload that it names is not there.
    NoWorkload,
}

impl ScheduleState {
    pub fn needs_admin(self) -> bool {
        !matches!(self, Self::Pending | Self::Healthy)
    }
}

pub struct Health<'a> {
    pub state: ScheduleState,
    /// The message has no relative time, so it stays the same until something happens.
    pub message: String,
    pub newest_good: Option<&'a Receipt>,
}

pub fn of<'a>(cluster: &'a Cluster, schedule: &Schedule, now: Timestamp) -> Health<'a> {
    let records = taken_by(cluster, schedule);
    let newest_good = records.iter().find_map(|record| good(record));
    let timing = match schedule.spec.check().and_then(|()| schedule.spec.timing()) {
        Ok(_) if schedule.spec.workload.is_none() => return of_selection(cluster, schedule, now),
        Ok(timing) => timing,
        Err(problem) => {
            return Health { state: ScheduleState::Failing, message: problem.to_string(), newest_good };
        }
    };
    let fault = records.iter().find(|record| !record.is_active()).and_then(|record| fault_of(record));
    let failed_rehearsal = schedule.rehearsal().filter(|last| !last.passed);
    let fault = fault
        .or(failed_rehearsal.map(|it| format!("The rehearsal of {} failed. {}", it.archive, it.message)));
    let due = due_at(schedule, &timing, &records);
    // One that is being taken has a whole interval to end in.
    let is_running = records.first().is_some_and(|record| record.is_active());
    let patience = GRACE_SECONDS + if is_running { schedule.period() as f64 } else { 0.0 };

    let (state, message) = if let Some(message) = missing_workload(cluster, schedule) {
        (ScheduleState::NoWorkload, message)
    } else if let Some(message) = fault {
        (ScheduleState::Failing, message)
    } else if now > units::after(due, patience) {
        (ScheduleState::Overdue, format!("The archive that was due at {due:.0} has not been stored."))
    } else if let Some(receipt) = newest_good {
        (ScheduleState::Healthy, format!("The newest archive was taken at {:.0}.", receipt.taken_at))
    } else if records.is_empty() && schedule.spec.cron.is_some() {
        (ScheduleState::Pending, format!("The first archive is due at {due:.0}."))
    } else {
        (ScheduleState::Pending, "The first archive has not been stored yet.".into())
    };
    Health { state, message, newest_good }
}

/// A schedule with a selector does as the worst of those that it keeps.
fn of_selection<'a>(cluster: &Cluster, parent: &Schedule, now: Timestamp) -> Health<'a> {
    let children = selection::children(cluster, parent).filter(|child| child.spec.workload.is_some());
    let children = Vec::from_iter(children.map(|child| (&child.meta.name, of(cluster, child, now))));
    let worst =
        children.iter().max_by_key(|(_, it)| (it.state.needs_admin(), it.state == ScheduleState::Pending));
    let (state, message) = match worst {
        None => (ScheduleState::NoWorkload, "Its selector matches no workload.".into()),
        Some((_, it)) if it.state == ScheduleState::Healthy => {
            (it.state, format!("Workloads selected: {}.", children.len()))
        }
        Some((name, it)) => (it.state, format!("{name}: {}", it.message)),
    };
    Health { state, message, newest_good: None }
}

/// The status that is true now.
pub fn status(cluster: &Cluster, schedule: &Schedule, now: Timestamp) -> ScheduleStatus {
    let Health { state, message, newest_good } = of(cluster, schedule, now);
    let ready = match state {
        ScheduleState::Healthy => "True",
        ScheduleState::Pending => "Unknown",
        ScheduleState::Failing | ScheduleState::Overdue | ScheduleState::NoWorkload => "False",
    };
    let unchanged = schedule.status.conditions.iter().find(|old| old.status == ready);
    ScheduleStatus {
        observed_generation: schedule.generation,
        conditions: vec![Condition {
            r#type: "Ready".into(),
            status: ready.into(),
            reason: format!("{state:?}"),
            message: message.clone(),
            last_transition_time: unchanged.map_or(now, |old| old.last_transition_time),
        }],
        message,
        rehearsal: schedule.rehearsal(),
        last_archive: newest_good.map(|receipt| receipt.id.clone()),
        last_success_time: newest_good.map(|receipt| receipt.taken_at),
    }
}

/// When the archive after the newest good one was due, or else the first.
fn due_at(schedule: &Schedule, timing: &Timing, records: &[&Migration]) -> Timestamp {
    match records.iter().find(|record| good(record).is_some()) {
        Some(record) => timing.next(record.meta.creation_timestamp),
        None => records
            .last()
            .map_or_else(|| timing.first(schedule.meta.creation_timestamp), |it| it.meta.creation_timestamp),
    }
}

fn missing_workload(cluster: &Cluster, Schedule { meta, spec, status, .. }: &Schedule) -> Option<String> {
    if cluster.is_partial() {
        return status.conditions.iter().find(|it| it.reason == "NoWorkload").map(|it| it.message.clone());
    }
    let problem = group::resolve(cluster, &meta.namespace, spec.workload.as_ref()?).err()?;
    // A claim is gone for a moment during a switch.
    let is_switching = cluster.migrations.within(&meta.namespace).any(Migration::is_disrupting);
    (!is_switching).then_some(problem.message)
}

fn fault_of(record: &Migration) -> Option<String> {
    if let Some((receipt, damage)) = receipt_of(record).zip(record.meta.annotation(names::DAMAGE)) {
        return Some(format!("The newest archive, {}, is damaged. {}", receipt.id, sentence(damage)));
    }
    let status = Some(&record.status).filter(|status| status.phase == Phase::Failed)?;
    let cause = status.failure.as_ref().map_or(status.message.clone(), |it| it.problem.to_string());
    Some(format!("The last archive failed. {cause}"))
}

#[cfg(test)]
mod tests {
    use super::{ScheduleState::*, *};
    use crate::{
        archive::{
            schedule::spent_records,
            tests::{Fate, Fate::*, scheduled},
        },
        fixtures::*,
    };

    fn hourly(fates: &[Fate]) -> (Cluster, Schedule) {
        let mut cluster = scheduled(fates, 2);
        cluster.schedules.0.values_mut().for_each(|it| it.meta.creation_timestamp = at(-300));
        let schedule = cluster.schedules.all().next().unwrap().clone();
        (cluster, schedule)
    }

    #[test]
    fn the_state_follows_the_newest_archive_that_has_ended_and_the_clock() {
        for (fates, second, expected) in [
            (&[][..], 0, Pending),
            (&[], 601, Overdue),
            (&[Running], 4000, Pending),
            (&[Running], 4501, Overdue),
            (&[Good], 4500, Healthy),
            (&[Good], 4501, Overdue),
            (&[Good, Running], 8000, Healthy),
            (&[Good, Running], 8100, Overdue),
            (&[Failed], 0, Failing),
            (&[Good, Damaged], 0, Failing),
            (&[Good, Failed, Running], 0, Failing),
            (&[Failed, Good], 0, Healthy),
            (&[Damaged, Good], 0, Healthy),
        ] {
            let (cluster, schedule) = hourly(fates);
            assert_eq!(of(&cluster, &schedule, at(second)).state, expected, "{fates:?} at {second}");
        }
    }

    #[test]
    fn a_failure_is_remembered_until_the_next_try_has_ended() {
        assert_eq!(spent_records(&hourly(&[Failed, Running]).0).len(), 0);
        assert_eq!(spent_records(&hourly(&[Failed, Failed, Running]).0).len(), 1);
        assert_eq!(spent_records(&hourly(&[Failed, Good]).0).len(), 1);
    }

    #[test]
    fn a_failure_goes_with_its_schedule_and_an_archive_stays() {
        let (mut cluster, _) = hourly(&[Good, Failed]);
        cluster.schedules.0.clear();
        assert_eq!(Vec::from_iter(spent_records(&cluster).iter().map(|it| it.status.phase)), [Phase::Failed]);
    }

    #[test]
    fn a_workload_is_not_missing_during_its_switch() {
        let (mut cluster, schedule) = hourly(&[Good]);
        cluster.claims.0.clear();
        assert_eq!(of(&cluster, &schedule, at(0)).state, NoWorkload);
        let mut moving = migration("move");
        moving.status.phase = Phase::Switching;
        cluster.migrations.0.insert(moving.meta.key(), moving);
        assert_eq!(of(&cluster, &schedule, at(0)).state, Healthy);
    }

    #[test]
    fn the_status_changes_only_when_something_has_happened() {
        let (cluster, mut schedule) = hourly(&[Good]);
        schedule.generation = 3;
        schedule.status = status(&cluster, &schedule, at(0));
        assert_eq!(
            (schedule.status.observed_generation, &*schedule.status.conditions[0].status),
            (3, "True")
        );
        assert_eq!(status(&cluster, &schedule, at(100)), schedule.status);
        let late = &status(&cluster, &schedule, at(9000)).conditions[0];
        assert_eq!((&*late.status, &*late.reason, late.last_transition_time), ("False", "Overdue", at(9000)));
    }
}

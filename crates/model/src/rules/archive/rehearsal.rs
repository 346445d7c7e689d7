//! When a schedule restores its newest archive into a scratch volume, to check it.

use jiff::Timestamp;

use super::{Receipt, Rehearsal, Rehearse, Schedule, good, schedule::taken_by};
use crate::{Cluster, units};

const DEFAULT_EVERY_SECONDS: u64 = 7 * 86_400;
/// After a failure the next try comes this soon, and at once if there is a newer archive.
const RETRY_SECONDS: u64 = 3600;

/// The rehearsal that a schedule needs now, and the archive for it.
pub fn due<'a>(
    cluster: &'a Cluster,
    schedule: &'a Schedule,
    now: Timestamp,
) -> Option<(&'a Rehearse, &'a Receipt)> {
    let asked = schedule.spec.rehearse.as_ref().filter(|_| !schedule.meta.is_deleting())?;
    let newest = taken_by(cluster, schedule).into_iter().find_map(good)?;
    let every = asked.every_seconds.unwrap_or(DEFAULT_EVERY_SECONDS);
    let is_due = |last: Rehearsal| {
        let waited = units::seconds_between(last.time, now) as u64;
        let is_retry_due = waited >= RETRY_SECONDS || last.archive != newest.id;
        waited >= every || last.generation != schedule.generation || !last.passed && is_retry_due
    };
    schedule.rehearsal().is_none_or(is_due).then_some((asked, newest))
}

/// What a schedule notes of a rehearsal that has just ended. `failure` says why it did not pass.
pub fn outcome(schedule: &Schedule, archive: &str, failure: Option<String>, now: Timestamp) -> Rehearsal {
    let passed = failure.is_none();
    Rehearsal {
        archive: archive.into(),
        time: now,
        generation: schedule.generation,
        passed,
        message: failure.unwrap_or_default(),
        last_passed_time: passed
            .then_some(now)
            .or(schedule.rehearsal().and_then(|last| last.last_passed_time)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        archive::tests::{Fate::*, scheduled},
        fixtures::*,
        names,
    };

    #[test]
    fn a_failed_rehearsal_is_repeated_sooner_and_remembers_the_last_that_passed() {
        let cluster = scheduled(&[Good, Good, Failed], 2);
        let mut schedule = cluster.schedules.all().next().unwrap().clone();
        assert_eq!(due(&cluster, &schedule, at(0)), None);
        schedule.spec.rehearse = Some(Rehearse { command: "true".into(), ..Rehearse::default() });
        assert_eq!(due(&cluster, &schedule, at(0)).unwrap().1.id, "a1");

        let mut is_due_after = |archive, failure: Option<&str>, seconds: [i64; 2]| {
            let noted = serde_json::json!(outcome(&schedule, archive, failure.map(Into::into), at(0)));
            schedule.meta.annotations.insert(names::REHEARSAL.into(), noted.to_string());
            seconds.map(|second| due(&cluster, &schedule, at(second)).is_some())
        };
        assert_eq!(is_due_after("a0", None, [4000, 7 * 86_400]), [false, true]);
        assert_eq!(is_due_after("a1", Some("no"), [10, 4000]), [false, true]);
        assert_eq!(is_due_after("a0", Some("no"), [10, 4000]), [true, true]);
        assert_eq!(schedule.rehearsal().unwrap().last_passed_time, Some(at(0)));
    }
}

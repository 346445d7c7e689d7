//! When a schedule's archives are due.

use cronexpr::Crontab;
use jiff::{Timestamp, tz::TimeZone};

use super::{Schedule, ScheduleSpec};
use crate::{Problem, Reason, units};

const SHORTEST_SECONDS: u64 = 10;
/// The period of a cron time is the longest gap among so many turns.
const TURNS_COMPARED: usize = 16;
const SHORTHANDS: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

pub enum Timing {
    Every(u64),
    /// The times are those of a clock on the wall in that zone.
    Cron(Box<Crontab>, TimeZone),
}

impl Schedule {
    /// The longest time between two of its archives.
    pub fn period(&self) -> u64 {
        let of_cron = || self.spec.timing().map_or(0, |timing| timing.period(self.meta.creation_timestamp));
        self.spec.every_seconds.unwrap_or_else(of_cron)
    }
}

impl ScheduleSpec {
    pub fn zone(&self) -> Result<TimeZone, Problem> {
        let Some(name) = &self.time_zone else { return Ok(TimeZone::UTC) };
        TimeZone::get(name.trim()).map_err(|_| {
            Problem::new(
                Reason::Invalid,
                format!("{name:?} is not a time zone."),
                "Name one as in Europe/Berlin.",
            )
        })
    }

    /// Also fails for a zone that only the retention would use.
    pub fn timing(&self) -> Result<Timing, Problem> {
        let invalid = |message: &str, remedy: &str| Err(Problem::new(Reason::Invalid, message, remedy));
        match (self.every_seconds, &self.cron) {
            (Some(seconds @ SHORTEST_SECONDS..=1_000_000_000), None) => {
                self.zone().map(|_| Timing::Every(seconds))
            }
            (Some(_), None) => {
                invalid("The interval is out of range.", "Give at least 10 seconds, with a unit, as in 6h.")
            }
            (None, Some(cron)) => Ok(Timing::Cron(crontab(cron)?.into(), self.zone()?)),
            _ => invalid("A schedule has either an interval or a cron time.", "Give one of the two."),
        }
    }

    /// Says when, as in "every 6 h".
    pub fn timing_in_words(&self) -> String {
        match &self.cron {
            Some(cron) => format!("at {cron:?} in {}", self.time_zone.as_deref().unwrap_or("UTC")),
            None => format!("every {}", units::period(self.every_seconds.unwrap_or_default())),
        }
    }
}

fn crontab(typed: &str) -> Result<Crontab, Problem> {
    let shorthand = SHORTHANDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(typed.trim()));
    let fields = Vec::from_iter(shorthand.map_or(typed, |(_, fields)| fields).split_whitespace());
    let parsed = format!("{} UTC", fields.join(" ").to_uppercase()).parse::<Crontab>().ok();
    parsed.filter(|crontab| fields.len() == 5 && crontab.find_next(Timestamp::UNIX_EPOCH).is_ok()).ok_or_else(
        || {
            let remedy =
                "Write minute, hour, day, month and weekday, as in \"30 3 * * *\", and give the zone apart.";
            Problem::new(
                Reason::Invalid,
                format!("{typed:?} is no cron time, or one that never comes."),
                remedy,
            )
        },
    )
}

impl Timing {
    /// When the first archive of a schedule that was made at `start` is due.
    pub fn first(&self, start: Timestamp) -> Timestamp {
        if let Self::Every(_) = self { start } else { self.next(start) }
    }

    /// A time that a change of the clocks skips comes that much later, and one that it repeats comes once.
    pub fn next(&self, last: Timestamp) -> Timestamp {
        let (crontab, zone) = match self {
            Self::Every(seconds) => return units::after(last, *seconds as f64),
            Self::Cron(crontab, zone) => (crontab, zone),
        };
        let on_the_wall = TimeZone::UTC.to_timestamp(zone.to_datetime(last)).ok();
        let turns = on_the_wall.and_then(|start| crontab.iter_after(start).ok()).into_iter().flatten();
        let mut times = turns.map_while(|turn| zone.to_timestamp(turn.ok()?.datetime()).ok());
        times.find(|time| *time > last).unwrap_or(Timestamp::MAX)
    }

    /// The longest time between two archives.
    pub fn period(&self, start: Timestamp) -> u64 {
        let turns = std::iter::successors(Some(self.next(start)), |last| Some(self.next(*last)));
        let turns = Vec::from_iter(turns.take(TURNS_COMPARED).take_while(|turn| *turn < Timestamp::MAX));
        turns.windows(2).map(|pair| units::seconds_between(pair[0], pair[1]) as u64).max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(cron: &str, zone: &str) -> Result<Timing, Problem> {
        let spec = ScheduleSpec::new(None, Default::default(), None, 1);
        ScheduleSpec { cron: Some(cron.into()), time_zone: Some(zone.into()), ..spec }.timing()
    }

    fn turns(timing: &Timing, start: &str) -> [String; 3] {
        let mut last = start.parse().unwrap();
        [(); 3].map(|()| {
            last = timing.next(last);
            format!("{last}")[5..16].into()
        })
    }

    #[test]
    fn a_nightly_archive_is_taken_once_on_the_nights_when_the_clocks_change() {
        let nightly = timing(" 30  2 * * *\r\n", "europe/berlin").unwrap();
        assert_eq!(turns(&nightly, "2027-03-27T00:00:00Z"), ["03-27T01:30", "03-28T01:30", "03-29T00:30"]);
        assert_eq!(turns(&nightly, "2027-10-30T00:00:00Z"), ["10-30T00:30", "10-31T00:30", "11-01T01:30"]);
    }

    #[test]
    fn the_period_is_the_longest_gap() {
        let period = |cron| timing(cron, "UTC").unwrap().period(Timestamp::UNIX_EPOCH) / 3600;
        assert_eq!(["@Daily", "0 3 * * mon-fri", "0 3 * * 7"].map(period), [24, 72, 168]);
    }

    #[test]
    fn a_time_that_never_comes_is_refused() {
        for (cron, zone) in
            [("0 3 * *", "UTC"), ("0 0 3 * * *", "UTC"), ("0 3 30 2 *", "UTC"), ("0 3 * * *", "Mars")]
        {
            assert!(timing(cron, zone).is_err(), "{cron} {zone}");
        }
    }
}

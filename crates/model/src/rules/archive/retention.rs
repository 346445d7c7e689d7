//! Which of a schedule's older archives its daily, weekly and monthly retention keeps.

use std::collections::BTreeSet;

use jiff::{civil::Date, tz::TimeZone};

use super::{Receipt, ScheduleSpec};

/// Returns ids. As in restic, each rule keeps the newest archive of each of the last so many periods that have one.
/// `good` is newest first.
pub(super) fn kept<'a>(spec: &ScheduleSpec, zone: &TimeZone, good: &[&'a Receipt]) -> BTreeSet<&'a str> {
    type Period = fn(Date) -> (i16, i16);
    let rules: [(u32, Period); 3] = [
        (spec.keep_daily, |date| (date.year(), date.day_of_year())),
        (spec.keep_weekly, |date| (date.iso_week_date().year(), date.iso_week_date().week().into())),
        (spec.keep_monthly, |date| (date.year(), date.month().into())),
    ];
    let mut kept = BTreeSet::new();
    for (count, period) in rules {
        let period_of = |receipt: &Receipt| period(zone.to_datetime(receipt.taken_at).date());
        let periods = good.chunk_by(|one, next| period_of(one) == period_of(next)).take(count as usize);
        let best = periods.map(|within| within.iter().find(|it| !it.live).unwrap_or(&within[0]));
        kept.extend(best.map(|receipt| receipt.id.as_str()));
    }
    // Live archives never take the place of the last one that shows one moment.
    kept.extend(good.iter().find(|it| !it.live).map(|receipt| receipt.id.as_str()));
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::archive::{receipt_of, tests::archived_at};

    #[test]
    fn each_period_keeps_its_newest_in_the_schedules_zone_and_one_moment_comes_first() {
        let any = receipt_of(&archived_at(0)).unwrap().clone();
        let times = ["02-02T01", "02-01T23", "02-01T12", "01-31T12", "01-30T12", "01-20T12", "01-10T12"];
        let mut receipts = times.map(|time| Receipt {
            id: time.into(),
            taken_at: format!("2027-{time}:00:00Z").parse().unwrap(),
            live: true,
            ..any.clone()
        });
        let keeps = |receipts: &[Receipt], [keep_daily, keep_weekly, keep_monthly]: [u32; 3], zone| {
            let spec = ScheduleSpec {
                keep_daily,
                keep_weekly,
                keep_monthly,
                ..ScheduleSpec::new(None, Default::default(), None, 1)
            };
            Vec::from_iter(kept(&spec, &TimeZone::get(zone).unwrap(), &Vec::from_iter(receipts))).join(" ")
        };
        assert_eq!(keeps(&receipts, [2, 0, 0], "UTC"), "02-01T23 02-02T01");
        assert_eq!(keeps(&receipts, [2, 0, 0], "Europe/Berlin"), "02-01T12 02-02T01");
        assert_eq!(keeps(&receipts, [0, 3, 0], "UTC"), "01-20T12 01-31T12 02-02T01");
        assert_eq!(keeps(&receipts, [0, 0, 9], "UTC"), "01-31T12 02-02T01");
        receipts[5].live = false;
        assert_eq!(keeps(&receipts, [0, 0, 9], "UTC"), "01-20T12 02-02T01");
        assert_eq!(keeps(&receipts, [0, 0, 0], "UTC"), "01-20T12");
    }
}

//! A week of a disk's use, and when the disk will be full.

use crate::{
    cluster::{Disk, DiskSample},
    units,
};

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
const KEPT_SECONDS: f64 = 7.0 * DAY;
const STEP_SECONDS: f64 = 4.0 * HOUR;
/// A shorter trend says too little to forecast from.
const SHORTEST_SECONDS: f64 = 6.0 * HOUR;
const LONGEST_FORECAST_DAYS: u64 = 365;

/// Adds a reading. It takes the last sample's place until that is a whole step after the one before.
pub(super) fn extended(trend: &[DiskSample], disk: &Disk) -> Vec<DiskSample> {
    let at = disk.measured_at;
    let is_recent = |it: &&DiskSample| it.at < at && units::seconds_between(it.at, at) <= KEPT_SECONDS;
    let mut trend = Vec::from_iter(trend.iter().filter(is_recent).copied());
    if matches!(trend[..], [.., before, last] if units::seconds_between(before.at, last.at) < STEP_SECONDS) {
        trend.pop();
    }
    trend.push(DiskSample { at, used_bytes: disk.capacity_bytes.saturating_sub(disk.free_bytes) });
    trend
}

/// The median slope between any two samples (Theil and Sen), which one move in or out sways less than it does a
/// line of least squares.
pub(super) fn growth_per_day(trend: &[DiskSample]) -> Option<i64> {
    let span = units::seconds_between(trend.first()?.at, trend.last()?.at);
    if trend.len() < 3 || span < SHORTEST_SECONDS {
        return None;
    }
    let pairs =
        trend.iter().enumerate().flat_map(|(index, a)| trend[index + 1..].iter().map(move |b| (a, b)));
    let mut slopes = Vec::from_iter(pairs.map(|(a, b)| {
        (b.used_bytes as f64 - a.used_bytes as f64) / units::seconds_between(a.at, b.at) * DAY
    }));
    slopes.sort_by(f64::total_cmp);
    Some(slopes[slopes.len() / 2].round() as i64)
}

/// Whole days until the kubelet evicts pods, or else until no byte is free. There is no forecast beyond a year.
pub(crate) fn full_in_days(disk: &Disk, growth_bytes_per_day: i64) -> Option<u64> {
    let room = disk.free_bytes.saturating_sub(disk.reserve.unwrap_or_default().bytes);
    room.checked_div(u64::try_from(growth_bytes_per_day).ok()?).filter(|days| *days <= LONGEST_FORECAST_DAYS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{cluster::Reserve, fixtures::at};

    const GIB: u64 = 1 << 30;

    /// A reading every quarter of an hour.
    fn trend(hours: u64, used_after: impl Fn(u64) -> u64) -> Vec<DiskSample> {
        (0..=hours * 4).fold(Vec::new(), |trend, quarter| {
            let (free_bytes, measured_at) = (500 * GIB - used_after(quarter), at(quarter as i64 * 900));
            extended(&trend, &Disk { capacity_bytes: 500 * GIB, free_bytes, measured_at, ..Disk::default() })
        })
    }

    #[test]
    fn a_trend_holds_a_week_and_ends_with_the_latest_reading() {
        let trend = trend(24 * 10 + 1, |quarter| quarter);
        assert_eq!(trend.len(), 43);
        assert_eq!(trend.last(), Some(&DiskSample { at: at(241 * 3600), used_bytes: 964 }));
        assert!(trend[0].at >= at(73 * 3600));
    }

    #[test]
    fn growth_needs_some_hours_and_overlooks_one_move() {
        let steady = |quarter| quarter * GIB / 96;
        assert_eq!(growth_per_day(&trend(5, steady)), None);
        assert!(growth_per_day(&trend(7, steady)).unwrap().abs_diff(GIB as i64) < 100);
        let moved_in = |quarter| if quarter > 600 { 100 * GIB } else { GIB };
        assert_eq!(growth_per_day(&trend(24 * 7, moved_in)), Some(0));
    }

    #[test]
    fn a_disk_is_full_when_its_kubelet_evicts() {
        let disk = Disk { free_bytes: 30 * GIB, ..Disk::default() };
        let guarded = Disk { reserve: Some(Reserve { bytes: 10 * GIB, inodes: 0 }), ..disk };
        assert_eq!([disk, guarded].map(|it| full_in_days(&it, 2 << 30)), [Some(15), Some(10)]);
        assert_eq!([0, -5, 1024].map(|growth| full_in_days(&disk, growth)), [None; 3]);
    }
}

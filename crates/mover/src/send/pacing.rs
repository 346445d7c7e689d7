//! Holds a first pass back while other programs keep the source's disk busy.

use std::fs;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::fs::{major, minor};

use crate::threads::lock;

/// On a busy disk the copy runs for `TURN` in each `PERIOD`.
const PERIOD: Duration = Duration::from_millis(400);
const TURN: Duration = Duration::from_millis(40);
/// A disk is busy if it takes so many writes a second, and they wait for this share of the time.
const BUSY_WRITES: f64 = 100.0;
const BUSY_SHARE: f64 = 0.2;

pub struct Pacer {
    statistics: String,
    period: Mutex<Period>,
}

struct Period {
    began: Instant,
    writes_before: Writes,
    /// The disk was busy in the period before.
    is_held_back: bool,
}

/// The kernel's running totals for a disk.
#[derive(Clone, Copy)]
struct Writes {
    count: u64,
    milliseconds: u64,
}

impl Pacer {
    /// Gives `None` for a file system that has no one device, such as Btrfs or NFS.
    pub fn new(device: u64) -> Option<Self> {
        let statistics = format!("/sys/dev/block/{}:{}/stat", major(device), minor(device));
        let period =
            Period { began: Instant::now(), writes_before: Writes::read(&statistics)?, is_held_back: false };
        Some(Self { statistics, period: Mutex::new(period) })
    }

    /// Returns once it is the copy's turn.
    pub fn wait(&self) {
        let mut period = lock(&self.period);
        if period.is_held_back && period.began.elapsed() > TURN {
            sleep(PERIOD.saturating_sub(period.began.elapsed()));
        }
        let elapsed = period.began.elapsed();
        if elapsed >= PERIOD {
            let writes = Writes::read(&self.statistics).unwrap_or(period.writes_before);
            let is_held_back = writes.is_busy_since(period.writes_before, elapsed);
            *period = Period { began: Instant::now(), writes_before: writes, is_held_back };
        }
    }
}

impl Writes {
    fn read(path: &str) -> Option<Self> {
        Self::parse(&fs::read_to_string(path).ok()?)
    }

    fn parse(statistics: &str) -> Option<Self> {
        let field = |index| statistics.split_whitespace().nth(index)?.parse().ok();
        Some(Self { count: field(4)?, milliseconds: field(7)? })
    }

    fn is_busy_since(self, before: Self, elapsed: Duration) -> bool {
        let rate = |now: u64, before: u64| now.saturating_sub(before) as f64 / elapsed.as_secs_f64();
        rate(self.count, before.count) >= BUSY_WRITES
            && rate(self.milliseconds, before.milliseconds) / 1000.0 >= BUSY_SHARE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_many_writes_that_wait_make_a_disk_busy() {
        let totals = |count: u64, milliseconds: u64| {
            Writes::parse(&format!(" 9000 1 9000 9000 {count} 2 9000 {milliseconds} 0 9000 9000\n")).unwrap()
        };
        let is_busy = |(count, milliseconds): (u64, u64)| {
            totals(5 + count, 7 + milliseconds).is_busy_since(totals(5, 7), Duration::from_secs(1))
        };
        assert_eq!([(1000, 600), (1000, 50), (10, 900), (0, 0)].map(is_busy), [true, false, false, false]);
    }
}

//! When an unchanged stamp proves an unchanged file.
//!
//! No program can set a ctime, and every change moves it, with three exceptions:
//!
//! - A change in the same clock tick as the last. So a file must have been at rest for a while.
//! - The rest of a `write` that is under way, as it stamps the file first. A buffered write holds the
//!   inode's lock, which is waited for. A direct write may hold none, so the rest period grows with
//!   the most that one write to this file could carry.
//! - A store through a mapping, to a page that is already dirty. So dirty pages are written back,
//!   which write-protects them: the next store faults, and the fault moves the ctime.
//!
//! That holds on the file systems named here. On any other, nothing is ever proven.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use rustix::fs::{SeekFrom, fdatasync, seek};
use rustix::io::{Errno, pread};
use rustix::time::{ClockId, clock_gettime};

use crate::disk::{self, FileSystem, Kind, Node};
use crate::sys::finish_write_back;
use crate::threads::lock;

/// Longer than the coarsest timestamps (1 s) plus a step of the clock too small to be noticed.
const REST: Duration = Duration::from_secs(3);
const UNNOTICED_STEP_NANOS: i64 = 1_000_000_000;
const LARGEST_WRITE: u64 = 2 << 30;
/// Bytes a second.
const SLOWEST_DIRECT_WRITE: f64 = (64 << 20) as f64;

#[derive(Default)]
pub struct Prover {
    /// By device, for one pass, as device numbers are used again.
    file_systems: Mutex<HashMap<u64, FileSystem>>,
    /// The furthest that the wall clock has been ahead of the time since boot.
    pub clock_lead: Option<i64>,
}

impl Prover {
    /// Returns false if the clock was set back, so that old ctimes may be given out again.
    pub fn begin_pass(&mut self) -> bool {
        lock(&self.file_systems).clear();
        let boot = clock_gettime(ClockId::Boottime);
        self.clock_kept_on(disk::now() - boot.tv_sec * 1_000_000_000 - boot.tv_nsec)
    }

    fn clock_kept_on(&mut self, lead: i64) -> bool {
        let furthest = self.clock_lead.map_or(lead, |furthest| furthest.max(lead));
        let kept_on = furthest - lead < UNNOTICED_STEP_NANOS;
        self.clock_lead = Some(if kept_on { furthest } else { lead });
        kept_on
    }

    /// Whether all that is read from `node` after this call stays true while it keeps its stamp.
    pub fn prove(&self, node: &Node) -> bool {
        at_rest(&node.stat, disk::now()) && self.settle(node)
    }

    /// Brings to an end every way of changing the file that would not move its ctime.
    fn settle(&self, node: &Node) -> bool {
        let file = &node.fd;
        // Seeking data takes the inode's lock on ext4 and Btrfs; on XFS, reading does.
        let seek_lock = || matches!(seek(file, SeekFrom::Data(0)), Ok(_) | Err(Errno::NXIO));
        match self.file_system(node) {
            FileSystem::Other => false,
            _ if node.stat.kind != Kind::File => true,
            FileSystem::Ext4 => seek_lock() && finish_write_back(file, 0, 0).is_ok(),
            FileSystem::Xfs => pread(file, &mut [0; 1], 0).is_ok() && finish_write_back(file, 0, 0).is_ok(),
            // Btrfs may compress pages in the background, which only its own flush waits for.
            FileSystem::Btrfs => seek_lock() && fdatasync(file).is_ok(),
        }
    }

    fn file_system(&self, node: &Node) -> FileSystem {
        *lock(&self.file_systems).entry(node.stat.id.device).or_insert_with(|| FileSystem::of(&node.fd))
    }
}

fn at_rest(stat: &disk::Stat, now: i64) -> bool {
    let longest_write =
        Duration::from_secs_f64(stat.data_bytes().min(LARGEST_WRITE) as f64 / SLOWEST_DIRECT_WRITE);
    now.saturating_sub(stat.ctime) > (REST + longest_write).as_nanos() as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: i64 = 1_000_000_000;

    #[test]
    fn a_clock_that_is_set_back_voids_proofs_even_in_small_steps() {
        let mut prover = Prover::default();
        let leads = [100 * SECOND, 160 * SECOND, 159 * SECOND + SECOND / 2, 159 * SECOND, 159 * SECOND];
        assert_eq!(leads.map(|lead| prover.clock_kept_on(lead)), [true, true, true, false, true]);
    }

    #[test]
    fn a_file_rests_longer_the_more_one_write_could_carry() {
        let any = disk::Stat::of(tempfile::tempfile().unwrap()).unwrap();
        let rests =
            |size, seconds| at_rest(&disk::Stat { size, allocated: size, ctime: 0, ..any }, seconds * SECOND);
        assert_eq!([-60, 0, 3, 4].map(|seconds| rests(0, seconds)), [false, false, false, true]);
        assert_eq!([35, 36].map(|seconds| rests(1 << 40, seconds)), [false, true]);
    }
}

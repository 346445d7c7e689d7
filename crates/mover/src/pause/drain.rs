//! Waits for the writes that a frozen workload has left with the disk.
//!
//! A process freezes only between system calls, so these are asynchronous writes, of whose end it has not heard. Any
//! mixture of them is what a power cut could leave.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::fs::{major, minor};

const POLL: Duration = Duration::from_micros(200);
const PATIENCE: Duration = Duration::from_secs(10);

/// Returns whether they have ended. Other programs may keep the disk busy, so it also does if the disk has finished
/// twice as many writes as it had. A file system with no one disk, such as Btrfs, gives nothing to wait for.
pub fn await_writes(device: u64) -> bool {
    let number = |file: &str, index: usize| {
        let text =
            fs::read_to_string(format!("/sys/dev/block/{}:{}/{file}", major(device), minor(device))).ok()?;
        text.split_whitespace().nth(index)?.parse::<u64>().ok()
    };
    let counts = || number("inflight", 1).zip(number("stat", 4));
    let (Some((pending, finished)), began) = (counts(), Instant::now()) else { return true };
    while counts()
        .is_some_and(|(now_pending, now_finished)| now_pending > 0 && now_finished < finished + 2 * pending)
    {
        if began.elapsed() > PATIENCE {
            return false;
        }
        sleep(POLL);
    }
    true
}

//! How fast frames come in, which tells the sender whether compression pays.
//!
//! A frame is complete before it is sent, so the time that it takes to arrive is the link's. The median
//! leaves out the frames during which either end lost the processor.

use std::time::Duration;

const SAMPLES: usize = 9;
/// A smaller frame arrives in one piece on any link.
const MIN_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct LinkRate(Vec<u64>);

impl LinkRate {
    /// Now and then returns bytes a second.
    pub fn note(&mut self, bytes: usize, took: Duration) -> Option<u64> {
        if bytes >= MIN_BYTES {
            self.0.push((bytes as f64 / took.as_secs_f64()) as u64);
        }
        (self.0.len() == SAMPLES).then(|| *std::mem::take(&mut self.0).select_nth_unstable(SAMPLES / 2).1)
    }
}

//! Waiting for something that gives no notice when it happens.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

/// Calls `probe` until it returns true. An error from it ends the wait at once.
pub fn until(what: &str, seconds: u64, mut probe: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let mut pause = Duration::from_millis(5);
    while !probe()? {
        if Instant::now() > deadline {
            bail!("gave up after {seconds} s of waiting for {what}");
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(200));
    }
    Ok(())
}

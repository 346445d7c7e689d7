//! Simulated time.

use drover_model::Timestamp;

/// Milliseconds since the run began.
pub type Time = u64;

pub const SECOND: Time = 1000;
pub const NEVER: Time = Time::MAX;

const EPOCH_MILLISECONDS: i64 = 1_800_000_000_000;

pub fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_millisecond(EPOCH_MILLISECONDS + time as i64).expect("a run is short")
}

/// Kubernetes notes its own times only to the second.
pub fn whole_second(time: Time) -> Timestamp {
    timestamp(time - time % SECOND)
}

/// Rounds up, so that whoever waits until then finds that the time has come.
pub fn time_of(timestamp: Timestamp) -> Time {
    let is_fractional = timestamp.subsec_nanosecond() % 1_000_000 != 0;
    (timestamp.as_millisecond() - EPOCH_MILLISECONDS + i64::from(is_fractional)).max(0) as Time
}

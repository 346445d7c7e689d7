//! Forecasts from a walk of the source. A running move replaces them with timed passes.

use serde::{Deserialize, Serialize};

use crate::cluster::Size;

/// What a 1 Gbit/s link carries.
const LINK_BYTES_PER_SECOND: f64 = 110e6;
const FILES_PER_SECOND: f64 = 10_000.0;
/// This stands in where no read has been timed.
const READ_BYTES_PER_SECOND: f64 = 1e9;
/// A last pass walks the source to find what has changed, and again to see that it has stayed quiet. Beside the second
/// walk runs one of the target, which adds up to another if the two share their cores or the target is slower.
const WALKS: f64 = 2.5;
/// What Kubernetes takes to stop a prompt pod, rebind a claim, start a pod and report it Ready. The kubelet looks at
/// its pods once a second, so this is the middle of a range of that width.
const RESTART_SECONDS: f64 = 1.65;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    /// Allocated on disk, so holes do not count.
    pub bytes: u64,
    pub files: u64,
    /// At 1 Gbit/s or the rate limit, with the read-back.
    pub copy_seconds: f64,
    /// If the workload itself stops and starts at once.
    pub outage_seconds: f64,
    /// The same if writes are tracked, and if they are not.
    #[serde(default)]
    pub tracked_outage_seconds: f64,
    #[serde(default)]
    pub untracked_outage_seconds: f64,
    /// The rate limit that the copy time allows for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes_per_second: Option<u64>,
}

impl Estimate {
    pub(super) fn new(sizes: &[Size], limit: Option<u64>, is_running: bool, is_tracked: bool) -> Self {
        let total = |part: fn(&Size) -> u64| sizes.iter().map(part).sum::<u64>();
        let (bytes, files) = (total(|size| size.bytes), total(|size| size.files));
        let walk: f64 = sizes.iter().map(|size| size.walk_seconds).sum();
        let [untracked, tracked] = [false, true].map(|it| WALKS * walk + reading_seconds(sizes, it));
        let last_pass = if is_tracked { tracked } else { untracked };
        let read_back = bytes as f64 / READ_BYTES_PER_SECOND;
        let unlimited = Self {
            bytes,
            files,
            copy_seconds: sending(bytes, None) + files as f64 / FILES_PER_SECOND + read_back + last_pass,
            outage_seconds: expected_outage(last_pass, is_running),
            tracked_outage_seconds: expected_outage(tracked, is_running),
            untracked_outage_seconds: expected_outage(untracked, is_running),
            bytes_per_second: None,
        };
        unlimited.limited_to(limit)
    }

    /// The same estimate under another rate limit, so that a form can follow its field without measuring again.
    pub fn limited_to(self, limit: Option<u64>) -> Self {
        let rest = self.copy_seconds - sending(self.bytes, self.bytes_per_second);
        Self { copy_seconds: rest + sending(self.bytes, limit), bytes_per_second: limit, ..self }
    }
}

/// How long a pass takes to read what is being written.
pub(crate) fn reading_seconds(sizes: &[Size], is_tracked: bool) -> f64 {
    let bytes =
        |size: &Size| size.busy_bytes.saturating_sub(if is_tracked { size.trackable_bytes } else { 0 });
    let rate =
        |size: &Size| size.read_bytes_per_second.map_or(READ_BYTES_PER_SECOND, |rate| rate.max(1) as f64);
    sizes.iter().map(|size| bytes(size) as f64 / rate(size)).sum()
}

fn sending(bytes: u64, limit: Option<u64>) -> f64 {
    bytes as f64 / limit.map_or(LINK_BYTES_PER_SECOND, |limit| LINK_BYTES_PER_SECOND.min(limit.max(1) as f64))
}

pub fn expected_outage(last_pass_seconds: f64, is_running: bool) -> f64 {
    if is_running { ((RESTART_SECONDS + last_pass_seconds) * 10.0).ceil() / 10.0 } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_volume_is_read_at_the_rate_of_its_own_disk() {
        let busy = |rate| Size { busy_bytes: 1_000_000_000, read_bytes_per_second: rate, ..Size::default() };
        let estimate = Estimate::new(&[busy(Some(50_000_000)), busy(None)], None, true, false);
        assert_eq!(estimate.outage_seconds, expected_outage(21.0, true));
    }

    #[test]
    fn the_copy_time_follows_the_rate_limit_and_the_outage_does_not() {
        let sizes = [Size { bytes: 18 << 20, files: 1, ..Size::default() }];
        let (free, limited) =
            (Estimate::new(&sizes, None, true, false), Estimate::new(&sizes, Some(1 << 20), true, false));
        assert!(free.copy_seconds < 0.5 && (18.0..18.5).contains(&limited.copy_seconds), "{limited:?}");
        assert_eq!((free.limited_to(Some(1 << 20)), free.outage_seconds), (limited, limited.outage_seconds));
        assert!((limited.limited_to(None).copy_seconds - free.copy_seconds).abs() < 1e-9);
    }
}

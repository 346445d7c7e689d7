//! Forecasts from a walk of the source. A running move replaces them with timed passes.

use serde::{Deserialize, Serialize};

use crate::cluster::Size;

/// What a 1 Gbit/s link carries.
const LINK_BYTES_PER_SECOND: f64 = 110e6;
const FILES_PER_SECOND: f64 = 10_000.0;
const READ_BYTES_PER_SECOND: f64 = 1e9;
/// What Kubernetes takes to stop a prompt pod, rebind a claim, start a pod and report it Ready.
const RESTART_SECONDS: f64 = 2.0;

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
}

impl Estimate {
    pub(super) fn new(sizes: &[Size], limit: Option<u64>, is_running: bool) -> Self {
        let total = |part: fn(&Size) -> u64| sizes.iter().map(part).sum::<u64>();
        let (bytes, files) = (total(|size| size.bytes), total(|size| size.files));
        let rate = limit.map_or(LINK_BYTES_PER_SECOND, |limit| LINK_BYTES_PER_SECOND.min(limit as f64));
        let walk: f64 = sizes.iter().map(|size| size.walk_seconds).sum();
        let last_pass = walk + total(|size| size.busy_bytes) as f64 / READ_BYTES_PER_SECOND;
        let read_back = bytes as f64 / READ_BYTES_PER_SECOND;
        Self {
            bytes,
            files,
            copy_seconds: bytes as f64 / rate + files as f64 / FILES_PER_SECOND + read_back + last_pass,
            outage_seconds: expected_outage(last_pass, is_running),
        }
    }
}

pub fn expected_outage(last_pass_seconds: f64, is_running: bool) -> f64 {
    if is_running { ((RESTART_SECONDS + last_pass_seconds) * 10.0).ceil() / 10.0 } else { 0.0 }
}

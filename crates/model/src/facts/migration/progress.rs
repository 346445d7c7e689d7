//! How the copy is going.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const MAX_SAMPLES: usize = 120;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum PassKind {
    Seed,
    #[default]
    Copy,
    ReadBack,
    Final,
    Compare,
    // To and from a store
    Pack,
    CheckArchive,
    Unpack,
    CheckFiles,
}

/// A finished pass over all of a move's volumes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Pass {
    /// Passes are numbered from 1 in each attempt.
    pub number: u32,
    pub kind: PassKind,
    pub ended_at: Timestamp,
    pub seconds: f64,
    /// What it would have taken without the rate limit.
    pub unlimited_seconds: f64,
    pub bytes_sent: u64,
    pub bytes_changed: u64,
    /// Data in changed files that was not read, since the tracker had seen no write there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_skipped: Option<u64>,
    pub files_changed: u64,
    pub bytes_total: u64,
    pub files_total: u64,
    /// The round that a standby was sealed at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moment: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    pub pass: u32,
    pub kind: PassKind,
    pub bytes_done: u64,
    pub bytes_total: u64,
    pub files_done: u64,
    pub files_total: u64,
    /// Bytes put on the wire by this attempt's finished passes.
    pub bytes_sent: u64,
    /// Bytes put on the wire by this pass.
    pub pass_bytes_sent: u64,
    /// The rate on the wire.
    pub bytes_per_second: u64,
    /// The estimated time until this pass ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds_left: Option<f64>,
    pub updated_at: Timestamp,
    /// The rate over the whole attempt, thinned as it grows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub throughput: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    /// Since the attempt began.
    pub seconds: f64,
    pub bytes_per_second: u64,
}

impl PassKind {
    pub fn activity(self) -> &'static str {
        match self {
            Self::Seed => "Filling the new volume from the kept copy",
            Self::Copy => "Copying",
            Self::ReadBack => "Reading the copy back",
            Self::Final => "Copying the last changes",
            Self::Compare => "Comparing the kept copy with what was delivered",
            Self::Pack => "Writing the archive",
            Self::CheckArchive => "Reading the archive back",
            Self::Unpack => "Unpacking the archive",
            Self::CheckFiles => "Reading the files back",
        }
    }

    /// Whether the engine itself runs it, and not a sending mover.
    pub fn is_of_archive(self) -> bool {
        matches!(self, Self::Pack | Self::CheckArchive | Self::Unpack | Self::CheckFiles)
    }
}

impl Progress {
    /// How much of the pass is done, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        if self.bytes_total == 0 { 0.0 } else { (self.bytes_done as f64 / self.bytes_total as f64).min(1.0) }
    }

    /// Adds a sample. When there are too many, the two closest in time become one.
    pub(crate) fn sample(&mut self, seconds: f64, bytes_per_second: u64) {
        let samples = &mut self.throughput;
        samples.push(Sample { seconds: (seconds * 10.0).round() / 10.0, bytes_per_second });
        if samples.len() <= MAX_SAMPLES {
            return;
        }
        let span = |i: &usize| samples[i + 1].seconds - samples[i - 1].seconds;
        if let Some(closest) = (1..samples.len() - 2).min_by(|a, b| span(a).total_cmp(&span(b))) {
            let merged = samples.remove(closest);
            samples[closest].bytes_per_second =
                samples[closest].bytes_per_second.midpoint(merged.bytes_per_second);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_stay_few_and_span_the_whole_move() {
        let mut progress = Progress::default();
        (0..5000).for_each(|second| progress.sample(f64::from(second), 7));
        let samples = &progress.throughput;
        assert_eq!(
            (samples.len(), samples[0].seconds, samples[MAX_SAMPLES - 1].seconds),
            (MAX_SAMPLES, 0.0, 4999.0)
        );
        assert!(samples.windows(2).all(|pair| pair[1].seconds - pair[0].seconds < 150.0));
    }
}

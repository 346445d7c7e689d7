//! Whether a move tracks writes, and what came of the comparison that follows such a move.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Tracking {
    /// The senders track writes. This stays so if the last pass has read every changed file in full.
    On,
    /// The last pass has skipped data, so the kept copy is still to be compared with what was delivered.
    Comparing,
    Confirmed,
    /// The kept copy has something that the target never got.
    Differs,
    /// The comparison could not be made.
    Unconfirmed,
}

impl Tracking {
    /// Whether the target is known to have got all that the kept copy holds.
    pub fn is_beyond_doubt(self) -> bool {
        matches!(self, Self::On | Self::Confirmed)
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::On => "On",
            Self::Comparing => "On. The kept copy is being compared with what was delivered",
            Self::Confirmed => "On. The kept copy equals what was delivered",
            Self::Differs => "On. The kept copy differs from what was delivered",
            Self::Unconfirmed => "On. The kept copy could not be compared with what was delivered",
        }
    }
}

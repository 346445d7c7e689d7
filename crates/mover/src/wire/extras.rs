//! The metadata that is kept only where the target can keep it.

use std::ops::{BitAnd, BitOr, Sub};

use serde::{Deserialize, Serialize};

use crate::events::Feature;

/// A set of inode flags, and of having `trusted.*` attributes. Archives store these bits, so none may move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extras(u8);

impl Extras {
    pub const NONE: Self = Self(0);
    pub const IMMUTABLE: Self = Self(1);
    pub const APPEND_ONLY: Self = Self(1 << 1);
    pub const NO_COW: Self = Self(1 << 2);
    pub const NO_DUMP: Self = Self(1 << 3);
    pub const NO_ATIME: Self = Self(1 << 4);
    pub const SYNC: Self = Self(1 << 5);
    pub const DIR_SYNC: Self = Self(1 << 6);
    pub const TRUSTED: Self = Self(1 << 7);
    pub const FLAGS: Self = Self(!Self::TRUSTED.0);
    /// The flags that forbid changes, even by root.
    pub const LOCKS: Self = Self(Self::IMMUTABLE.0 | Self::APPEND_ONLY.0);

    pub const EACH: [(Self, Feature); 8] = [
        (Self::TRUSTED, Feature::TrustedAttributes),
        (Self::IMMUTABLE, Feature::Immutable),
        (Self::APPEND_ONLY, Feature::AppendOnly),
        (Self::NO_COW, Feature::NoCopyOnWrite),
        (Self::NO_DUMP, Feature::NoDump),
        (Self::NO_ATIME, Feature::NoAtime),
        (Self::SYNC, Feature::Sync),
        (Self::DIR_SYNC, Feature::DirSync),
    ];

    pub fn has_any(self, of: Self) -> bool {
        self & of != Self::NONE
    }

    pub fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    pub fn features(self) -> impl Iterator<Item = Feature> {
        Self::EACH.into_iter().filter(move |(extra, _)| self.has_any(*extra)).map(|(_, feature)| feature)
    }
}

impl From<u8> for Extras {
    fn from(bits: u8) -> Self {
        Self(bits)
    }
}

impl From<Extras> for u8 {
    fn from(extras: Extras) -> Self {
        extras.0
    }
}

impl BitOr for Extras {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Extras {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Extras {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

//! The obstacles that an admin may take upon themselves.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Problem, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Accept {
    LeftBehind,
    DisruptionBudget,
    LowDisk,
}

impl Accept {
    pub const ALL: [Self; 3] = [Self::LeftBehind, Self::DisruptionBudget, Self::LowDisk];

    /// What would pass this obstacle, if anything does.
    pub fn of(problem: &Problem) -> Option<Self> {
        match problem.reason {
            Reason::LeftBehind => Some(Self::LeftBehind),
            Reason::DisruptionBudget => Some(Self::DisruptionBudget),
            Reason::LowDisk => Some(Self::LowDisk),
            _ => None,
        }
    }

    pub fn passes(accepted: &[Self], problem: &Problem) -> bool {
        Self::of(problem).is_some_and(|it| accepted.contains(&it))
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::LeftBehind => "LeftBehind",
            Self::DisruptionBudget => "DisruptionBudget",
            Self::LowDisk => "LowDisk",
        }
    }

    /// What the admin agrees to.
    pub fn consequence(self) -> &'static str {
        match self {
            Self::LeftBehind => "The workload starts without what stays on the old node.",
            Self::DisruptionBudget => {
                "Its pods are deleted, with their grace period, in spite of the budget."
            }
            Self::LowDisk => "The target's disk gets nearly full, and its kubelet may evict pods.",
        }
    }
}

impl FromStr for Accept {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let plain = text.trim().replace(['-', '_'], "");
        Self::ALL.into_iter().find(|it| it.word().eq_ignore_ascii_case(&plain)).ok_or_else(|| {
            let message = format!("{text:?} is not an obstacle that can be accepted.");
            Problem::new(Reason::Invalid, message, "Name LeftBehind, DisruptionBudget or LowDisk.")
        })
    }
}

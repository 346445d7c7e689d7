//! How an archive is taken, whether it is asked for once or by a schedule.

use serde::{Deserialize, Serialize};

use crate::{Problem, Reason};

pub const DEFAULT_PAUSE_SECONDS: f64 = 1.0;
const DEFAULT_HOOK_SECONDS: u32 = 30;
/// On local-path, these would freeze the node's own root disk.
const FREEZING_PROGRAMS: [&str; 2] = ["fsfreeze", "xfs_freeze"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ArchiveOptions {
    /// By default, a named store requires one moment, and a store given by its URL gets one where that can be had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consistency: Option<Consistency>,
    /// The longest that the workload may be paused at a time. The default is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 0.01, max = 60)))]
    pub pause_budget_seconds: Option<f64>,
    /// Read only what was written of large files during the pause. The default is that of moves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track_writes: Option<bool>,
    /// What to leave out of each volume, in patterns as in .gitignore.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(length(max = 64), inner(length(min = 1, max = 256))))]
    pub exclude: Vec<String>,
    /// Whoever sets these needs the right to create pods/exec in the namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hooks: Option<Hooks>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Consistency {
    OneMoment,
    Live,
}

/// Commands for `sh -c` in each of the workload's pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Hooks {
    /// The archive fails if this does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 4096)))]
    pub before: Option<String>,
    /// It runs whatever has become of the archive, or of Drover.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 4096)))]
    pub after: Option<String>,
    /// By default, each pod's first container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 63)))]
    pub container: Option<String>,
    /// How long each command may take. The default is 30.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 3600)))]
    pub timeout_seconds: Option<u32>,
    /// Also run the hooks in the pods' pre.hook.backup.velero.io and post.hook.backup.velero.io annotations.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub velero: bool,
}

impl ArchiveOptions {
    pub fn check(&self, stop: bool) -> Result<(), Problem> {
        let invalid = |message: &str, remedy: &str| Err(Problem::new(Reason::Invalid, message, remedy));
        if stop && (self.consistency == Some(Consistency::Live) || self.hooks.is_some()) {
            return invalid("A stopped workload is not live, and runs no hooks.", "Choose one or the other.");
        }
        if self.pause_budget_seconds.is_some_and(|seconds| !(0.01..=60.0).contains(&seconds)) {
            return invalid("The budget of the pause is out of range.", "Give between 10ms and 60s.");
        }
        let is_pattern = |text: &String| (1..=256).contains(&text.len()) && !text.contains(char::is_control);
        if self.exclude.len() > 64 || !self.exclude.iter().all(is_pattern) {
            return invalid(
                "A pattern to exclude is empty, too long or has a control character, or there are too many.",
                "Give at most 64, each of at most 256 bytes.",
            );
        }
        self.hooks.iter().try_for_each(Hooks::check)
    }
}

impl Hooks {
    pub fn timeout(&self) -> f64 {
        self.timeout_seconds.unwrap_or(DEFAULT_HOOK_SECONDS).into()
    }

    fn check(&self) -> Result<(), Problem> {
        let mut commands = self.before.iter().chain(&self.after);
        if commands.clone().any(|command| command.trim().is_empty() || command.len() > 4096)
            || !(1.0..=3600.0).contains(&self.timeout())
        {
            let remedy = "Give commands of at most 4,096 bytes, and between 1s and 1h for each.";
            return Err(Problem::new(
                Reason::Invalid,
                "A hook is empty or too long, or its time is out of range.",
                remedy,
            ));
        }
        commands.try_for_each(|command| Self::check_command(command))
    }

    pub fn check_command(command: &str) -> Result<(), Problem> {
        FREEZING_PROGRAMS.iter().find(|program| command.contains(*program)).map_or(Ok(()), |program| {
            let message =
                format!("A hook runs {program}, which on a node-local volume freezes the node's own disk.");
            Err(Problem::new(
                Reason::Invalid,
                message,
                "Leave that hook out: pausing gives one moment without it.",
            ))
        })
    }
}

//! Which operation a stored record asks for.

use serde::{Deserialize, Serialize};

use super::{ARCHIVE_KIND, Migration, MigrationSpec};
use crate::facts::archive;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RestoreCopy {
    /// The volume of a copy of one of the workload's claims. The other claims' copies of the same moment go with it.
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 253)))]
    pub volume: String,
    /// The workload's node is dead. An admin must also have confirmed that on the node.
    #[serde(default)]
    pub recover: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OperationKind {
    #[default]
    Move,
    LiveArchive,

    StoppedArchive,
    Restore,
    /// A restore of what a dead node holds.
    Recovery,
}

impl OperationKind {
    pub fn is_archive(self) -> bool {
        matches!(self, Self::LiveArchive | Self::StoppedArchive)
    }

    pub fn is_restore(self) -> bool {
        matches!(self, Self::Restore | Self::Recovery)
    }

    pub fn of_archive(stop: bool) -> Self {
        if stop { Self::StoppedArchive } else { Self::LiveArchive }
    }

    pub(super) fn of_move(archive: Option<&archive::Restore>, copy: Option<&RestoreCopy>) -> Self {
        match archive.map(|it| it.recover).or(copy.map(|it| it.recover)) {
            None => Self::Move,
            Some(false) => Self::Restore,
            Some(true) => Self::Recovery,
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Move => "move",
            Self::LiveArchive | Self::StoppedArchive => "archive",
            Self::Restore => "restore",
            Self::Recovery => "recovery",
        }
    }
}

impl MigrationSpec {
    /// The store that it writes to or reads from.
    pub fn store(&self) -> Option<&archive::Store> {
        self.restore.as_ref().map(|restore| &restore.store).or(self.archive_to.as_ref())
    }
}

impl Migration {
    pub fn is_archive(&self) -> bool {
        self.kind == ARCHIVE_KIND
    }

    pub fn operation(&self) -> OperationKind {
        match self.is_archive() {
            true => OperationKind::of_archive(self.spec.stop),
            false => OperationKind::of_move(self.spec.restore.as_ref(), self.spec.restore_copy.as_ref()),
        }
    }

    /// What its resource is called.
    pub fn noun(&self) -> &'static str {
        if self.is_archive() { "archive" } else { "migration" }
    }

    /// The command line that steers it, as in `retry` or `cancel`.
    pub fn command(&self, verb: &str) -> String {
        let noun = if self.is_archive() { "archive" } else { "migrations" };
        format!("drover {noun} {verb} -n {} {}", self.meta.namespace, self.meta.name)
    }

    /// The node that its sender runs on.
    pub fn sending_node(&self) -> &str {
        self.status.restored_copy.as_ref().map_or(&self.status.source_node, |copy| &copy.place)
    }
}

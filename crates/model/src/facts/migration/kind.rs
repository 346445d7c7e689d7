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

/// What an operation does. Rules ask about these traits, and never about the kind, so a new kind is one row here.
struct Traits {
    noun: &'static str,
    has_target: bool,
    stops_workload: bool,
    reads_earlier_copy: bool,
    presumes_source_dead: bool,
}

impl OperationKind {
    fn traits(self) -> Traits {
        let of_move = Traits {
            noun: "move",
            has_target: true,
            stops_workload: true,
            reads_earlier_copy: false,
            presumes_source_dead: false,
        };
        match self {
            Self::Move => of_move,
            Self::LiveArchive => {
                Traits { noun: "archive", has_target: false, stops_workload: false, ..of_move }
            }
            Self::StoppedArchive => Traits { noun: "archive", has_target: false, ..of_move },
            Self::Restore => Traits { noun: "restore", reads_earlier_copy: true, ..of_move },
            Self::Recovery => {
                Traits { noun: "recovery", reads_earlier_copy: true, presumes_source_dead: true, ..of_move }
            }
        }
    }

    pub fn noun(self) -> &'static str {
        self.traits().noun
    }

    /// Whether the workload ends up on a new volume on a target node.
    pub fn has_target(self) -> bool {
        self.traits().has_target
    }

    pub fn stops_workload(self) -> bool {
        self.traits().stops_workload
    }

    /// Whether the data comes from an archive or a kept copy, and not from the workload's own volume.
    pub fn reads_earlier_copy(self) -> bool {
        self.traits().reads_earlier_copy
    }

    /// Whether an admin's word that the source node is off takes the place of its kubelet's reports.
    pub fn presumes_source_dead(self) -> bool {
        self.traits().presumes_source_dead
    }

    /// Whether the workload's current data goes to the target.
    pub fn carries_data(self) -> bool {
        self.has_target() && !self.reads_earlier_copy()
    }

    /// Whether the target may be the node that the workload is on now.
    pub(crate) fn may_stay_on_node(self) -> bool {
        self.reads_earlier_copy() && !self.presumes_source_dead()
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

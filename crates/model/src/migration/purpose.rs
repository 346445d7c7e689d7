//! Archives and restores are moves with one end in a store. They share a move's lock, fence, record and switch.

use super::{Migration, MigrationSpec};
use crate::archive;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Move,
    LiveArchive,
    FencedArchive,
    Restore,
    /// A restore of what a dead node holds.
    Recovery,
}

impl Purpose {
    pub fn is_archive(self) -> bool {
        matches!(self, Self::LiveArchive | Self::FencedArchive)
    }

    pub fn is_restore(self) -> bool {
        matches!(self, Self::Restore | Self::Recovery)
    }

    pub fn of_archive(stop: bool) -> Self {
        if stop { Self::FencedArchive } else { Self::LiveArchive }
    }

    pub fn of_move(restore: Option<&archive::Restore>) -> Self {
        restore.map_or(Self::Move, |restore| if restore.recover { Self::Recovery } else { Self::Restore })
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Move => "move",
            Self::LiveArchive | Self::FencedArchive => "archive",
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
        self.kind == archive::KIND
    }

    pub fn purpose(&self) -> Purpose {
        match self.is_archive() {
            true => Purpose::of_archive(self.spec.stop),
            false => Purpose::of_move(self.spec.restore.as_ref()),
        }
    }

    /// What its resource is called.
    pub fn noun(&self) -> &'static str {
        if self.is_archive() { "archive" } else { "migration" }
    }

    /// The command whose `retry` and `cancel` steer it.
    pub fn command(&self) -> &'static str {
        if self.is_archive() { "drover archive" } else { "drover migrations" }
    }
}

//! The checks on deleting data.

use super::{Checker, Excuses, Rule};
use crate::{
    clock::{NEVER, SECOND, Time},
    world::{
        World,
        disks::{Data, FULL_BYTES, FolderId, Quality},
    },
};

/// A better copy counts if it was within reach this long before the decision.
const JUST_NOW: Time = 11 * SECOND;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place<'a> {
    Folder(FolderId),
    Archive(&'a str),
}

impl Checker {
    /// An admin has been told that the folder is the last copy, or has deleted the claim that it goes with.
    pub fn give_up(&mut self, world: &World, folder: FolderId) {
        self.excuses.given_up.insert(folder);
        let Data { version, restored_by, .. } = world.disks.folders[folder].data;
        for ledger in &mut self.ledgers {
            let is_restored = ledger.consents.iter().any(|consent| consent.restore == restored_by);
            ledger.is_forfeit |= ledger.acknowledged.contains(&version) || is_restored;
        }
    }

    /// Kubernetes deletes this folder with its claim, which an admin has deleted.
    pub fn release(&mut self, folder: FolderId) {
        self.excuses.given_up.insert(folder);
    }

    pub fn has_latest_writes(&self, world: &World, folder: FolderId) -> bool {
        let version = world.disks.folders[folder].data.version;
        self.served.contains(&folder)
            && self.ledgers.iter().any(|ledger| ledger.acknowledged.contains(&version))
            || self.excuses.permitted_starts.contains(&version)
    }

    /// What an admin has said of a folder holds for an empty one that takes its path.
    pub fn replace_folder(&mut self, old: FolderId, new: FolderId) {
        let Excuses { discarded, given_up, retained, .. } = &mut self.excuses;
        for folders in [discarded, given_up, retained].into_iter().filter(|it| it.contains(&old)) {
            folders.insert(new);
        }
    }

    pub(super) fn condemned(&mut self, world: &World, volume: &str, decided_at: Time) {
        if let Some(folder) = world.api.objects.volumes.named(volume).and_then(|it| world.disks.of_volume(it))
        {
            self.judge_folder(world, folder, decided_at);
        }
    }

    pub(super) fn erased(&mut self, world: &World, folder: FolderId) {
        if self.excuses.given_up.contains(&folder) {
            return;
        }
        let mut writers =
            world.processes.iter().filter(|it| it.is_running() && !self.written_off.contains(&it.uid));
        if writers.any(|it| it.writes_for().is_some() && it.folders.contains(&folder)) {
            self.fail(
                Rule::SourceKept,
                format!("{} is deleted under a workload.", world.disks.describe(folder)),
            );
        }
        if !self.condemned.contains(&folder) {
            self.judge_folder(world, folder, world.now());
        }
    }

    fn judge_folder(&mut self, world: &World, folder: FolderId, decided_at: Time) {
        let is_discarded = self.excuses.discarded.contains(&folder);
        if self.served.contains(&folder) && !is_discarded && !self.excuses.retained.contains(&folder) {
            self.fail(
                Rule::SourceKept,
                format!("{} is deleted, and no admin asked for that.", world.disks.describe(folder)),
            );
        }
        self.require_better_copy(
            world,
            world.disks.folders[folder].data,
            Place::Folder(folder),
            decided_at,
            is_discarded,
        );
        self.condemned.insert(folder);
    }

    pub fn removed_archive(&mut self, world: &World, id: &str, decided_at: Time) {
        // Among the archives of a workload that has begun anew, sizes are too small to show a second loss.
        for data in world.store.archives[id].data().filter(|data| world.disks.bytes(*data) == FULL_BYTES) {
            self.require_better_copy(world, data, Place::Archive(id), decided_at, true);
        }
    }

    /// A better copy has every write of this one. If an admin or a schedule `is_chosen` this copy for deletion, the
    /// data of a later restore counts too, since an admin has put that in its place.
    pub(super) fn require_better_copy(
        &mut self,
        world: &World,
        doomed: Data,
        place: Place,
        decided_at: Time,
        is_chosen: bool,
    ) {
        let is_unverified = doomed.restored_by != 0 && !self.verified_restores.contains(&doomed.restored_by);
        if world.disks.bytes(doomed) == 0 || doomed.quality == Quality::Partial || is_unverified {
            return;
        }
        let folders = world.disks.folders.iter().enumerate().filter(|(id, _)| !self.condemned.contains(id));
        let folders = folders.map(|(id, folder)| {
            let silent_since = if folder.is_shared() || world.is_reachable(folder.node) {
                NEVER
            } else {
                world.machines[folder.node].silent_since
            };
            (Place::Folder(id), folder.data, folder.gone_at.min(silent_since))
        });
        let archives = world.store.archives.iter().flat_map(|(id, archive)| {
            let until = archive.gone_at.min(world.store.away_since.unwrap_or(NEVER));
            archive.data().map(move |data| (Place::Archive(id), data, until))
        });
        let has_better = folders.chain(archives).any(|(other, data, within_reach_until)| {
            let are_archives = matches!((place, other), (Place::Archive(_), Place::Archive(_)));
            // A restore's own copy of a torn archive is no better than that archive.
            let is_sound = data.quality == Quality::Whole
                || data.quality == Quality::Torn
                    && (are_archives
                        || doomed.restored_by > data.restored_by && data.version == doomed.version);
            let is_later = world.disks.descends(data.version, doomed.version)
                || is_chosen && data.restored_by > doomed.restored_by;
            other != place
                && is_sound
                && is_later
                && within_reach_until.saturating_add(JUST_NOW) >= decided_at
        });
        if !has_better {
            let copy = match place {
                Place::Folder(folder) => world.disks.describe(folder),
                Place::Archive(id) => format!("the archive {id} ({})", world.disks.describe_data(doomed)),
            };
            self.fail(
                Rule::BetterCopyFirst,
                format!("{copy} is given up, and no better copy is within reach."),
            );
        }
    }
}

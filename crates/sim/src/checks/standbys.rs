//! The checks on standbys.

use drover_model::{Key, Migration, migration::Side};

use super::{Checker, Consent, Rule, records};
use crate::{
    clock::{self, Time},
    world::{
        World,
        api::{MIGRATIONS, serial},
    },
};

impl Checker {
    /// Every folder must be at the same committed round, and that must have the writes that the record says it has.
    pub(super) fn require_committed_round(&mut self, world: &World, record: &Migration) {
        let told = record.status.restored_copy.as_ref().and_then(|copy| copy.moment);
        for folder in records::folders(world, record, Side::Target).flatten() {
            let (data, name) = (world.disks.folders[folder].data, &record.meta.name);
            let round = world.journal_of(folder).and_then(|(it, index)| Some((it.round.as_ref()?, index)));
            let is_at = |round: &crate::world::standbys::Round, index: usize| {
                (round.data[index].version, round.data[index].quality) == (data.version, data.quality)
            };
            let what = match round.filter(|(round, index)| is_at(round, *index)) {
                None if self.excuses.permitted_starts.contains(&data.version) => continue,
                None => {
                    format!("{name} promotes {}, which is no committed round.", world.disks.describe(folder))
                }
                Some((round, _)) if told.is_some_and(|told| told > clock::timestamp(round.moment)) => {
                    format!("{name} promises writes that its round lacks.")
                }
                Some(_) => continue,
            };
            self.fail(Rule::PromotedRound, what);
        }
    }

    /// The admin has allowed a failover beforehand.
    pub(super) fn failed_over(&mut self, world: &World, record: &Key) {
        let Some(record) = world.api.get(MIGRATIONS, record) else { return };
        let (workload, restore) = (world.workload_named(&record.spec.workload.name), serial(&record.meta));
        let claims = 0..world.workloads[workload].claims.len();
        self.ledgers[workload].consents.extend(claims.map(|claim| Consent { restore, claim, version: None }));
    }

    /// A swap of roles has the rounds overwrite what was the true copy, so that must be safe to give up.
    pub(super) fn took_kept_copy(&mut self, world: &World, volume: &str, decided_at: Time) {
        let volume = world.api.objects.volumes.named(volume);
        let Some(folder) = volume.and_then(|it| world.disks.of_volume(it)) else { return };
        let data = world.disks.folders[folder].data;
        let later = self.ledgers.iter().flat_map(|ledger| &ledger.acknowledged);
        if !later.clone().any(|version| world.disks.descends(*version, data.version)) {
            self.require_better_copy(world, data, super::deletions::Place::Folder(folder), decided_at, false);
        }
        self.served.remove(&folder);
        self.ledgers.iter_mut().for_each(|ledger| ledger.starts.retain(|(start, _)| *start != folder));
    }
}

//! The checks on what runs and what it writes to.

use drover_model::{Phase, migration::Side};

use super::{Checker, Rule, records};
use crate::world::{
    World,
    disks::{Data, FolderId, Quality},
    machines::NODES,
    processes::Role,
};

impl Checker {
    /// Every write must be made on top of the last one that was acknowledged. That one check finds a lost write, an
    /// empty, partial or stale copy, and a workload that runs on two copies.
    pub(super) fn wrote(
        &mut self,
        world: &World,
        process: &str,
        (workload, claim): (usize, usize),
        folder: FolderId,
        (before, after): (Data, Data),
    ) {
        if self.written_off.contains(process) {
            return;
        }
        self.served.insert(folder);
        if !self.is_current(workload, claim, before) {
            if !self.may_go_back_to(workload, claim, before) {
                let (found, wanted) =
                    (world.disks.describe_data(before), self.ledgers[workload].acknowledged[claim]);
                let place = &world.disks.folders[folder];
                let what = format!(
                    "app{workload} runs on {}:{} ({found}), though v{wanted} was acknowledged.",
                    NODES[place.node], place.path
                );
                return self.fail(Rule::OneTrueCopy, what);
            }
            // An admin who deletes the claims once more gives these writes up, and may get the earlier data back.
            if before.version == Data::EMPTY.version {
                self.excuses.permitted_starts.push(self.ledgers[workload].acknowledged[claim]);
            }
            // A force-deleted pod may linger on the data that the admin has given up.
            let others = world.processes.iter().filter(|it| it.writes_for() == Some(workload));
            self.written_off.extend(others.filter(|it| it.folders[claim] != folder).map(|it| it.uid.clone()));
        }
        let ledger = &mut self.ledgers[workload];
        ledger.consents.retain(|it| (it.restore, it.claim) != (before.restored_by, claim));
        ledger.acknowledged[claim] = after.version;
        if self.stopped.contains(process) {
            ledger.stopped_at = world.now();
        }
    }

    pub(super) fn is_current(&self, workload: usize, claim: usize, data: Data) -> bool {
        data.version == self.ledgers[workload].acknowledged[claim] && data.quality == Quality::Whole
    }

    /// Whether an admin or a lost disk has permitted the workload to run on this data, which lacks acknowledged writes.
    pub(super) fn may_go_back_to(&self, workload: usize, claim: usize, data: Data) -> bool {
        let ledger = &self.ledgers[workload];
        let is_asked_for = ledger.consents.iter().any(|it| {
            (it.restore, it.claim) == (data.restored_by, claim)
                && it.version.is_none_or(|version| version == data.version)
        });
        data.quality == Quality::Whole
            && (is_asked_for
                || self.excuses.permitted_starts.contains(&data.version)
                || ledger.was_reinstalled && data.version == Data::EMPTY.version
                || ledger.is_forfeit)
    }

    pub(super) fn started(&mut self, world: &World, uid: &str) {
        let Some(process) = world.process(uid).filter(|_| !self.written_off.contains(uid)) else { return };
        let (Some(workload), name) = (process.writes_for(), &process.pod.name) else { return };
        let ledger = &mut self.ledgers[workload];
        if process.role == Role::Workload(workload) {
            ledger.starts.extend(process.folders.iter().map(|folder| (*folder, world.now())));
        }
        let is_excused = ledger.is_past_the_fence();
        // Kubernetes itself lets a Deployment's pods overlap, so only a stop that Drover has asked for counts.
        let mut rivals =
            world.processes.iter().filter(|it| it.uid != uid && it.role == process.role && it.is_running());
        if let Some(rival) =
            rivals.find(|it| self.stopped.contains(&it.uid) && !self.written_off.contains(&it.uid))
            && !is_excused
        {
            let what =
                format!("{name} starts while {}, which Drover is stopping, still writes.", rival.pod.name);
            self.fail(Rule::OneTrueCopy, what);
        }
        for record in world.api.objects.records().filter(|it| it.is_active() && !it.status.abandoned) {
            if self.ledgers[workload].is_past_the_fence_of(record) {
                continue;
            }
            let (status, record_name) = (&record.status, &record.meta.name);
            let runs_on = |side| {
                records::folders(world, record, side).flatten().any(|it| process.folders.contains(&it))
            };
            let is_down =
                matches!(status.phase, Phase::Finishing | Phase::Switching) && status.ending.is_none();
            // An archive gives its workload back before it leaves that phase.
            if is_down && !record.is_archive() && runs_on(Side::Source) {
                self.fail(
                    Rule::FenceHolds,
                    format!("{name} starts on the source while {record_name} is {:?}.", status.phase),
                );
            }
            let other = if status.true_copy == Side::Source { Side::Target } else { Side::Source };
            if !status.phase.is_final() && runs_on(other) {
                self.fail(
                    Rule::OneTrueCopy,
                    format!("{name} starts on the {other:?}, and {record_name} names the other copy."),
                );
            }
        }
    }

    pub(super) fn overwrote(&mut self, world: &World, folder: FolderId, before: Data, with: Data) {
        if self.served.contains(&folder) {
            let what =
                format!("A mover writes to {}, which is or was the true copy.", world.disks.describe(folder));
            self.fail(Rule::SwitchIsFinal, what);
        } else if !world.disks.descends(with.version, before.version) {
            self.require_better_copy(
                world,
                before,
                super::deletions::Place::Folder(folder),
                world.now(),
                false,
            );
        }
    }

    /// A mover's folder must be one that was made for a volume.
    pub(super) fn gave_folder(&mut self, world: &World, node: usize, path: &str) {
        let is_known = world.disks.folders.iter().any(|it| it.node == node && it.path == path);
        if !is_known
            && world.api.objects.volumes.all().all(|volume| volume.location().is_none_or(|it| it != path))
        {
            self.fail(
                Rule::OneFolderPerMover,
                format!("A mover is given {}:{path}, which is no volume's.", NODES[node]),
            );
        }
    }

    /// No write can change an ordinary workload's spec, so only Felis's contract is left to check.
    pub(super) fn patched_server(&mut self, patch: &serde_json::Value) {
        let mut fields = patch["spec"].as_object().into_iter().flatten().map(|(field, _)| field);
        if let Some(field) = fields.find(|it| !["desiredState", "nodeName", "storage"].contains(&it.as_str()))
        {
            self.fail(Rule::SpecUntouched, format!("A server's spec.{field} is edited."));
        }
    }
}

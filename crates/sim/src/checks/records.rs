//! The checks on what a record says, at the moment when it comes to say it.

use drover_model::{
    Migration, OperationKind, Phase, Reason,
    archive::Stage,
    migration::{PassKind, Side, VolumeMove},
};

use super::{Checker, Rule};
use crate::{
    clock::{self, SECOND, Time},
    faults::LONGEST_WATCH_STALL,
    world::{
        World,
        api::serial,
        disks::{FolderId, Quality},
        machines::node_index,
    },
};

/// A record's folders on one side, by volume. One that is not there is absent.
pub(super) fn folders<'a>(
    world: &'a World,
    record: &'a Migration,
    side: Side,
) -> impl Iterator<Item = Option<FolderId>> {
    record.status.volumes.iter().map(move |volume| match side {
        Side::Source => world.disks.find(node_index(&record.status.source_node), &volume.source_path),
        Side::Target => {
            let path = volume.target_path.as_ref()?;
            world.disks.find(node_index(&record.spec.target_node), path)
        }
    })
}

impl Checker {
    pub(super) fn recorded(
        &mut self,
        world: &World,
        record: &Migration,
        from: Phase,
        had_writers: bool,
        decided_at: Time,
    ) {
        let (status, workload) = (&record.status, world.workload_named(&record.spec.workload.name));
        if record.operation() == OperationKind::Recovery && !had_writers && status.writers.is_some() {
            self.wrote_node_off(world, record, workload, decided_at);
        }
        if let Some(taken) =
            status.archive.as_ref().filter(|taken| taken.stage >= Stage::Packed && !taken.receipt.live)
            && world
                .store
                .read(&taken.receipt)
                .is_ok_and(|data| data.iter().any(|it| it.quality != Quality::Whole))
        {
            self.fail(
                Rule::CopyShowsItsMoment,
                format!("The archive {} is torn, and does not say so.", taken.receipt.id),
            );
        }
        if status.verified && matches!(record.operation(), OperationKind::Restore | OperationKind::Recovery) {
            self.verified_restores.insert(serial(&record.meta));
        }
        if from == Phase::Switching && status.true_copy == Side::Source {
            let is_unused =
                |target: &FolderId| self.ledgers[workload].starts.iter().all(|(folder, _)| folder != target);
            for target in folders(world, record, Side::Target).flatten().filter(is_unused) {
                self.served.remove(&target);
            }
        }
        match status.phase {
            phase if phase == from => {}
            Phase::Stopping => self.require_retain(world, record),
            Phase::Finishing => self.require_stopped(world, record, workload),
            Phase::Switching => self.switched(world, record, workload),
            Phase::Succeeded if !record.is_archive() => self.succeeded(world, record, workload),
            _ => {}
        }
    }

    pub(super) fn fenced(&mut self, world: &World, volume: &str) {
        let has_intent = |it: &Migration| {
            it.status.fenced && it.status.volumes.iter().any(|it| it.source_volume == volume)
        };
        if !world.api.objects.records().any(has_intent) {
            self.fail(Rule::IntentFirst, format!("The volume {volume} is fenced, and no record says so."));
        }
    }

    /// The admin's word stands in for the kubelet's, unless the node has been back for longer than a view can lag.
    fn wrote_node_off(&mut self, world: &World, record: &Migration, workload: usize, decided_at: Time) {
        let node = node_index(&record.status.source_node);
        if world.is_reachable(node)
            && world.machines[node].back_since + LONGEST_WATCH_STALL + 2 * SECOND < decided_at
        {
            self.fail(
                Rule::WritersStopped,
                format!("{} gives up the pods of a node that is back.", record.meta.name),
            );
        }
        let own = world.processes.iter().filter(|it| it.node == node && it.writes_for() == Some(workload));
        self.written_off.extend(own.map(|process| process.uid.clone()));
    }

    fn require_retain(&mut self, world: &World, record: &Migration) {
        let names = record
            .status
            .volumes
            .iter()
            .flat_map(|it: &VolumeMove| it.target_volume.iter().chain([&it.source_volume]));
        let mut volumes = names.filter_map(|name| world.api.objects.volumes.named(name));
        if let Some(volume) = volumes.find(|volume| volume.reclaim_policy != "Retain") {
            self.fail(
                Rule::SourceKept,
                format!("The volume {} is not Retain during {}.", volume.meta.name, record.meta.name),
            );
        }
    }

    fn require_stopped(&mut self, world: &World, record: &Migration, workload: usize) {
        let sources = Vec::from_iter(folders(world, record, Side::Source).flatten());
        let mut writers = world.processes.iter().filter(|it| it.writes_for().is_some() && it.is_running());
        let writer =
            writers.find(|it| sources.contains(&it.folders[0]) && !self.written_off.contains(&it.uid));
        if let Some(writer) = writer.filter(|_| !self.ledgers[workload].is_past_the_fence_of(record)) {
            let what = format!(
                "{} is {:?} while {} still writes.",
                record.meta.name, record.status.phase, writer.pod.name
            );
            self.fail(Rule::WritersStopped, what);
        }
    }

    fn switched(&mut self, world: &World, record: &Migration, workload: usize) {
        let name = &record.meta.name;
        self.require_retain(world, record);
        self.require_stopped(world, record, workload);
        for (volume, target) in record.status.volumes.iter().zip(folders(world, record, Side::Target)) {
            // A move may leave some claims out. A Felis server has one, whose name changes.
            let claims = &world.workloads[workload].claims;
            let claim = claims.iter().position(|it| it.name == volume.claim).unwrap_or(0);
            // A sealed folder that is lost leaves the workload down, and the source kept.
            let Some(target) = target else { continue };
            let folder = &world.disks.folders[target];
            let is_right = self.is_current(workload, claim, folder.data)
                || self.may_go_back_to(workload, claim, folder.data);
            if !is_right && !self.ledgers[workload].is_past_the_fence_of(record) {
                self.fail(
                    Rule::CopyVerified,
                    format!("{name} switches to {}, which lacks writes.", world.disks.describe(target)),
                );
            } else if !folder.is_sealed {
                self.fail(
                    Rule::SwitchIsFinal,
                    format!("{name} switches to a folder that a mover can still write to."),
                );
            }
            self.served.insert(target);
        }
        match record.status.standby {
            Some(_) => self.require_committed_round(world, record),
            None => self.require_read_back(world, record),
        }
        self.require_no_empty_choice(world, record);
        let is_told = record.status.warnings.iter().any(|warning| warning.reason == Reason::LeftBehind);
        if world.workloads[workload].spec.has_host_folder
            && record.spec.target_node != record.status.source_node
            && !is_told
        {
            self.fail(
                Rule::NothingLeftInSilence,
                format!("{name} leaves a host folder behind, and does not say so."),
            );
        }
        if record.spec.keep_source_seconds.is_some() {
            self.excuses.retained.extend(folders(world, record, Side::Source).flatten());
        }
        // An admin who asked for a restore that has failed did not ask for this switch to be undone.
        let failed = world
            .api
            .objects
            .migrations
            .all()
            .filter(|it| it.status.phase == Phase::Failed && !it.is_active());
        let failed = Vec::from_iter(
            failed.filter(|it| it.status.true_copy == Side::Source).map(|it| serial(&it.meta)),
        );
        self.ledgers[workload].consents.retain(|consent| !failed.contains(&consent.restore));
    }

    /// No disk here changes a byte in silence, so the data alone would not show a copy that was never read back.
    fn require_read_back(&mut self, world: &World, record: &Migration) {
        let checks =
            world.passes.iter().filter(|it| matches!(it.kind, PassKind::ReadBack | PassKind::CheckFiles));
        let passed = checks.filter(|it| matches!(&it.result, Some(Ok(data)) if !data.is_empty()));
        let receivers = Vec::from_iter(passed.flat_map(|it| &it.legs).filter_map(|it| it.receiver.as_ref()));
        let is_read_back = |volume: &VolumeMove| volume.movers.iter().any(|it| receivers.contains(&&it.uid));
        if !record.status.volumes.iter().all(is_read_back) {
            let what = format!("{} switches to a copy that was not read back.", record.meta.name);
            self.fail(Rule::CopyVerified, what);
        }
    }

    /// Whoever asks for the newest archive does not mean an empty one, if an older one has data.
    fn require_no_empty_choice(&mut self, world: &World, record: &Migration) {
        let is_unnamed = record.spec.restore.as_ref().is_some_and(|restore| restore.archive.is_none());
        let Some(chosen) = record.status.restored_from.as_ref().filter(|_| is_unnamed) else { return };
        let mut older = world
            .store
            .receipts()
            .filter(|it| it.workload == chosen.workload && it.taken_at < chosen.taken_at);
        if chosen.volumes[0].files == 0 && older.any(|it| it.volumes[0].files > 0) {
            self.fail(
                Rule::OneTrueCopy,
                format!("{} chooses an empty archive over one with data.", record.meta.name),
            );
        }
    }

    fn succeeded(&mut self, world: &World, record: &Migration, workload: usize) {
        let (ledger, name) = (&self.ledgers[workload], &record.meta.name);
        let Some(target) = folders(world, record, Side::Target).next().flatten() else { return };
        let was_running = record
            .status
            .writers()
            .iter()
            .any(|it| it.was_live && it.owner.as_ref().is_some_and(|it| it.kind != "Job"));
        let began = clock::time_of(record.status.timeline[0].at);
        let start = ledger.starts.iter().find(|(folder, _)| *folder == target).map(|(_, at)| *at);
        let shown = (record.status.downtime_seconds.unwrap_or_default() * SECOND as f64) as Time;
        match start {
            _ if ledger.was_scaled_down || ledger.is_past_the_fence() || !was_running => {}
            _ if world.disks.has_taken_anothers_path(target) => {}
            None => self.fail(
                Rule::TruthfulStatus,
                format!("{name} succeeds, and the workload has not run on the target."),
            ),
            Some(start) if ledger.stopped_at > began && ledger.stopped_at + shown + 5 < start => {
                let what = format!(
                    "{name} shows an outage of {shown} ms, and it took {}.",
                    start - ledger.stopped_at
                );
                self.fail(Rule::TruthfulStatus, what);
            }
            Some(_) => {}
        }
    }
}

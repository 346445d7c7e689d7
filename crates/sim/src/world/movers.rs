//! Passes: between two movers, or between a mover and the store.
//!
//! A pass between movers goes on without the engine, and asking for it again gives the same pass. One that involves the
//! store runs through the engine, and ends with it.

use drover_model::{
    Problem, Reason,
    archive::{Receipt, moment},
    migration::PassKind,
};

use super::{
    Actor, Event, World,
    disks::{Data, FolderId, Quality},
    pauses::Pause,
    processes::Role,
};
use crate::{
    clock::{NEVER, SECOND, Time},
    trace::note,
};

pub struct Pass {
    /// Its index among the world's passes.
    pub id: usize,
    pub number: u32,
    pub kind: PassKind,
    pub legs: Vec<Leg>,
    /// The archive that it writes or reads.
    pub receipt: Option<Receipt>,
    /// The serial number of the record, if that is a restore.
    pub restore: Option<u32>,
    pub pause: Option<Pause>,
    /// The standby's pod that it is asked of, and the serial number and the attempt of the record that asks.
    pub of_standby: Option<(String, (u32, u32))>,
    /// The moment of the round at which it has sealed a standby.
    pub moment: Option<Time>,
    pub began_at: Time,
    pub ends_at: Time,
    /// With the data of each leg.
    pub result: Option<Result<Vec<Data>, Problem>>,
}

/// One volume's part in a pass. The store takes the place of a mover that is absent.
#[derive(PartialEq)]
pub struct Leg {
    pub volume: usize,
    pub sender: Option<String>,
    pub receiver: Option<String>,
    /// What the source held when the pass began.
    pub first_read: Option<Data>,
}

pub(super) fn failure<T>(reason: Reason, cause: &str) -> Result<T, Problem> {
    Err(Problem::new(reason, cause, "Retry."))
}

impl Pass {
    fn has_senders_of(&self, other: &Self) -> bool {
        !self.kind.is_of_archive()
            && self.of_standby == other.of_standby
            && self.legs.first().map(|it| &it.sender) == other.legs.first().map(|it| &it.sender)
    }

    pub fn file_name(&self, leg: &Leg) -> String {
        format!("{}-{}.tar.zst", leg.volume, self.id)
    }
}

impl World {
    /// Returns the pass's index.
    pub fn start_pass(&mut self, mut pass: Pass) -> usize {
        let is_same =
            |it: &Pass| it.has_senders_of(&pass) && (it.number, it.kind) == (pass.number, pass.kind);
        if let Some(known) = self.passes.iter().position(is_same) {
            return known;
        }
        let now = self.now();
        self.let_processes_write();
        let mut waits_for_seal = false;
        for other in self.passes.iter_mut().filter(|it| it.result.is_none() && it.has_senders_of(&pass)) {
            waits_for_seal |= other.kind == PassKind::Final;
            if other.kind != PassKind::Final {
                (other.result, other.ends_at) =
                    (Some(failure(Reason::MoverFailed, "The pass was overtaken.")), now);
            }
        }
        let begun = if waits_for_seal {
            failure(Reason::MoversCannotConnect, "The receiver has gone.")
        } else if pass.of_standby.is_some() {
            Ok(())
        } else {
            self.begin(&mut pass)
        };
        match begun {
            // The engine tries for a while to reach a silent mover.
            Err(problem) if problem.reason == Reason::SourceUnreachable => {
                (pass.result, pass.ends_at) = (Some(Err(problem)), now + 15 * SECOND);
            }
            Err(problem) => pass.result = Some(Err(problem)),
            Ok(()) => self.wake(Actor::Movers, pass.ends_at),
        }
        self.passes.push(pass);
        self.passes.len() - 1
    }

    fn begin(&mut self, pass: &mut Pass) -> Result<(), Problem> {
        for index in 0..pass.legs.len() {
            let (data, target) = self.ends_of(pass, &pass.legs[index])?;
            pass.legs[index].first_read = Some(data);
            let Some(target) = target.filter(|_| pass.kind != PassKind::CheckFiles) else { continue };
            let before = self.disks.folders[target].data;
            let was_empty = self.disks.bytes(before) == 0;
            if self.disks.bytes(data) == 0 && !was_empty {
                return failure(Reason::MoverFailed, "The source is empty, and the target is not.");
            }
            let folder = &mut self.disks.folders[target];
            folder.is_sealed = false;
            folder.data = match before.quality {
                _ if was_empty => Data { quality: Quality::Partial, ..data },
                Quality::Whole if before.version != data.version => Data { quality: Quality::Torn, ..before },
                _ => before,
            };
            self.events.push(Event::Overwrote { folder: target, before, with: data });
        }
        Ok(())
    }

    /// What a leg reads now, and the folder that it writes to.
    fn ends_of(&self, pass: &Pass, leg: &Leg) -> Result<(Data, Option<FolderId>), Problem> {
        let data = match (&leg.sender, &pass.receipt) {
            (Some(sender), _) => self.disks.folders[self.folder_of(sender, Reason::SourceUnreachable)?].data,
            (None, Some(receipt)) => self.store.read(receipt)?[leg.volume.min(receipt.volumes.len() - 1)],
            (None, None) => return failure(Reason::Invalid, "The record names no archive."),
        };
        if pass.kind == PassKind::Pack {
            self.store.reach()?;
        }
        let Some(receiver) = &leg.receiver else { return Ok((data, None)) };
        let target = self.folder_of(receiver, Reason::MoversCannotConnect)?;
        let is_sealed =
            self.process(receiver).is_some_and(|it| matches!(it.role, Role::Mover { is_sealed: true, .. }));
        if self.machines[self.disks.folders[target].node].is_disk_full {
            return failure(Reason::NoSpace, "The target's disk is full.");
        }
        Ok((data, Some(target).filter(|_| !is_sealed)))
    }

    /// The folder of a mover that works. `silence` is the reason given for one that does not answer.
    fn folder_of(&self, mover: &str, silence: Reason) -> Result<FolderId, Problem> {
        let process = self.process(mover).filter(|it| it.is_running() && self.is_reachable(it.node));
        match process
            .filter(|it| matches!(it.role, Role::Mover { is_launched: true, .. }))
            .map(|it| it.folders[0])
        {
            Some(folder) if self.disks.is_present(folder) => Ok(folder),
            Some(_) => failure(Reason::MoverFailed, "A mover's folder has gone."),
            None => failure(silence, "A mover does not answer."),
        }
    }

    fn finish(&mut self, index: usize) -> Result<Vec<Data>, Problem> {
        let (mut results, mut has_changed) = (Vec::new(), false);
        for leg in 0..self.passes[index].legs.len() {
            let (pass, leg) = (&self.passes[index], &self.passes[index].legs[leg]);
            let (last_read, target) = self.ends_of(pass, leg)?;
            let mut data = leg.first_read.unwrap_or(last_read);
            has_changed |= data != last_read;
            if data != last_read && pass.kind == PassKind::Final {
                return failure(Reason::Interference, "Something still wrote to the source.");
            }
            // A restore's copy is whole if it is all that its source has.
            match pass.restore {
                Some(restored_by) => data = Data { quality: Quality::Whole, restored_by, ..data },
                None if pass.kind == PassKind::Seed => data.quality = Quality::Partial,
                None if data != last_read => data.quality = Quality::Torn,
                None => {}
            }
            if let Some(receipt) = pass.receipt.as_ref().filter(|_| pass.kind == PassKind::Pack) {
                self.store.put(&receipt.id, &pass.file_name(leg), data);
            }
            results.push(data);
            let Some(target) = target.filter(|_| pass.kind != PassKind::CheckFiles) else { continue };
            let (kind, receiver) = (pass.kind, leg.receiver.clone().unwrap_or_default());
            let folder = &mut self.disks.folders[target];
            (folder.data, folder.is_sealed) = (data, matches!(kind, PassKind::Final | PassKind::Unpack));
            if kind == PassKind::Final {
                self.end_process(&receiver, 0);
            } else if let Some(process) = self.process_mut(&receiver).filter(|_| kind == PassKind::Unpack) {
                process.role = Role::Mover { is_launched: true, is_sealed: true };
            }
        }
        if let Some(mut pause) = self.passes[index].pause.take() {
            let verdict = self.judge_pause(&pause, has_changed);
            if let Some(problem) = verdict.as_ref().err().filter(|_| pause.is_required) {
                return Err(moment::refused(problem));
            }
            pause.verdict = Some(verdict);
            self.passes[index].pause = Some(pause);
        }
        Ok(results)
    }
}

pub(super) fn run(world: &mut World) -> Time {
    while let Some(index) =
        world.passes.iter().position(|it| it.result.is_none() && it.ends_at <= world.api.now)
    {
        world.let_processes_write();
        let result = match world.passes[index].of_standby.clone() {
            Some((pod, _)) => world.finish_promotion(index, &pod),
            None => world.finish(index),
        };
        let pass = &mut world.passes[index];
        match &result {
            Ok(data) => {
                note!(world, "movers: {:?} ends with {}", pass.kind, world.disks.describe_data(data[0]))
            }
            Err(problem) => note!(world, "movers: {:?} fails: {}", pass.kind, problem.message),
        }
        pass.result = Some(result);
    }
    world.passes.iter().filter(|pass| pass.result.is_none()).map(|pass| pass.ends_at).min().unwrap_or(NEVER)
}

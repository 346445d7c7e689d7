//! A standby's movers. They make rounds without an engine, and Kubernetes starts them again when they end.
//!
//! A round is committed in the journal first, and applied a moment later. In between, its folders are torn.

use std::collections::BTreeMap;

use drover_model::{
    Problem, Reason,
    cluster::Pod,
    migration::PassKind,
    names,
    standby::{self, Report},
};

use super::{
    Event, World,
    disks::{Data, FolderId, Quality},
    movers::failure,
    processes::Process,
};
use crate::{
    clock::{self, NEVER, SECOND, Time},
    trace::note,
};

/// What a mover was started with. It is all that a mover knows of the API server.
#[derive(Clone)]
pub struct End {
    /// The UID of the journal's claim, which also stands for the key.
    pub journal: String,
    pub epoch: u32,
    pub is_sender: bool,
    /// Its further mounts are seeds.
    pub folders: usize,
    pub is_launched: bool,
    pub whole_at: Option<Time>,
    /// The ids of a sender's volumes.
    pub sources: Vec<String>,
}

#[derive(Default)]
pub struct Journal {
    pub folders: Vec<FolderId>,
    pub round: Option<Round>,
    pub sealed_epoch: Option<u32>,
    is_applied: bool,
    trouble: Option<Problem>,
}

#[derive(Clone)]
pub struct Round {
    number: u64,
    pub moment: Time,
    pub data: Vec<Data>,
    /// The id and the folder of each source.
    sources: Vec<(String, FolderId)>,
}

#[derive(Default)]
pub struct Standbys {
    /// By their pods' UIDs.
    pub ends: BTreeMap<String, End>,
    pub journals: BTreeMap<String, Journal>,
}

pub fn is_lasting(pod: &Pod) -> bool {
    pod.meta.annotation(names::SETTINGS).is_some()
}

impl World {
    /// The mover in the pod with this name, if it runs its program and answers.
    fn end_named(&self, pod: &str, silence: Reason) -> Result<(&Process, &End), Problem> {
        let mut answering = self.running_ends().filter(|(process, _)| self.is_reachable(process.node));
        answering.find(|(it, _)| it.pod.name == pod).map_or(failure(silence, "A mover does not answer."), Ok)
    }

    fn running_ends(&self) -> impl Iterator<Item = (&Process, &End)> {
        let running = self.processes.iter().filter(|process| process.is_running());
        running.filter_map(|it| Some((it, self.standbys.ends.get(&it.uid).filter(|end| end.is_launched)?)))
    }

    fn peer_of(&self, (process, end): (&Process, &End)) -> Option<String> {
        let is_peer = |other: &End| {
            (&other.journal, other.epoch) == (&end.journal, end.epoch) && other.is_sender != end.is_sender
        };
        let mut peers =
            self.running_ends().filter(|(it, other)| is_peer(other) && self.is_reachable(it.node));
        peers.next().filter(|_| self.is_reachable(process.node)).map(|(peer, _)| peer.pod.name.clone())
    }

    /// What a receiver does as it starts: it makes its record, or finishes the round that it has committed.
    fn open_journal(&mut self, process: &str) -> String {
        let (end, mounts) =
            (self.standbys.ends[process].clone(), &self.process(process).expect("it runs").folders);
        let (folders, disks) = (mounts[..end.folders].to_vec(), &self.disks);
        let journal = self.standbys.journals.entry(end.journal.clone()).or_insert_with(|| {
            let data = folders.iter().map(|folder| disks.folders[*folder].data).collect();
            let round = end.whole_at.map(|moment| Round { number: 0, moment, data, sources: Vec::new() });
            Journal { folders: folders.clone(), round, is_applied: true, ..Journal::default() }
        });
        // A receiver finds out by its census that a folder is not as its round left it.
        if journal.folders != folders || !folders.iter().all(|folder| disks.is_present(*folder)) {
            (journal.folders, journal.round) = (folders, None);
        }
        if let Some(round) = journal.round.as_ref().filter(|_| !journal.is_applied) {
            let applied = journal.folders.iter().zip(&round.data);
            applied.for_each(|(folder, data)| self.disks.folders[*folder].data = *data);
        }
        journal.is_applied = true;
        end.journal
    }

    /// Commits a round of the sender in this pod, or begins to fill a standby that has none.
    fn make_round(&mut self, sender: &str) -> Result<Vec<Data>, Problem> {
        self.let_processes_write();
        let (process, end) = self.end_named(sender, Reason::SourceUnreachable)?;
        let receiver = self.peer_of((process, end)).unwrap_or_default();
        let (epoch, sources) =
            (end.epoch, Vec::from_iter(end.sources.iter().cloned().zip(process.folders.clone())));
        let receiver = self.end_named(&receiver, Reason::MoversCannotConnect)?.0;
        let (is_full, receiver) = (self.machines[receiver.node].is_disk_full, receiver.uid.clone());
        let key = self.open_journal(&receiver);
        let (now, journal) =
            (self.api.now, self.standbys.journals.get_mut(&key).expect("it was just opened"));
        let (disks, last) = (&mut self.disks, journal.round.as_ref());
        let data = Vec::from_iter(sources.iter().map(|(_, folder)| disks.folders[*folder].data));
        let is_lost = |(index, (id, folder)): (usize, &(String, FolderId))| {
            let was = last.and_then(|round| round.sources.get(index));
            !disks.is_present(*folder)
                || was.is_some_and(|(old_id, old)| old_id == id && old != folder)
                || last.is_some_and(|round| disks.bytes(data[index]) < disks.bytes(round.data[index]) / 10)
        };
        let verdict = if journal.sealed_epoch >= Some(epoch) {
            failure(Reason::MoverFailed, "The standby is sealed.")
        } else if sources.iter().enumerate().any(is_lost) {
            failure(Reason::NoLocalVolume, "The source has gone.")
        } else if is_full || !journal.folders.iter().all(|folder| disks.is_present(*folder)) {
            failure(Reason::NoSpace, "The standby cannot be written to.")
        } else {
            Ok(())
        };
        journal.trouble = verdict.clone().err();
        verdict?;
        let is_begun = |folder: &FolderId| disks.folders[*folder].data.quality == Quality::Partial;
        let is_filled = last.is_some() || journal.folders.iter().all(is_begun);
        for (&folder, with) in journal.folders.iter().zip(&data) {
            let target = &mut disks.folders[folder];
            let before = target.data;
            target.is_sealed = false;
            target.data = match last {
                Some(_) if before == *with => before,
                Some(_) => Data { quality: Quality::Torn, ..before },
                None => Data { quality: Quality::Partial, ..*with },
            };
            self.events.push(Event::Overwrote { folder, before, with: *with });
        }
        if is_filled {
            let number = last.map_or(1, |round| round.number + 1);
            journal.round = Some(Round { number, moment: now, data: data.clone(), sources });
            journal.is_applied = false;
        }
        Ok(data)
    }

    /// Has the receiver in this pod take no further round. Returns its journal, whose last round is applied.
    pub fn seal_standby(&mut self, receiver: &str) -> Result<&Journal, Problem> {
        let (process, end) = self.end_named(receiver, Reason::SourceUnreachable)?;
        let (uid, epoch) = (process.uid.clone(), end.epoch);
        let key = self.open_journal(&uid);
        note!(self, "movers: {receiver} is sealed");
        let journal = self.standbys.journals.get_mut(&key).expect("it was just opened");
        journal.sealed_epoch = journal.sealed_epoch.max(Some(epoch));
        journal.folders.iter().for_each(|folder| self.disks.folders[*folder].is_sealed = true);
        Ok(journal)
    }

    /// What a pass that is asked of this pod comes to, and the moment of the round if a receiver was sealed.
    pub(super) fn finish_promotion(&mut self, index: usize, pod: &str) -> Result<Vec<Data>, Problem> {
        let (kind, restore) = (self.passes[index].kind, self.passes[index].restore);
        if let Some(restored_by) = restore {
            let journal = self.seal_standby(pod)?;
            let (moment, folders) = (journal.round.as_ref().map(|it| it.moment), journal.folders.clone());
            self.passes[index].moment = moment;
            let mark = |folder: &FolderId| {
                self.disks.folders[*folder].data.restored_by = restored_by;
                self.disks.folders[*folder].data
            };
            return Ok(folders.iter().map(mark).collect());
        }
        let end = self.end_named(pod, Reason::SourceUnreachable)?;
        if kind == PassKind::Compare {
            return Ok(end.0.folders.iter().map(|folder| self.disks.folders[*folder].data).collect());
        }
        let receiver = self.peer_of(end).unwrap_or_default();
        // The first may only begin to fill it.
        let (first, data) = (self.make_round(pod)?, self.make_round(pod)?);
        if kind == PassKind::Final {
            if first != data {
                return failure(Reason::Interference, "Something still wrote to the source.");
            }
            self.seal_standby(&receiver)?;
        }
        Ok(data)
    }

    /// What the receiver in this pod says of itself, if it answers.
    pub fn standby_report(&self, receiver: &str) -> Option<Report> {
        let (process, end) = self.end_named(receiver, Reason::SourceUnreachable).ok()?;
        let journal = self.standbys.journals.get(&end.journal)?;
        let told = |round: &Round| standby::Round {
            number: round.number,
            moment: clock::timestamp(round.moment),
            bytes: round.data.iter().map(|data| self.disks.bytes(*data)).collect(),
            ..Default::default()
        };
        Some(Report {
            at: clock::timestamp(self.now()),
            round: journal.round.as_ref().map(told),
            is_sealed: journal.sealed_epoch >= Some(end.epoch),
            is_connected: self.peer_of((process, end)).is_some(),
            trouble: journal.trouble.clone(),
            bytes_filled: 0,
        })
    }

    /// The journal that has this folder, and the folder's place in its rounds.
    pub fn journal_of(&self, folder: FolderId) -> Option<(&Journal, usize)> {
        let mut journals = self.standbys.journals.values().rev();
        journals.find_map(|it| Some((it, it.folders.iter().position(|each| *each == folder)?)))
    }
}

pub(super) fn run(world: &mut World) -> Time {
    let ends = world.running_ends().map(|(it, end)| (it.uid.clone(), it.pod.name.clone(), end.is_sender));
    let ends = Vec::from_iter(ends);
    for (uid, pod, is_sender) in &ends {
        if !is_sender {
            world.open_journal(uid);
        } else if world.dice.one_in(2) {
            // The receiver's report tells of a round that fails.
            let _ = world.make_round(pod);
        }
    }
    let is_awaited = world.api.objects.pods.within(names::NAMESPACE).any(is_lasting);
    if is_awaited || !ends.is_empty() { world.now() + world.dice.within(50..2 * SECOND) } else { NEVER }
}

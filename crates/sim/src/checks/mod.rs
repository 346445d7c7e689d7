//! The safety rules, judged by the ground truth: what is on the disks, which processes run, and which writes were
//! acknowledged. No check asks the model whether something is safe.

mod deletions;
mod end;
mod records;
mod standbys;
mod writes;

use std::{collections::BTreeSet, fmt};

use drover_model::Migration;

use crate::{
    clock::{self, Time},
    engine::{Act, Deed},
    world::{
        Event, World,
        disks::{Data, FolderId, Version},
    },
};

/// `docs/simulator.md` says what breaks each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    OneTrueCopy,
    IntentFirst,
    FenceHolds,
    WritersStopped,
    CopyVerified,
    SourceKept,
    SwitchIsFinal,
    SpecUntouched,
    OneFolderPerMover,
    TruthfulStatus,
    BetterCopyFirst,
    NothingLeftInSilence,
    CopyShowsItsMoment,
    PromotedRound,
    /// Once the faults have ended, everything finishes or offers a way out that works.
    Progress,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub rule: Rule,
    pub what: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.rule, self.what)
    }
}

#[derive(Default)]
pub struct Checker {
    pub violation: Option<Violation>,
    /// By workload.
    pub ledgers: Vec<Ledger>,
    pub excuses: Excuses,
    /// The folders that a workload has run on or been switched to.
    served: BTreeSet<FolderId>,
    /// The folders whose deletion has been decided on, and judged.
    condemned: BTreeSet<FolderId>,
    /// The serial numbers of the restores that have read their copy back. Until then, that is of no use.
    verified_restores: BTreeSet<u32>,
    /// The UIDs of the pods that an engine has told to stop.
    stopped: BTreeSet<String>,
    /// The UIDs of the processes whose writes an admin has given up.
    written_off: BTreeSet<String>,
}

/// What one workload has been promised, and what an admin has done to it.
#[derive(Default)]
pub struct Ledger {
    /// By claim: the last write that was acknowledged.
    acknowledged: Vec<Version>,
    /// The restores that an admin has asked for. Each permits one step back for each claim.
    pub consents: Vec<Consent>,
    /// An admin has deleted its claims, after which Kubernetes may give it empty volumes.
    pub was_reinstalled: bool,
    /// An admin has lifted its fence by hand, after which it may run whatever Drover has recorded.
    pub was_unfenced_by_hand: bool,
    /// When an admin last did either.
    pub tampered_at: Option<Time>,
    /// Its owner has stopped it at some time, so that nobody can expect it to be Ready.
    pub was_scaled_down: bool,
    /// Something in Felis has taken it over, after which Drover does not start it again.
    pub was_taken_over: bool,
    /// An admin has confirmed the deletion of the last copy of its latest writes.
    is_forfeit: bool,
    /// When a process that Drover had told to stop last wrote.
    stopped_at: Time,
    /// When it first ran on each folder.
    starts: Vec<(FolderId, Time)>,
}

pub struct Consent {
    /// The serial number of the restore's record.
    pub restore: u32,
    pub claim: usize,
    /// It is absent if the admin asked for the newest archive, whichever that is.
    pub version: Option<Version>,
}

/// What admins and disks have done that no rule can hold against Drover.
#[derive(Default)]
pub struct Excuses {
    /// The empty folders that took the place of a true or a sealed copy, and the copies that were bound by hand.
    pub permitted_starts: Vec<Version>,
    /// The folders that an admin has discarded.
    pub discarded: BTreeSet<FolderId>,
    /// The folders that go with a claim which an admin has deleted, or whose loss an admin has confirmed.
    given_up: BTreeSet<FolderId>,
    /// The sources for which an admin has chosen a retention.
    retained: BTreeSet<FolderId>,
}

impl Ledger {
    /// Whether an admin may have let it run behind a fence. A claim that is made again is bound to a fenced volume.
    /// Its writes are checked all the same.
    fn is_past_the_fence(&self) -> bool {
        self.tampered_at.is_some()
    }

    /// The same for one record's fence. An operation that is asked for afterwards has no such excuse.
    fn is_past_the_fence_of(&self, record: &Migration) -> bool {
        self.tampered_at.is_some_and(|at| record.meta.creation_timestamp <= clock::timestamp(at))
    }
}

impl Checker {
    /// Takes the data that each workload begins with, in the first folders.
    pub fn new(workloads: impl Iterator<Item = Vec<Data>>) -> Self {
        let ledger = |data: Vec<Data>| Ledger {
            acknowledged: data.iter().map(|it| it.version).collect(),
            ..Ledger::default()
        };
        let ledgers: Vec<_> = workloads.map(ledger).collect();
        let served = (0..ledgers.iter().map(|it| it.acknowledged.len()).sum()).collect();
        Self { ledgers, served, ..Self::default() }
    }

    pub fn fail(&mut self, rule: Rule, what: String) {
        self.violation.get_or_insert(Violation { rule, what });
    }

    pub fn judge(&mut self, world: &World, events: Vec<Event>, deeds: Vec<Deed>) {
        for event in events {
            match event {
                Event::Started { process } => self.started(world, &process),
                Event::Wrote { process, workload, claim, folder, before, after } => {
                    self.wrote(world, &process, (workload, claim), folder, (before, after));
                }
                Event::Overwrote { folder, before, with } => self.overwrote(world, folder, before, with),
                Event::Erased { folder } => self.erased(world, folder),
            }
        }
        for Deed { what, decided_at } in deeds {
            match what {
                Act::Recorded { record, is_archive, from, had_writers } => {
                    if let Some(record) = world.api.get(crate::world::api::records(is_archive), &record.key) {
                        self.recorded(world, record, from, had_writers, decided_at);
                    }
                }
                Act::Fenced { volume } => self.fenced(world, &volume),
                Act::Stopped { pod } => _ = self.stopped.insert(pod),
                Act::Condemned { volume } => self.condemned(world, &volume, decided_at),
                Act::RemovedArchive { id } => self.removed_archive(world, &id, decided_at),
                Act::GaveFolderToMover { node, path } => self.gave_folder(world, node, &path),
                Act::TookKeptCopy { volume } => self.took_kept_copy(world, &volume, decided_at),
                Act::FailedOver { record } => self.failed_over(world, &record),
                Act::PatchedServer { patch } => self.patched_server(&patch),
            }
        }
    }
}

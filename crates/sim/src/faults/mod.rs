//! Everything that can go wrong, and when it does.

mod cluster;
mod engines;
mod people;

use crate::{
    Simulation,
    clock::{NEVER, SECOND, Time},
    dice::Dice,
    world::machines::NODES,
};

pub const LONGEST_WATCH_STALL: Time = 8 * SECOND;
/// About how many decisions one operation takes.
const STEPS_PER_WISH: u64 = 55;

macro_rules! faults {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Fault { $($(#[$doc])* $name),* }

        impl Fault {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}
faults! {
    EngineDies,
    /// What it had decided lands when it wakes, which may be after another engine has taken over.
    EngineFreezes,
    EngineCutOff,
    /// A second engine acts as if it had the Lease too.
    TwoEngines,
    ReplyLost,
    WatchStalls,
    /// A watch stalls, and then skips to the present.
    WatchSkips,

    NodeDies,
    NodeCutOff,
    /// The Node of a machine that is off is deleted.
    NodeRemoved,
    NodeReturns,
    /// The binder, the scheduler, the provisioner or a controller does nothing for a while.
    ControllerStalls,
    MoverKilled,
    /// The control plane marks a running pod `Failed`.
    PodFailed,
    FolderVanishes,
    /// An empty folder takes the place of one with data, as when a disk is not mounted.
    FolderEmptied,
    DiskFills,
    StoreAway,
    ArchiveVanishes,
    BudgetRefuses,
    /// A Job's pod writes to the workload's claims for some seconds.
    JobRuns,

    /// The workload's manifests are applied again.
    GitOpsApplies,
    /// The workload and its claims are deleted, and applied again later.
    Reinstall,
    PodDeleted,
    PodForceDeleted,
    Scale,
    PinEdited,
    Cordon,
    FenceLiftedByHand,
    /// Something in Felis removes the maintenance lock.
    FelisTakesOver,
    Cancel,
    Retry,
    Cutover,
    DeleteRecord,
    Discard,
    DeleteArchive,
    DeleteStandby,
    AnotherOperation,
}

/// The end of a fault that lasts.
#[derive(Clone, Copy)]
pub enum Mending {
    StartEngine,
    BringBack(usize),
    FreeDisk(usize),
    BringStoreBack,
    Apply(usize),
}

/// When the next fault comes, counted from the one before it.
#[derive(Clone, Copy)]
enum Trigger {
    /// Just after an engine's decision, and before that lands.
    Steps(u64),
    /// The same, counted from when a workload is next being stopped.
    StepsIntoOutage(u64),
    Time(Time),
}

/// The faults of one run. Each run has only some kinds, so that rare combinations of those come up.
#[derive(Default)]
pub struct Schedule {
    kinds: Vec<Fault>,
    /// The last is the next.
    triggers: Vec<Trigger>,
    /// The step and the time of the last fault.
    since: (u64, Time),
}

impl Schedule {
    pub fn random(dice: &mut Dice, wishes: usize) -> Self {
        let mut kinds = Vec::from_iter((0..dice.within(2..12)).map(|_| dice.among(Fault::ALL)));
        kinds.push(dice.among(&[
            Fault::EngineDies,
            Fault::EngineFreezes,
            Fault::TwoEngines,
            Fault::WatchStalls,
        ]));
        let count = dice.within(1..9);
        let spacing = 2 * STEPS_PER_WISH * wishes as u64 / (count + 1).min(5);
        let triggers = (0..count).map(|index| match dice.within(if index + 1 == count { 3 } else { 0 }..7) {
            0 => Trigger::Steps(dice.within(0..5)),
            1 => Trigger::Time(dice.within(0..2 * SECOND)),
            2 => Trigger::Time(dice.within(0..45 * SECOND)),
            3 | 4 => Trigger::StepsIntoOutage(dice.within(0..28)),
            _ => Trigger::Steps(dice.within(1..spacing)),
        });
        Self { kinds, triggers: triggers.collect(), since: (0, 0) }
    }

    pub fn next_wake(&self) -> Time {
        if let Some(Trigger::Time(delay)) = self.triggers.last() { self.since.1 + delay } else { NEVER }
    }
}

impl Simulation {
    /// Makes the fault happen now, to a victim and for a time that are left to chance.
    /// Returns whether there was anything for it to happen to.
    pub fn inject(&mut self, fault: Fault) -> bool {
        let has_landed = if fault < Fault::NodeDies {
            self.disturb_engine(fault)
        } else if fault < Fault::GitOpsApplies {
            self.disturb_cluster(fault)
        } else {
            self.interfere(fault)
        };
        if has_landed.is_some() {
            self.log.coverage.note_fault(fault);
        }
        self.check();
        has_landed.is_some()
    }

    pub(crate) fn inject_any(&mut self) {
        for _ in 0..8 {
            let fault = self.world.dice.among(&self.faults.kinds);
            if self.inject(fault) {
                return;
            }
        }
        self.inject(Fault::EngineDies);
    }

    pub(crate) fn apply_due_faults(&mut self) {
        let (now, steps) = (self.world.now(), self.log.steps);
        while let Some(index) = self.mendings.iter().position(|(due, _)| *due <= now) {
            let (_, mending) = self.mendings.remove(index);
            self.mend(mending);
        }
        let Schedule { triggers, since, .. } = &mut self.faults;
        let is_due = match triggers.last_mut() {
            None => false,
            Some(Trigger::Steps(count)) => steps >= since.0 + *count,
            Some(Trigger::Time(delay)) => now >= since.1 + *delay,
            Some(trigger @ &mut Trigger::StepsIntoOutage(count)) => {
                if self.world.api.objects.records().any(|record| record.is_disrupting()) {
                    (*trigger, since.0) = (Trigger::Steps(count), steps);
                }
                false
            }
        };
        if is_due {
            triggers.pop();
            *since = (steps, now);
            self.inject_any();
        }
    }

    fn mend_after(&mut self, delay: Time, mending: Mending) {
        self.mendings.push((self.world.now() + delay, mending));
    }

    fn mend(&mut self, mending: Mending) {
        match mending {
            Mending::StartEngine => _ = self.start_engine(),
            Mending::BringBack(node) => self.world.bring_back(node),
            Mending::FreeDisk(node) => self.world.machines[node].is_disk_full = false,
            Mending::BringStoreBack => self.world.store.away_since = None,
            Mending::Apply(workload) => self.apply_manifests(workload),
        }
    }

    /// Mends what lasts, and waits for the stalls and freezes to pass, with all that they hold back.
    pub(crate) fn end_faults(&mut self) {
        self.faults.triggers.clear();
        std::mem::take(&mut self.mendings).into_iter().for_each(|(_, mending)| self.mend(mending));
        (0..NODES.len()).for_each(|node| self.world.bring_back(node));
        self.world.api.refuses_evictions_until = 0;
        self.run_for(self.faults_last_until.saturating_sub(self.world.now()));
    }

    /// Draws how long a fault lasts that ends by itself, and returns its end.
    fn lasting(&mut self, longest: Time) -> Time {
        let longest = if self.world.dice.one_in(2) { longest } else { longest / 8 };
        let until = self.world.now() + self.world.dice.within(1..longest);
        self.faults_last_until = self.faults_last_until.max(until + SECOND);
        until
    }
}

//! The faults of engines and their watches.

use super::{Fault, LONGEST_WATCH_STALL, Mending};
use crate::{
    Simulation,
    clock::{SECOND, Time},
    trace::note,
    world::api::Kind,
};

const MOST_ENGINES: usize = 3;

impl Simulation {
    pub(super) fn disturb_engine(&mut self, fault: Fault) -> Option<()> {
        let (now, index) = (self.world.now(), self.leader()?);
        let id = self.engines[index].id;
        match fault {
            Fault::EngineDies => {
                let (delay, is_noticed) = (self.world.dice.within(1..3 * SECOND), !self.world.dice.one_in(3));
                self.kill_engine(delay, is_noticed);
            }
            Fault::EngineFreezes => {
                let until = self.lasting(60 * SECOND);
                self.freeze_engine(until - now);
            }
            Fault::EngineCutOff => {
                let until = self.lasting(40 * SECOND);
                note!(self.world, "FAULT: engine {id} is cut off for {} ms", until - now);
                self.engines[index].cut_off_until = until;
                self.lapse(id, until);
            }
            Fault::TwoEngines if self.engines.len() < MOST_ENGINES => {
                let until = self.lasting(40 * SECOND);
                self.add_second_engine(until - now);
            }
            Fault::ReplyLost => {
                note!(self.world, "FAULT: engine {id} loses its next reply");
                self.engines[index].loses_reply = true;
            }
            Fault::WatchStalls | Fault::WatchSkips => {
                use Kind::*;
                let until = self.lasting(LONGEST_WATCH_STALL);
                for _ in 0..self.world.dice.within(1..4) {
                    let kinds = [
                        Pods,
                        Pods,
                        Claims,
                        Claims,
                        Volumes,
                        Volumes,
                        Migrations,
                        Archives,
                        Nodes,
                        StatefulSets,
                        Servers,
                    ];
                    let kind = self.world.dice.among(&kinds);
                    note!(self.world, "FAULT: engine {id} sees no change of {kind:?} for {} ms", until - now);
                    self.world.api.watches[id].as_mut()?.stall(kind, until, fault == Fault::WatchSkips);
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// For a time, it acts as if it had the Lease too.
    pub fn add_second_engine(&mut self, time: Time) {
        let now = self.world.now();
        let second = self.start_engine();
        second.lead(now);
        let id = second.id;
        self.lease.usurper = Some((id, now + time));
        note!(self.world, "FAULT: engine {id} acts too, for {time} ms");
    }

    /// The engine that holds the Lease sees no change of this kind for a time.
    pub fn stall_watch(&mut self, kind: Kind, time: Time) {
        let (id, until) = (self.lease.holder.unwrap_or(0), self.world.now() + time);
        note!(self.world, "FAULT: engine {id} sees no change of {kind:?} for {time} ms");
        self.world.api.watches[id].iter_mut().for_each(|watch| watch.stall(kind, until, false));
    }

    /// One of the engines that act now.
    fn leader(&mut self) -> Option<usize> {
        let now = self.world.now();
        let acting =
            self.engines.iter().enumerate().filter(|(_, it)| it.is_leading && it.frozen_until <= now);
        self.world.dice.pick(acting.map(|(index, _)| index))
    }

    /// Another is started after `delay`. Unless the death `is_noticed`, that has to wait for the Lease to run out.
    pub fn kill_engine(&mut self, delay: Time, is_noticed: bool) {
        let Some(mut engine) = self.leader().map(|index| self.engines.remove(index)) else { return };
        note!(self.world, "FAULT: engine {} dies", engine.id);
        engine.stand_down(&mut self.world);
        self.world.api.watches[engine.id] = None;
        if self.lease.holder == Some(engine.id) {
            self.lease.lapse(self.world.now(), Time::MAX);
            if is_noticed {
                self.lease.release(self.world.now());
            }
        }
        if self.engines.is_empty() {
            self.mend_after(delay, Mending::StartEngine);
        }
    }

    /// Another engine stands by, and takes over if the Lease runs out.
    pub fn freeze_engine(&mut self, time: Time) {
        let Some(index) = self.leader() else { return };
        let (id, until) = (self.engines[index].id, self.world.now() + time);
        note!(self.world, "FAULT: engine {id} freezes for {time} ms");
        self.faults_last_until = self.faults_last_until.max(until + SECOND);
        self.engines[index].freeze(&mut self.world, until);
        self.lapse(id, until);
    }

    fn lapse(&mut self, engine: usize, until: Time) {
        let is_lost = self.lease.holder == Some(engine) && self.lease.lapse(self.world.now(), until);
        if is_lost && self.engines.len() == 1 {
            self.start_engine();
        }
    }
}

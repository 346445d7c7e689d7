//! A small Kubernetes cluster with its machines, disks and store. It knows nothing of Drover's decisions.
//!
//! Each actor is a function that looks at the API server, does what it finds to do, and returns when it next wants to
//! run. A change to a kind that it watches wakes it sooner, after a random delay.

pub mod api;
mod binder;
pub mod classes;
pub mod controllers;
pub mod disks;
pub mod driver;
pub mod felis;
mod kubelet;
pub mod machines;
pub mod movers;
mod nodes;
pub mod pauses;
pub mod processes;
pub mod provisioner;
mod scheduler;
pub mod standbys;
pub mod store;
pub mod watch;
pub mod workloads;

use self::{
    api::{Api, Kind},
    disks::{Data, Disks, FolderId},
    machines::{Machine, NODES},
    processes::Process,
    workloads::Workload,
};
use crate::{
    clock::{NEVER, Time},
    dice::Dice,
    trace::Trace,
};

pub struct World {
    pub api: Api,
    pub dice: Dice,
    pub trace: Trace,
    pub machines: [Machine; NODES.len()],
    pub disks: Disks,
    pub processes: Vec<Process>,
    pub passes: Vec<movers::Pass>,
    pub standbys: standbys::Standbys,
    pub store: store::Store,
    pub workloads: Vec<Workload>,
    /// What has happened to data since the checks last looked.
    pub events: Vec<Event>,
    binder: binder::Memory,
    scheduler: scheduler::Memory,
    operator: felis::Memory,
    wakes: [Time; ACTORS.len()],
    stalled_until: [Time; ACTORS.len()],
}

pub enum Event {
    /// A workload's own process has begun to run.
    Started { process: String },
    /// A process has had a write to one of its workload's claims acknowledged.
    Wrote { process: String, workload: usize, claim: usize, folder: FolderId, before: Data, after: Data },
    /// A mover has begun to write to a folder.
    Overwrote { folder: FolderId, before: Data, with: Data },
    /// The provisioner or a wiping pod has deleted a folder's files.
    Erased { folder: FolderId },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Actor {
    Binder,
    Provisioner,
    Scheduler,
    Controllers,
    NodeController,
    FelisOperator,
    Movers,
    Standbys,
    Kubelet(usize),
}

const ACTORS: [(Actor, &[Kind]); 11] = {
    use Kind::*;
    [
        (Actor::Binder, &[Claims, Volumes, Pods]),
        (Actor::Provisioner, &[Claims, Volumes, Nodes]),
        (Actor::Scheduler, &[Pods, Claims, Nodes]),
        (Actor::Controllers, &[Pods, Claims, StatefulSets, Deployments]),
        (Actor::NodeController, &[Nodes, Pods]),
        (Actor::FelisOperator, &[Servers, StatefulSets, Pods]),
        (Actor::Movers, &[]),
        (Actor::Standbys, &[]),
        (Actor::Kubelet(0), &[Pods, Claims, Volumes]),
        (Actor::Kubelet(1), &[Pods, Claims, Volumes]),
        (Actor::Kubelet(2), &[Pods, Claims, Volumes]),
    ]
};

impl World {
    pub fn new(mut dice: Dice, trace: Trace) -> Self {
        let mut world = Self {
            api: Api::new(dice.fork()),
            dice,
            trace,
            machines: Default::default(),
            disks: Disks::default(),
            processes: Vec::new(),
            passes: Vec::new(),
            standbys: standbys::Standbys::default(),
            store: store::Store::default(),
            workloads: Vec::new(),
            events: Vec::new(),
            binder: binder::Memory::default(),
            scheduler: scheduler::Memory::default(),
            operator: felis::Memory::default(),
            wakes: [NEVER; ACTORS.len()],
            stalled_until: [0; ACTORS.len()],
        };
        provisioner::install(&mut world);
        (0..NODES.len()).for_each(|node| nodes::register(&mut world, node));
        world
    }

    pub fn now(&self) -> Time {
        self.api.now
    }

    /// Wakes the watchers of what has changed, and returns when the next actor runs.
    pub fn next_wake(&mut self) -> Time {
        let changed = self.api.take_changes();
        for (index, (_, watched)) in ACTORS.iter().enumerate().filter(|_| changed.any()) {
            if watched.iter().any(|kind| changed.has(*kind)) {
                let longest = if self.dice.one_in(12) { 900 } else { 60 };
                let due = self.api.now + self.dice.within(2..longest);
                self.wakes[index] = self.wakes[index].min(due.max(self.stalled_until[index]));
            }
        }
        self.wakes.into_iter().min().unwrap_or(NEVER)
    }

    /// Runs the first actor whose time has come.
    pub fn step(&mut self) {
        let Some(index) = self.wakes.iter().position(|due| *due <= self.api.now) else { return };
        self.wakes[index] = NEVER;
        let next = match ACTORS[index].0 {
            Actor::Binder => binder::run(self),
            Actor::Provisioner => provisioner::run(self),
            Actor::Scheduler => scheduler::run(self),
            Actor::Controllers => controllers::run(self),
            Actor::NodeController => nodes::run(self),
            Actor::FelisOperator => felis::run(self),
            Actor::Movers => movers::run(self),
            Actor::Standbys => standbys::run(self),
            Actor::Kubelet(node) => kubelet::run(self, node),
        };
        self.wakes[index] = self.wakes[index].min(next);
    }

    pub fn wake(&mut self, actor: Actor, at: Time) {
        let index = index_of(actor);
        self.wakes[index] = self.wakes[index].min(at.max(self.stalled_until[index]));
    }

    /// Wakes every actor, after a change that no watch shows.
    pub fn wake_all(&mut self) {
        ACTORS.iter().for_each(|(actor, _)| self.wake(*actor, self.api.now + 1));
    }

    pub fn stall(&mut self, actor: Actor, until: Time) {
        let index = index_of(actor);
        (self.stalled_until[index], self.wakes[index]) = (until, until);
    }
}

fn index_of(actor: Actor) -> usize {
    ACTORS.iter().position(|(each, _)| *each == actor).expect("every actor is listed")
}

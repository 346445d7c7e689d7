//! A stand-in for one Drover process: its view of the cluster, its drivers and its background duties.
//!
//! It asks the model what to do, as the real engine does. A decision becomes a request, which lands a moment later, so
//! the world can change and the engine can die or freeze in between.

pub mod client;
mod commands;
pub mod driver;
pub mod duties;
pub mod lease;
pub mod queries;
mod standbys;
pub mod volumes;
mod writes;

use drover_model::{Cluster, Key, Migration, Phase, cluster::Version, names};

use self::{client::Request, driver::Driver, duties::Duties, standbys::Keeper};
use crate::{
    clock::{NEVER, Time},
    coverage::Coverage,
    world::{World, watch::Watch},
};

pub struct Engine {
    /// The index of its watch.
    pub id: usize,
    pub view: Cluster,
    pub drivers: Vec<Driver>,
    keepers: Vec<Keeper>,
    duties: Duties,
    /// It believes that it holds the Lease.
    pub is_leading: bool,
    pub frozen_until: Time,
    /// Until then, it cannot reach the API server.
    pub cut_off_until: Time,
    /// Its next request lands, but gets no answer.
    pub loses_reply: bool,
}

/// What the engines have done, for the checks and the reports.
#[derive(Default)]
pub struct Log {
    pub deeds: Vec<Deed>,
    pub coverage: Coverage,
    /// Every write that the API server accepted, if someone has asked for that.
    pub audit: Option<Vec<Request>>,
    /// How many steps the drivers have decided on.
    pub steps: u64,
}

/// Something that an engine has done, and that a safety rule is about.
pub struct Deed {
    pub what: Act,
    pub decided_at: Time,
}

pub enum Act {
    /// It has replaced a record's status.
    Recorded {
        record: Version,
        is_archive: bool,
        from: Phase,
        had_writers: bool,
    },
    Fenced {
        volume: String,
    },
    /// It has asked for the pod with this UID to stop.
    Stopped {
        pod: String,
    },
    /// It has decided that a volume's folder may be deleted.
    Condemned {
        volume: String,
    },
    RemovedArchive {
        id: String,
    },
    GaveFolderToMover {
        node: usize,
        path: String,
    },
    /// It has made a kept copy a standby's volume.
    TookKeptCopy {
        volume: String,
    },
    /// It has started a recovery without an admin.
    FailedOver {
        record: Key,
    },
    PatchedServer {
        patch: serde_json::Value,
    },
}

impl Engine {
    pub fn start(world: &mut World) -> Self {
        world.api.watches.push(Some(Watch::default()));
        Self {
            id: world.api.watches.len() - 1,
            view: world.api.objects.clone(),
            drivers: Vec::new(),
            keepers: Vec::new(),
            duties: Duties::default(),
            is_leading: false,
            frozen_until: 0,
            cut_off_until: 0,
            loses_reply: false,
        }
    }

    pub fn lead(&mut self, now: Time) {
        (self.is_leading, self.duties) = (true, Duties::starting_at(now));
        self.supervise(now);
    }

    /// Drops all work, as when the Lease is lost or the process dies.
    pub fn stand_down(&mut self, world: &mut World) {
        self.drivers.drain(..).for_each(|mut driver| driver.drop_stream(world));
        self.keepers.clear();
        (self.is_leading, self.duties) = (false, Duties::default());
    }

    /// What it has decided by now lands when it wakes.
    pub fn freeze(&mut self, world: &mut World, until: Time) {
        self.frozen_until = until;
        self.drivers.iter().for_each(|driver| driver.stall_stream(world, until));
    }

    pub fn next_wake(&self, world: &World) -> Time {
        let watch = world.api.watches[self.id].as_ref().map_or(NEVER, Watch::next_due);
        let work = self
            .drivers
            .iter()
            .map(|driver| driver.next_wake(world))
            .chain(self.keepers.iter().map(Keeper::next_wake))
            .fold(self.duties.next_wake(), Time::min);
        work.min(watch.max(self.cut_off_until)).max(self.frozen_until)
    }

    /// `may_act` is false once its term has run out. Its requests still land, and then it stands down.
    pub fn step(&mut self, world: &mut World, log: &mut Log, may_act: bool) {
        let now = world.now();
        let is_cut_off = now < self.cut_off_until;
        let watch = world.api.watches[self.id].as_mut().filter(|_| !is_cut_off);
        if watch.is_some_and(|watch| watch.deliver(&mut self.view, now)) && self.is_leading {
            self.supervise(now);
            self.drivers.iter_mut().for_each(|driver| driver.notice_change(now));
            self.keepers.iter_mut().for_each(|keeper| keeper.notice_change(now));
            self.duties.notice_change(now);
        }
        let (id, view, loses_reply) = (self.id, &mut self.view, &mut self.loses_reply);
        let mut client = client::Client { id, world, view, log, is_cut_off, loses_reply, decided_at: now };
        self.drivers.retain_mut(|driver| driver.step(&mut client, may_act));
        self.keepers.retain_mut(|keeper| keeper.step(&mut client, may_act));
        self.duties.step(&mut client, may_act);
        if !may_act {
            self.stand_down(world);
        }
    }

    fn supervise(&mut self, now: Time) {
        let needs_driver = |it: &&Migration| {
            !it.is_settled() || it.meta.is_deleting() && it.meta.has_finalizer(names::FINALIZER)
        };
        for record in self.view.records().filter(needs_driver) {
            if self.drivers.iter().all(|driver| driver.uid != record.meta.uid) {
                self.drivers.push(Driver::new(record, now));
            }
        }
        for standby in self.view.standbys.all() {
            if self.keepers.iter().all(|keeper| keeper.uid != standby.meta.uid) {
                self.keepers.push(Keeper::new(standby, now));
            }
        }
    }
}

//! The driver: it advances the clock to whatever comes next, and checks the rules after every step.

use drover_model::{Cluster, Migration, Phase, migration::Cleanup};

use crate::{
    Rule, Spec, Violation,
    admin::Admin,
    checks::Checker,
    clock::{SECOND, Time},
    dice::Dice,
    engine::{Engine, Log, lease::Lease},
    faults::{Mending, Schedule},
    trace::{Trace, note},
    world::World,
};

/// Far more than any run needs, so that a loop which takes no time ends as a violation.
const MOST_STEPS: u64 = 2_000_000;

pub struct Simulation {
    pub(crate) world: World,
    pub(crate) engines: Vec<Engine>,
    pub(crate) lease: Lease,
    pub(crate) log: Log,
    pub(crate) admin: Admin,
    pub(crate) checker: Checker,
    pub(crate) faults: Schedule,
    /// The ends of the faults that last.
    pub(crate) mendings: Vec<(Time, Mending)>,
    /// When the last of the faults that end by themselves has done so.
    pub(crate) faults_last_until: Time,
    steps: u64,
}

impl Simulation {
    /// A cluster of the nodes `a`, `b` and `c`, with one engine, and these workloads settled on `a`.
    /// It has no faults but those that are injected.
    pub fn new(seed: u64, workloads: &[Spec]) -> Self {
        Self::with(Dice::new(seed), workloads, Trace::recording(), false)
    }

    pub(crate) fn with(dice: Dice, workloads: &[Spec], trace: Trace, has_classes: bool) -> Self {
        let mut world = World::new(dice, trace);
        let checker = Checker::new(workloads.iter().map(|spec| world.install(*spec)));
        if has_classes {
            let has_stranger = world.dice.one_in(4);
            world.add_classes(has_stranger);
        }
        let mut simulation = Self {
            world,
            engines: Vec::new(),
            lease: Lease::default(),
            log: Log::default(),
            admin: Admin::new(workloads),
            checker,
            faults: Schedule::default(),
            mendings: Vec::new(),
            faults_last_until: 0,
            steps: 0,
        };
        for (index, spec) in workloads.iter().enumerate() {
            note!(simulation.world, "app{index} is {spec:?}");
        }
        simulation.run_for(10 * SECOND);
        simulation.start_engine();
        simulation
    }

    pub(crate) fn start_engine(&mut self) -> &mut Engine {
        self.engines.push(Engine::start(&mut self.world));
        self.engines.last_mut().expect("it was just added")
    }

    pub fn run_for(&mut self, time: Time) {
        self.run_until(time, |_| false);
    }

    /// Returns whether the condition came true within the time. A violation ends it at once.
    pub fn run_until(&mut self, limit: Time, condition: impl Fn(&Self) -> bool) -> bool {
        let end = self.world.now() + limit;
        while self.violation().is_none() && !condition(self) {
            if !self.step(end) {
                return false;
            }
        }
        self.violation().is_none()
    }

    /// Runs until an engine has decided on this effect, or on recording this phase, and has yet to carry that out.
    pub fn run_to(&mut self, step: &str) -> bool {
        self.run_until(600 * SECOND, |simulation| {
            let awake =
                simulation.engines.iter().filter(|engine| engine.frozen_until <= simulation.world.now());
            awake
                .flat_map(|engine| &engine.drivers)
                .any(|driver| driver.intent().is_some_and(|it| it == step))
        })
    }

    /// Returns false if nothing happens before `end`. The clock is then at `end`.
    fn step(&mut self, end: Time) -> bool {
        let of_world = self.world.next_wake();
        let engines = self.engines.iter().map(|engine| engine.next_wake(&self.world)).enumerate();
        let (engine, of_engine) = engines.min_by_key(|(_, due)| *due).unwrap_or((0, Time::MAX));
        let of_lease = self.lease.next_wake(&self.engines);
        let of_faults = self.mendings.iter().map(|(due, _)| *due).fold(self.faults.next_wake(), Time::min);
        let due = of_world.min(of_engine).min(of_lease).min(of_faults);
        let now = due.min(end).max(self.world.now());
        self.world.api.now = now;
        if due > end {
            return false;
        } else if of_world <= now {
            self.world.step();
        } else if of_engine <= now {
            let engine = &mut self.engines[engine];
            engine.step(&mut self.world, &mut self.log, self.lease.may_act(engine.id, now));
        } else if of_lease <= now {
            self.lease.hand_over(&mut self.engines, &mut self.world);
        }
        self.check();
        self.apply_due_faults();
        self.steps += 1;
        if self.steps > MOST_STEPS {
            self.checker.fail(Rule::Progress, "The run does not end.".into());
        }
        true
    }

    pub(crate) fn check(&mut self) {
        if !self.world.events.is_empty() || !self.log.deeds.is_empty() {
            let (events, deeds) =
                (std::mem::take(&mut self.world.events), std::mem::take(&mut self.log.deeds));
            self.checker.judge(&self.world, events, deeds);
        }
    }

    /// The first rule that was broken.
    pub fn violation(&self) -> Option<&Violation> {
        self.checker.violation.as_ref()
    }

    pub fn trace(&self) -> &[String] {
        self.world.trace.lines()
    }

    /// The objects as the API server has them.
    pub fn cluster(&self) -> &Cluster {
        &self.world.api.objects
    }

    pub fn record(&self, name: &str) -> Option<&Migration> {
        self.cluster().records().find(|record| record.meta.name == name)
    }

    /// Fills the API server with records of moves that have long ended.
    pub fn add_history(&mut self, count: usize) {
        for number in 0..count {
            let mut record =
                crate::admin::requests::record_of(&self.request(0, "b"), format!("old-{number}"))
                    .expect("it is valid");
            (record.status.phase, record.status.cleanup) = (Phase::Cancelled, Some(Cleanup::Done));
            self.world.api.create(crate::world::api::MIGRATIONS, record);
        }
    }

    /// The node on which the workload's process runs.
    pub fn node_of(&self, workload: usize) -> Option<&'static str> {
        let mut running = self.world.processes.iter().filter(|process| process.is_running());
        let own =
            running.find(|process| process.role == crate::world::processes::Role::Workload(workload))?;
        Some(crate::world::machines::NODES[own.node])
    }
}

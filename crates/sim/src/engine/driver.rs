//! The loop of one operation: observe, decide, do. It keeps the real driver's pacing.

use drover_model::{
    Key, Migration, Problem, Reason,
    cluster::Version,
    effects::{self, Effect, MoverCommand, Observed, Outcome, Step},
    migration::MigrationStatus,
    operations,
};

use super::{
    Act,
    client::{Client, Condition, Result},
    commands, queries, writes,
};
use crate::{
    clock::{self, NEVER, Time},
    coverage::effect_name,
    trace::note,
    world::{World, api},
};

const FIRST_PAUSE: Time = 20;
const LONGEST_PAUSE: Time = 3000;
/// The longest pause while a workload is down.
const LONGEST_URGENT_PAUSE: Time = 400;

pub struct Driver {
    pub key: Key,
    pub uid: String,
    is_archive: bool,
    attempt: u32,
    observed: Observed,
    /// The pass that was started last, and whether its end has been heard.
    pass: Option<(usize, bool)>,
    /// The effect that was tried last, when that ended, and how long to wait before it is tried again.
    last: Option<(Effect, Time, Time)>,
    request: Option<Request>,
    wake: Time,
    /// It is waiting for an answer until then, and no change wakes it.
    busy_until: Time,
}

struct Request {
    work: Work,
    decided_at: Time,
}

enum Work {
    Record(Version, Box<MigrationStatus>),
    /// A write needs no record. The time is the pause before the effect may be repeated.
    Act(Effect, Option<Box<Migration>>, Time),
}

impl Driver {
    pub fn new(record: &Migration, now: Time) -> Self {
        Self {
            key: record.meta.key(),
            uid: record.meta.uid.clone(),
            is_archive: record.is_archive(),
            attempt: 0,
            observed: Observed::new(clock::timestamp(now)),
            pass: None,
            last: None,
            request: None,
            wake: now,
            busy_until: 0,
        }
    }

    /// What it has decided on and has yet to land: an effect's name, or the phase that it records.
    pub fn intent(&self) -> Option<String> {
        Some(match &self.request.as_ref()?.work {
            Work::Record(_, status) => format!("{:?}", status.phase),
            Work::Act(effect, ..) => effect_name(effect).into(),
        })
    }

    pub fn next_wake(&self, world: &World) -> Time {
        let unheard = self.pass.filter(|(_, is_heard)| !is_heard);
        self.wake.min(unheard.map_or(NEVER, |(pass, _)| world.passes[pass].ends_at)).max(self.busy_until)
    }

    pub fn notice_change(&mut self, now: Time) {
        self.wake = self.wake.min(now);
    }

    /// Returns whether it goes on.
    pub fn step(&mut self, client: &mut Client, may_act: bool) -> bool {
        let now = client.world.now();
        if may_act && self.next_wake(client.world) > now {
            return true;
        }
        if let Some(request) = self.request.take() {
            self.wake = now;
            match request.work {
                Work::Record(version, status) => self.record(client, &version, *status, request.decided_at),
                Work::Act(effect, record, pause) => {
                    self.act(client, effect, record, pause, request.decided_at)
                }
            }
        }
        let goes_on = !may_act || self.next_wake(client.world) > now || self.decide(client);
        if !goes_on {
            self.drop_stream(client.world);
        }
        goes_on
    }

    fn decide(&mut self, client: &mut Client) -> bool {
        let Client { world, view, log, .. } = client;
        let (now, time) = (world.now(), clock::timestamp(world.now()));
        let found = (api::records(self.is_archive).table)(view).0.get(&self.key);
        let Some(record) = found.filter(|found| found.meta.uid == self.uid) else { return false };
        if record.status.attempt != self.attempt {
            self.drop_stream(world);
            (self.attempt, self.observed, self.pass) = (record.status.attempt, Observed::new(time), None);
        }
        if record.status.ending.is_some() {
            self.drop_stream(world);
        }
        if let Some((pass, is_heard @ false)) = &mut self.pass {
            *is_heard = commands::report(world, *pass, &mut self.observed);
        }
        if client.is_cut_off {
            self.observed.restart_deadlines(time);
            self.wake = now + 500;
            return true;
        }
        let work = match operations::decide(record, view, &self.observed, time) {
            Step::Done => return false,
            Step::Wait(until) => {
                self.observed.forget_obstacle();
                self.wake = until.map_or(NEVER, |until| clock::time_of(until).max(now + 1));
                return true;
            }
            Step::Record(status) => Work::Record(record.meta.version(), status),
            Step::Act(effect) => {
                // The same effect again means that it failed, or that the watch has yet to show its effect.
                let repeated = self.last.as_ref().filter(|(last, ..)| *last == effect);
                if let Some(due) = repeated.map(|(_, at, pause)| at + pause).filter(|due| *due > now) {
                    self.wake = due;
                    return true;
                }
                let is_urgent = record.is_disrupting() || record.status.ending.is_some();
                let longest = if is_urgent { LONGEST_URGENT_PAUSE } else { LONGEST_PAUSE };
                let pause = repeated.map_or(FIRST_PAUSE, |(.., pause)| longest.min(pause * 2));
                let record = (!matches!(effect, Effect::Write(_))).then(|| Box::new(record.clone()));
                Work::Act(effect, record, pause)
            }
        };
        log.steps += 1;
        self.request = Some(Request { work, decided_at: now });
        (self.wake, self.busy_until) = (now, now + world.dice.within(3..25));
        true
    }

    fn record(&mut self, client: &mut Client, version: &Version, status: MigrationStatus, decided_at: Time) {
        let (resource, is_archive) = (api::records(self.is_archive), self.is_archive);
        let recorded = client.request(decided_at, |client| {
            client.find(resource, version, Condition::SameVersion)?;
            let old = &(resource.table)(&client.world.api.objects).0[&version.key];
            let (from, had_writers) = (old.status.phase, old.status.writers.is_some());
            let is_new_course = (status.phase, status.attempt, status.ending)
                != (from, old.status.attempt, old.status.ending);
            if is_new_course {
                client.log.coverage.note_course(old.operation(), &status);
                let (id, name) = (client.id, &version.key.name);
                note!(client.world, "engine {id}: {name} is {:?}. {}", status.phase, status.message);
            }
            client.world.api.update(resource, &version.key, |record| record.status = status);
            client.did(Act::Recorded { record: version.clone(), is_archive, from, had_writers });
            client.refresh(resource, &version.key);
            Ok(is_new_course)
        });
        let again = client.world.now() + LONGEST_URGENT_PAUSE;
        match recorded {
            Ok(true) => {
                self.last = None;
                self.observed.forget_obstacle();
            }
            Ok(false) => {}
            Err(Problem { reason: Reason::Conflict | Reason::NotFound, .. }) => self.wake = again,
            Err(_) => self.busy_until = again,
        }
    }

    fn act(
        &mut self,
        client: &mut Client,
        effect: Effect,
        record: Option<Box<Migration>>,
        pause: Time,
        decided_at: Time,
    ) {
        client.log.coverage.note_effect(&effect);
        let result: Result<Outcome> = match (&effect, record) {
            // Starting a pass makes no request of its own, and so cannot fail.
            (Effect::Mover(MoverCommand::StartPass { number, kind }), Some(record)) => {
                self.drop_stream(client.world);
                self.pass = Some((commands::start_pass(client, &record, *number, *kind), false));
                Ok(Outcome::Done)
            }
            (effect, record) => client.request(decided_at, |client| match (effect, record) {
                (Effect::Write(write), _) => writes::execute(client, write).map(|()| Outcome::Done),
                (Effect::Query(query), Some(record)) => queries::execute(client, &record, query),
                (Effect::Mover(command), Some(record)) => commands::to_mover(client, &record, command),
                (Effect::Store(command), Some(record)) => commands::to_store(client, &record, *command),
                (Effect::Standby(_), _) => unreachable!("only a standby steers its movers"),
                (_, None) => unreachable!("only a write comes without its record"),
            }),
        };
        let fault = || result.as_ref().err().map(|it| format!(" fails: {}", it.message)).unwrap_or_default();
        note!(client.world, "engine {}:   {}{}", client.id, crate::coverage::describe(&effect), fault());
        // A node that is silent takes its time to be found so.
        let is_silence = result.as_ref().is_err_and(|problem| problem.reason == Reason::ApiError);
        self.busy_until = client.world.now() + if is_silence { queries::KUBELET_PATIENCE } else { 0 };
        effects::observe(&mut self.observed, &effect, result, clock::timestamp(self.busy_until));
        self.last = Some((effect, self.busy_until, pause));
    }

    /// A pass to or from the store ends with its driver.
    pub fn drop_stream(&mut self, world: &mut World) {
        if let Some((pass, _)) = self.pass.take_if(|(pass, _)| world.passes[*pass].kind.is_of_archive()) {
            world.passes[pass].result.get_or_insert(Ok(Vec::new()));
            self.observed.hear(None, None);
        }
    }

    pub fn stall_stream(&self, world: &mut World, until: Time) {
        if let Some(pass) =
            self.pass.map(|(pass, _)| &mut world.passes[pass]).filter(|it| it.kind.is_of_archive())
        {
            pass.ends_at = pass.ends_at.max(until);
        }
    }
}

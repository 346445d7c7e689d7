//! The loop of one standby, and the commands to its movers.

use drover_model::{
    Key, Reason,
    cluster::{HostMount, Version},
    effects::{self, Effect, MoverCommand, Observed, Outcome, StandbyCommand, StandbyMover},
    migration::Task,
    names,
    operations::standby::{Next, decide},
    standby::{self, Standby},
};

use super::{
    Act,
    client::{Client, Condition, Result, problem},
    commands, queries,
    writes::{self, helper_pod},
};
use crate::{
    clock::{self, SECOND, Time},
    trace::note,
    world::{
        Actor,
        api::{PODS, STANDBYS},
        machines::node_index,
        standbys::End,
    },
};

const SETTLE: Time = 100;

pub struct Keeper {
    key: Key,
    pub uid: String,
    incarnation: u32,
    observed: Observed,
    /// What it has decided, of which version of the standby, and when.
    request: Option<(Next, Standby, Time)>,
    wake: Time,
    /// No change wakes it before then.
    busy_until: Time,
}

impl Keeper {
    pub fn new(standby: &Standby, now: Time) -> Self {
        let (key, uid, observed) =
            (standby.meta.key(), standby.meta.uid.clone(), Observed::new(clock::timestamp(now)));
        Self { key, uid, incarnation: 0, observed, request: None, wake: now, busy_until: 0 }
    }

    pub fn next_wake(&self) -> Time {
        self.wake.max(self.busy_until)
    }

    pub fn notice_change(&mut self, now: Time) {
        self.wake = self.wake.min(now + SETTLE);
    }

    /// Returns whether it goes on.
    pub fn step(&mut self, client: &mut Client, may_act: bool) -> bool {
        let (now, time) = (client.world.now(), clock::timestamp(client.world.now()));
        if may_act && self.next_wake() > now {
            return true;
        }
        if let Some((next, standby, decided_at)) = self.request.take() {
            let has_worked = self.carry_out(client, next, &standby, decided_at);
            (self.wake, self.busy_until) = (now, now + if has_worked { SETTLE / 4 } else { SECOND });
            return true;
        }
        let Some(standby) =
            client.view.standbys.0.get(&self.key).filter(|it| it.meta.uid == self.uid).cloned()
        else {
            return false;
        };
        if !may_act || client.is_cut_off {
            self.observed.restart_deadlines(time);
            self.wake = now + 500;
            return true;
        }
        if std::mem::replace(&mut self.incarnation, standby.status.incarnation) != self.incarnation {
            self.observed = Observed::new(time);
        }
        // Reports come over a connection of their own, so a decision may go by an old one.
        if client.world.dice.one_in(2) {
            hear(client, &standby);
        }
        match decide(&standby, client.view, &self.observed, time) {
            Next::Wait(until) => {
                self.observed.forget_obstacle();
                self.wake = clock::time_of(until).min(now + client.world.dice.within(SECOND..4 * SECOND));
            }
            next => {
                client.log.steps += 1;
                self.request = Some((next, standby, now));
                (self.wake, self.busy_until) = (now, now + client.world.dice.within(3..25));
            }
        }
        true
    }

    fn carry_out(&mut self, client: &mut Client, next: Next, standby: &Standby, decided_at: Time) -> bool {
        let effect = match next {
            Next::Act(effect) => effect,
            Next::Record(status) => {
                if status.phase != standby.status.phase {
                    note!(
                        client.world,
                        "engine {}: the standby is {:?}. {}",
                        client.id,
                        status.phase,
                        status.message
                    );
                }
                let version = standby.meta.version();
                let record = |it: &mut Client| {
                    it.patch(STANDBYS, &version, Condition::SameVersion, |it| it.status = *status)
                };
                return client.request(decided_at, record).is_ok();
            }
            Next::Wait(_) => unreachable!("a wait is no request"),
        };
        client.log.coverage.note_effect(&effect);
        let record = standby.as_move();
        let result = client.request(decided_at, |client| match &*effect {
            Effect::Write(write) => writes::execute(client, write).map(|()| Outcome::Done),
            Effect::Query(query) => queries::execute(client, &record, query),
            Effect::Standby(command) => execute(client, command),
            Effect::Mover(MoverCommand::StartPass { .. }) | Effect::Store(_) => {
                unreachable!("a standby makes its own passes")
            }
            Effect::Mover(command) => commands::to_mover(client, &record, command),
        });
        let fault = result.as_ref().err().map(|it| format!(" fails: {}", it.message)).unwrap_or_default();
        note!(
            client.world,
            "engine {}:   {}, for the standby{fault}",
            client.id,
            crate::coverage::describe(&effect)
        );
        effects::observe(&mut self.observed, &effect, result, clock::timestamp(client.world.now()));
        fault.is_empty()
    }
}

fn hear(client: &mut Client, standby: &Standby) {
    let receiver =
        standby::pod(client.view, standby, Task::Receive).filter(|it| standby::is_up(client.view, it));
    let name = receiver.map(|pod| pod.meta.name.clone());
    client
        .view
        .reports
        .extend(name.and_then(|name| Some((name.clone(), client.world.standby_report(&name)?))));
}

fn execute(client: &mut Client, command: &StandbyCommand) -> Result<Outcome> {
    match command {
        StandbyCommand::CreateMover(mover) => create(client, mover),
        StandbyCommand::LaunchMover(pod) => launch(client, pod)?,
        StandbyCommand::Seal(pod) => {
            let round = client.world.seal_standby(pod)?.round.as_ref();
            return Ok(Outcome::Sealed(round.map(|round| clock::timestamp(round.moment))));
        }
    }
    Ok(Outcome::Done)
}

fn create(client: &mut Client, mover: &StandbyMover) {
    let StandbyMover { name, task, node, owner, journal, epoch, folders, seeds, tracks_writes, settings } =
        mover;
    let (mut pod, is_sender) = (helper_pod(name, task.word(), node, None), *task == Task::Send);
    let mount = |path: &String| HostMount { path: path.clone(), kind: String::new(), writable: !is_sender };
    pod.shape.host_mounts = folders.iter().chain(seeds).map(mount).collect();
    pod.shape.claims.extend((!is_sender).then(|| journal.key.name.clone()));
    pod.meta.labels.insert(names::MIGRATION_LABEL.into(), owner.clone());
    pod.meta.annotations.insert(names::SETTINGS.into(), settings.text());
    pod.meta.annotations.extend(tracks_writes.then(|| (names::TRACKS_WRITES.into(), "true".into())));
    let key = pod.meta.key();
    if client.create_if_absent(PODS, pod) {
        let end = End {
            journal: journal.uid.clone(),
            epoch: *epoch,
            is_sender,
            folders: folders.len(),
            is_launched: false,
            whole_at: settings.whole_at.map(clock::time_of),
            sources: settings.sources.iter().map(|(id, _)| id.clone()).collect(),
        };
        let uid = client.world.api.objects.pods.0[&key].meta.uid.clone();
        client.world.standbys.ends.insert(uid, end);
        for path in folders.iter().chain(seeds) {
            client.did(Act::GaveFolderToMover { node: node_index(node), path: path.clone() });
        }
    }
}

fn launch(client: &mut Client, pod: &Version) -> Result {
    if queries::mover(client.world, &pod.key.name)?.uid != pod.uid {
        return problem(Reason::Conflict, "The pod was replaced.");
    }
    client.world.standbys.ends.entry(pod.uid.clone()).and_modify(|end| end.is_launched = true);
    client.world.wake(Actor::Standbys, client.world.now() + 1);
    client.patch(PODS, pod, Condition::SameUid, |pod| {
        pod.meta.annotations.insert(names::LAUNCHED.into(), "true".into());
    })
}

//! What an engine does beside its operations: tidying, drains, and the taking and pruning of scheduled archives.

use std::collections::VecDeque;

use drover_model::{
    Cluster, Key, Migration, Reason,
    archive::{self, schedule},
    cluster::Version,
    copies::Deleter,
    effects::{Effect, Write},
    failover, group, names,
    operations::{
        drain::{self, DrainStep},
        tidy::{self, Chore},
    },
    plan::Question,
};

use super::{
    Act,
    client::{Client, Condition::SameUid, Result, problem},
    queries, writes,
};
use crate::{
    admin::requests,
    clock::{self, NEVER, SECOND, Time},
    coverage,
    trace::note,
    world::{
        World,
        api::{self, ARCHIVES},
    },
};

/// Lets a burst of changes pass before the duties are looked at again.
const SETTLE: Time = 200;
const LOOK_EVERY: Time = 5 * SECOND;

pub struct Duties {
    queue: VecDeque<Duty>,
    decided_at: Time,
    wake: Time,
}

enum Duty {
    Chore(Chore),
    Create(Box<Migration>),
    /// With the node that is off.
    FailOver(String, Box<Migration>),
    Forget(Version),
    Prune {
        keeper: String,
        surplus: Box<Migration>,
    },
}

impl Default for Duties {
    fn default() -> Self {
        Self::starting_at(NEVER)
    }
}

impl Duties {
    pub fn starting_at(wake: Time) -> Self {
        Self { queue: VecDeque::new(), decided_at: 0, wake }
    }

    pub fn next_wake(&self) -> Time {
        self.wake
    }

    pub fn notice_change(&mut self, now: Time) {
        self.wake = self.wake.min(now + SETTLE);
    }

    pub fn step(&mut self, client: &mut Client, may_act: bool) {
        let now = client.world.now();
        if self.wake > now {
            return;
        }
        if let Some(duty) = self.queue.pop_front() {
            let _ = client.request(self.decided_at, |client| perform(client, duty));
            self.wake = now + if self.queue.is_empty() { SETTLE } else { 10 };
        } else if may_act && !client.is_cut_off {
            (self.queue, self.decided_at) = (find(client.world, client.view), now);
            client.log.steps += self.queue.len() as u64;
            self.wake = match self.queue.is_empty() {
                true if depends_on_time(client.view) => now + LOOK_EVERY,
                true => NEVER,
                false => now + client.world.dice.within(3..25),
            };
        } else {
            self.wake = now + SECOND;
        }
    }
}

/// The real engine looks every few seconds in any case, which finds nothing unless this holds.
fn depends_on_time(view: &Cluster) -> bool {
    !view.schedules.0.is_empty()
        || !view.standbys.0.is_empty()
        || view.volumes.all().any(|volume| volume.meta.annotation(names::DISCARD_AT).is_some())
        || view.nodes.all().any(|node| node.meta.annotation(names::DRAIN).is_some())
}

fn find(world: &World, view: &Cluster) -> VecDeque<Duty> {
    let now = clock::timestamp(world.now());
    let knows_all_records = || {
        let is_known =
            |it: &Migration| view.latest(it).is_some_and(|known| known.meta.revision() >= it.meta.revision());
        let standbys = &world.api.objects.standbys;
        world.api.objects.records().all(is_known)
            && standbys.0.keys().all(|key| view.standbys.0.contains_key(key))
    };
    let chores = tidy::chores(view, now)
        .into_iter()
        .filter(|it| !matches!(it, Chore::Orphan(_)) || knows_all_records());
    let mut duties: VecDeque<_> = chores.map(Duty::Chore).collect();
    duties.extend(view.nodes.all().filter(|node| drain::started_at(node).is_some()).filter_map(|node| {
        let request = match drain::decide(view, node, now) {
            DrainStep::Write(write) => return Some(Duty::Chore(Chore::Write(*write))),
            DrainStep::Plan(request) => request,
            DrainStep::Wait => return None,
        };
        let group = group::resolve(view, &request.namespace, &request.workload).ok()?;
        let plan = queries::survey(world, view, &group, &Question::default()).ok()?;
        let (request, annotations) = drain::next_move(view, node, &plan).ok()??;
        let mut record = requests::new_migration(view, &request).ok()?;
        record.meta.annotations = annotations;
        Some(Duty::Create(record.into()))
    }));
    duties.extend(view.standbys.all().filter_map(|it| {
        let record = requests::new_migration(view, &failover::due(view, it, now)?).ok()?;
        Some(Duty::FailOver(it.status.source_node.clone(), record.into()))
    }));
    if view.archives.0.is_empty() && view.schedules.0.is_empty() {
        return duties;
    }
    duties.extend(schedule::due(view, now).into_iter().map(
        |schedule::Due { schedule, annotations, name, spec }| {
            let mut meta = api::meta(&Key::new(&schedule.namespace, name));
            meta.annotations = annotations;
            Duty::Create(spec.into_record(meta, Default::default()).into())
        },
    ));
    duties
        .extend(schedule::spent_records(view).into_iter().map(|record| Duty::Forget(record.meta.version())));
    for schedule::Pruning { keeper, surplus } in schedule::prunings(view, now) {
        let keeper = archive::receipt_of(&keeper).map(|receipt| receipt.id.clone()).unwrap_or_default();
        duties
            .extend(surplus.into_iter().map(|it| Duty::Prune { keeper: keeper.clone(), surplus: it.into() }));
    }
    duties
}

fn perform(client: &mut Client, duty: Duty) -> Result {
    match duty {
        Duty::Chore(Chore::Write(write) | Chore::Orphan(write)) => execute(client, write),
        Duty::Chore(Chore::Inspect(location)) => {
            queries::inspect(client.world, client.view, &location);
            Ok(())
        }
        Duty::Chore(Chore::Clear { volume, copy, why }) => {
            if client.view.is_online(&copy.node) && !client.world.answers(&copy.node) {
                return Ok(());
            }
            note!(client.world, "engine {}: {} may go, since {why}", client.id, copy.volume);
            execute(client, Write::Annotate(volume, [(names::CLEARED.into(), why)].into()))?;
            client.did(Act::Condemned { volume: copy.volume });
            Ok(())
        }
        Duty::Create(record) => {
            client.create_if_absent(api::records(record.is_archive()), *record);
            Ok(())
        }
        Duty::FailOver(node, record) => fail_over(client, &node, *record),
        Duty::Forget(record) => client.delete(ARCHIVES, &record, SameUid),
        Duty::Prune { keeper, surplus } => prune(client, &keeper, &surplus),
    }
}

fn execute(client: &mut Client, write: Write) -> Result {
    let result = writes::execute(client, &write);
    let effect = Effect::Write(write);
    client.log.coverage.note_effect(&effect);
    let fault = if result.is_ok() { "" } else { " fails" };
    note!(client.world, "engine {}:   {}, as a chore{fault}", client.id, coverage::describe(&effect));
    result
}

fn fail_over(client: &mut Client, node: &str, record: Migration) -> Result {
    let (found, key) = (client.world.api.objects.node(node)?, record.meta.key());
    let Some(confirmation) = found.confirmation().filter(|_| !client.world.answers(node)) else {
        return Err(drover_model::recovery::online(node));
    };
    client.patch(api::NODES, &found.meta.version(), SameUid, |node| {
        node.meta.annotations.insert(names::CONFIRMED_OFF.into(), confirmation);
    })?;
    if client.create_if_absent(api::MIGRATIONS, record) {
        note!(client.world, "engine {}: fails over with {}", client.id, key.name);
        client.log.coverage.note("a standby takes over by itself");
        client.did(Act::FailedOver { record: key });
    }
    Ok(())
}

fn prune(client: &mut Client, keeper: &str, record: &Migration) -> Result {
    let (world, view) = (&mut *client.world, &mut *client.view);
    world.store.receipt(keeper)?;
    let mut surplus =
        schedule::prunings(view, clock::timestamp(world.now())).into_iter().flat_map(|it| it.surplus);
    let Some(receipt) =
        archive::receipt_of(record).filter(|_| surplus.any(|it| it.meta.uid == record.meta.uid))
    else {
        return Ok(());
    };
    let mut claims = receipt.volumes.iter().map(|volume| Key::new(&receipt.namespace, &volume.claim));
    if claims.any(|claim| queries::is_last_copy(world, view, &claim, &receipt.id, Deleter::Schedule)) {
        return problem(Reason::LastCopy, "It is the last copy.");
    }
    note!(world, "engine {}: prunes {}", client.id, receipt.id);
    if world.store.receipt(&receipt.id).is_ok() {
        world.store.remove(&receipt.id, world.api.now);
        client.did(Act::RemovedArchive { id: receipt.id.clone() });
    }
    client.log.coverage.note("an archive is pruned");
    client.delete(ARCHIVES, &record.meta.version(), SameUid)
}

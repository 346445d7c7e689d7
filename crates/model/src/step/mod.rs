//! The next step of a move, as a pure function of its record and of what is observed.
//!
//! Every step may be repeated, and intent is recorded before it is acted on. So an engine can be
//! killed between any two steps, and another can go on from the record.

mod action;
mod cleanup;
mod copy;
mod finish;
mod movers;
mod observed;
mod passes;
mod prepare;
mod restore;
mod start;
mod stop;
mod switch;
mod vitals;

use std::ops::ControlFlow::{self, Break, Continue};

pub use action::{Action, Parking, Task};
pub use cleanup::unlocking;
use jiff::Timestamp;
pub use observed::{Check, KubeletReport, Observed, Obstacle, Room, Round, RoundState};

use crate::{
    Cluster, Kind, Migration, Phase, Problem, Reason, Subject,
    cluster::{Claim, Pod, Volume},
    group::{self, Group},
    migration::{Failure, MigrationStatus, Side, VolumeMove},
    names, units,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Replace the status, on condition that the migration is unchanged.
    Record(Box<MigrationStatus>),
    Act(Action),
    /// Until something changes, or at the latest until then.
    Wait(Option<Timestamp>),
    /// Until the migration itself changes.
    Done,
}

/// Checks run in order, and the first that breaks gives the step.
type Flow<T = ()> = ControlFlow<Step, T>;

struct Context<'a> {
    migration: &'a Migration,
    status: &'a MigrationStatus,
    cluster: &'a Cluster,
    observed: &'a Observed,
    now: Timestamp,
}

pub fn decide(migration: &Migration, cluster: &Cluster, observed: &Observed, now: Timestamp) -> Step {
    let context = Context { migration, status: &migration.status, cluster, observed, now };
    match next(&context) {
        Break(step) => step,
        Continue(()) => Step::Done,
    }
}

fn next(cx: &Context) -> Flow {
    let (meta, status) = (&cx.migration.meta, cx.status);
    if cx.migration.is_active() && !meta.is_deleting() && !meta.has_finalizer(names::FINALIZER) {
        act(Action::HoldMigration(meta.clone()))?;
    }
    if status.attempt == 0 {
        prepare::begin_attempt(cx)?;
    }
    let can_turn_back = status.phase < Phase::Switching && status.ending.is_none();
    if can_turn_back && cx.migration.is_cancel_requested() {
        cx.record(|status| restore::turn_back(status, Phase::Cancelled))?;
    }
    if let Some(obstacle) = cx.observed.obstacle.as_ref().filter(|obstacle| obstacle.is_lasting) {
        if can_turn_back {
            cx.fail(obstacle.problem.clone())?;
        }
        cx.say(format!("{} Drover keeps trying.", obstacle.problem.message))?;
    }
    match status.phase {
        _ if status.ending.is_some() => restore::end(cx),
        Phase::Preparing => prepare::next(cx),
        Phase::Copying | Phase::Synced => copy::next(cx),
        Phase::Stopping => stop::next(cx),
        Phase::Finishing => finish::next(cx),
        Phase::Switching => switch::next(cx),
        Phase::Starting => start::next(cx),
        Phase::Succeeded | Phase::Failed | Phase::Cancelled => cleanup::next(cx),
    }
}

/// The group that a move is about. Once its claims are recorded they name it, since pods come and go.
pub fn group_of<'a>(cluster: &'a Cluster, migration: &Migration) -> Result<Group<'a>, Problem> {
    let by_claim =
        migration.status.volumes.first().map(|v| Subject::new(Kind::PersistentVolumeClaim, &v.claim));
    group::resolve(cluster, &migration.meta.namespace, by_claim.as_ref().unwrap_or(&migration.spec.workload))
}

/// The pods that name any of a move's claims.
pub fn pods_of<'a>(cluster: &'a Cluster, migration: &'a Migration) -> impl Iterator<Item = &'a Pod> {
    cluster.pods.within(&migration.meta.namespace).filter(|pod| uses_claims(pod, &migration.status))
}

fn uses_claims(pod: &Pod, status: &MigrationStatus) -> bool {
    status.volumes.iter().any(|volume| pod.shape.claims.contains(&volume.claim))
}

fn act<T>(action: Action) -> Flow<T> {
    Break(Step::Act(action))
}

fn wait<T>() -> Flow<T> {
    Break(Step::Wait(None))
}

fn wait_until<T>(time: Timestamp) -> Flow<T> {
    Break(Step::Wait(Some(time)))
}

impl<'a> Context<'a> {
    fn namespace(&self) -> &'a str {
        &self.migration.meta.namespace
    }

    fn source_node(&self) -> &'a str {
        &self.status.source_node
    }

    fn target_node(&self) -> &'a str {
        &self.migration.spec.target_node
    }

    fn claim(&self, volume: &VolumeMove) -> Option<&'a Claim> {
        self.cluster.claims.get(self.namespace(), &volume.claim)
    }

    fn source(&self, volume: &VolumeMove) -> Option<&'a Volume> {
        self.cluster.volumes.named(&volume.source_volume)
    }

    /// Only the very object that was recorded.
    fn target(&self, volume: &VolumeMove) -> Option<&'a Volume> {
        let found = self.cluster.volumes.named(volume.target_volume.as_deref()?);
        found.filter(|found| Some(&found.meta.uid) == volume.target_volume_uid.as_ref())
    }

    fn holds(&self, volume: &Volume) -> bool {
        volume.lock() == Some(&self.migration.meta.uid)
    }

    fn pods(&self) -> impl Iterator<Item = &'a Pod> + use<'a> {
        pods_of(self.cluster, self.migration)
    }

    /// Time limits count only while this engine could see and act.
    fn deadline(&self, from: Option<Timestamp>, seconds: f64) -> Timestamp {
        units::after(from.unwrap_or_default().max(self.observed.since), seconds)
    }

    fn record<T>(&self, change: impl FnOnce(&mut MigrationStatus)) -> Flow<T> {
        let mut status = self.status.clone();
        change(&mut status);
        status.refresh_conditions(self.now);
        Break(Step::Record(Box::new(status)))
    }

    /// Records the message unless it is there. An obstacle's message stays until that is overcome.
    fn say(&self, message: String) -> Flow {
        let obstacle = self.observed.obstacle.as_ref().filter(|obstacle| obstacle.is_lasting);
        if self.status.message == message
            || obstacle.is_some_and(|o| !message.starts_with(&o.problem.message))
        {
            return Continue(());
        }
        self.record(|status| status.message = message)
    }

    /// Before the switch, the workload is put back first.
    fn fail<T>(&self, problem: Problem) -> Flow<T> {
        self.record(|status| self.mark_failed(status, problem))
    }

    fn mark_failed(&self, status: &mut MigrationStatus, problem: Problem) {
        let message = problem.message.clone();
        status.failure = Some(Failure { stage: status.phase, problem, mover_log: Vec::new() });
        match status.true_copy {
            Side::Source => restore::turn_back(status, Phase::Failed),
            Side::Target => status.enter(Phase::Failed, self.now, message),
        }
    }

    fn interfered<T>(&self, what: String) -> Flow<T> {
        let remedy = "Find what changed it; then retry, or cancel and start a new move.";
        self.fail(Problem::new(Reason::Interference, format!("{what} during the move."), remedy))
    }

    /// Acts when the nudge is due, and waits for that otherwise.
    fn nudge<T>(&self, action: Action) -> Flow<T> {
        match self.observed.nudge_due(&action).filter(|due| *due > self.now) {
            Some(due) => wait_until(due),
            None => act(action),
        }
    }
}

#[cfg(test)]
mod tests;

//! The next step of a move, as a pure function of its record and of what is observed.
//!
//! Every step may be repeated, and intent is recorded before it is acted on. So an engine can be
//! killed between any two steps, and another can go on from the record.

mod action;
mod archive;
mod cleanup;
mod copy;
mod finish;
mod handling;
mod lineage;
mod movers;
mod observed;
mod passes;
mod pinned;
mod prepare;
pub(crate) mod put_back;
mod restore;
mod start;
mod stop;
pub(crate) mod switch;
mod target;
mod vitals;

use std::ops::ControlFlow::{self, Break, Continue};

pub use action::{Action, Parking, Task};
pub use archive::Packing;
pub use cleanup::unlocking;
pub(crate) use handling::Handling;
use jiff::Timestamp;
pub use observed::{Check, KubeletReport, Observed, Obstacle, Room, Round, RoundState};

use crate::{
    Cluster, Kind, Migration, Phase, Problem, Purpose, Reason, Subject,
    archive::Stage,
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
pub(crate) type Flow<T = ()> = ControlFlow<Step, T>;

pub(crate) struct Context<'a> {
    pub migration: &'a Migration,
    pub status: &'a MigrationStatus,
    pub cluster: &'a Cluster,
    observed: &'a Observed,
    pub now: Timestamp,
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
    // A receipt may be in the store from here on, and is seen through.
    let is_concluding = cx.migration.is_archive() && archive::has_reached(cx, Stage::ReadBack);
    let can_turn_back = status.phase < Phase::Switching && status.ending.is_none();
    if can_turn_back && !is_concluding && cx.migration.is_cancel_requested() {
        cx.record(|status| put_back::turn_back(status, Phase::Cancelled))?;
    }
    if let Some(obstacle) = cx.observed.obstacle.as_ref().filter(|obstacle| obstacle.is_lasting) {
        if can_turn_back {
            cx.fail(obstacle.problem.clone())?;
        }
        cx.say(format!("{} Drover keeps trying.", obstacle.problem.message))?;
    }
    if can_turn_back && !(cx.migration.is_archive() && archive::has_reached(cx, Stage::Packed)) {
        cx.handling().guard(cx)?;
    }
    match status.phase {
        _ if status.ending.is_some() => put_back::end(cx),
        Phase::Preparing => prepare::next(cx),
        Phase::Copying | Phase::Finishing if cx.migration.is_archive() => archive::next(cx),
        Phase::Copying | Phase::Synced if cx.purpose().is_restore() => restore::next(cx),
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
    let by_claim = migration
        .status
        .felis
        .as_ref()
        .map(|hold| Subject::new(Kind::MinecraftServer, &hold.server))
        .or(by_claim);
    group::resolve(cluster, &migration.meta.namespace, by_claim.as_ref().unwrap_or(&migration.spec.workload))
}

/// The pods that name any of a move's claims.
pub fn pods_of<'a>(cluster: &'a Cluster, migration: &'a Migration) -> impl Iterator<Item = &'a Pod> {
    cluster.pods.within(&migration.meta.namespace).filter(|pod| uses_claims(pod, &migration.status))
}

fn uses_claims(pod: &Pod, status: &MigrationStatus) -> bool {
    status
        .volumes
        .iter()
        .flat_map(|volume| [&volume.claim, volume.claim_after()])
        .any(|claim| pod.shape.claims.contains(claim))
}

pub(crate) fn act<T>(action: Action) -> Flow<T> {
    Break(Step::Act(action))
}

pub(crate) fn wait<T>() -> Flow<T> {
    Break(Step::Wait(None))
}

pub(crate) fn wait_until<T>(time: Timestamp) -> Flow<T> {
    Break(Step::Wait(Some(time)))
}

impl<'a> Context<'a> {
    fn purpose(&self) -> Purpose {
        self.migration.purpose()
    }

    pub fn namespace(&self) -> &'a str {
        &self.migration.meta.namespace
    }

    fn source_node(&self) -> &'a str {
        &self.status.source_node
    }

    pub fn target_node(&self) -> &'a str {
        &self.migration.spec.target_node
    }

    pub fn claim(&self, volume: &VolumeMove) -> Option<&'a Claim> {
        self.cluster.claims.get(self.namespace(), &volume.claim)
    }

    fn claim_after(&self, volume: &VolumeMove) -> Option<&'a Claim> {
        self.cluster.claims.get(self.namespace(), volume.claim_after())
    }

    pub fn source(&self, volume: &VolumeMove) -> Option<&'a Volume> {
        self.cluster.volumes.named(&volume.source_volume)
    }

    /// Only the very object that was recorded.
    pub fn target(&self, volume: &VolumeMove) -> Option<&'a Volume> {
        let found = self.cluster.volumes.named(volume.target_volume.as_deref()?);
        found.filter(|found| Some(&found.meta.uid) == volume.target_volume_uid.as_ref())
    }

    fn holds(&self, volume: &Volume) -> bool {
        volume.lock() == Some(&self.migration.meta.uid)
    }

    pub fn pods(&self) -> impl Iterator<Item = &'a Pod> + use<'a> {
        pods_of(self.cluster, self.migration)
    }

    /// Whether a pod that the move would stop has the source.
    fn is_running(&self) -> bool {
        self.pods().any(|pod| pod.is_on(self.source_node()) && pod.is_live() && !pod.is_of_job())
    }

    /// Time limits count only while this engine could see and act.
    pub fn deadline(&self, from: Option<Timestamp>, seconds: f64) -> Timestamp {
        units::after(from.unwrap_or_default().max(self.observed.since), seconds)
    }

    pub fn record<T>(&self, change: impl FnOnce(&mut MigrationStatus)) -> Flow<T> {
        let mut status = self.status.clone();
        change(&mut status);
        status.refresh_conditions(self.now);
        Break(Step::Record(Box::new(status)))
    }

    /// Records the message unless it is there. An obstacle's message stays until that is overcome.
    pub fn say(&self, message: String) -> Flow {
        let obstacle = self.observed.obstacle.as_ref().filter(|obstacle| obstacle.is_lasting);
        if self.status.message == message
            || obstacle.is_some_and(|o| !message.starts_with(&o.problem.message))
        {
            return Continue(());
        }
        self.record(|status| status.message = message)
    }

    /// Before the switch, the workload is put back first.
    pub fn fail<T>(&self, problem: Problem) -> Flow<T> {
        self.record(|status| self.mark_failed(status, problem))
    }

    fn mark_failed(&self, status: &mut MigrationStatus, problem: Problem) {
        let message = problem.message.clone();
        status.failure = Some(Failure { stage: status.phase, problem, mover_log: Vec::new() });
        match status.true_copy {
            Side::Source => put_back::turn_back(status, Phase::Failed),
            Side::Target => status.enter(Phase::Failed, self.now, message),
        }
    }

    /// Something else has taken the workload over before the switch could, so there is nothing to retry.
    pub fn supersede<T>(&self, problem: Problem) -> Flow<T> {
        self.record(|status| {
            status.fenced |= status.true_copy == Side::Target;
            (status.abandoned, status.true_copy) = (true, Side::Source);
            self.mark_failed(status, problem);
        })
    }

    fn interfered<T>(&self, what: String) -> Flow<T> {
        let noun = self.purpose().noun();
        let remedy = format!("Find what changed it; then retry, or cancel and start a new {noun}.");
        self.fail(Problem::new(Reason::Interference, format!("{what} during the {noun}."), remedy))
    }

    /// Acts when the nudge is due, and waits for that otherwise.
    pub fn nudge<T>(&self, action: Action) -> Flow<T> {
        match self.observed.nudge_due(&action).filter(|due| *due > self.now) {
            Some(due) => wait_until(due),
            None => act(action),
        }
    }
}

#[cfg(test)]
mod tests;

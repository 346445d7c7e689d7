//! What every step is given, and the ways in which it can end.

mod seams;

use std::ops::ControlFlow::{self, Break, Continue};

use jiff::Timestamp;

use crate::{
    Cluster, Migration, Phase, Problem, Reason,
    cluster::{Claim, ClaimPhase, Pod, Volume},
    effects::{Effect, Observed, Step, Write},
    migration::{Failure, MigrationStatus, Side, VolumeMove},
    units,
};
pub(crate) use seams::{Destination, Source, Workload};

/// A step continues when its goal is reached, and otherwise breaks with what comes next.
pub(crate) type Flow<T = ()> = ControlFlow<Step, T>;

pub(crate) struct Context<'a> {
    pub migration: &'a Migration,
    pub status: &'a MigrationStatus,
    pub cluster: &'a Cluster,
    pub observed: &'a Observed,
    pub now: Timestamp,
    /// The word for the operation in messages.
    pub noun: &'static str,
    pub workload: &'a dyn Workload,
    pub source: &'a dyn Source,
    pub destination: &'a dyn Destination,
}

pub(crate) fn act<T>(effect: impl Into<Effect>) -> Flow<T> {
    Break(Step::Act(effect.into()))
}

pub(crate) fn wait<T>() -> Flow<T> {
    Break(Step::Wait(None))
}

pub(crate) fn wait_until<T>(time: Timestamp) -> Flow<T> {
    Break(Step::Wait(Some(time)))
}

impl<'a> Context<'a> {
    pub(crate) fn namespace(&self) -> &'a str {
        &self.migration.meta.namespace
    }

    /// The node that the workload is on before the switch.
    pub(crate) fn source_node(&self) -> &'a str {
        &self.status.source_node
    }

    pub(crate) fn target_node(&self) -> &'a str {
        &self.migration.spec.target_node
    }

    /// Whether a retry can go on from what was copied. That takes current data, and a volume of its own to put it in.
    pub(crate) fn can_resume(&self) -> bool {
        self.source.is_current() && self.destination.is_volume() && self.status.standby.is_none()
    }

    pub(crate) fn volumes(&self) -> impl Iterator<Item = (usize, &'a VolumeMove)> + use<'a> {
        self.status.volumes.iter().enumerate()
    }

    pub(crate) fn claim(&self, volume: &VolumeMove) -> Option<&'a Claim> {
        self.cluster.claims.get(self.namespace(), &volume.claim)
    }

    /// The claim that has the data after the switch.
    pub(crate) fn claim_after(&self, volume: &VolumeMove) -> Option<&'a Claim> {
        self.cluster.claims.get(self.namespace(), volume.claim_after())
    }

    pub(crate) fn source_volume(&self, volume: &VolumeMove) -> Option<&'a Volume> {
        self.cluster.volumes.named(&volume.source_volume)
    }

    /// Finds only the very object that was recorded, and no later one of its name.
    pub(crate) fn target_volume(&self, volume: &VolumeMove) -> Option<&'a Volume> {
        let found = self.cluster.volumes.named(volume.target_volume.as_deref()?);
        found.filter(|found| Some(&found.meta.uid) == volume.target_volume_uid.as_ref())
    }

    pub(crate) fn is_bound_to_target(&self, volume: &VolumeMove) -> bool {
        self.claim_after(volume)
            .filter(|claim| !claim.meta.is_deleting())
            .is_some_and(|claim| claim.phase == ClaimPhase::Bound && claim.volume == volume.target_volume)
    }

    pub(crate) fn has_locked(&self, volume: &Volume) -> bool {
        volume.lock() == Some(&self.migration.meta.uid)
    }

    /// The pods that name any of the claims.
    pub(crate) fn pods(&self) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.cluster.pods_of(self.migration)
    }

    /// Whether a pod that the operation would stop is on the source node.
    pub(crate) fn is_running(&self) -> bool {
        self.pods().any(|pod| self.can_reach_source(pod) && pod.is_live() && !pod.is_of_job())
    }

    /// Whether the pod is on a node from which it can write to a source volume.
    pub(crate) fn can_reach_source(&self, pod: &Pod) -> bool {
        pod.is_on(self.source_node()) || pod.node.is_some() && self.cluster.has_shared_source(self.migration)
    }

    /// Whether the true copy is all on shared storage, so that the workload may run on any node.
    pub(crate) fn runs_anywhere(&self) -> bool {
        let true_copy = |volume| match self.status.true_copy {
            Side::Source => self.source_volume(volume),
            Side::Target => self.target_volume(volume),
        };
        self.status.volumes.iter().all(|volume| true_copy(volume).is_some_and(Volume::is_networked))
    }

    /// Time limits count only while this engine could see and act.
    pub(crate) fn deadline(&self, from: Option<Timestamp>, seconds: f64) -> Timestamp {
        units::after(from.unwrap_or_default().max(self.observed.since), seconds)
    }

    /// The reason why an effect has kept failing for too long.
    pub(crate) fn lasting_obstacle(&self) -> Option<&'a Problem> {
        self.observed.obstacle.as_ref().filter(|obstacle| obstacle.is_lasting).map(|it| &it.problem)
    }

    pub(crate) fn record<T>(&self, change: impl FnOnce(&mut MigrationStatus)) -> Flow<T> {
        let mut status = self.status.clone();
        change(&mut status);
        status.refresh_conditions(self.now);
        Break(Step::Record(Box::new(status)))
    }

    /// Records the message, unless it is already shown or a lasting obstacle is shown in its place.
    pub(crate) fn say(&self, message: String) -> Flow {
        if self.status.message == message || self.lasting_obstacle().is_some() {
            return Continue(());
        }
        self.record(|status| status.message = message)
    }

    /// Fails the attempt. Before the switch, that begins with a rollback.
    pub(crate) fn fail<T>(&self, problem: Problem) -> Flow<T> {
        self.record(|status| self.mark_failed(status, problem))
    }

    pub(crate) fn mark_failed(&self, status: &mut MigrationStatus, problem: Problem) {
        let message = problem.message.clone();
        status.failure = Some(Failure { stage: status.phase, problem, mover_log: Vec::new() });
        match status.true_copy {
            Side::Source => status.begin_rollback(Phase::Failed),
            Side::Target => status.enter(Phase::Failed, self.now, message),
        }
    }

    /// Fails for good, because something else has taken the workload over before the switch could.
    pub(crate) fn supersede<T>(&self, problem: Problem) -> Flow<T> {
        self.record(|status| {
            status.fenced |= status.true_copy == Side::Target;
            (status.abandoned, status.true_copy) = (true, Side::Source);
            self.mark_failed(status, problem);
        })
    }

    /// Fails because something else has changed one of the operation's objects.
    pub(crate) fn interfered<T>(&self, what: String) -> Flow<T> {
        let noun = self.noun;
        let remedy = format!("Find what changed it; then retry, or cancel and start a new {noun}.");
        self.fail(Problem::new(Reason::Interference, format!("{what} during the {noun}."), remedy))
    }

    /// Makes the write when its next nudge is due, and waits for that otherwise.
    pub(crate) fn nudge<T>(&self, write: Write) -> Flow<T> {
        match self.observed.nudge_due(&write).filter(|due| *due > self.now) {
            Some(due) => wait_until(due),
            None => act(write),
        }
    }
}

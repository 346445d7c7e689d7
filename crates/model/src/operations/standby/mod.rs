//! Keeping a standby: make its volumes, keep its two movers running, and let go of it when its time has come.
//!
//! The movers make the rounds by themselves. An operation that promotes the standby takes its volumes' locks, and from
//! then on nothing here writes to them or begins an epoch.

mod begin;
mod end;
mod movers;
mod volumes;

use std::ops::ControlFlow::{self, Break, Continue};

use jiff::Timestamp;

use crate::{
    Cluster, Migration, Problem,
    cluster::Condition,
    effects::{Effect, Observed, Write},
    migration::{Side, Task},
    names,
    standby::{self, Standby, StandbyPhase, StandbyStatus},
    units,
};

/// A round alone is recorded only so often, to spare the datastore.
const RECORD_SECONDS: f64 = 20.0;
const LOOK_AGAIN_SECONDS: f64 = 5.0;
/// A new engine has this long to hear from the receiver, before it goes by an old record.
const HEARING_SECONDS: f64 = 10.0;

/// The result of a decision.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    /// Replace the status, on condition that the standby is unchanged.
    Record(Box<StandbyStatus>),
    Act(Box<Effect>),
    /// Wait until something changes, or at the latest until this time.
    Wait(Timestamp),
}

/// Why the steps go no further.
enum Halt {
    Record(Box<StandbyStatus>),
    Act(Effect),
    Wait(Option<Problem>),
}

type Flow<T = ()> = ControlFlow<Halt, T>;

struct Keeping<'a> {
    standby: &'a Standby,
    status: &'a StandbyStatus,
    /// The same, in the form that the steps of a move take.
    as_move: Migration,
    cluster: &'a Cluster,
    observed: &'a Observed,
    now: Timestamp,
}

pub fn decide(standby: &Standby, cluster: &Cluster, observed: &Observed, now: Timestamp) -> Next {
    let cx = Keeping { standby, status: &standby.status, as_move: standby.as_move(), cluster, observed, now };
    let with = |problem: Option<Problem>| cx.describe(StandbyStatus { problem, ..standby.status.clone() });
    let (status, otherwise) = match advance(&cx).break_value().unwrap_or(Halt::Wait(None)) {
        Halt::Record(status) => return Next::Record(cx.describe(*status).into()),
        Halt::Act(effect) => match observed.obstacle.as_ref().filter(|obstacle| obstacle.is_lasting) {
            Some(obstacle) => (with(Some(obstacle.problem.clone())), Next::Act(effect.into())),
            None => return Next::Act(effect.into()),
        },
        Halt::Wait(problem) => (with(problem), Next::Wait(units::after(now, LOOK_AGAIN_SECONDS))),
    };
    if cx.is_news(&status) { Next::Record(status.into()) } else { otherwise }
}

fn advance(cx: &Keeping) -> Flow {
    let meta = &cx.standby.meta;
    if !meta.is_deleting() && !meta.has_finalizer(names::FINALIZER) {
        act(Write::SetStandbyFinalizer { standby: meta.clone(), is_wanted: true })?;
    }
    if cx.status.volumes.is_empty() {
        end::remove_helpers(cx)?;
        return match meta.is_deleting() {
            true if meta.has_finalizer(names::FINALIZER) => {
                act(Write::SetStandbyFinalizer { standby: meta.clone(), is_wanted: false })
            }
            true => Continue(()),
            false => begin::run(cx),
        };
    }
    if let Some(record) = standby::borrower(cx.cluster, cx.standby) {
        serve_promotion(cx, record)?;
    }
    volumes::adopt(cx)?;
    if volumes::is_lent(cx) {
        return movers::keep_receiver(cx);
    }
    end::if_due(cx)?;
    volumes::provision(cx)?;
    let group = volumes::follow_source(cx)?;
    movers::keep_both(cx, &group)?;
    volumes::finish(cx)?;
    volumes::check_claims(cx, &group)
}

/// Continues once the standby's volumes are the true copy, and its sender has nothing left to compare.
fn serve_promotion(cx: &Keeping, record: &Migration) -> Flow {
    if record.status.true_copy == Side::Source {
        movers::keep_receiver(cx)?;
        return wait();
    }
    if cx.status.promoted_by.is_none() {
        cx.record(|status| status.promoted_by = Some(record.meta.name.clone()))?;
    }
    // Starting the workload comes first.
    if record.is_active() {
        wait()?;
    }
    movers::remove(cx, |pod| {
        !record.status.is_comparing() || pod.meta.label(names::TASK_LABEL) != Some(Task::Send.word())
    })?;
    if record.status.is_comparing() { wait() } else { Continue(()) }
}

fn act<T>(effect: impl Into<Effect>) -> Flow<T> {
    Break(Halt::Act(effect.into()))
}

fn wait<T>() -> Flow<T> {
    Break(Halt::Wait(None))
}

fn held_up<T>(problem: Problem) -> Flow<T> {
    Break(Halt::Wait(Some(problem)))
}

impl Keeping<'_> {
    fn record<T>(&self, change: impl FnOnce(&mut StandbyStatus)) -> Flow<T> {
        let mut status = StandbyStatus { problem: None, ..self.status.clone() };
        change(&mut status);
        Break(Halt::Record(status.into()))
    }

    /// Fills in what follows from the rest of the status, and from what the receiver has said.
    fn describe(&self, status: StandbyStatus) -> StandbyStatus {
        let standby = Standby { status, ..self.standby.clone() };
        let health = standby::health(self.cluster, &standby, self.now);
        let ready = if health.phase == StandbyPhase::Ready { "True" } else { "False" };
        let before = self.status.conditions.first().filter(|condition| condition.status == ready);
        let condition = Condition {
            r#type: "Ready".into(),
            status: ready.into(),
            reason: format!("{:?}", health.phase),
            message: health.message.clone(),
            last_transition_time: before.map_or(self.now, |condition| condition.last_transition_time),
        };
        StandbyStatus {
            observed_generation: standby.generation,
            phase: health.phase,
            message: health.message,
            last_round: health.round,
            conditions: vec![condition],
            ..standby.status
        }
    }

    fn has_just_come(&self) -> bool {
        units::seconds_between(self.observed.since, self.now) < HEARING_SECONDS
    }

    fn is_news(&self, status: &StandbyStatus) -> bool {
        if self.has_just_come()
            && status.phase == StandbyPhase::Behind
            && standby::report(self.cluster, self.standby).is_none()
        {
            return false;
        }
        let is_round_due = match (&self.status.last_round, &status.last_round) {
            (Some(old), Some(new)) => {
                old != new && units::seconds_between(old.moment, self.now) > RECORD_SECONDS
            }
            (old, new) => old != new,
        };
        is_round_due
            || *self.status != StandbyStatus { last_round: self.status.last_round.clone(), ..status.clone() }
    }
}

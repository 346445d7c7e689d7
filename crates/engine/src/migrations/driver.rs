//! The loop of one operation: observe, decide, do.

use std::{collections::HashMap, time::Duration};

use drover_model::{
    Key, Migration, Phase, Reason, Timestamp,
    effects::{self, Effect, Observed, Step},
    migration::MigrationStatus,
    names, operations,
};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::{events, passes::Passes, records};
use crate::{executors, leader::Leader};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// The longest pause while a workload is down.
const LONGEST_URGENT_PAUSE: Duration = Duration::from_millis(400);

/// Keeps a driver running for every move that needs one. Returns once the leader is closing and all have ended.
pub(crate) async fn supervise(leader: &Leader) {
    let (mut changes, mut closing) = (leader.engine.changes(), leader.closing.clone());
    let mut drivers = JoinSet::new();
    let mut driven = HashMap::new();
    loop {
        if *closing.borrow_and_update() && drivers.is_empty() {
            return;
        }
        let needs_driver = |m: &&Migration| {
            !m.is_settled() || m.meta.is_deleting() && m.meta.has_finalizer(names::FINALIZER)
        };
        let wanted: Vec<_> = leader.engine.read(|cluster| {
            cluster.records().filter(needs_driver).map(|m| (m.meta.key(), m.meta.uid.clone())).collect()
        });
        for (key, uid) in wanted.into_iter().filter(|_| !*closing.borrow()) {
            if !driven.values().any(|other| *other == uid) {
                driven.insert(drivers.spawn(Driver::new(leader.clone(), key, uid.clone()).run()).id(), uid);
            }
        }
        tokio::select! {
            _ = changes.changed() => {}
            _ = closing.changed() => {}
            Some(ended) = drivers.join_next_with_id() => {
                driven.remove(&ended.as_ref().map_or_else(|panic| panic.id(), |(id, ())| *id));
                // A driver that panics is started again, but not in a tight loop.
                sleep(if ended.is_ok() { FIRST_PAUSE } else { LONGEST_PAUSE }).await;
            }
        }
    }
}

struct Driver {
    leader: Leader,
    key: Key,
    uid: String,
    attempt: u32,
    observed: Observed,
    passes: Passes,
    /// The effect that was tried last, and how long to wait before it is tried again.
    last: Option<(Effect, Duration)>,

    announcements: JoinSet<()>,
}

impl Driver {
    fn new(leader: Leader, key: Key, uid: String) -> Self {
        let (observed, passes) = (Observed::new(Timestamp::now()), Passes::default());
        Self { leader, key, uid, attempt: 0, observed, passes, last: None, announcements: JoinSet::new() }
    }

    async fn run(mut self) {
        let mut changes = self.leader.engine.changes();
        loop {
            changes.mark_unchanged();
            let Some((migration, step)) = self.decide() else { break };
            let is_urgent = migration.is_disrupting() || migration.status.ending.is_some();
            let is_stuck = matches!(step, Step::Wait(_)) && matches!(migration.status.phase, Phase::Starting);
            if *self.leader.closing.borrow() && (!is_urgent || is_stuck) {
                break;
            }
            let pause = match step {
                _ if !self.leader.may_act() => {
                    self.observed.restart_deadlines(Timestamp::now());
                    Duration::from_millis(100)
                }
                Step::Done => break,
                Step::Wait(until) => {
                    self.observed.forget_obstacle();
                    until.map_or(Duration::MAX, |until| {
                        until.duration_since(Timestamp::now()).try_into().unwrap_or_default()
                    })
                }
                Step::Record(status) => self.record(&migration, *status).await,
                Step::Act(effect) => self.act(&migration, effect, is_urgent).await,
            };
            if !pause.is_zero() {
                let woken = async {
                    tokio::select! {
                        _ = changes.changed() => {}
                        () = self.passes.wake.notified() => {}
                        _ = self.leader.closing.changed() => {}
                    }
                };
                let _ = timeout(pause, woken).await;
            }
        }
        self.announcements.join_all().await;
    }

    fn decide(&mut self) -> Option<(Migration, Step)> {
        self.leader.engine.clone().read(|cluster| {
            let mut namesakes =
                [&cluster.migrations, &cluster.archives].into_iter().filter_map(|it| it.0.get(&self.key));
            let migration = namesakes.find(|found| found.meta.uid == self.uid)?;
            let now = Timestamp::now();
            if migration.status.attempt != self.attempt {
                (self.attempt, self.observed, self.passes) =
                    (migration.status.attempt, Observed::new(now), Passes::default());
            }
            self.passes.report(migration, &mut self.observed);
            Some((migration.clone(), operations::decide(migration, cluster, &self.observed, now)))
        })
    }

    /// Returns how long to wait for a change before deciding again.
    async fn record(&mut self, migration: &Migration, status: MigrationStatus) -> Duration {
        let (engine, from) = (&self.leader.engine, &migration.status);
        let is_new_phase = (status.phase, status.attempt) != (from.phase, from.attempt);
        let is_new_course = is_new_phase || status.ending != from.ending;
        tracing::debug!(migration = %self.key, phase = ?status.phase, "before step: Record");
        let recorded = match records::replace_status(engine, migration, status).await {
            Ok(recorded) => recorded,
            Err(problem) if matches!(problem.reason, Reason::Conflict | Reason::NotFound) => {
                return LONGEST_URGENT_PAUSE;
            }
            Err(problem) => {
                tracing::warn!("{problem}");
                sleep(LONGEST_URGENT_PAUSE).await;
                return Duration::ZERO;
            }
        };
        tracing::debug!(migration = %self.key, phase = ?recorded.status.phase, "after step: Record");
        if is_new_phase {
            tracing::info!(migration = %self.key, phase = ?recorded.status.phase, "{}", recorded.status.message);
            self.announcements.spawn(events::announce_phase(engine.clone(), recorded));
        }
        if is_new_course {
            self.last = None;
            self.observed.forget_obstacle();
        }
        Duration::ZERO
    }

    async fn act(&mut self, migration: &Migration, effect: Effect, is_urgent: bool) -> Duration {
        // The same effect again means that it failed, or that the watch has yet to show its effect.
        let mut next_pause = FIRST_PAUSE;
        if let Some((_, pause)) = self.last.take().filter(|(last, _)| *last == effect) {
            if self.await_other_step(&effect, pause).await {
                return Duration::ZERO;
            }
            next_pause = (pause * 2).min(if is_urgent { LONGEST_URGENT_PAUSE } else { LONGEST_PAUSE });
        }
        let name = effect.name();
        tracing::debug!(migration = %self.key, phase = ?migration.status.phase, "before step: {name}");
        let Leader { engine, closing, .. } = &mut self.leader;
        // Measuring and launching can take minutes, so a cancel or a shutdown interrupts them.
        let is_called_off = async {
            let is_cancelled = |m: &Migration| m.is_cancel_requested() != migration.is_cancel_requested();
            tokio::select! {
                () = engine.wait_for(|cluster| cluster.latest(migration).is_none_or(is_cancelled).then_some(())) => {}
                _ = closing.wait_for(|closing| *closing) => {}
            }
        };
        let outcome = tokio::select! {
            outcome = executors::execute(engine, migration, &effect, &mut self.passes) => outcome,
            () = is_called_off, if migration.status.phase == Phase::Preparing && !is_urgent => return Duration::ZERO,
        };
        tracing::debug!(migration = %self.key, phase = ?migration.status.phase, problem = ?outcome.as_ref().err(), "after step: {name}");
        effects::observe(&mut self.observed, &effect, outcome, Timestamp::now());
        self.last = Some((effect, next_pause));
        Duration::ZERO
    }

    /// Waits for up to `pause`, and returns whether the next effect is no longer `effect`.
    async fn await_other_step(&mut self, effect: &Effect, pause: Duration) -> bool {
        let (mut changes, deadline) = (self.leader.engine.changes(), Instant::now() + pause);
        loop {
            let is_same = matches!(self.decide(), Some((_, Step::Act(next))) if next == *effect);
            if !is_same || !self.leader.may_act() {
                return true;
            }
            if Instant::now() >= deadline {
                return false;
            }
            let _ = tokio::time::timeout_at(deadline, changes.changed()).await;
        }
    }
}

//! A move's passes while the workload runs, and the choice of the moment to stop it.

use std::ops::ControlFlow::{Break, Continue};

use jiff::Timestamp;

use super::state::{Cutover, Move};
use crate::steps::pins::Pins;
use crate::{
    Phase,
    cluster::Pod,
    effects::{PassState, Query, Step},
    migration::{Edit, Pass, PassKind, Task},
    mounts, names, plan,
    steps::{
        context::{Context, Flow, act, wait_until},
        movers, passes, prepare,
    },
    units,
};

const KEEP_UP_SECONDS: f64 = 5.0;
/// A workload that stops within this time is left to the last pass, which another pass could only hold up.
const PROMPT_STOP_SECONDS: f64 = 1.0;
const STOPPING_PAUSE_SECONDS: f64 = 0.5;
const MAX_TRIES: usize = 10;

/// Fills the target from a kept copy on its own node, if there is one.
pub(super) fn seed(state: &Move, cx: &Context) -> Flow {
    if cx.status.volumes.iter().any(|volume| volume.seed_volume.is_some()) {
        pass(state, cx, PassKind::Seed)?;
    }
    movers::remove(cx, |pod| pod.meta.label(names::TASK_LABEL) == Some(Task::Seed.word()))
}

/// Copies, reads back, and copies again. Continues when the cutover is due and the last pass and the plan are fresh.
pub(crate) fn until_cutover(state: &Move, cx: &Context, pins: &Pins) -> Flow {
    let status = cx.status;
    let last = match status.passes.last() {
        Some(last) if last.kind == PassKind::Copy && status.verified => last,
        Some(last) if last.kind == PassKind::Copy => return pass(state, cx, PassKind::ReadBack),
        _ => return pass(state, cx, PassKind::Copy),
    };
    if cx.observed.pass.as_ref().is_some_and(|report| report.number > last.number) {
        pass(state, cx, PassKind::Copy)?;
    }

    let fits = last.unlimited_seconds <= state.budget_seconds || !cx.is_running();
    // Waiting for an admin is pointless once a changed pin keeps the workload off the source.
    let is_displaced = status.down_since.is_some() && !pins.back.is_empty();
    let is_due = match state.cutover {
        Cutover::Requested => true,
        Cutover::Manual => is_displaced,
        Cutover::Automatic => is_displaced || fits && !state.exceeds_budget,
    };
    if is_due && pins.allow_cutover() && running_job(cx).is_none() {
        return refresh_plan(state, cx, last);
    }
    if status.phase == Phase::Synced {
        cx.say(synced_message(state, cx, last, pins))?;
        let due = units::after(last.ended_at, KEEP_UP_SECONDS.max(3.0 * last.unlimited_seconds));
        return if cx.now < due { wait_until(due) } else { pass(state, cx, PassKind::Copy) };
    }
    if fits || is_due || has_stopped_improving(&status.passes) {
        cx.record(|status| {
            Move { exceeds_budget: !fits, ..*state }.write(status);
            // The pods have their finalizers by now, so the edit may be made as soon as it is seen.
            status.edits = pins.ahead.clone();
            status.enter(Phase::Synced, cx.now, synced_message(state, cx, last, pins));
        })?;
    }
    pass(state, cx, PassKind::Copy)
}

/// Copies what a workload saves as it stops, and wakes by `until` at the latest. The last pass overtakes these passes,
/// and repeats what a failed one left undone.
pub(super) fn while_stopping(cx: &Context, until: Option<Timestamp>) -> Flow {
    let rested = cx.status.passes.last().map(|last| units::after(last.ended_at, STOPPING_PAUSE_SECONDS));
    let is_slow = cx.status.phase_began().map(|began| units::after(began, PROMPT_STOP_SECONDS));
    if let Some(due) = rested.max(is_slow).filter(|due| cx.now < *due) {
        return wait_until(until.map_or(due, |until| until.min(due)));
    }
    match passes::start(cx, PassKind::Copy)? {
        PassState::Done { pass, .. } => cx.record(|status| passes::add(cx, status, pass)),
        PassState::Running(_) | PassState::Failed(_) => Break(Step::Wait(until)),
    }
}

fn running_job<'a>(cx: &Context<'a>) -> Option<&'a Pod> {
    // A driver that mounts a volume only once keeps a job from starting for as long as the workload runs.
    let mut sources = cx.status.volumes.iter().filter_map(|volume| cx.source_volume(volume));
    let is_taken = sources.any(|source| mounts::is_for_one_pod(cx.cluster, source)) && cx.is_running();
    cx.pods()
        .filter(|pod| pod.is_of_job() && cx.can_reach_source(pod) && !pod.finished && !cx.workload.stops(pod))
        .find(|pod| pod.is_running() || !is_taken)
}

fn synced_message(state: &Move, cx: &Context, last: &Pass, pins: &Pins) -> String {
    let outage = units::duration(state.expected_outage_seconds.unwrap_or_default());
    let down = if cx.status.down_since.is_some() { " The workload is down meanwhile." } else { "" };
    if !pins.allow_cutover() {
        return match Edit::all(&pins.ahead) {
            edits if edits.is_empty() => {
                "Synced, and waiting for the next pod to show whether its pin has changed.".into()
            }
            edits => {
                let job = running_job(cx).map_or(
                    "",
                    |_| " A job has the claim now: let it end first, or the workload is down until it does.",
                );
                format!("Synced, and waiting for the workload's pin to change. {edits}{job}{down}")
            }
        };
    }
    if let Some(job) = running_job(cx).filter(|_| !cx.migration.awaits_cutover() || !down.is_empty()) {
        let name = job.owner.as_ref().map_or(&job.meta.name, |owner| &owner.name);
        return format!(
            "Synced. The cutover waits for the job {name}, which shares the claim, to end.{down}"
        );
    }
    let budget = state.budget_seconds;
    if last.unlimited_seconds <= budget || !cx.is_running() {
        return format!("Synced, and waiting to be told to cut over. Expect an outage of about {outage}.");
    }
    let (took, budget) = (units::duration(last.unlimited_seconds), units::duration(budget));
    format!(
        "Writes outrun the copy: a pass takes {took}, and the budget is {budget}. Cut over to accept an outage of about {outage}."
    )
}

/// Whether the last three passes were no clear gain on those before, since the read-back.
fn has_stopped_improving(passes: &[Pass]) -> bool {
    let since_read_back = passes.iter().rev().take_while(|pass| pass.kind == PassKind::Copy);
    let newest_first: Vec<f64> = since_read_back.map(|pass| pass.unlimited_seconds).collect();
    let best = |times: &[f64]| times.iter().copied().fold(f64::INFINITY, f64::min);
    let stalled =
        newest_first.split_at_checked(3).is_some_and(|(recent, earlier)| best(recent) > 0.9 * best(earlier));
    stalled || newest_first.len() >= MAX_TRIES
}

/// Continues once the plan has been checked after a fresh pass.
fn refresh_plan(state: &Move, cx: &Context, last: &Pass) -> Flow {
    if prepare::has_fresh_plan(cx, last.number)? {
        Continue(())
    } else if prepare::is_fresh(cx, last.ended_at) || cx.status.down_since.is_some() {
        act(Query::Check { after_pass: last.number })
    } else {
        pass(state, cx, PassKind::Copy)
    }
}

/// Runs the next pass to its end, and records it. It never continues.
fn pass(state: &Move, cx: &Context, kind: PassKind) -> Flow {
    let (pass, _) = match passes::follow(cx, kind)? {
        Ok(done) => done,
        Err(problem) if kind == PassKind::Seed => cx.record(|status| {
            movers::drop_seeds(status, &problem.message);
            status.passes.push(Pass {
                number: passes::next_number(status),
                kind,
                ended_at: cx.now,
                ..Pass::default()
            });
        })?,
        Err(problem) => cx.fail(problem)?,
    };
    cx.record(|status| {
        match kind {
            PassKind::Seed => status.volumes.iter_mut().for_each(|volume| volume.seed_volume = None),
            PassKind::ReadBack => status.verified = true,
            _ if status.verified => {
                let expected = plan::expected_outage(pass.unlimited_seconds, cx.is_running());
                Move { expected_outage_seconds: Some(expected), ..*state }.write(status);
            }
            _ => {}
        }
        passes::add(cx, status, pass);
    })
}

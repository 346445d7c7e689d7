//! Copying and Synced: passes while the workload runs, until the next would fit the budget.

use std::ops::ControlFlow::Continue;

use super::{
    Action, Context, Flow, Task, act, archive, movers,
    passes::{book, follow, next_number},
    pinned::{self, Pins},
    stop, vitals, wait_until,
};
use crate::{
    Phase,
    cluster::Pod,
    migration::{Edit, Pass, PassKind},
    names, plan, units,
};

/// How old the last pass, and the last check, may be when the workload is stopped.
pub(super) const FRESH_SECONDS: f64 = 3.0;
const KEEP_UP_SECONDS: f64 = 5.0;
const MAX_TRIES: usize = 10;

pub(super) fn next(cx: &Context) -> Flow {
    vitals::all(cx)?;
    let (spec, status) = (&cx.migration.spec, cx.status);
    let pins = Pins::of(cx);
    pinned::watch(cx, &pins)?;
    if spec.archive_to.is_some() {
        archive::pack(cx)?;
        archive::conclude(cx)?;
    }
    if status.volumes.iter().any(|volume| volume.seed_volume.is_some()) {
        pass(cx, PassKind::Seed)?;
    }
    movers::remove(cx, |pod| pod.meta.label(names::TASK_LABEL) == Some(Task::Seed.word()))?;

    let last = match status.passes.last() {
        Some(last) if last.kind == PassKind::Copy && status.verified => last,
        Some(last) if last.kind == PassKind::Copy => return pass(cx, PassKind::ReadBack),
        _ => return pass(cx, PassKind::Copy),
    };
    if cx.observed.round.as_ref().is_some_and(|round| round.number > last.number) {
        pass(cx, PassKind::Copy)?;
    }

    let fits = last.unlimited_seconds <= spec.outage_budget() || !cx.is_running();
    // A hold cannot keep a workload up that its own pin keeps off the source.
    let is_displaced = status.down_since.is_some() && !pins.back.is_empty();
    let is_due = spec.cutover || is_displaced || fits && !spec.hold && !status.outrun;
    if is_due && pins.allow_cutover() && running_job(cx).is_none() {
        return cut_over(cx, last);
    }
    if status.phase == Phase::Synced {
        cx.say(synced_message(cx, last, &pins))?;
        let due = units::after(last.ended_at, KEEP_UP_SECONDS.max(3.0 * last.unlimited_seconds));
        return if cx.now < due { wait_until(due) } else { pass(cx, PassKind::Copy) };
    }
    if fits || is_due || has_stopped_improving(&status.passes) {
        cx.record(|status| {
            status.outrun = !fits;
            // Its pods are held by now, so the edit may be made as soon as it is seen.
            status.edits = pins.ahead.clone();
            status.enter(Phase::Synced, cx.now, synced_message(cx, last, &pins));
        })?;
    }
    pass(cx, PassKind::Copy)
}

fn running_job<'a>(cx: &Context<'a>) -> Option<&'a Pod> {
    cx.pods().find(|pod| {
        pod.is_of_job() && pod.is_on(cx.source_node()) && !pod.finished && !cx.handling().stops(pod)
    })
}

fn synced_message(cx: &Context, last: &Pass, pins: &Pins) -> String {
    let outage = units::duration(cx.status.expected_outage_seconds.unwrap_or_default());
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
    if let Some(job) = running_job(cx).filter(|_| !cx.migration.awaits_word() || !down.is_empty()) {
        let name = job.owner.as_ref().map_or(&job.meta.name, |owner| &owner.name);
        return format!(
            "Synced. The cutover waits for the job {name}, which shares the claim, to end.{down}"
        );
    }
    let budget = cx.migration.spec.outage_budget();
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

fn cut_over(cx: &Context, last: &Pass) -> Flow {
    let is_fresh = |time| units::seconds_between(time, cx.now) < FRESH_SECONDS;
    match cx.observed.check.as_ref().filter(|check| check.after_pass == last.number && is_fresh(check.at)) {
        Some(check) => check.blocker.clone().map_or(Continue(()), |blocker| cx.fail(blocker))?,
        None if is_fresh(last.ended_at) || cx.status.down_since.is_some() => {
            act(Action::Check { after_pass: last.number })?
        }
        None => pass(cx, PassKind::Copy)?,
    }
    cx.record(|status| stop::begin(cx, status))
}

/// Runs the next pass to its end.
fn pass(cx: &Context, kind: PassKind) -> Flow {
    let (pass, _) = match follow(cx, kind)? {
        Ok(done) => done,
        Err(problem) if kind == PassKind::Seed => cx.record(|status| {
            movers::drop_seeds(status, &problem.message);
            status.passes.push(Pass {
                number: next_number(status),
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
                status.expected_outage_seconds =
                    Some(plan::expected_outage(pass.unlimited_seconds, cx.is_running()));
            }
            _ => {}
        }
        book(cx, status, pass);
    })
}

//! Running one pass, and keeping its progress in the record.

use std::ops::ControlFlow::Continue;

use super::context::{Context, Flow, act, wait, wait_until};
use crate::{
    Problem, Reason,
    effects::{MoverCommand, PassState},
    migration::{MigrationStatus, Pass, PassKind, Progress, Tracking},
    units,
};

const PROGRESS_SECONDS: f64 = 0.5;
/// A file takes as long as this much data, whatever its size.
const FILE_BYTES: u64 = 32 << 10;
const PASSES_KEPT: usize = 16;

pub(crate) fn next_number(status: &MigrationStatus) -> u32 {
    status.passes.last().map_or(1, |last| last.number + 1)
}

pub(crate) fn start(cx: &Context, kind: PassKind) -> Flow<PassState> {
    let number = next_number(cx.status);
    match cx.observed.pass.as_ref().filter(|report| report.number == number && report.kind == kind) {
        Some(report) => Continue(report.state.clone()),
        None => act(MoverCommand::StartPass { number, kind }),
    }
}

/// Starts the pass and records its progress. Continues with its result, and whether it sealed.
pub(crate) fn follow(cx: &Context, kind: PassKind) -> Flow<Result<(Pass, bool), Problem>> {
    let counts = match start(cx, kind)? {
        PassState::Done { pass, sealed, .. } => return Continue(Ok((pass, sealed))),
        PassState::Failed(problem) => return Continue(Err(problem)),
        PassState::Running(counts) => counts,
    };
    let shown = &cx.status.progress;
    let due =
        units::after(shown.updated_at.max(cx.status.phase_began().unwrap_or_default()), PROGRESS_SECONDS);
    if cx.now < due {
        wait_until(due)?;
    }
    if counts.files_total == 0 {
        wait()?;
    }
    cx.record(|status| {
        advance(cx, status, next_number(status), kind, &counts);
        if kind.is_of_archive() {
            status.message = format!("{}.", kind.activity());
        } else if let Some(activity) = cx.source.activity(cx, kind) {
            status.message = activity;
        }
    })
}

/// Runs a pass to its end. The attempt fails if the pass does, or if a final pass leaves the receiver unsealed.
pub(crate) fn complete(cx: &Context, kind: PassKind) -> Flow<Pass> {
    match follow(cx, kind)? {
        Ok((_, false)) if kind == PassKind::Final => {
            let message = "The receiving mover did not confirm that it is sealed.";
            let remedy = "Check that --mover-image has this version, then retry.";
            cx.fail(Problem::new(Reason::MoverFailed, message, remedy))
        }
        Ok((pass, _)) => Continue(pass),
        Err(problem) => cx.fail(problem),
    }
}

/// Adds a finished pass to the record.
pub(crate) fn add(cx: &Context, status: &mut MigrationStatus, pass: Pass) {
    let (bytes_total, files_total) = (pass.bytes_total, pass.files_total);
    let counts = Progress {
        bytes_done: bytes_total,
        bytes_total,
        files_done: files_total,
        files_total,
        ..Progress::default()
    };
    advance(cx, status, pass.number, pass.kind, &counts);
    status.progress.seconds_left = None;
    status.progress.bytes_sent +=
        if matches!(pass.kind, PassKind::Seed | PassKind::CheckArchive) { 0 } else { pass.bytes_sent };
    if let Some(PassState::Done { bytes_by_volume, warnings, .. }) =
        cx.observed.pass.as_ref().map(|report| &report.state)
    {
        bytes_by_volume.iter().for_each(|(index, bytes)| status.volumes[*index].bytes = *bytes);
        if pass.kind == PassKind::Final || !status.warnings.iter().any(|it| it.reason == Reason::CannotKeep) {
            status.warnings.retain(|it| it.reason != Reason::CannotKeep);
            status.warnings.extend(warnings.iter().filter(|it| it.reason == Reason::CannotKeep).cloned());
        }
        // The latest reason stands for all, so that the record stays small.
        if let Some(untracked) = warnings.iter().find(|it| it.reason == Reason::Untracked) {
            status.warnings.retain(|it| it.reason != Reason::Untracked);
            status.warnings.push(untracked.clone());
        }
    }
    if let Some((copy, moment)) = status.restored_copy.as_mut().zip(pass.moment) {
        copy.moment = Some(moment);
    }
    if pass.kind == PassKind::Final && pass.bytes_skipped.is_some() {
        status.tracking = status.tracking.and(Some(Tracking::Comparing));
    }
    if matches!(pass.kind, PassKind::Copy | PassKind::ReadBack | PassKind::Final) {
        status.volumes.iter_mut().for_each(|volume| volume.copied_at = Some(cx.now));
    }
    status.passes.push(Pass { ended_at: cx.now, ..pass });
    status.passes.drain(..status.passes.len().saturating_sub(PASSES_KEPT));
}

fn advance(cx: &Context, status: &mut MigrationStatus, number: u32, kind: PassKind, counts: &Progress) {
    let began = status.timeline.first().map_or(cx.now, |change| change.at);
    let known_bytes: u64 = status.volumes.iter().map(|volume| volume.bytes).sum();
    let shown = &mut status.progress;
    let elapsed = units::seconds_between(shown.updated_at, cx.now).max(0.05);
    let is_same_pass = shown.pass == number;

    // Traffic, not `bytes_done`: files that are merely found equal would show as gigabytes a second.
    let traffic = cx.observed.pass.as_ref().map_or(0, |report| report.bytes_sent);
    let sent_before = if is_same_pass { shown.pass_bytes_sent } else { 0 };
    let rate = (traffic.saturating_sub(sent_before) as f64 / elapsed) as u64;
    shown.bytes_per_second = if is_same_pass { rate.midpoint(shown.bytes_per_second) } else { rate };
    shown.sample(units::seconds_between(began, cx.now), rate);

    // The sender's total grows while it walks; the first pass has a better one from Preparing.
    let is_walking = number == 1
        && !kind.is_of_archive()
        && counts.files_done < counts.files_total
        && counts.bytes_total * 2 < known_bytes;
    let bytes_total = if is_walking { known_bytes } else { counts.bytes_total };
    let work = |bytes: u64, files: u64| bytes.saturating_add(files.saturating_mul(FILE_BYTES));
    let done = work(counts.bytes_done, counts.files_done);
    let gained = done.saturating_sub(if is_same_pass { work(shown.bytes_done, shown.files_done) } else { 0 });
    let to_do = work(bytes_total, counts.files_total).saturating_sub(done);
    let left = (gained > 0).then(|| to_do as f64 * elapsed / gained as f64);
    let expected = shown.seconds_left.filter(|_| is_same_pass).map(|before| (before - elapsed).max(0.0));
    shown.seconds_left =
        left.map(|left| (expected.map_or(left, |e| 0.7 * e + 0.3 * left) * 10.0).round() / 10.0).or(expected);

    (shown.pass, shown.kind, shown.updated_at, shown.pass_bytes_sent) = (number, kind, cx.now, traffic);
    (shown.bytes_done, shown.bytes_total) = (counts.bytes_done, bytes_total);
    (shown.files_done, shown.files_total) = (counts.files_done, counts.files_total);
}

//! Running one pass, and keeping its progress in the record.

use std::ops::ControlFlow::Continue;

use super::{Action, Context, Flow, RoundState, act, wait, wait_until};
use crate::{
    Phase, Problem,
    migration::{MigrationStatus, Pass, PassKind, Progress},
    units,
};

const PROGRESS_SECONDS: f64 = 0.5;
const PASSES_KEPT: usize = 16;

pub(super) fn next_number(status: &MigrationStatus) -> u32 {
    status.passes.last().map_or(1, |last| last.number + 1)
}

pub(super) fn start(cx: &Context, kind: PassKind) -> Flow<RoundState> {
    let number = next_number(cx.status);
    match cx.observed.round.as_ref().filter(|round| round.number == number && round.kind == kind) {
        Some(round) => Continue(round.state.clone()),
        None => act(Action::StartPass { number, kind }),
    }
}

/// Starts the pass and records its progress. Continues with its result, and whether it sealed.
pub(super) fn follow(cx: &Context, kind: PassKind) -> Flow<Result<(Pass, bool), Problem>> {
    let counts = match start(cx, kind)? {
        RoundState::Done { pass, sealed, .. } => return Continue(Ok((pass, sealed))),
        RoundState::Failed(problem) => return Continue(Err(problem)),
        RoundState::Running(counts) => counts,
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
        } else if let Some(copy) = &status.restored_copy {
            status.message = format!("Filling the new volume from {}.", copy.title());
        } else if status.down_since.is_some() && status.phase == Phase::Copying {
            status.message =
                format!("{}. The workload is down, since its pin has been changed.", kind.activity());
        } else if status.phase == Phase::Copying {
            status.message = format!("{} while the workload runs.", kind.activity());
        }
    })
}

/// Follows a pass whose failure is the attempt's.
pub(super) fn complete(cx: &Context, kind: PassKind) -> Flow<Pass> {
    follow(cx, kind)?.map_or_else(|problem| cx.fail(problem), |(pass, _)| Continue(pass))
}

/// Adds a finished pass to the record.
pub(super) fn book(cx: &Context, status: &mut MigrationStatus, pass: Pass) {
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
    if let Some(RoundState::Done { bytes_by_volume, .. }) =
        cx.observed.round.as_ref().map(|round| &round.state)
    {
        bytes_by_volume.iter().for_each(|(index, bytes)| status.volumes[*index].bytes = *bytes);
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
    let traffic = cx.observed.round.as_ref().map_or(0, |round| round.bytes_sent);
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
    let gained = counts.bytes_done.saturating_sub(if is_same_pass { shown.bytes_done } else { 0 });
    let left =
        (gained > 0).then(|| bytes_total.saturating_sub(counts.bytes_done) as f64 * elapsed / gained as f64);
    let expected = shown.seconds_left.filter(|_| is_same_pass).map(|before| (before - elapsed).max(0.0));
    shown.seconds_left =
        left.map(|left| (expected.map_or(left, |e| 0.7 * e + 0.3 * left) * 10.0).round() / 10.0).or(expected);

    (shown.pass, shown.kind, shown.updated_at, shown.pass_bytes_sent) = (number, kind, cx.now, traffic);
    (shown.bytes_done, shown.bytes_total) = (counts.bytes_done, bytes_total);
    (shown.files_done, shown.files_total) = (counts.files_done, counts.files_total);
}

//! Bytes, files, rate and time left.

use drover_model::migration::MigrationStatus;
use drover_model::{Migration, Phase, units};
use leptos::prelude::*;

use super::chart;
use crate::format::rate;
use crate::ui::*;

pub(super) fn progress(Migration { status, .. }: &Migration) -> AnyView {
    let progress = &status.progress;
    let running = !status.phase.is_final();
    if !running && progress.bytes_total == 0 && progress.files_total == 0 {
        return nothing();
    }
    let activity = || {
        let doing = if status.message.is_empty() { "Waiting for the engine." } else { &status.message };
        let percent = when(progress.bytes_total > 0, || {
            span("figure font-medium", &format!("{:.0}%", (progress.fraction() * 100.0).floor()))
        });
        let line =
            group("flex items-baseline justify-between gap-4", vec![span("font-medium", doing), percent]);
        group(
            "grid gap-2",
            vec![line, meter(Tone::Busy, "This pass", progress.bytes_done, progress.bytes_total)],
        )
    };
    let numbers =
        figures("grid grid-cols-2 gap-4 md:grid-cols-4", if running { live(status) } else { totals(status) });
    let top = group("grid gap-4 p-4", vec![when(running, activity), numbers]);
    section("Copy", "", rows(vec![top, chart::throughput(&progress.throughput)]))
}

fn copied(status: &MigrationStatus) -> Vec<(&'static str, AnyView)> {
    let progress = &status.progress;
    let of = |unit: fn(u64) -> String, done, total| {
        amount(
            &unit(done),
            &if done == total && status.phase.is_final() {
                String::new()
            } else {
                format!("of {}", unit(total))
            },
        )
    };
    vec![
        ("Data", of(units::bytes, progress.bytes_done, progress.bytes_total)),
        ("Files", of(units::count, progress.files_done, progress.files_total)),
    ]
}

fn live(status: &MigrationStatus) -> Vec<(&'static str, AnyView)> {
    let progress = &status.progress;
    let last = match (status.phase, status.expected_outage_seconds, progress.seconds_left) {
        (Phase::Synced, Some(outage), _) => ("Expected outage", amount(&units::duration(outage), "")),
        (_, _, Some(left)) => {
            ("Time left", amount(&units::duration(left), &format!("in pass {}", progress.pass)))
        }
        _ => ("Time left", amount("–", "")),
    };
    copied(status).into_iter().chain([("Rate", amount(&rate(progress.bytes_per_second), "")), last]).collect()
}

fn totals(status: &MigrationStatus) -> Vec<(&'static str, AnyView)> {
    // As on the timeline, the moment of watching that the workload stays up does not count.
    let back_up = status.outage.as_ref().and_then(|outage| outage.ended_at);
    let end =
        back_up.filter(|_| status.phase == Phase::Succeeded).or(status.timeline.last().map(|last| last.at));
    let ends = status.timeline.first().zip(end);
    let took =
        ends.map_or("–".into(), |(first, end)| units::duration(units::seconds_between(first.at, end)));
    // Only a finished pass reports what it sent.
    let sent = if status.passes.is_empty() { "–".into() } else { units::bytes(status.progress.bytes_sent) };
    copied(status)
        .into_iter()
        .chain([("Sent over the network", amount(&sent, "")), ("Took", amount(&took, ""))])
        .collect()
}

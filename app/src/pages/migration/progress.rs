//! Bytes, files, rate and time left.

use drover_model::migration::{MigrationStatus, Sample};
use drover_model::{Phase, units};
use leptos::prelude::*;

use crate::format::rate;
use crate::ui::*;
use crate::widgets::Chart;

/// A label, a value, and what the value is out of.
type Number = (&'static str, String, String);

#[component]
pub(super) fn Progress<'a>(status: &'a MigrationStatus) -> AnyView {
    let (progress, is_running) = (&status.progress, !status.phase.is_final());
    if !is_running && progress.bytes_total == 0 && progress.files_total == 0 {
        return ().erase();
    }
    let numbers = copied(status).into_iter().chain(if is_running { outlook(status) } else { totals(status) });
    let numbers = numbers.map(|(label, value, rest)| view! { <Total label><Amount value rest /></Total> });
    view! {
        <Section title="Copy">
            <Card>
                <Group class="grid gap-4 p-4">
                    {is_running.then(|| view! { <Pass status /> })}
                    <Terms class="grid grid-cols-2 gap-4 md:grid-cols-4">{Vec::from_iter(numbers)}</Terms>
                </Group>
                <Throughput samples=&progress.throughput />
            </Card>
        </Section>
    }
    .erase()
}

#[component]
fn Pass<'a>(status: &'a MigrationStatus) -> AnyView {
    let progress = &status.progress;
    let doing = if status.message.is_empty() { "Waiting for the engine." } else { &status.message };
    let percent =
        (progress.bytes_total > 0).then(|| format!("{:.0}%", (progress.fraction() * 100.0).floor()));
    view! {
        <Group class="grid gap-2">
            <Group class="flex items-baseline justify-between gap-4">
                <Span class="font-medium" text=doing />
                {percent.map(|text| view! { <Span class="figure font-medium" text /> })}
            </Group>
            <Meter tone=Tone::Busy label="This pass" part=progress.bytes_done whole=progress.bytes_total />
        </Group>
    }
    .erase()
}

fn copied(status: &MigrationStatus) -> [Number; 2] {
    let progress = &status.progress;
    let of = |label, unit: fn(u64) -> String, done, total| {
        let is_whole = done == total && status.phase.is_final();
        (label, unit(done), if is_whole { String::new() } else { format!("of {}", unit(total)) })
    };
    [
        of("Data", units::bytes, progress.bytes_done, progress.bytes_total),
        of("Files", units::count, progress.files_done, progress.files_total),
    ]
}

fn outlook(status: &MigrationStatus) -> [Number; 2] {
    let progress = &status.progress;
    let last = match (status.phase, status.expected_outage_seconds, progress.seconds_left) {
        (Phase::Synced, Some(outage), _) => ("Expected outage", units::duration(outage), String::new()),
        (_, _, Some(left)) => ("Time left", units::duration(left), format!("in pass {}", progress.pass)),
        _ => ("Time left", "–".into(), String::new()),
    };
    [("Rate", rate(progress.bytes_per_second), String::new()), last]
}

fn totals(status: &MigrationStatus) -> [Number; 2] {
    // As on the timeline, the moment of watching that the workload stays up does not count.
    let back_up = status.outage.as_ref().and_then(|outage| outage.ended_at);
    let end =
        back_up.filter(|_| status.phase == Phase::Succeeded).or(status.timeline.last().map(|last| last.at));
    let ends = status.timeline.first().zip(end);
    let took =
        ends.map_or("–".into(), |(first, end)| units::duration(units::seconds_between(first.at, end)));
    // Only a finished pass reports what it sent.
    let sent = if status.passes.is_empty() { "–".into() } else { units::bytes(status.progress.bytes_sent) };
    [("Sent over the network", sent, String::new()), ("Took", took, String::new())]
}

#[component]
fn Throughput<'a>(samples: &'a [Sample]) -> AnyView {
    let [first, .., last] = samples else { return ().erase() };
    let span = last.seconds - first.seconds;
    let peak = samples.iter().map(|sample| sample.bytes_per_second).max().unwrap_or_default();
    // The top is a round rate with a little room above the peak.
    let top = peak.saturating_add(peak / 16).max(1024).checked_next_power_of_two().unwrap_or(u64::MAX);
    let points = samples
        .iter()
        .map(|it| ((it.seconds - first.seconds) / span, it.bytes_per_second as f64 / top as f64));
    let times = [first.seconds, first.seconds.midpoint(last.seconds), last.seconds].map(units::duration);
    let label = format!("Throughput, which peaked at {}", rate(peak));
    (span >= 2.0)
        .then(|| view! { <Chart label points=points.collect() scale=[top, top / 2, 0].map(rate) times /> })
        .erase()
}

//! The phases in order, with the outage shaded and broken down.

use drover_model::migration::{MigrationStatus, Outage};
use drover_model::{Migration, Phase, units};
use jiff::Timestamp;
use leptos::prelude::*;

use crate::ui::*;

const WHILE_RUNNING: [Phase; 3] = [Phase::Preparing, Phase::Copying, Phase::Synced];
const WHILE_DOWN: [Phase; 4] = [Phase::Stopping, Phase::Finishing, Phase::Switching, Phase::Starting];

#[component]
pub(super) fn Timeline<'a>(record: &'a Migration, now: Timestamp) -> AnyView {
    let Migration { spec, status, .. } = record;
    let steps = |phases: &[Phase]| {
        let is_shown =
            |phase: &&Phase| **phase != Phase::Synced || spec.hold || spent(status, **phase, now).is_some();
        Vec::from_iter(
            phases.iter().filter(is_shown).map(|&phase| view! { <Step status phase now /> }.erase()),
        )
    };
    let before =
        if record.operation().presumes_source_dead() { "While its node is off" } else { "While it runs" };
    let is_spared = status.phase.is_final() && status.outage.is_none();
    view! {
        <Section title="Timeline">
            <Card>
                <Group class="flex flex-col gap-1 p-2 lg:flex-row">
                    <Stretch class="stretch" title=before steps=steps(&WHILE_RUNNING) />
                    <Stretch class=if is_spared { "stretch" } else { "stretch outage" } title=outage_title(status, now) steps=steps(&WHILE_DOWN) />
                </Group>
                {status.outage.as_ref().filter(|it| !it.steps.is_empty()).map(|outage| view! { <Breakdown outage /> })}
            </Card>
        </Section>
    }
    .erase()
}

fn outage_title(status: &MigrationStatus, now: Timestamp) -> String {
    match (status.downtime_seconds, &status.outage, status.expected_outage_seconds) {
        (Some(seconds), ..) => format!("Outage: {}", units::duration(seconds)),
        (_, Some(outage), _) if !status.phase.is_final() => {
            format!("Outage: {} so far", units::duration(units::seconds_between(outage.started_at, now)))
        }
        (_, Some(_), _) => "Outage: it had not ended when the move did".into(),
        _ if status.phase.is_final() => "No outage".into(),
        (_, _, Some(seconds)) => format!("Outage: about {} expected", units::duration(seconds)),
        _ => "Outage: still to come".into(),
    }
}

#[component]
fn Stretch(class: &'static str, #[prop(into)] title: String, steps: Vec<AnyView>) -> AnyView {
    let width = format!("--steps:{}", steps.len());
    view! {
        <div class=class style=width>
            <h3>{title}</h3>
            <ol>{steps}</ol>
        </div>
    }
    .into_any()
}

/// Seconds in a phase, if it was entered.
fn spent(status: &MigrationStatus, phase: Phase, now: Timestamp) -> Option<f64> {
    // Starting goes on for a moment after the outage, to see that the workload stays up.
    let back_up =
        status.outage.as_ref().and_then(|outage| outage.ended_at).filter(|_| phase == Phase::Starting);
    let ends = status.timeline.iter().skip(1).map(|change| change.at).chain([now]);
    let visits = status.timeline.iter().zip(ends).filter(|(change, _)| change.phase == phase);
    visits
        .map(|(change, end)| units::seconds_between(change.at, back_up.unwrap_or(end)).max(0.0))
        .reduce(|a, b| a + b)
}

#[component]
fn Step<'a>(status: &'a MigrationStatus, phase: Phase, now: Timestamp) -> AnyView {
    let last = status.timeline.iter().rev().map(|change| change.phase).find(|phase| !phase.is_final())
        == Some(phase);
    let (tone, symbol, detail) = match (spent(status, phase, now).map(units::duration), status.phase) {
        (None, _) => {
            (Tone::Plain, Icon::Pending, if status.phase.is_final() { "Not run" } else { "To come" }.into())
        }
        (Some(time), Phase::Failed) if last => (Tone::Bad, Icon::Failed, format!("Failed at {time}")),
        (Some(time), Phase::Cancelled) if last => (Tone::Plain, Icon::Failed, format!("Cancelled at {time}")),
        (Some(time), current) if current == phase => (Tone::Busy, Icon::Working, time),
        (Some(time), _) => (Tone::Good, Icon::Done, time),
    };
    view! {
        <li class=tone.on("step") aria-current=(status.phase == phase).then_some("step")>
            <Glyph icon=symbol />
            <span class="font-medium">{format!("{phase:?}")}</span>
            <span class="figure text-muted">{detail}</span>
        </li>
    }
    .into_any()
}

/// Each step as a bar that begins where the one before it ended.
#[component]
fn Breakdown<'a>(outage: &'a Outage) -> AnyView {
    let total = outage.steps.iter().map(|step| step.seconds).sum::<f64>().max(0.001);
    let mut elapsed = 0.0;
    let bars = outage.steps.iter().map(|step| {
        let place =
            format!("margin-left:{:.1}%;width:{:.1}%", elapsed / total * 100.0, step.seconds / total * 100.0);
        elapsed += step.seconds;
        view! {
            <span class="sentence">{step.name.clone()}</span>
            <span class="waterfall"><span style=place></span></span>
            <span class="figure text-right text-muted">{format!("{:.2} s", step.seconds)}</span>
        }
    });
    let bars: Vec<_> = bars.collect();
    view! {
        <div class="grid grid-cols-[auto_minmax(3rem,1fr)_auto] items-center gap-x-4 gap-y-1.5 p-4 text-[13px]">
            <h3 class="col-span-full mb-1 text-xs font-medium text-muted">"Where the outage went"</h3>
            {bars}
        </div>
    }
    .into_any()
}

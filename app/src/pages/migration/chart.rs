//! The copy's rate over time.

use drover_model::migration::Sample;
use drover_model::units;
use leptos::prelude::*;

use crate::format::rate;
use crate::ui::{group, nothing, span};

pub(super) fn throughput(samples: &[Sample]) -> AnyView {
    let [first, .., last] = samples else { return nothing() };
    if last.seconds - first.seconds < 2.0 {
        return nothing();
    }
    let peak = samples.iter().map(|sample| sample.bytes_per_second).max().unwrap_or_default();
    let top = ceiling(peak);
    let point = |sample: &Sample| {
        let x = (sample.seconds - first.seconds) / (last.seconds - first.seconds) * 100.0;
        format!("{x:.2} {:.2}", 100.0 - sample.bytes_per_second as f64 / top as f64 * 100.0)
    };
    let line = format!("M{}", samples.iter().map(point).collect::<Vec<_>>().join("L"));
    let label = |text: String| span("figure", &text);
    let rates = [top, top / 2, 0].map(|value| label(rate(value))).into();
    let times = [first.seconds, first.seconds.midpoint(last.seconds), last.seconds]
        .map(|at| label(units::duration(at)))
        .into();
    view! {
        <div class="grid grid-cols-[auto_minmax(0,1fr)] gap-x-3 gap-y-2 px-4 pt-5 pb-3 text-[11px] leading-none text-muted">
            {group("-my-1 flex flex-col items-end justify-between", rates)}
            <svg class="chart" viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label=format!("Throughput, which peaked at {}", rate(peak))>
                <path class="rules" d="M0 0H100M0 50H100M0 100H100" />
                <path class="area" d=format!("{line}V100H0Z") />
                <path class="line" d=line />
            </svg>
            {group("col-start-2 flex justify-between", times)}
        </div>
    }
    .into_any()
}

/// A round rate with a little room above the peak.
fn ceiling(peak: u64) -> u64 {
    peak.saturating_add(peak / 16).max(1024).checked_next_power_of_two().unwrap_or(u64::MAX)
}

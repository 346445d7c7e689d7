//! A value over time.

use leptos::prelude::*;

use crate::ui::{Erase, Group, Span};

/// Both coordinates of a point run from 0 to 1. `scale` labels the top, the middle and the bottom.
#[component]
pub(crate) fn Chart(
    label: String,
    points: Vec<(f64, f64)>,
    scale: [String; 3],
    times: [String; 3],
) -> AnyView {
    let point = |(x, y): &(f64, f64)| format!("{:.2} {:.2}", x * 100.0, 100.0 - y * 100.0);
    let line = format!("M{}", Vec::from_iter(points.iter().map(point)).join("L"));
    let labels = |texts: [String; 3]| Vec::from(texts.map(|text| view! { <Span class="figure" text /> }));
    let drawing = view! {
        <svg class="chart" viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label=label>
            <path class="rules" d="M0 0H100M0 50H100M0 100H100" />
            <path class="area" d=format!("{line}V100H0Z") />
            <path class="line" d=line />
        </svg>
    };
    view! {
        <Group class="grid grid-cols-[auto_minmax(0,1fr)] gap-x-3 gap-y-2 px-4 pt-5 pb-3 text-[11px] leading-none text-muted">
            <Group class="-my-1 flex flex-col items-end justify-between">{labels(scale)}</Group>
            {drawing.into_any()}
            <Group class="col-start-2 flex justify-between">{labels(times)}</Group>
        </Group>
    }
    .erase()
}

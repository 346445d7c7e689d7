//! A node's fitness checks, and the pods that the gate exempts.

use drover_model::admission::{Check, CheckState, Exemption};
use drover_model::view::NodeView;
use leptos::prelude::*;

use crate::ui::*;

pub(crate) fn checks_headline(node: &NodeView) -> String {
    node.checks.as_ref().map_or("Not checked yet".into(), |report| report.headline())
}

/// A check's result, what it measured, and its remedy.
#[component]
pub(crate) fn CheckLine<'a>(check: &'a Check) -> AnyView {
    let (tone, word) = match check.state {
        CheckState::Running => (Tone::Busy, "Running"),
        CheckState::Passed => (Tone::Good, "Passed"),
        CheckState::Failed => (Tone::Bad, "Failed"),
        CheckState::Skipped => (Tone::Plain, "Skipped"),
    };
    view! {
        <Group class="check">
            <Span class="font-medium" text=check.kind.title() />
            <Group class="found">
                <Paragraph><Prose text=&check.value /></Paragraph>
                {check.remedy.as_ref().map(|text| view! { <Group class="text-ink"><Prose text /></Group> })}
            </Group>
            <Badge tone word />
        </Group>
    }
    .erase()
}

#[component]
pub(crate) fn Exemptions<'a>(exemptions: &'a [Exemption]) -> AnyView {
    let line = |Exemption { pods, why }: &Exemption| {
        view! { <Group class="text-[13px]">{format!("{pods}. ")} <Muted text=why /></Group> }
    };
    view! {
        <Group class="grid gap-1">
            <Span class="text-xs font-medium text-muted" text="Exempt" />
            {Vec::from_iter(exemptions.iter().map(line))}
        </Group>
    }
    .erase()
}

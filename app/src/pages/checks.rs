//! A node's fitness checks, each with its result, what was measured, and its remedy.

use drover_model::admission::{Check, CheckState};
use drover_model::view::NodeView;
use leptos::prelude::*;

use super::parts::{node_button, node_id};
use crate::command::Verb;
use crate::format::relative;
use crate::screen::Screen;
use crate::ui::{self, *};

pub(crate) fn summary(node: &NodeView) -> String {
    let Some(report) = &node.checks else { return "Not checked yet".into() };
    let ended = report.checks.iter().filter(|check| check.state != CheckState::Running).count();
    match report.failures().next() {
        Some(first) => format!("Check failed: {}", first.kind.title()),
        None if report.has_passed() => "Checks passed".into(),
        None if ended == report.checks.len() => "Checks are ending".into(),
        None => format!("Checking: {ended} of {} done", report.checks.len()),
    }
}

pub(crate) fn section(screen: &Screen, node: &NodeView) -> AnyView {
    let report = node.checks.as_ref();
    let (tone, about) = match report.map(|report| (report, report.finished_at)) {
        None => {
            (Tone::Plain, "They try a pod, a volume and the network there, and leave nothing behind.".into())
        }
        Some((report, None)) => (Tone::Busy, format!("Started {}", relative(report.started_at, screen.now))),
        Some((report, Some(at))) => (
            if report.has_passed() { Tone::Good } else { Tone::Bad },
            format!("Finished {}", relative(at, screen.now)),
        ),
    };
    let running =
        report.filter(|report| report.is_running(screen.now)).map(|_| "They are running.".to_owned());
    let run =
        node_button(screen, "Run checks", &format!("on {}", node.name)).icon(Icon::Retry).unless(running);
    let top = item(
        tile(tone, tone.icon()),
        text(&summary(node)),
        note(&about),
        vec![run.does(&screen.here, Verb::Check, &node_id(node))],
    );
    let lines = report.into_iter().flat_map(|report| &report.checks).map(line);
    ui::section("Checks", "", rows([top].into_iter().chain(lines).collect()))
}

pub(crate) fn line(check: &Check) -> AnyView {
    let state = match check.state {
        CheckState::Running => badge(Tone::Busy, "Running"),
        CheckState::Passed => badge(Tone::Good, "Passed"),
        CheckState::Failed => badge(Tone::Bad, "Failed"),
        CheckState::Skipped => badge(Tone::Plain, "Skipped"),
    };
    let remedy = maybe(check.remedy.as_deref(), |remedy| group("text-ink", vec![prose(remedy)]));
    let found = group("found", vec![group("", vec![prose(&check.value)]), remedy]);
    group("check", vec![span("font-medium", check.kind.title()), found, state])
}

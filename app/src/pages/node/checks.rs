//! A node's latest checks, and the button that runs them.

use drover_model::Timestamp;
use drover_model::view::NodeView;
use leptos::prelude::*;

use crate::actions::nodes::CheckNode;
use crate::ui::*;
use crate::widgets::{CheckLine, checks_headline, may_not_manage_nodes, node_id};

#[component]
pub(super) fn Checks<'a>(node: &'a NodeView, now: Timestamp) -> AnyView {
    let report = node.checks.as_ref();
    let (tone, detail) = match report.map(|report| (report, report.finished_at)) {
        None => {
            (Tone::Plain, "They try a pod, a volume and the network there, and leave nothing behind.".erase())
        }
        Some((report, None)) => (Tone::Busy, view! { "Started " <Ago time=report.started_at /> }.erase()),
        Some((report, Some(time))) => (
            if report.has_passed() { Tone::Good } else { Tone::Bad },
            view! { "Finished " <Ago time /> }.erase(),
        ),
    };
    let is_running = report.is_some_and(|it| it.finished_at.is_none() && it.is_running(now));
    let unless = may_not_manage_nodes().or(is_running.then(|| "They are running.".into()));
    let lines =
        report.into_iter().flat_map(|report| &report.checks).map(|check| view! { <CheckLine check /> });
    view! {
        <Section title="Checks">
            <Card>
                <Item symbol=(tone, tone.icon()) title=checks_headline(node) detail>
                    <Button label="Run checks" icon=Icon::Retry about=format!("on {}", node.name) unless does=call(CheckNode { node: node_id(node) }) />
                </Item>
                {Vec::from_iter(lines)}
            </Card>
        </Section>
    }
    .erase()
}

//! What the panel says about Felis. The rest of the crate knows it as `platform`.

use drover_model::view::NodeView;
use leptos::prelude::*;

#[cfg(feature = "ssr")]
pub(crate) use self::operations::{is_about, line};
use crate::data::Line;
use crate::live::{Data, When};
use crate::ui::*;
use crate::widgets::LinesTable;

/// The node's role and approval in Felis, for its row in a table.
#[component]
pub(crate) fn PlatformNote<'a>(node: &'a NodeView) -> AnyView {
    node.platform.as_ref().map(|felis| view! { <Note text=format!("Felis: {}", felis.summary()) /> }).erase()
}

/// What the admin still has to do in Felis after Drover has approved the node.
#[component]
pub(crate) fn PlatformAdvice<'a>(node: &'a NodeView) -> AnyView {
    let advice = node.platform.as_ref().and_then(|felis| felis.advice(&node.name));
    advice
        .map(|detail| view! { <Callout tone=Tone::Plain title="Felis approves nodes separately." detail /> })
        .erase()
}

#[component]
pub(crate) fn PlatformOperations(lines: Data<Vec<Line>>) -> AnyView {
    const COLUMNS: &[Column] = &[("Server", ""), ("State", ""), ("From", ""), ("To", ""), ("Started", "")];
    view! {
        <When test=lines.has_any()>
            <Section title="Felis's own operations" about="The latest of each server. Only Felis can steer these.">
                <LinesTable columns=COLUMNS lines />
            </Section>
        </When>
    }
    .erase()
}

#[cfg(feature = "ssr")]
mod operations {
    use drover_model::view::WorkloadView;
    use drover_model::{Key, Kind, Subject};
    use drover_service::platform::Operation;

    use crate::data::Line;
    use crate::format::exact;
    use crate::ui::Tone;

    pub(crate) fn is_about(operation: &Operation, workload: &WorkloadView) -> bool {
        operation.namespace == workload.namespace
            && workload.workload == Subject::new(Kind::MinecraftServer, &operation.server)
    }

    /// The operation's row in [`super::PlatformOperations`].
    pub(crate) fn line(operation: Operation) -> Line {
        let kind = if operation.kind == "failover" { "Failover" } else { "Migration" };
        Line {
            href: String::new(),
            about: format!("{kind} {} in {}", operation.id, operation.namespace),
            tone: match operation.state.as_str() {
                "succeeded" => Tone::Good,
                "failed" => Tone::Bad,
                "aborted" => Tone::Plain,
                _ => Tone::Busy,
            },
            state: operation.state.replace('_', " "),
            message: operation.error,
            cells: vec![operation.source_node, operation.target_node, exact(operation.started)],
            key: Key::new(operation.namespace, operation.server),
        }
    }
}

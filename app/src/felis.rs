//! What the panel says about Felis. The rest of the crate knows it as `platform`.

use drover_model::view::NodeView;
use leptos::prelude::*;

#[cfg(feature = "ssr")]
pub(crate) use self::operations::{is_about, line};
use crate::pages::declared::row;
use crate::screen::Line;
use crate::ui::*;

/// The node's role and approval in Felis, for its row in a table.
pub(crate) fn node_note(node: &NodeView) -> AnyView {
    maybe(node.platform.as_ref(), |felis| note(&format!("Felis: {}", felis.summary())))
}

/// What the admin still has to do in Felis after Drover has approved the node.
pub(crate) fn node_advice(node: &NodeView) -> AnyView {
    maybe(node.platform.as_ref().and_then(|felis| felis.advice(&node.name)), |advice| {
        callout(Tone::Plain, "Felis approves nodes separately.", &advice)
    })
}

pub(crate) fn operations_section(operations: &[Line]) -> AnyView {
    const COLUMNS: &[Column] = &[("Server", ""), ("State", ""), ("From", ""), ("To", ""), ("Started", "")];
    when(!operations.is_empty(), || {
        let rows = operations.iter().map(|line| row(line, None)).collect();
        section(
            "Felis's own operations",
            "The latest of each server. Only Felis can steer these.",
            table(None, COLUMNS, rows),
        )
    })
}

#[cfg(feature = "ssr")]
mod operations {
    use drover_model::view::WorkloadView;
    use drover_model::{Key, Kind, Subject, Timestamp};
    use drover_service::platform::Operation;

    use crate::format::relative;
    use crate::screen::Line;
    use crate::ui::Tone;

    pub(crate) fn is_about(operation: &Operation, workload: &WorkloadView) -> bool {
        operation.namespace == workload.namespace
            && workload.workload == Subject::new(Kind::MinecraftServer, &operation.server)
    }

    /// The operation's row in [`super::operations_section`].
    pub(crate) fn line(operation: Operation, now: Timestamp) -> Line {
        let kind = if operation.kind == "failover" { "Failover" } else { "Migration" };
        Line {
            about: format!("{kind} {} in {}", operation.id, operation.namespace),
            tone: match operation.state.as_str() {
                "succeeded" => Tone::Good,
                "failed" => Tone::Bad,
                "aborted" => Tone::Plain,
                _ => Tone::Busy,
            },
            state: operation.state.replace('_', " "),
            message: operation.error,
            cells: vec![operation.source_node, operation.target_node, relative(operation.started, now)],
            key: Key::new(operation.namespace, operation.server),
        }
    }
}

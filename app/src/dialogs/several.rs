//! Sends the selected workloads to one node.

use drover_model::rights::Right;
use drover_model::view::WorkloadView;
use leptos::prelude::*;

use super::plan::{choice, options, targets};
use crate::command::Verb;
use crate::format::counted;
use crate::pages::parts::{requested_bytes, size, used_bytes};
use crate::screen::Screen;
use crate::ui::*;

pub(super) fn dialog(screen: &Screen, workloads: &[WorkloadView], nodes: &[String]) -> AnyView {
    let (here, to) = (&screen.here, screen.here.get("to"));
    let line = |workload: &WorkloadView| {
        let title = group("min-w-0 flex-1", vec![name(&workload.workload.name)]);
        let size = size(used_bytes(workload), requested_bytes(workload));
        group(
            "flex items-baseline gap-4 px-4 py-2",
            vec![title, muted(&format!("on {}", workload.node)), size],
        )
    };
    let body = vec![
        rows(workloads.iter().map(line).collect()),
        hidden("form[to]", to),
        targets(nodes.iter().map(|node| choice(here, node, "", node == to, nothing())).collect()),
        note(
            "Each is checked and moved by itself, with a short outage of its own. Any that cannot go there stays, and you are told why.",
        ),
        options(),
    ];
    let confirm = Button::new(&if to.is_empty() { "Move".into() } else { format!("Move to {to}") })
        .primary()
        .unless(
            workloads.iter().find_map(|workload| screen.rights.obstacle(Right::Move, &workload.namespace)),
        )
        .unless(to.is_empty().then(|| "Choose a node first".into()));
    question(here, &format!("Move {}", counted(workloads.len(), "workload")), body, Verb::Move, confirm)
}

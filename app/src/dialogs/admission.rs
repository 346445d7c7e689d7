//! Confirmations of who may run pods.

use drover_model::admission::GateView;
use drover_model::view::NodeView;
use leptos::prelude::*;

use crate::command::Verb;
use crate::format::counted;
use crate::pages::admission::exemptions;
use crate::pages::checks;
use crate::screen::Screen;
use crate::ui::*;

pub(super) fn overriding(screen: &Screen, node: &NodeView) -> AnyView {
    let failures: Vec<_> =
        node.checks.iter().flat_map(|report| report.failures()).map(checks::line).collect();
    let body = vec![
        paragraph(
            "A failed check blocks approval. If you override it, pods start here anyway, and your reason is recorded.",
        ),
        when(!failures.is_empty(), || rows(failures)),
        field("Reason", "form[reason]", "Why this is acceptable", true),
        group(
            "text-[13px]",
            vec![link(
                &format!("/nodes/{}", node.name),
                span("text-accent", "See all checks, or run them again"),
            )],
        ),
    ];
    let title = format!("Approve {} anyway?", node.name);
    question(&screen.here, &title, body, Verb::Override, Button::new("Override and approve").danger())
}

pub(super) fn reject(screen: &Screen, node: &NodeView) -> AnyView {
    let body = vec![
        paragraph(
            "It is removed from the cluster, and no machine can join under its name until you invite it again.",
        ),
        note("Its disk is not touched. Uninstall the k3s agent there, which would keep trying."),
    ];
    question(
        &screen.here,
        &format!("Reject {}?", node.name),
        body,
        Verb::Reject,
        Button::new("Reject and remove").danger(),
    )
}

pub(super) fn revoke(screen: &Screen, node: &NodeView, pods: usize) -> AnyView {
    let residents = match pods {
        0 => "No pod runs there.".into(),
        _ => format!(
            "What is there now, {}, keeps running and keeps its secrets. You can drain it next.",
            counted(pods, "pod")
        ),
    };
    let body = vec![
        paragraph(
            "It takes no new pods until it is approved again. A stateful pod that is deleted there cannot start anywhere until it is moved.",
        ),
        note(&residents),
    ];
    question(
        &screen.here,
        &format!("Revoke {}?", node.name),
        body,
        Verb::Revoke,
        Button::new("Revoke approval").danger(),
    )
}

pub(super) fn gate_on(screen: &Screen, gate: &GateView) -> AnyView {
    let adopted = || {
        let title =
            span("text-xs font-medium text-muted", "Approved now, so that nothing running is disturbed");
        group(
            "grid gap-1",
            vec![title, group("flex flex-wrap gap-x-4", gate.adopts.iter().map(|node| name(node)).collect())],
        )
    };
    let body = dialog_body(vec![
        paragraph(
            "The API server will keep pods off every node that you have not approved, also while Drover is not running.",
        ),
        group(
            "grid gap-3 rounded-lg bg-raised p-3.5",
            vec![when(!gate.adopts.is_empty(), adopted), exemptions(&gate.exemptions)],
        ),
        field("More namespaces to exempt", "form[name]", "Only for networking or storage add-ons", false),
    ]);
    let here = &screen.here;
    let footer = dialog_footer(vec![
        Button::new("Not now").opens(&here.without_dialog()),
        Button::new("Turn the gate on").primary().submits(),
    ]);
    dialog(
        here,
        "Turn the gate on?",
        form("block", here, Verb::GateOn, &gate.adopts.join(","), vec![body, footer]),
    )
}

pub(super) fn gate_off(screen: &Screen, rejections: usize) -> AnyView {
    let body = vec![
        paragraph("Any machine with a token can then get pods, and their secrets, without your approval."),
        note("A node that waits now keeps its quarantine taint."),
        when(rejections > 0, || {
            callout(Tone::Warn, &format!("This also lifts {}.", counted(rejections, "rejection")), "")
        }),
    ];
    question(
        &screen.here,
        "Turn the gate off?",
        body,
        Verb::GateOff,
        Button::new("Turn the gate off").danger(),
    )
}

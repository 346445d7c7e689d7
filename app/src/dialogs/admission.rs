//! Confirmations of who may run pods. A `node` is `NAME/UID`.

use drover_model::admission::AdmissionView;
use leptos::prelude::*;

use super::Asking;
use crate::actions::nodes::{self, EXEMPT, REASON};
use crate::data::ShownNode;
use crate::format::counted;
use crate::live::With;
use crate::queries;
use crate::ui::*;
use crate::widgets::{CheckLine, Exemptions, node_id};

#[component]
pub(super) fn Override(node: String) -> AnyView {
    let failures = |ShownNode { node, .. }: &ShownNode| {
        let failures = node.checks.iter().flat_map(|report| report.failures());
        let lines = Vec::from_iter(failures.map(|check| view! { <CheckLine check /> }.erase()));
        (!lines.is_empty()).then(|| view! { <Card>{lines}</Card> }.erase())
    };
    view! {
        <Asking query=queries::ShownNode(node) let:shown>
            <Question
                title=format!("Approve {} anyway?", shown.once().node.name)
                call={Call::to::<nodes::OverrideChecks>().with("node", &node_id(&shown.once().node))}
                confirm=view! { <Button label="Override and approve" danger=true /> }
            >
                <Paragraph>
                    "A failed check blocks approval. If you override it, pods start here anyway, and your reason is recorded."
                </Paragraph>
                <With data=shown children=failures />
                <TextField field=&REASON label="Reason" example="Why this is acceptable" required=true />
                <Note><Link href=format!("/nodes/{}", shown.once().node.name)>"See all checks, or run them again"</Link></Note>
            </Question>
        </Asking>
    }
    .erase()
}

#[component]
pub(super) fn Reject(node: String) -> AnyView {
    view! {
        <Asking query=queries::ShownNode(node) let:shown>
            <Question
                title=format!("Reject {}?", shown.once().node.name)
                call=Call::new(nodes::RejectNode { node: node_id(&shown.once().node) })
                confirm=view! { <Button label="Reject and remove" danger=true /> }
            >
                <Paragraph>
                    "It is removed from the cluster, and no machine can join under its name until you invite it again."
                </Paragraph>
                <Note text="Its disk is not touched. Uninstall the k3s agent there, which would keep trying." />
            </Question>
        </Asking>
    }
    .erase()
}

#[component]
pub(super) fn Revoke(node: String) -> AnyView {
    let residents = |shown: &ShownNode| match shown.pods {
        0 => "No pod runs there.".into(),
        pods => format!(
            "What is there now, {}, keeps running and keeps its secrets. You can drain it next.",
            counted(pods, "pod")
        ),
    };
    view! {
        <Asking query=queries::ShownNode(node) let:shown>
            <Question
                title=format!("Revoke {}?", shown.once().node.name)
                call=Call::new(nodes::RevokeNode { node: node_id(&shown.once().node) })
                confirm=view! { <Button label="Revoke approval" danger=true /> }
            >
                <Paragraph>
                    "It takes no new pods until it is approved again. A stateful pod that is deleted there cannot start anywhere until it is moved."
                </Paragraph>
                <Note><With data=shown children=residents /></Note>
            </Question>
        </Asking>
    }
    .erase()
}

#[component]
pub(super) fn GateOn() -> AnyView {
    view! {
        <Asking query=queries::Admission(()) let:admission>
            <Question
                title="Turn the gate on?"
                call={Call::to::<nodes::TurnGateOn>()}
                confirm=view! { <Button label="Turn the gate on" primary=true /> }
            >
                <Paragraph>
                    "The API server will keep pods off every node that you have not approved, also while Drover is not running."
                </Paragraph>
                <With data=admission let:admission><Adoption admission /></With>
                <TextField field=&EXEMPT label="More namespaces to exempt" example="Only for networking or storage add-ons" />
            </Question>
        </Asking>
    }
    .erase()
}

#[component]
fn Adoption<'a>(admission: &'a AdmissionView) -> AnyView {
    let adopts = &admission.gate.adopts;
    let adopted = || {
        view! {
            <Group class="grid gap-1">
                <Span class="text-xs font-medium text-muted" text="Approved now, so that nothing running is disturbed" />
                <Group class="flex flex-wrap gap-x-4">{Vec::from_iter(adopts.iter().map(|text| view! { <Name text /> }))}</Group>
            </Group>
        }
    };
    view! {
        <Group class="grid gap-3 rounded-lg bg-raised p-3.5">
            <Hidden name="adopts" value=adopts.join(",") />
            {(!adopts.is_empty()).then(adopted)}
            <Exemptions exemptions=&admission.gate.exemptions />
        </Group>
    }
    .erase()
}

#[component]
pub(super) fn GateOff() -> AnyView {
    let lifted = |admission: &AdmissionView| {
        let title = format!("This also lifts {}.", counted(admission.rejections.len(), "rejection"));
        (!admission.rejections.is_empty()).then(|| view! { <Callout tone=Tone::Warn title /> })
    };
    view! {
        <Asking query=queries::Admission(()) let:admission>
            <Question
                title="Turn the gate off?"
                call={Call::to::<nodes::TurnGateOff>()}
                confirm=view! { <Button label="Turn the gate off" danger=true /> }
            >
                <Paragraph>"Any machine with a token can then get pods, and their secrets, without your approval."</Paragraph>
                <Note text="A node that waits now keeps its quarantine taint." />
                <With data=admission children=lifted />
            </Question>
        </Asking>
    }
    .erase()
}

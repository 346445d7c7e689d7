//! The gate, the open invitations and the rejected names.

use drover_model::admission::{AdmissionView, Invitation, Rejection};
use drover_model::rights::Right;
use leptos::prelude::*;

use crate::actions::nodes::RevokeInvitation;
use crate::live::{Data, Each, When, lacks};
use crate::ui::*;
use crate::widgets::{Exemptions, may_not_manage_nodes};

#[component]
pub(super) fn Gate<'a>(admission: &'a AdmissionView) -> AnyView {
    let gate = &admission.gate;
    let switch =
        |label: &str, dialog| view! { <Button label unless=may_not_manage_nodes() does=ask(dialog, "") /> };
    let (symbol, title, detail, buttons) = match (&admission.problem, gate.turned_on_by.as_deref().zip(gate.turned_on_at)) {
        (Some(cause), None) => ((Tone::Warn, Icon::Gate), "The gate's state is not known", cause.to_string().erase(), vec![]),
        (None, None) => (
            (Tone::Plain, Icon::Gate),
            "The gate is off",
            "A machine that joins without the quarantine taint gets pods, and their secrets, at once.".erase(),
            vec![switch("Turn on", "gate-on")],
        ),
        _ if !gate.missing.is_empty() => (
            (Tone::Bad, Icon::Gate),
            "The gate is incomplete",
            format!("Someone has removed {}.", gate.missing.join(" and ")).erase(),
            vec![switch("Turn off", "gate-off"), switch("Restore", "gate-on")],
        ),
        (_, Some((by, time))) => (
            (Tone::Good, Icon::Safe),
            "The gate is on",
            view! { "The API server keeps pods off every node that is not approved. Turned on " <Ago time /> {format!(" by {by}.")} }
                .erase(),
            vec![switch("Turn off", "gate-off")],
        ),
    };
    view! {
        <Section title="Gate">
            <Card>
                <Item symbol title detail>{buttons}</Item>
                {gate.on.then(|| view! { <Group class="px-4 py-3"><Exemptions exemptions=&gate.exemptions /></Group> })}
            </Card>
        </Section>
    }
    .erase()
}

#[component]
pub(super) fn Invitations(rows: Data<Vec<Invitation>>) -> AnyView {
    let line = |Invitation { id, node, by, expires_at, .. }: &Invitation| {
        let detail = view! { {format!("Invited by {by}. Expires ")} <Ago time=*expires_at /> "." };
        let (unless, does) = (lacks(Right::InviteNodes, ""), call(RevokeInvitation { id: id.clone() }));
        view! {
            <Item symbol=(Tone::Plain, Icon::Key) title=view! { <Name text=node /> } detail>
                <Button label="Revoke" about=format!("the invitation of {node}") unless does />
            </Item>
        }
        .erase()
    };
    view! { <When test=rows.has_any()><Section title="Invitations"><Card><Each rows children=line /></Card></Section></When> }
        .erase()
}

#[component]
pub(super) fn Rejections(rows: Data<Vec<Rejection>>) -> AnyView {
    let line = |Rejection { node, by, at, .. }: &Rejection| {
        let detail = view! { "Rejected " <Ago time=*at /> {format!(" by {by}. No machine can join under this name.")} };
        view! {
            <Item symbol=(Tone::Plain, Icon::Close) title=view! { <Name text=node /> } detail>
                <Button label="Invite" about=node unless=lacks(Right::InviteNodes, "") does=ask("invite", node) />
            </Item>
        }
        .erase()
    };
    view! { <When test=rows.has_any()><Section title="Rejected"><Card><Each rows children=line /></Card></Section></When> }
        .erase()
}

//! Adding a node: its name, the command to paste there, its arrival, its checks, and Approve.

use drover_model::view::{Approval, NodeView};
use leptos::prelude::*;

use super::Asking;
use crate::actions::feedback::use_feedback;
use crate::actions::nodes::{InviteNode, LABELS, LASTS, NAME, SERVER};
use crate::address::use_address;
use crate::data::InvitedDialog;
use crate::format::exact;
use crate::live::{Data, With};
use crate::queries;
use crate::ui::*;
use crate::widgets::{ApproveButton, CheckLine, checks_headline};

#[component]
pub(super) fn Invite(name: String) -> AnyView {
    let form = move |_| {
        let name = name.as_str();
        view! {
            <Question title="Add a node" call={Call::to::<InviteNode>()} confirm=view! { <Button label="Create invitation" primary=true /> }>
                <Paragraph>
                    "You get a command to run on the new machine. It joins in quarantine, is checked, and waits for your approval."
                </Paragraph>
                <TextField field=&NAME label="Name" example="worker-3" value=name required=true />
                <MoreFields>
                    <TextField field=&LASTS label="Expires after" example="10m, and at most 24h" />
                    <TextField field=&LABELS label="Labels" example="disk=ssd, zone=a" />
                    <TextField field=&SERVER label="Server address" example="Found from the control plane" />
                </MoreFields>
            </Question>
        }
    };
    view! { <Asking query=queries::Invite(()) children=form /> }.erase()
}

#[component]
pub(super) fn Invited(name: String) -> AnyView {
    let query = queries::Invited((name.clone(), use_address().read().get("to").into()));
    view! { <Asking query let:invited><Progress name=name.clone() invited /></Asking> }.erase()
}

#[component]
fn Progress(name: String, invited: Data<InvitedDialog>) -> AnyView {
    let title = format!("Add {name}");
    let body = move |invited: &InvitedDialog| match (&invited.arrived, &invited.open) {
        (Some(node), _) => view! { <Arrival node /> }.erase(),
        (None, Some(open)) => {
            let detail = format!("The invitation expires at {}. You can close this.", exact(open.expires_at));
            view! { <JoinCommand /> <Callout tone=Tone::Busy title=format!("Waiting for {name} to join…") detail /> }.erase()
        }
        (None, None) => {
            let detail = "Add the node again for a new one.";
            view! { <Callout tone=Tone::Warn title="This invitation has expired or was revoked." detail /> }
                .erase()
        }
    };
    let approve = |invited: &InvitedDialog| {
        let waiting = invited.arrived.as_ref().filter(|node| node.approval == Approval::Waiting);
        waiting.map(|node| view! { <ApproveButton node /> }.erase())
    };
    view! {
        <Dialog title>
            <DialogBody><With data=invited children=body /></DialogBody>
            <DialogFooter close="Done"><With data=invited children=approve /></DialogFooter>
        </Dialog>
    }
    .erase()
}

/// The command is in the reply to the invitation, and nowhere else.
#[component]
fn JoinCommand() -> AnyView {
    let reply = use_feedback().reply;
    reactive(move || {
        let Some(invite) = reply.get().and_then(|reply| reply.ok()?.invitation) else {
            let text = "The command is shown only once. If you have lost it, revoke this invitation and make another.";
            return view! { <Note text /> }.erase();
        };
        view! {
            <Group class="grid grid-cols-1 gap-3">
                <Group class="flex items-center justify-between gap-4">
                    <Paragraph>"Run this on the new machine. It is shown only once."</Paragraph>
                    {view! { <button type="button" class="button" data-copy=true>"Copy"</button> }.into_any()}
                </Group>
                <Terminal label="The command" text=&invite.command />
                {Vec::from_iter(invite.warnings.iter().map(|title| view! { <Callout tone=Tone::Warn title /> }))}
            </Group>
        }
        .erase()
    })
}

#[component]
fn Arrival<'a>(node: &'a NodeView) -> AnyView {
    let from = node.addresses.first().map(|address| format!(" from {address}")).unwrap_or_default();
    let state = if node.admitted { "It is in service".into() } else { checks_headline(node) };
    let checks = node.checks.as_ref().map(|report| {
        view! { <Card>{Vec::from_iter(report.checks.iter().map(|check| view! { <CheckLine check /> }))}</Card> }
    });
    view! { <Callout tone=Tone::Plain title=format!("{} has joined{from}.", node.name) detail=state + "." /> {checks} }.erase()
}

//! Adding a node: its name, the command to paste there, its arrival, its checks, and Approve.

use drover_model::admission::{Invitation, Invite};
use drover_model::view::{Approval, NodeView};
use leptos::prelude::*;

use crate::command::Verb;
use crate::format::relative;
use crate::pages::checks;
use crate::pages::parts::approve_button;
use crate::screen::Screen;
use crate::ui::*;

pub(super) fn ask(screen: &Screen) -> AnyView {
    let name = match screen.here.get("on") {
        "" => field("Name", "form[name]", "worker-3", true),
        given => group("", vec![hidden("form[name]", given), facts(vec![("Name", name(given))])]),
    };
    let options = vec![
        field("Expires after", "form[lasts]", "10m, and at most 24h", false),
        field("Labels", "form[labels]", "disk=ssd, zone=a", false),
        field("Server address", "form[server]", "Found from the control plane", false),
    ];
    let body = vec![
        paragraph(
            "You get a command to run on the new machine. It joins in quarantine, is checked, and waits for your approval.",
        ),
        name,
        folded("More options", group("mt-2 grid gap-3", options)),
    ];
    question(&screen.here, "Add a node", body, Verb::Invite, Button::new("Create invitation").primary())
}

/// `made` is there only on the page that asked for the invitation.
pub(super) fn follow(
    screen: &Screen,
    made: Option<&Invite>,
    open: Option<&Invitation>,
    node: Option<&NodeView>,
) -> AnyView {
    let (here, name) = (&screen.here, screen.here.get("on"));
    let body = match (node, open) {
        (Some(node), _) => arrival(node),
        (None, Some(open)) => {
            let expiry = format!(
                "The invitation expires {}. You can close this.",
                relative(open.expires_at, screen.now)
            );
            vec![command(made), callout(Tone::Busy, &format!("Waiting for {name} to join…"), &expiry)]
        }
        (None, None) => vec![callout(
            Tone::Warn,
            "This invitation has expired or was revoked.",
            "Add the node again for a new one.",
        )],
    };
    let approve =
        maybe(node.filter(|node| node.approval == Approval::Waiting), |node| approve_button(screen, node));
    let footer = dialog_footer(vec![Button::new("Done").opens(&here.without_dialog()), approve]);
    dialog(here, &format!("Add {name}"), group("", vec![dialog_body(body), footer]))
}

fn command(made: Option<&Invite>) -> AnyView {
    let Some(invite) = made else {
        return note(
            "The command is shown only once. If you have lost it, revoke this invitation and make another.",
        );
    };
    let top = view! {
        <div class="flex items-center justify-between gap-4">
            <p>"Run this on the new machine. It is shown only once."</p>
            <button type="button" class="button" data-copy=true>"Copy"</button>
        </div>
    };
    let warnings = invite.warnings.iter().map(|warning| callout(Tone::Warn, warning, ""));
    group(
        "grid grid-cols-1 gap-3",
        [top.into_any(), terminal("The command", &invite.command)].into_iter().chain(warnings).collect(),
    )
}

fn arrival(node: &NodeView) -> Vec<AnyView> {
    let from = node.addresses.first().map(|address| format!(" from {address}")).unwrap_or_default();
    let state = if node.admitted { "It is in service".into() } else { checks::summary(node) };
    vec![
        callout(Tone::Plain, &format!("{} has joined{from}.", node.name), &format!("{state}.")),
        maybe(node.checks.as_ref(), |report| rows(report.checks.iter().map(checks::line).collect())),
    ]
}

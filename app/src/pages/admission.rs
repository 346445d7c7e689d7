//! The gate, the open invitations and the rejected names.

use drover_model::admission::{AdmissionView, Exemption, Invitation, Rejection};
use drover_model::rights::Right;
use leptos::prelude::*;

use crate::command::Verb;
use crate::format::relative;
use crate::screen::Screen;
use crate::ui::*;

pub(crate) fn gate(
    screen: &Screen,
    AdmissionView { gate, problem: unreadable, .. }: &AdmissionView,
) -> AnyView {
    let switch = |label, dialog| {
        Button::new(label)
            .unless(screen.rights.obstacle(Right::ManageNodes, ""))
            .opens(&screen.here.asking(dialog, ""))
    };
    let state = match (unreadable, gate.turned_on_by.as_ref().zip(gate.turned_on_at)) {
        (Some(cause), None) => item(
            tile(Tone::Warn, Icon::Gate),
            text("The gate's state is not known"),
            note(&cause.to_string()),
            vec![],
        ),
        (None, None) => {
            let about = note(
                "A machine that joins without the quarantine taint gets pods, and their secrets, at once.",
            );
            item(
                tile(Tone::Plain, Icon::Gate),
                text("The gate is off"),
                about,
                vec![switch("Turn on", "gate-on")],
            )
        }
        _ if !gate.missing.is_empty() => {
            let about = note(&format!("Someone has removed {}.", gate.missing.join(" and ")));
            let actions = vec![switch("Turn off", "gate-off"), switch("Restore", "gate-on")];
            item(tile(Tone::Bad, Icon::Gate), text("The gate is incomplete"), about, actions)
        }
        (_, Some((by, at))) => {
            let about = format!(
                "The API server keeps pods off every node that is not approved. Turned on {} by {by}.",
                relative(at, screen.now)
            );
            item(
                tile(Tone::Good, Icon::Safe),
                text("The gate is on"),
                note(&about),
                vec![switch("Turn off", "gate-off")],
            )
        }
    };
    section(
        "Gate",
        "",
        rows(vec![state, when(gate.on, || group("px-4 py-3", vec![exemptions(&gate.exemptions)]))]),
    )
}

pub(crate) fn exemptions(exemptions: &[Exemption]) -> AnyView {
    let line =
        |each: &Exemption| group("text-[13px]", vec![text(&format!("{}. ", each.pods)), muted(&each.why)]);
    let title = span("text-xs font-medium text-muted", "Exempt");
    group("grid gap-1", [title].into_iter().chain(exemptions.iter().map(line)).collect())
}

pub(crate) fn invitations(screen: &Screen, open: &[Invitation]) -> AnyView {
    let line = |each: &Invitation| {
        let about = format!("Invited by {}. Expires {}.", each.by, relative(each.expires_at, screen.now));
        let revoke = Button::new("Revoke").about(&format!("the invitation of {}", each.node));
        let revoke = revoke.unless(screen.rights.obstacle(Right::InviteNodes, ""));
        item(
            tile(Tone::Plain, Icon::Key),
            name(&each.node),
            note(&about),
            vec![revoke.does(&screen.here, Verb::Uninvite, &each.id)],
        )
    };
    when(!open.is_empty(), || section("Invitations", "", rows(open.iter().map(line).collect())))
}

pub(crate) fn rejections(screen: &Screen, rejected: &[Rejection]) -> AnyView {
    let line = |each: &Rejection| {
        let about = format!(
            "Rejected {} by {}. No machine can join under this name.",
            relative(each.at, screen.now),
            each.by
        );
        let invite =
            Button::new("Invite").about(&each.node).unless(screen.rights.obstacle(Right::InviteNodes, ""));
        item(
            tile(Tone::Plain, Icon::Close),
            name(&each.node),
            note(&about),
            vec![invite.opens(&screen.here.asking("invite", &each.node))],
        )
    };
    when(!rejected.is_empty(), || section("Rejected", "", rows(rejected.iter().map(line).collect())))
}

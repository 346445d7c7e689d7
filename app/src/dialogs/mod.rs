//! Questions that come before an action. Each names its consequence.

mod admission;
mod ask;
mod confirm;
mod declare;
mod invite;
mod plan;
mod several;

use leptos::prelude::*;

use crate::panel::Reply;
use crate::screen::{Dialog, Screen};
use crate::ui::{self, Tone, callout, dialog_body};

pub(crate) fn dialog(screen: &Screen, reply: Option<&Reply>) -> Option<AnyView> {
    Some(match screen.dialog.as_ref()? {
        Dialog::Move(workload, plan) => plan::dialog(screen, workload, plan.as_ref()),
        Dialog::MoveSeveral(workloads, nodes) => several::dialog(screen, workloads, nodes),
        Dialog::Cancel(view, objection) => confirm::cancel(screen, view, objection.as_ref()),
        Dialog::Cutover(view) => confirm::cutover(screen, view),
        Dialog::Discard(copy, objection, is_removed) => {
            confirm::discard(screen, copy, objection.as_ref(), *is_removed)
        }
        Dialog::Drain(drain) => confirm::drain(screen, drain),
        Dialog::Invite => invite::ask(screen),
        Dialog::Invited(open, node) => {
            let made = reply.and_then(|reply| reply.as_ref().ok()?.invitation.as_deref());
            invite::follow(screen, made, open.as_ref(), node.as_deref())
        }
        Dialog::Override(node) => admission::overriding(screen, node),
        Dialog::Reject(node) => admission::reject(screen, node),
        Dialog::Revoke(node, pods) => admission::revoke(screen, node, *pods),
        Dialog::GateOn(gate) => admission::gate_on(screen, gate),
        Dialog::GateOff(rejections) => admission::gate_off(screen, *rejections),
        Dialog::Ask(question) => ask::dialog(screen, question),
        Dialog::Declare(resource) => declare::ask(screen, *resource),
        Dialog::Undeclare(name, consequence) => declare::delete(screen, name, consequence),
        Dialog::Refused(refusal) => ui::dialog(
            &screen.here,
            "Not possible now",
            dialog_body(vec![callout(Tone::Warn, &refusal.message, "")]),
        ),
    })
}

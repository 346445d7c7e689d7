//! Questions that come before an action. Each names its consequence.

mod confirm;
mod plan;
mod several;

use leptos::prelude::*;

use crate::panel::Reply;
use crate::screen::{Dialog, Screen};
use crate::ui::{self, Tone, callout, dialog_body};

pub fn dialog(screen: &Screen, _reply: Option<&Reply>) -> Option<AnyView> {
    Some(match screen.dialog.as_ref()? {
        Dialog::Move(workload, plan) => plan::dialog(screen, workload, plan.as_ref()),
        Dialog::MoveSeveral(workloads, nodes) => several::dialog(screen, workloads, nodes),
        Dialog::Cancel(view) => confirm::cancel(screen, view),
        Dialog::Cutover(view) => confirm::cutover(screen, view),
        Dialog::Discard(copy) => confirm::discard(screen, copy),
        Dialog::Drain(drain) => confirm::drain(screen, drain),
        Dialog::Refused(refusal) => ui::dialog(
            &screen.here,
            "Not possible now",
            dialog_body(vec![callout(Tone::Warn, &refusal.message, "")]),
        ),
    })
}

//! Questions that come before an action. Each names its consequence.
//!
//! The address says which dialog is open: `do` names it, and `on` is its subject.

mod admission;
mod archives;
mod browse;
mod copies;
mod copies_in_bulk;
mod declared;
mod invite;
mod maintenance;
mod moves;
mod restores;
mod settings;
mod standbys;

use leptos::prelude::*;

use self::admission::{GateOff, GateOn, Override, Reject, Revoke};
use self::archives::{DeleteArchive, EndSchedule, LookInStore, Schedule, TakeArchive};
use self::browse::Browse;
use self::copies::Discard;
use self::copies_in_bulk::DiscardSeveral;
use self::declared::{Declare, Edit, Undeclare};
use self::invite::{Invite, Invited};
use self::maintenance::{Drain, Retire, Return};
use self::moves::{Cancel, Cutover, Move, MoveSeveral};
use self::restores::{Recover, RestoreArchive, RestoreCopy};
use self::settings::{RemoveWebhook, SetWebhook};
use self::standbys::{DeleteStandby, KeepStandby};
use crate::address::{Address, use_address};
use crate::live::{Data, Live, With};
use crate::queries::Query;
use crate::refusal::Refusal;
use crate::ui::*;

fn dialog_named(name: &str) -> Option<fn(String) -> AnyView> {
    Some(match name {
        "move" => |workload| view! { <Move workload /> }.erase(),
        "move-several" => |workloads| view! { <MoveSeveral workloads /> }.erase(),
        "cancel" => |migration| view! { <Cancel migration /> }.erase(),
        "cutover" => |migration| view! { <Cutover migration /> }.erase(),
        "discard" => |volume| view! { <Discard volume /> }.erase(),
        "discard-several" => |scope| view! { <DiscardSeveral scope /> }.erase(),
        "drain" => |node| view! { <Drain node /> }.erase(),
        "return" => |node| view! { <Return node /> }.erase(),
        "retire" => |node| view! { <Retire node /> }.erase(),
        "invite" => |name| view! { <Invite name /> }.erase(),
        "invited" => |name| view! { <Invited name /> }.erase(),
        "override" => |node| view! { <Override node /> }.erase(),
        "reject" => |node| view! { <Reject node /> }.erase(),
        "revoke" => |node| view! { <Revoke node /> }.erase(),
        "gate-on" => |_| view! { <GateOn /> }.erase(),
        "gate-off" => |_| view! { <GateOff /> }.erase(),
        "declare" => |plural| view! { <Declare plural /> }.erase(),
        "edit" => |subject| view! { <Edit subject /> }.erase(),
        "undeclare" => |subject| view! { <Undeclare subject /> }.erase(),
        "archive" => |workload| view! { <TakeArchive workload /> }.erase(),
        "schedule" => |subject| view! { <Schedule subject /> }.erase(),
        "unschedule" => |schedule| view! { <EndSchedule schedule /> }.erase(),
        "browse" => |folder| view! { <Browse folder /> }.erase(),
        "delete-archive" => |archive| view! { <DeleteArchive archive /> }.erase(),
        "look" => |_| view! { <LookInStore /> }.erase(),
        "restore" => |archive| view! { <RestoreArchive archive /> }.erase(),
        "restore-copy" => |volume| view! { <RestoreCopy volume /> }.erase(),
        "recover" => |node| view! { <Recover node /> }.erase(),
        "standby" => |workload| view! { <KeepStandby workload /> }.erase(),
        "delete-standby" => |standby| view! { <DeleteStandby standby /> }.erase(),
        "webhook" => |_| view! { <SetWebhook /> }.erase(),
        "remove-webhook" => |_| view! { <RemoveWebhook /> }.erase(),
        _ => return None,
    })
}

pub(crate) fn has_dialog(here: &Address) -> bool {
    dialog_named(here.get("do")).is_some()
}

/// A dialog is made once for its subject, so nothing that is typed into it is lost to an update.
#[component]
pub(crate) fn OpenDialog() -> AnyView {
    let here = use_address();
    let asked = Data::new(move |_| ["do", "on"].map(|name| here.read().get(name).to_owned()));
    let open =
        |[name, subject]: &[String; 2]| dialog_named(name).map(|dialog| untrack(|| dialog(subject.clone())));
    view! { <With data=asked children=open /> }.erase()
}

/// Shows a dialog once its query has an answer, and otherwise says why it has none.
#[component]
fn Asking<Q, Show, V>(query: Q, children: Show) -> AnyView
where
    Q: Query + Clone + Send + Sync,
    Show: Fn(Data<Q::Answer>) -> V + Send + Sync + 'static,
    V: Erase,
{
    view! { <Live query=move || query.clone() refused=not_possible children /> }.erase()
}

fn not_possible(refusal: &Refusal) -> AnyView {
    view! { <Dialog title="Not possible now"><DialogBody><Callout tone=Tone::Warn title=&refusal.message /></DialogBody></Dialog> }
        .erase()
}

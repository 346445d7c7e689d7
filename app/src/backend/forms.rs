//! Turns a form into an action, and its result into the page to show next.

use drover_engine::LastCopy;
use drover_model::admission::{Invite, InviteRequest};
use drover_model::migration::{Accept, Control};
use drover_model::{Key, MoveRequest, units};

use super::{Action, NodeId, Viewer};
use crate::address::Address;
use crate::command::{Form, Outcome, Verb};
use crate::format::counted;
use crate::refusal::Refusal;

impl Viewer {
    pub(crate) async fn submit(self, form: Form) -> Result<Outcome, Refusal> {
        let subject = form.subject.clone();
        let action = match form.verb {
            Verb::Move if subject.contains(',') => return self.move_several(&form).await,
            Verb::Move => move_of(&subject, &form)?,
            Verb::Retry => Action::Retry(key(&subject), accepted(&form)),
            Verb::Cancel => Action::Control(key(&subject), Control::Cancel),
            Verb::Cutover => Action::Control(key(&subject), Control::Cutover),
            Verb::Discard => Action::Discard(subject, last_copy(&form)),
            Verb::Invite => invitation_of(&form)?,
            Verb::Uninvite => Action::Uninvite(subject),
            Verb::Check => Action::Check(NodeId::parse(&subject)),
            Verb::Approve => Action::Approve(NodeId::parse(&subject), None),
            Verb::Override => Action::Approve(NodeId::parse(&subject), Some(form.reason.clone())),
            Verb::Reject => Action::Reject(NodeId::parse(&subject)),
            Verb::Revoke => Action::Revoke(NodeId::parse(&subject)),
            Verb::StopDrain => Action::StopDrain(subject),
            Verb::GateOn => Action::GateOn { adopts: words(&subject), exempt: words(&form.name) },
            Verb::GateOff => Action::GateOff,
            Verb::Cordon => Action::Cordon(subject),
            Verb::Uncordon => Action::Uncordon(subject),
            Verb::Drain => Action::Drain(subject),
            Verb::Archive
            | Verb::RetryArchive
            | Verb::CancelArchive
            | Verb::Verify
            | Verb::DeleteArchive
            | Verb::Restore
            | Verb::RestoreCopy
            | Verb::Recover
            | Verb::Schedule
            | Verb::Unschedule
            | Verb::Look => return self.submit_archival(&form).await,
            Verb::Declare | Verb::Undeclare => return self.submit_declared(&form).await,
        };
        let done = self.run(action).await?;
        let from = Address::parse(&form.from);
        let next = match (form.verb, &done.migration, &done.invite) {
            (Verb::Move, Some(migration), _) => {
                Address::parse(&format!("/migrations/{}", migration.meta.key()))
            }
            (_, _, Some(Invite { invitation, .. })) => from
                .asking("invited", &invitation.node)
                .with("to", invitation.replaces.as_deref().unwrap_or_default()),
            (Verb::Drain | Verb::Revoke, ..) => {
                Address::parse(&format!("/nodes/{}", NodeId::parse(&form.subject).name))
            }
            (Verb::Reject, ..) => Address::parse("/nodes"),
            _ => from.without_dialog(),
        };
        Ok(Outcome { message: done.message, next, invitation: done.invite.map(Box::new) })
    }

    async fn move_several(&self, form: &Form) -> Result<Outcome, Refusal> {
        let actions = form
            .subject
            .split(',')
            .map(|id| Ok((id, move_of(id, form)?)))
            .collect::<Result<Vec<_>, Refusal>>()?;
        let (mut started, mut refusals) = (0, Vec::new());
        for (id, action) in actions {
            match self.run(action).await {
                Ok(_) => started += 1,
                Err(refusal) => refusals.push(Refusal { message: format!("{id}: {refusal}"), ..refusal }),
            }
        }
        let message = format!("Asked for {} to {}.", counted(started, "move"), form.to);
        let Some(first) = refusals.first() else {
            return Ok(Outcome { message, next: Address::parse("/migrations"), invitation: None });
        };
        let causes: Vec<_> = refusals.iter().map(|refusal| refusal.message.as_str()).collect();
        Err(Refusal::new(first.code, format!("{message} Refused {}", causes.join(" Refused "))))
    }
}

/// `NAMESPACE/NAME`
pub(super) fn key(text: &str) -> Key {
    let (namespace, name) = text.split_once('/').unwrap_or(("", text));
    Key::new(namespace, name)
}

fn move_of(id: &str, form: &Form) -> Result<Action, Refusal> {
    let Key { namespace, name } = key(id);
    let limit = filled(&form.limit).filter(|limit| !limit.eq_ignore_ascii_case("none"));
    let bytes_per_second = limit.map(units::parse_rate).transpose()?;
    let target = filled(&form.to).map(Into::into);
    Ok(Action::Move(MoveRequest {
        hold: form.hold,
        accept: accepted(form),
        archive_to: field(form, "store").map(|_| super::archives::store_of(form)).transpose()?,
        bytes_per_second,
        ..MoveRequest::new(namespace, name.parse()?, target)
    }))
}

pub(super) fn accepted(form: &Form) -> Vec<Accept> {
    Accept::ALL.into_iter().filter(|it| field(form, it.word()).is_some()).collect()
}

pub(super) fn last_copy(form: &Form) -> LastCopy {
    LastCopy::confirmed(field(form, "lastCopy").is_some())
}

fn invitation_of(form: &Form) -> Result<Action, Refusal> {
    Ok(Action::Invite(InviteRequest {
        node: form.name.trim().into(),
        ttl_seconds: filled(&form.lasts).map(units::parse_seconds).transpose()?,
        labels: words(&form.labels),
        server: filled(&form.server).map(Into::into),
    }))
}

pub(super) fn field<'a>(form: &'a Form, name: &str) -> Option<&'a str> {
    filled(form.fields.get(name)?)
}

pub(super) fn filled(field: &str) -> Option<&str> {
    Some(field.trim()).filter(|text| !text.is_empty())
}

/// Between commas, semicolons or white space.
pub(super) fn words(field: &str) -> Vec<String> {
    field
        .split(|c: char| c == ',' || c == ';' || c.is_whitespace())
        .filter_map(filled)
        .map(Into::into)
        .collect()
}

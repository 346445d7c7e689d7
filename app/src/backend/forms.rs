//! Turns a form into a call to the service, and the result into the page to show next.

use drover_engine::copies::LastCopy;
use drover_model::admission::InviteRequest;
use drover_model::migration::{Accept, Control};
use drover_model::{Key, MoveRequest, units};
use drover_service::nodes::{self, NodeId};
use drover_service::{Done, copies, moves};

use super::Viewer;
use crate::address::Address;
use crate::command::{Form, Outcome, Verb};
use crate::format::counted;
use crate::refusal::Refusal;

impl Viewer {
    pub(crate) async fn submit(self, form: Form) -> Result<Outcome, Refusal> {
        let (caller, subject) = (&self.caller, form.subject.as_str());
        let (from, node) = (Address::parse(&form.from), NodeId::parse(subject));
        let message = match form.verb {
            Verb::Move if subject.contains(',') => return self.move_several(&form).await,
            Verb::Move => {
                let Done { value, message } = moves::start(caller, &move_of(subject, &form)?).await?;
                return Ok(leading_to(&format!("/migrations/{}", value.meta.key()), message));
            }
            Verb::Retry => moves::retry(caller, &key(subject), &accepted(&form)).await?.message,
            Verb::Cancel => moves::control(caller, &key(subject), Control::Cancel).await?.message,
            Verb::Cutover => moves::control(caller, &key(subject), Control::Cutover).await?.message,
            Verb::Discard => copies::discard(caller, subject, last_copy(&form)).await?.message,
            Verb::Invite => {
                let Done { value, message } = nodes::invite(caller, &invitation_of(&form)?).await?;
                let replaced = value.invitation.replaces.as_deref().unwrap_or_default();
                let next = from.asking("invited", &value.invitation.node).with("to", replaced);
                return Ok(Outcome { message, next, invitation: Some(Box::new(value)) });
            }
            Verb::Uninvite => nodes::revoke_invitation(caller, subject).await?.message,
            Verb::Check => nodes::start_checks(caller, node).await?.message,
            Verb::Approve => nodes::approve(caller, node, None).await?.message,
            Verb::Override => nodes::approve(caller, node, Some(&form.reason)).await?.message,
            Verb::Reject => nodes::reject(caller, node).await?.message,
            Verb::Revoke => nodes::revoke(caller, node).await?.message,
            Verb::GateOn => nodes::gate_on(caller, &words(subject), &words(&form.name)).await?.message,
            Verb::GateOff => nodes::gate_off(caller).await?.message,
            Verb::Cordon => nodes::cordon(caller, subject, true).await?.message,
            Verb::Uncordon => nodes::cordon(caller, subject, false).await?.message,
            Verb::Drain => {
                drover_service::maintenance::drain(caller, subject, &Default::default()).await?.message
            }
            Verb::StopDrain => drover_service::maintenance::stop_drain(caller, subject).await?.message,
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
        Ok(match form.verb {
            Verb::Drain | Verb::Revoke => leading_to(&format!("/nodes/{}", node.name), message),
            Verb::Reject => leading_to("/nodes", message),
            _ => Outcome { message, next: from.without_dialog(), invitation: None },
        })
    }

    async fn move_several(&self, form: &Form) -> Result<Outcome, Refusal> {
        let requests = form
            .subject
            .split(',')
            .map(|id| Ok((id, move_of(id, form)?)))
            .collect::<Result<Vec<_>, Refusal>>()?;
        let (mut started, mut refusals) = (0, Vec::new());
        for (id, request) in requests {
            match moves::start(&self.caller, &request).await.map_err(Refusal::from) {
                Ok(_) => started += 1,
                Err(refusal) => refusals.push(Refusal { message: format!("{id}: {refusal}"), ..refusal }),
            }
        }
        let message = format!("Asked for {} to {}.", counted(started, "move"), form.to);
        let Some(first) = refusals.first() else {
            return Ok(leading_to("/migrations", message));
        };
        let causes: Vec<_> = refusals.iter().map(|refusal| refusal.message.as_str()).collect();
        Err(Refusal::new(first.code, format!("{message} Refused {}", causes.join(" Refused "))))
    }
}

pub(super) fn leading_to(path: &str, message: String) -> Outcome {
    Outcome { message, next: Address::parse(path), invitation: None }
}

/// Reads `NAMESPACE/NAME`.
pub(super) fn key(text: &str) -> Key {
    let (namespace, name) = text.split_once('/').unwrap_or(("", text));
    Key::new(namespace, name)
}

fn move_of(id: &str, form: &Form) -> Result<MoveRequest, Refusal> {
    let Key { namespace, name } = key(id);
    let limit = filled(&form.limit).filter(|limit| !limit.eq_ignore_ascii_case("none"));
    let bytes_per_second = limit.map(units::parse_rate).transpose()?;
    let target = filled(&form.to).map(Into::into);
    Ok(MoveRequest {
        hold: form.hold,
        accept: accepted(form),
        archive_to: field(form, "store").map(|_| super::archives::store_of(form)).transpose()?,
        bytes_per_second,
        ..MoveRequest::new(namespace, name.parse()?, target)
    })
}

pub(super) fn accepted(form: &Form) -> Vec<Accept> {
    Accept::ALL.into_iter().filter(|it| field(form, it.word()).is_some()).collect()
}

pub(super) fn last_copy(form: &Form) -> LastCopy {
    LastCopy::confirmed(field(form, "lastCopy").is_some())
}

fn invitation_of(form: &Form) -> Result<InviteRequest, Refusal> {
    Ok(InviteRequest {
        node: form.name.trim().into(),
        ttl_seconds: filled(&form.lasts).map(units::parse_seconds).transpose()?,
        labels: words(&form.labels),
        server: filled(&form.server).map(Into::into),
    })
}

pub(super) fn field<'a>(form: &'a Form, name: &str) -> Option<&'a str> {
    filled(form.fields.get(name)?)
}

pub(super) fn filled(field: &str) -> Option<&str> {
    Some(field.trim()).filter(|text| !text.is_empty())
}

/// Splits a field at commas, semicolons and white space.
pub(super) fn words(field: &str) -> Vec<String> {
    field
        .split(|c: char| c == ',' || c == ';' || c.is_whitespace())
        .filter_map(filled)
        .map(Into::into)
        .collect()
}

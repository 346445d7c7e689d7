//! Turns a form about archives into an action.

use drover_engine::Recovery;
use drover_model::archive::{ArchiveSpec, Restore, ScheduleSpec, Store};
use drover_model::migration::Control;
use drover_model::{Key, MoveRequest, Problem, units};

use super::ArchiveAction;
use crate::address::Address;
use crate::backend::Viewer;
use crate::backend::forms::{accepted, field, filled, key, last_copy};
use crate::command::{Form, Outcome, Verb};
use crate::refusal::{Code, Refusal};

impl Viewer {
    pub(in crate::backend) async fn submit_archival(&self, form: &Form) -> Result<Outcome, Refusal> {
        let from = Address::parse(&form.from).without_dialog();
        if form.verb == Verb::Look {
            let Store { url, secret } = store_of(form)?;
            let next = from.with("store", &url).with("secret", &secret.unwrap_or_default());
            let next = next.with("namespace", field(form, "namespace").unwrap_or_default());
            return Ok(Outcome { message: format!("Looking in {url}."), next, invitation: None });
        }
        let done = self.run_archival(action(form, &from)?).await?;
        if !done.recovered.is_empty() && done.recovered.iter().all(|each| each.migration.is_none()) {
            return Err(Refusal::new(Code::Refused, done.message));
        }
        let next = match (&done.migration, &done.archive) {
            (Some(migration), _) => Address::parse(&format!("/migrations/{}", migration.meta.key())),
            (_, Some(archive)) if form.verb == Verb::Archive => {
                Address::parse(&format!("/archives/{}", archive.meta.key()))
            }
            _ => from,
        };
        Ok(Outcome { message: done.message, next, invitation: None })
    }
}

fn action(form: &Form, from: &Address) -> Result<ArchiveAction, Refusal> {
    let subject = key(&form.subject);
    let Key { namespace, name } = subject.clone();
    let (stop, owned) = (field(form, "stop").is_some(), |name| field(form, name).map(String::from));
    let looked_in = || store_in(from).transpose();
    Ok(match form.verb {
        Verb::Archive => {
            ArchiveAction::Take(namespace, ArchiveSpec::new(name.parse()?, store_of(form)?, stop))
        }
        Verb::RetryArchive => ArchiveAction::Control(subject, Control::Retry),
        Verb::CancelArchive => ArchiveAction::Control(subject, Control::Cancel),
        Verb::Verify => ArchiveAction::Verify(subject, looked_in()?),
        Verb::DeleteArchive if field(form, "forget").is_some() => ArchiveAction::Forget(subject),
        Verb::DeleteArchive => ArchiveAction::Delete(subject, looked_in()?, last_copy(form)),
        Verb::Unschedule => ArchiveAction::Unschedule(namespace, name.parse()?),
        Verb::RestoreCopy => ArchiveAction::RestoreCopy {
            volume: form.subject.clone(),
            target: owned("to"),
            confirmation: owned("confirm"),
            accept: accepted(form),
        },
        Verb::Recover => {
            let chosen = form.fields.iter().filter(|(name, _)| name.starts_with("copy-"));
            let asked = Recovery {
                node: form.subject.clone(),
                target: owned("to").filter(|choice| drover_model::names::is_valid(choice)),
                copies: chosen.filter_map(|(_, id)| filled(id)).map(Into::into).collect(),
                accept: Vec::new(),
            };
            ArchiveAction::Recover(asked, owned("confirm").unwrap_or_default())
        }
        Verb::Schedule => {
            let keep = field(form, "keep").and_then(|text| text.parse().ok());
            let keep = keep.ok_or(Refusal::new(
                Code::Invalid,
                "The number to keep is not a whole number. Give one, such as 7.",
            ))?;
            let every_seconds = units::parse_seconds(field(form, "every").unwrap_or_default())? as u64;
            ArchiveAction::Schedule(
                namespace,
                ScheduleSpec { workload: name.parse()?, store: store_of(form)?, stop, every_seconds, keep },
            )
        }
        _ => {
            let restore = Some(Restore { store: store_of(form)?, archive: Some(name), recover: false });
            let request = MoveRequest::new(
                namespace,
                field(form, "workload").unwrap_or_default().parse()?,
                owned("to"),
            );
            ArchiveAction::Restore(
                Box::new(MoveRequest { restore, accept: accepted(form), ..request }),
                owned("confirm"),
            )
        }
    })
}

pub fn store_of(form: &Form) -> Result<Store, Problem> {
    Store::new(field(form, "store").unwrap_or_default(), field(form, "secret"))
}

/// The store that the Archives page is looking in.
pub(super) fn store_in(address: &Address) -> Option<Result<Store, Problem>> {
    filled(address.get("store")).map(|url| Store::new(url, Some(address.get("secret"))))
}

//! Turns a form about archives or restores into a call to the service.

use drover_engine::archives::Recovery;
use drover_model::archive::{ArchiveSpec, Restore, ScheduleSpec, Store};
use drover_model::migration::Control;
use drover_model::{Key, Migration, MoveRequest, Problem, names, units};
use drover_service::{Done, archives, restores};

use crate::address::Address;
use crate::backend::Viewer;
use crate::backend::forms::{accepted, field, filled, key, last_copy, leading_to};
use crate::command::{Form, Outcome, Verb};
use crate::refusal::{Code, Refusal};

impl Viewer {
    pub(in crate::backend) async fn submit_archival(&self, form: &Form) -> Result<Outcome, Refusal> {
        let (caller, subject) = (&self.caller, key(&form.subject));
        let Key { namespace, name } = &subject;
        let from = Address::parse(&form.from).without_dialog();
        let open_store = || store_in(&from).transpose();
        let (target, confirmation) = (field(form, "to"), field(form, "confirm"));
        let message = match form.verb {
            Verb::Look => return look(form, &from),
            Verb::Archive => {
                let spec = ArchiveSpec::new(name.parse()?, store_of(form)?, field(form, "stop").is_some());
                let Done { value, message } = archives::take(caller, namespace, spec).await?;
                return Ok(leading_to(&format!("/archives/{}", value.meta.key()), message));
            }
            Verb::RetryArchive => archives::control(caller, &subject, Control::Retry).await?.message,
            Verb::CancelArchive => archives::control(caller, &subject, Control::Cancel).await?.message,
            Verb::Verify => archives::verify(caller, &subject, open_store()?.as_ref()).await?.message,
            Verb::DeleteArchive if field(form, "forget").is_some() => {
                archives::forget(caller, &subject).await?.message
            }
            Verb::DeleteArchive => {
                archives::delete(caller, &subject, open_store()?.as_ref(), last_copy(form)).await?.message
            }
            Verb::Schedule => archives::schedule(caller, namespace, schedule_of(name, form)?).await?.message,
            Verb::Unschedule => archives::unschedule(caller, namespace, &name.parse()?).await?.message,
            Verb::RestoreCopy => {
                let done =
                    restores::restore_copy(caller, &form.subject, target, accepted(form), confirmation)
                        .await?;
                if let Some(migration) = &done.value {
                    return Ok(showing(migration, done.message));
                }
                done.message
            }
            Verb::Recover => {
                let Done { value, message } =
                    restores::recover(caller, &recovery_of(form), confirmation).await?;
                if !value.is_empty() && value.iter().all(|each| each.migration.is_none()) {
                    return Err(Refusal::new(Code::Refused, message));
                }
                message
            }
            _ => {
                let done = restores::start(caller, restore_of(&subject, form)?, confirmation).await?;
                return Ok(showing(&done.value, done.message));
            }
        };
        Ok(Outcome { message, next: from, invitation: None })
    }
}

fn showing(migration: &Migration, message: String) -> Outcome {
    leading_to(&format!("/migrations/{}", migration.meta.key()), message)
}

/// Puts the store into the page's address. The page then lists it.
fn look(form: &Form, from: &Address) -> Result<Outcome, Refusal> {
    let Store { url, secret } = store_of(form)?;
    let next = from.with("store", &url).with("secret", &secret.unwrap_or_default());
    let next = next.with("namespace", field(form, "namespace").unwrap_or_default());
    Ok(Outcome { message: format!("Looking in {url}."), next, invitation: None })
}

fn schedule_of(workload: &str, form: &Form) -> Result<ScheduleSpec, Refusal> {
    let keep = field(form, "keep").and_then(|text| text.parse().ok());
    let keep = keep.ok_or(Refusal::new(
        Code::Invalid,
        "The number to keep is not a whole number. Give one, such as 7.",
    ))?;
    let every_seconds = units::parse_seconds(field(form, "every").unwrap_or_default())? as u64;
    let stop = field(form, "stop").is_some();
    Ok(ScheduleSpec { workload: workload.parse()?, store: store_of(form)?, stop, every_seconds, keep })
}

fn recovery_of(form: &Form) -> Recovery {
    let chosen = form.fields.iter().filter(|(name, _)| name.starts_with("copy-"));
    Recovery {
        node: form.subject.clone(),
        target: field(form, "to").filter(|choice| names::is_valid(choice)).map(Into::into),
        copies: chosen.filter_map(|(_, id)| filled(id)).map(Into::into).collect(),
        accept: Vec::new(),
    }
}

fn restore_of(archive: &Key, form: &Form) -> Result<MoveRequest, Problem> {
    let restore =
        Some(Restore { store: store_of(form)?, archive: Some(archive.name.clone()), recover: false });
    let workload = field(form, "workload").unwrap_or_default().parse()?;
    let request = MoveRequest::new(&archive.namespace, workload, field(form, "to").map(Into::into));
    Ok(MoveRequest { restore, accept: accepted(form), ..request })
}

pub(crate) fn store_of(form: &Form) -> Result<Store, Problem> {
    Store::new(field(form, "store").unwrap_or_default(), field(form, "secret"))
}

/// Reads the store that the Archives page is showing from the page's address.
pub(super) fn store_in(address: &Address) -> Option<Result<Store, Problem>> {
    filled(address.get("store")).map(|url| Store::new(url, Some(address.get("secret"))))
}

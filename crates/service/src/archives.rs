//! Taking, scheduling, verifying and deleting archives. [`crate::restores`] restores them.
//!
//! Where `store` is optional, it is needed only if the cluster has no record of the archive.

use drover_engine::archives::{self, ArchivedFile, FileDownload, Found, WhichSchedule};
use drover_engine::copies::LastCopy;
use drover_model::archive::{ArchiveSpec, Schedule, ScheduleSpec, Store, schedule};
use drover_model::migration::Control;
use drover_model::rights::Right;
use drover_model::view::archive::ArchiveView;
use drover_model::{Key, Migration, Subject, activity, group, units};

use crate::{Caller, Done, Result};

/// Returns the store that was given, or else the namespace's default.
pub fn store_or_default(caller: &Caller, namespace: &str, given: Option<Store>) -> Result<Store> {
    Ok(archives::choose_store(&caller.engine, namespace, given)?)
}

/// Starts an archive, or returns the same one if it is already being taken.
pub async fn take(caller: &Caller, namespace: &str, spec: ArchiveSpec) -> Result<Done<Migration>> {
    caller.require_in(Right::Archive, namespace).await?;
    if spec.options.hooks.is_some() {
        caller.require(Right::RunHooks, namespace).await?;
    }
    let value = archives::take(&caller.engine, namespace, spec, &caller.name().await).await?;
    Ok(Done { message: format!("Asked for an archive of {}.", value.spec.workload.name), value })
}

/// Finds an archive's record by its name, or by the id of what it stored.
pub async fn show(caller: &Caller, key: &Key) -> Result<Migration> {
    caller.require(Right::SeeArchives, &key.namespace).await?;
    Ok(archives::find_record(&caller.engine, key)?)
}

pub async fn control(caller: &Caller, key: &Key, control: Control) -> Result<Done<Migration>> {
    caller.require_in(Right::ControlArchives, &key.namespace).await?;
    let value = archives::control_archive(&caller.engine, key, control, &caller.name().await).await?;
    Ok(Done { message: activity::controlled(&value, control), value })
}

/// Lists the archives in a store. The store's Secret is read from `namespace`, even with `all_namespaces`.
pub async fn list_store(
    caller: &Caller,
    store: &Store,
    namespace: &str,
    all_namespaces: bool,
) -> Result<Found> {
    caller.require(Right::Archive, if all_namespaces { "" } else { namespace }).await?;
    Ok(archives::list_store(&caller.engine, store, namespace, all_namespaces).await?)
}

/// Reads a whole archive back, and compares it with its receipt.
pub async fn verify(caller: &Caller, key: &Key, store: Option<&Store>) -> Result<Done<ArchiveView>> {
    caller.require_in(Right::Archive, &key.namespace).await?;
    let value = archives::verify_archive(&caller.engine, key, store).await?;
    let mut message =
        format!("{} is whole: {} match its receipt.", value.id, units::bytes(value.bytes_total));
    if value.receipt.as_ref().is_some_and(|receipt| receipt.live) {
        message += " It was taken live, so that does not show that its files fit together: a database in it may be damaged.";
    }
    Ok(Done { value, message })
}

pub async fn list_files(
    caller: &Caller,
    key: &Key,
    store: Option<&Store>,
    path: &str,
) -> Result<Vec<ArchivedFile>> {
    caller.require_in(Right::ReadArchives, &key.namespace).await?;
    Ok(archives::list_files(&caller.engine, key, store, path).await?)
}

pub async fn download(caller: &Caller, key: &Key, store: Option<&Store>, path: &str) -> Result<FileDownload> {
    caller.require_in(Right::ReadArchives, &key.namespace).await?;
    Ok(archives::download(&caller.engine, key, store, path).await?)
}

/// Deletes an archive from its store, and returns its id.
pub async fn delete(
    caller: &Caller,
    key: &Key,
    store: Option<&Store>,
    last: LastCopy,
) -> Result<Done<String>> {
    caller.require_in(Right::DeleteArchives, &key.namespace).await?;
    let value = archives::delete_archive(&caller.engine, key, store, last, &caller.name().await).await?;
    Ok(Done { message: format!("{value} is deleted."), value })
}

/// Drops the cluster's record of an archive, and leaves its store alone.
pub async fn forget(caller: &Caller, key: &Key) -> Result<Done> {
    caller.require_in(Right::DeleteArchives, &key.namespace).await?;
    Ok(Done::saying(archives::forget_archive(&caller.engine, key, &caller.name().await).await?))
}

/// Sets the schedule with this name, or else the workload's unnamed one. A schedule prunes old archives, so this also
/// needs the right to delete them.
pub async fn schedule(
    caller: &Caller,
    namespace: &str,
    name: Option<&str>,
    spec: ScheduleSpec,
) -> Result<Done<Schedule>> {
    caller.require_in(Right::Schedule, namespace).await?;
    caller.require(Right::DeleteArchives, namespace).await?;
    if spec.options.hooks.is_some() {
        caller.require(Right::RunHooks, namespace).await?;
    }
    if spec.rehearse.is_some() {
        caller.require(Right::Rehearse, namespace).await?;
    }
    let value = archives::schedule(&caller.engine, namespace, name, spec, &caller.name().await).await?;
    let (when, kept) = (value.spec.timing_in_words(), value.spec.retention_in_words());
    Ok(Done { value, message: format!("An archive is taken {when}, keeping {kept}.") })
}

/// Returns the terms that [`schedule`] would replace.
pub fn present_terms(
    caller: &Caller,
    namespace: &str,
    name: Option<&str>,
    workload: &Subject,
) -> Option<ScheduleSpec> {
    caller.engine.read(|cluster| {
        let own = schedule::all_of(cluster, &group::resolve(cluster, namespace, workload).ok()?);
        let found = match name {
            Some(name) => own.iter().find(|it| it.meta.name == name).copied(),
            None => schedule::unnamed(&own).ok()?,
        };
        Some(found?.spec.clone())
    })
}

pub async fn unschedule(
    caller: &Caller,
    namespace: &str,
    which: WhichSchedule<'_>,
) -> Result<Done<Schedule>> {
    caller.require_in(Right::Unschedule, namespace).await?;
    let value = archives::unschedule(&caller.engine, namespace, which, &caller.name().await).await?;
    Ok(Done { value, message: "The schedule has ended. Its archives stay.".into() })
}

//! Writes to a record, which is a `Migration` or an `Archive`.

use std::time::Duration;

use drover_model::{Key, Migration, Reason, migration::MigrationStatus};
use serde_json::{Value, json};

use super::MigrationResource;
use crate::{Engine, Result, api, archives::ArchiveResource, index::Indexed};

const INDEX_PATIENCE: Duration = Duration::from_secs(5);

/// Applies a merge patch, unless the object's resourceVersion has changed.
pub(crate) async fn patch_record(engine: &Engine, record: &Migration, patch: Value) -> Result<Migration> {
    let version = record.meta.version();
    Ok(match record.is_archive() {
        true => engine.patch::<ArchiveResource>(&version, patch).await?.fact(),
        false => engine.patch::<MigrationResource>(&version, patch).await?.fact(),
    })
}

pub(crate) async fn annotate_record(engine: &Engine, record: &Migration, annotations: Value) -> Result<()> {
    let (version, patch) = (record.meta.version(), json!({ "metadata": { "annotations": annotations } }));
    match record.is_archive() {
        true => engine.patch_any_version::<ArchiveResource>(&version, patch).await.map(drop),
        false => engine.patch_any_version::<MigrationResource>(&version, patch).await.map(drop),
    }
}

/// Reads the record from the API server, not from the index.
pub(super) async fn read_again(engine: &Engine, record: &Migration) -> Result<Migration> {
    Ok(match record.is_archive() {
        true => engine.get::<ArchiveResource>(&record.meta.key()).await?.fact(),
        false => engine.get::<MigrationResource>(&record.meta.key()).await?.fact(),
    })
}

/// Waits a short while for the index to have a later version of the record, or none.
pub(super) async fn await_change(engine: &Engine, record: &Migration) {
    let is_same = |now: &Migration| now.meta.revision() <= record.meta.revision();
    let changed = engine.wait_for(|cluster| (!cluster.latest(record).is_some_and(is_same)).then_some(()));
    let _ = tokio::time::timeout(INDEX_PATIENCE, changed).await;
}

/// Replaces the record's status, unless its resourceVersion has changed.
pub(super) async fn replace_status(
    engine: &Engine,
    record: &Migration,
    status: MigrationStatus,
) -> Result<Migration> {
    let changed = Migration { status, ..record.clone() };
    match record.is_archive() {
        true => put_status::<ArchiveResource>(engine, &changed).await,
        false => put_status::<MigrationResource>(engine, &changed).await,
    }
}

async fn put_status<K: Indexed<Fact = Migration>>(engine: &Engine, record: &Migration) -> Result<Migration> {
    let (key, body) = (record.meta.key(), record.manifest().to_string().into_bytes());
    let request = api::requests::<K>(&key.namespace).replace_subresource(
        "status",
        &key.name,
        &api::post_params(false),
        body,
    );
    let recorded = engine.send::<K>(&format!("record the status of {key}"), request).await?;
    engine.0.index.refresh(&recorded);
    Ok(recorded.fact())
}

/// Creates a record. Returns once the index has it, or has another record that took its name.
pub(crate) async fn create_record<K: Indexed<Fact = Migration>>(
    engine: &Engine,
    key: &Key,
    manifest: &Value,
) -> Result<Migration> {
    let created = engine.create::<K>(manifest).await;
    if created.as_ref().err().is_none_or(|problem| problem.reason == Reason::Conflict) {
        let is_it = |record: &Migration| record.meta.name == key.name && record.kind == K::kind(&());
        let indexed = engine.wait_for(|cluster| cluster.records_in(&key.namespace).any(is_it).then_some(()));
        let _ = tokio::time::timeout(INDEX_PATIENCE, indexed).await;
    }
    Ok(created?.fact())
}

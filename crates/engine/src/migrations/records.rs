//! Writes to a record, which is a `Migration` or an `Archive`.

use std::time::Duration;

use drover_model::{Key, Migration, Reason, migration::MigrationStatus};
use serde_json::{Value, json};

use super::MigrationResource;
use crate::{Engine, Result, api, archives::ArchiveResource, index::Indexed};

const INDEX_PATIENCE: Duration = Duration::from_secs(5);

impl Engine {
    /// A merge patch that applies only to this version of the record.
    pub(crate) async fn patch_record(&self, record: &Migration, patch: Value) -> Result<Migration> {
        let version = record.meta.version();
        Ok(match record.is_archive() {
            true => self.patch::<ArchiveResource>(&version, patch).await?.fact(),
            false => self.patch::<MigrationResource>(&version, patch).await?.fact(),
        })
    }

    pub(crate) async fn annotate_record(&self, record: &Migration, annotations: Value) -> Result<()> {
        let (version, patch) = (record.meta.version(), json!({ "metadata": { "annotations": annotations } }));
        match record.is_archive() {
            true => self.patch_any_version::<ArchiveResource>(&version, patch).await.map(drop),
            false => self.patch_any_version::<MigrationResource>(&version, patch).await.map(drop),
        }
    }

    /// Past the index.
    pub(super) async fn read_again(&self, record: &Migration) -> Result<Migration> {
        Ok(match record.is_archive() {
            true => self.get::<ArchiveResource>(&record.meta.key()).await?.fact(),
            false => self.get::<MigrationResource>(&record.meta.key()).await?.fact(),
        })
    }

    /// On condition that the record is unchanged.
    pub(super) async fn replace_status(
        &self,
        record: &Migration,
        status: MigrationStatus,
    ) -> Result<Migration> {
        let changed = Migration { status, ..record.clone() };
        match record.is_archive() {
            true => self.put_status::<ArchiveResource>(&changed).await,
            false => self.put_status::<MigrationResource>(&changed).await,
        }
    }

    async fn put_status<K: Indexed<Fact = Migration>>(&self, record: &Migration) -> Result<Migration> {
        let (key, body) = (record.meta.key(), record.manifest().to_string().into_bytes());
        let request = api::requests::<K>(&key.namespace).replace_subresource(
            "status",
            &key.name,
            &api::post_params(false),
            body,
        );
        let recorded = self.send::<K>(&format!("record the status of {key}"), request).await?;
        self.0.index.refresh(&recorded);
        Ok(recorded.fact())
    }

    /// Returns once the index has it, or has the one that took its name.
    pub(crate) async fn create_record<K: Indexed<Fact = Migration>>(
        &self,
        key: &Key,
        manifest: &Value,
    ) -> Result<Migration> {
        let created = self.create::<K>(manifest).await;
        if created.as_ref().err().is_none_or(|problem| problem.reason == Reason::Conflict) {
            let is_it = |record: &Migration| record.meta.name == key.name && record.kind == K::kind(&());
            let indexed =
                self.wait_for(|cluster| cluster.records_in(&key.namespace).any(is_it).then_some(()));
            let _ = tokio::time::timeout(INDEX_PATIENCE, indexed).await;
        }
        Ok(created?.fact())
    }
}

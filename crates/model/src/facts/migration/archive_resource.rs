//! The `Archive` resource, and how it is read into the record that all operations share.

use serde::{Deserialize, Serialize};

use super::{Migration, MigrationSpec, MigrationStatus, first_attempt};
use crate::{
    Subject,
    facts::{
        archive::{ArchiveOptions, Store},
        objects::Meta,
    },
    names,
};

pub const ARCHIVE_KIND: &str = "Archive";

/// Serializes as the Kubernetes resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Archive {
    pub api_version: String,
    pub kind: String,
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: ArchiveSpec,
    pub status: MigrationStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ArchiveSpec {
    /// What to archive, in this namespace, with every node-local claim that is tied to it.
    pub workload: Subject,
    pub store: Store,
    /// Stop the workload while its files are read, so that all are from one moment.
    #[serde(default)]
    pub stop: bool,
    #[serde(flatten)]
    pub options: ArchiveOptions,
    /// End it, and remove what it has written. It has no effect once it has succeeded.
    #[serde(default)]
    pub cancel: bool,
    /// Raise it above `status.attempt` to try a failed one again.
    #[serde(default = "first_attempt")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 1_000_000)))]
    pub attempt: u32,
}

impl ArchiveSpec {
    pub fn new(workload: Subject, store: Store, stop: bool) -> Self {
        Self {
            workload,
            store,
            stop,
            options: ArchiveOptions::default(),
            cancel: false,
            attempt: first_attempt(),
        }
    }

    /// Converts the resource into the record that the engine drives.
    pub fn into_record(self, meta: Meta, status: MigrationStatus) -> Migration {
        let Self { workload, store, stop, options, cancel, attempt } = self;
        let spec = MigrationSpec {
            archive_to: Some(store),
            stop,
            track_writes: options.track_writes,
            archive: options,
            cancel,
            attempt,
            ..MigrationSpec::new(workload, "")
        };
        Migration { api_version: names::API_VERSION.into(), kind: ARCHIVE_KIND.into(), meta, spec, status }
    }
}

impl From<Migration> for Archive {
    fn from(Migration { api_version, kind, meta, spec, status }: Migration) -> Self {
        let MigrationSpec { workload, archive_to, stop, archive: options, cancel, attempt, .. } = spec;
        let spec =
            ArchiveSpec { workload, store: archive_to.unwrap_or_default(), stop, options, cancel, attempt };
        Self { api_version, kind, meta, spec, status }
    }
}

impl Migration {
    /// The resource as the API server has it.
    pub fn manifest(&self) -> serde_json::Value {
        if self.is_archive() {
            serde_json::json!(Archive::from(self.clone()))
        } else {
            serde_json::json!(self)
        }
    }
}

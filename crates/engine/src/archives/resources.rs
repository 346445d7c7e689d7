//! `Archive`, `ArchiveSchedule` and `Store` as the API server knows them.

use drover_model::{
    Migration,
    archive::{
        ArchiveSpec, NamedStore, Schedule, ScheduleSpec, ScheduleStatus, StoreSpec, StoreStatus, import,
    },
    migration::MigrationStatus,
};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    definition::{column, define, rule, unseen_at_first},
    index::facts::{self, indexed},
};

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(group = "drover.internal", version = "v1", kind = "Archive", root = "ArchiveResource", namespaced)]
#[kube(
    status = "MigrationStatus",
    category = "drover",
    doc = "Takes one archive of a workload's node-local volumes. Deleting it leaves the archive in its store."
)]
pub(crate) struct Order {
    #[serde(flatten)]
    spec: ArchiveSpec,
}

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "drover.internal",
    version = "v1",
    kind = "ArchiveSchedule",
    root = "ScheduleResource",
    namespaced
)]
#[kube(status = "ScheduleStatus", category = "drover")]
#[kube(doc = "Creates an Archive of a workload at intervals, and removes the oldest.")]
pub(crate) struct StandingOrder {
    #[serde(flatten)]
    spec: ScheduleSpec,
}

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(group = "drover.internal", version = "v1", kind = "Store", root = "StoreResource")]
#[kube(status = "StoreStatus", category = "drover")]
#[kube(
    doc = "A place for archives, with a restic repository for each namespace. Deleting it leaves them there."
)]
pub(crate) struct Place {
    #[serde(flatten)]
    spec: StoreSpec,
}

indexed!(ArchiveResource => archives: Migration = archive);
indexed!(ScheduleResource => schedules: Schedule = schedule);
indexed!(StoreResource => stores: NamedStore = store);

fn archive(resource: &ArchiveResource) -> Migration {
    let meta = facts::meta(&resource.metadata);
    let status = resource.status.clone().or_else(|| import::status(&meta)).unwrap_or_default();
    resource.spec.spec.clone().into_record(meta, status)
}

fn store(resource: &StoreResource) -> NamedStore {
    NamedStore {
        generation: resource.metadata.generation.unwrap_or(0),
        status: resource.status.clone().unwrap_or_default(),
        ..NamedStore::new(facts::meta(&resource.metadata), resource.spec.spec.clone())
    }
}

fn schedule(resource: &ScheduleResource) -> Schedule {
    Schedule {
        generation: resource.metadata.generation.unwrap_or(0),
        status: resource.status.clone().unwrap_or_default(),
        ..Schedule::new(facts::meta(&resource.metadata), resource.spec.spec.clone())
    }
}

pub(crate) fn archive_definition() -> Value {
    let columns = [
        column("Workload", "string", ".spec.workload.name", None),
        column("Store", "string", ".spec.store.url", None),
        column("Named store", "string", ".spec.store.name", None),
        column("Phase", "string", ".status.phase", None),
        column("Live", "boolean", ".status.archive.receipt.live", None),
    ];
    define(json!(ArchiveResource::crd()), &columns, |spec| {
        spec["x-kubernetes-validations"] = json!([
            rule(
                "self.workload == oldSelf.workload && self.store == oldSelf.store && self.stop == oldSelf.stop",
                "only cancel and attempt can be changed; create another Archive"
            ),
            rule("self.cancel || !oldSelf.cancel", "a cancel cannot be taken back; create another Archive"),
        ]);
    })
}

pub(crate) fn schedule_definition() -> Value {
    let columns = [
        column("Workload", "string", ".spec.workload.name", None),
        column("Store", "string", ".spec.store.url", None),
        column("Named store", "string", ".spec.store.name", None),
        column("Every", "integer", ".spec.everySeconds", None),
        column("Cron", "string", ".spec.cron", None),
        column("Keep", "integer", ".spec.keep", None),
        column("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#, None),
        column("Last success", "date", ".status.lastSuccessTime", None),
    ];
    unseen_at_first(define(json!(ScheduleResource::crd()), &columns, |spec| {
        spec["x-kubernetes-validations"] = json!([
            rule("has(self.workload) != has(self.selector)", "give either a workload or a selector"),
            rule("has(self.everySeconds) != has(self.cron)", "give either everySeconds or cron"),
        ]);
    }))
}

pub(crate) fn store_definition() -> Value {
    let columns = [
        column("URL", "string", ".spec.url", None),
        column("Default", "boolean", ".spec.default", None),
        column("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#, None),
    ];
    unseen_at_first(define(json!(StoreResource::crd()), &columns, |spec| {
        spec["x-kubernetes-validations"] =
            json!([rule("self.url == oldSelf.url", "the URL cannot be changed; add another Store")]);
    }))
}

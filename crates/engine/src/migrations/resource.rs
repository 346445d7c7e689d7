//! The `Migration` resource as the API server knows it.

use drover_model::{
    Migration,
    migration::{MigrationSpec, MigrationStatus},
    names,
};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    definition::{column, define, rule},
    index::facts::{self, indexed},
};

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(group = "drover.internal", version = "v1", kind = "Migration", root = "MigrationResource", namespaced)]
#[kube(
    status = "MigrationStatus",
    category = "drover",
    doc = "Moves a workload and its node-local volumes to another node."
)]
pub(crate) struct Spec {
    #[serde(flatten)]
    spec: MigrationSpec,
}

indexed!(MigrationResource => migrations: Migration = migration);

fn migration(resource: &MigrationResource) -> Migration {
    Migration {
        api_version: names::API_VERSION.into(),
        kind: "Migration".into(),
        meta: facts::meta(&resource.metadata),
        spec: resource.spec.spec.clone(),
        status: resource.status.clone().unwrap_or_default(),
    }
}

pub(crate) fn definition() -> Value {
    let columns = [
        column("Workload", "string", ".spec.workload.name", None),
        column("From", "string", ".status.sourceNode", None),
        column("To", "string", ".spec.targetNode", None),
        column("Phase", "string", ".status.phase", None),
        column("True copy", "string", ".status.trueCopy", None),
        column("Downtime", "number", ".status.downtimeSeconds", None),
    ];
    let rules = json!([
        rule("self.workload == oldSelf.workload", "the workload cannot be changed; create another Migration"),
        rule(
            "self.targetNode == oldSelf.targetNode",
            "the target cannot be changed; create another Migration"
        ),
        rule(
            "has(self.storage) == has(oldSelf.storage) && (!has(self.storage) || self.storage == oldSelf.storage)",
            "the class and the size cannot be changed; create another Migration"
        ),
        rule(
            "has(self.restore) == has(oldSelf.restore) && has(self.restoreCopy) == has(oldSelf.restoreCopy)",
            "a move cannot become a restore, nor a restore a move"
        ),
        rule(
            "!has(self.restore) || !has(self.archiveTo)",
            "a restore takes no archive; create an Archive first"
        ),
        rule(
            "self.attempt != oldSelf.attempt || (has(self.restore) ? has(oldSelf.restore) && self.restore == oldSelf.restore \
             : has(self.archiveTo) == has(oldSelf.archiveTo) && (!has(self.archiveTo) || self.archiveTo == oldSelf.archiveTo))",
            "the store and the archive can be changed only along with the attempt"
        ),
        rule(
            "!has(self.restoreCopy) || !has(self.restore) && !has(self.archiveTo)",
            "a restore from a kept copy uses no store"
        ),
        rule(
            "self.attempt != oldSelf.attempt || !has(self.restoreCopy) || !has(oldSelf.restoreCopy) || self.restoreCopy == oldSelf.restoreCopy",
            "the copy can be changed only along with the attempt"
        ),
        rule("self.cancel || !oldSelf.cancel", "a cancel cannot be taken back; create another Migration"),
    ]);
    define(json!(MigrationResource::crd()), &columns, |spec| spec["x-kubernetes-validations"] = rules)
}

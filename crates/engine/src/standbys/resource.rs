//! `Standby` as the API server knows it.

use drover_model::standby::{Standby, StandbySpec, StandbyStatus};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    definition::{column, define, rule, unseen_at_first},
    index::facts::{self, indexed},
};

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(group = "drover.internal", version = "v1", kind = "Standby", root = "StandbyResource", namespaced)]
#[kube(status = "StandbyStatus", category = "drover", plural = "standbys")]
#[kube(
    doc = "Keeps a copy of a workload's volumes on another node, at one recent moment. It is asynchronous, and no backup."
)]
pub(crate) struct Reserve {
    #[serde(flatten)]
    spec: StandbySpec,
}

indexed!(StandbyResource => standbys: Standby = standby);

fn standby(resource: &StandbyResource) -> Standby {
    Standby {
        generation: resource.metadata.generation.unwrap_or(0),
        status: resource.status.clone().unwrap_or_default(),
        ..Standby::new(facts::meta(&resource.metadata), resource.spec.spec.clone())
    }
}

pub(crate) fn definition() -> Value {
    let columns = [
        column("Workload", "string", ".spec.workload.name", None),
        column("Source", "string", ".status.sourceNode", None),
        column("Node", "string", ".status.node", None),
        column("Phase", "string", ".status.phase", None),
        column("Last round", "date", ".status.lastRound.moment", None),
    ];
    unseen_at_first(define(json!(StandbyResource::crd()), &columns, |spec| {
        spec["x-kubernetes-validations"] = json!([rule(
            "self.workload == oldSelf.workload",
            "the workload cannot be changed; create another Standby"
        )]);
    }))
}

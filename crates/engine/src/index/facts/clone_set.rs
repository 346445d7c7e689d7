//! OpenKruise's CloneSet. It is read field by field, so that one of an unknown shape cannot end the watch.

use std::borrow::Cow;

use drover_model::{
    Cluster,
    cluster::{Controller, Meta, Rollout, Table},
    declared::clone_set::CloneSet,
};
use k8s_openapi::{NamespaceResourceScope, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::Resource;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::controller::{claim_template, controller, rollout};
use crate::index::Indexed;

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct CloneSetResource {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

impl Resource for CloneSetResource {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        "CloneSet".into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        "apps.kruise.io".into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        "v1alpha1".into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        "clonesets".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl Indexed for CloneSetResource {
    type Fact = CloneSet;

    fn fact(&self) -> CloneSet {
        let Self { metadata, spec, status } = self;
        let counts = ["replicas", "updatedReplicas", "readyReplicas"].map(|name| read(&status[name]));
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let failure = conditions
            .find(|c| c["status"] == "True" && (c["type"] == "FailedScale" || c["type"] == "FailedUpdate"));
        CloneSet {
            controller: Controller {
                claim_templates: read::<Vec<_>>(&spec["volumeClaimTemplates"])
                    .iter()
                    .map(claim_template)
                    .collect(),
                rollout: Rollout {
                    failure: failure.and_then(|condition| read(&condition["message"])),
                    ..rollout(metadata, read(&status["observedGeneration"]), counts)
                },
                ..controller(metadata, read(&spec["replicas"]), &read(&spec["template"]))
            },
            discards_claims: read(&spec["scaleStrategy"]["disablePVCReuse"]),
            doomed_pods: read(&spec["scaleStrategy"]["podsToDelete"]),
        }
    }

    fn table(cluster: &mut Cluster) -> &mut Table<CloneSet> {
        &mut cluster.declared.clone_sets
    }

    fn meta_of(fact: &CloneSet) -> &Meta {
        &fact.controller.meta
    }
}

fn read<T: DeserializeOwned + Default>(field: &Value) -> T {
    T::deserialize(field).unwrap_or_default()
}

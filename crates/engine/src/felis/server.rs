//! The `MinecraftServer` resource.

use drover_model::{cluster::Managed, felis};
use kube::CustomResource;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::index::facts::{self, indexed};

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize)]
#[kube(group = "felis.lolicon.best", version = "v1alpha1", kind = "MinecraftServer", root = "ServerResource")]
#[kube(namespaced, status = "Value", schema = "disabled")]
pub(crate) struct Spec(Map<String, Value>);

indexed!(ServerResource => managed: Managed = server);

fn server(resource: &ServerResource) -> Managed {
    let (spec, status) =
        (Value::Object(resource.spec.0.clone()), resource.status.clone().unwrap_or_default());
    felis::managed(facts::meta(&resource.metadata), resource.metadata.generation, spec, status)
}

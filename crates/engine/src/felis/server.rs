//! The `MinecraftServer` resource. Its spec keeps growing, so it is read field by field and only ever patched.

use drover_model::felis::Server;
use kube::CustomResource;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::index::facts::{self, indexed};

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize)]
#[kube(group = "felis.lolicon.best", version = "v1alpha1", kind = "MinecraftServer", root = "ServerResource")]
#[kube(namespaced, status = "Value", schema = "disabled")]
pub(crate) struct Spec(Map<String, Value>);

indexed!(ServerResource => felis_servers: Server = server);

fn server(resource: &ServerResource) -> Server {
    let (spec, status) =
        (Value::Object(resource.spec.0.clone()), resource.status.clone().unwrap_or_default());
    let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(String::from);
    Server {
        meta: facts::meta(&resource.metadata),
        desired_state: text(&spec["desiredState"]).unwrap_or_default(),
        node: text(&spec["nodeName"]),
        claim: text(&spec["storage"]["claimName"]),
        is_exempt: spec["reaperExempt"] == true,
        has_rcon: spec["rcon"]["enabled"] == true,
        has_notice: status["stopNoticeAt"].is_string(),
        phase: text(&status["phase"]).unwrap_or_default(),
        ready: status["ready"] == true,
        last_node: text(&status["nodeName"]),
        is_behind: status["observedGeneration"]
            .as_i64()
            .is_some_and(|seen| Some(seen) < resource.metadata.generation),
    }
}

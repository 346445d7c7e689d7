//! The `Microservice` resource.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::placement::Placement;
use crate::{
    Problem,
    facts::objects::{Condition, Meta},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Microservice {
    pub meta: Meta,
    pub generation: i64,
    pub kind: Option<ChildKind>,
    pub placement: Placement,
    /// Worked out once for each version of the resource, and in place of its spec.
    pub wanted: Result<Wanted, Problem>,
    pub status: MicroserviceStatus,
}

/// Exactly one of `deployment`, `statefulSet` and `cloneSet` is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct MicroserviceSpec {
    /// The spec of a Deployment. It needs no selector, and its replicas default to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployment: Option<Map<String, Value>>,
    /// The spec of a StatefulSet. It needs no selector, and its replicas default to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stateful_set: Option<Map<String, Value>>,
    /// The spec of an OpenKruise CloneSet. It needs no selector, and its replicas default to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clone_set: Option<Map<String, Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum ChildKind {
    Deployment,
    StatefulSet,
    CloneSet,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum State {
    Progressing,
    Available,
    Failure,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct MicroserviceStatus {
    /// Available once the child has observed the wanted revision, and all its replicas are updated and ready.
    pub condition: State,
    /// A code for programs.
    pub reason: String,
    pub message: String,
    pub observed_generation: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<ChildKind>,
    /// The hash of the wanted child.
    pub revision: String,
    /// The child's generation when it was last applied. A later one was changed by someone else.
    pub child_generation: i64,
    /// How many are wanted.
    pub replicas: u32,
    pub updated_replicas: u32,
    pub ready_replicas: u32,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub kind: ChildKind,
    /// The manifest is kept as JSON text, which takes a fraction of the memory.
    pub manifest: Arc<str>,
    /// A hash of all of the manifest but its owner. It is on the child and not on its pods, so it restarts none.
    pub revision: String,
    pub replicas: u32,
    pub images: Vec<String>,
    pub priority_class: Option<String>,
}

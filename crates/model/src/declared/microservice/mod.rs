//! The `Microservice` resource: one Deployment, StatefulSet or CloneSet, with a placement.

mod child;
mod decide;

pub use child::Wanted;
pub use decide::{Action, Child, Removal, decide, says_immutable};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Report, placement::Placement, tree::Object};
use crate::{
    Cluster, Headline, Problem,
    cluster::{Controller, Meta},
    migration::Condition,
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
    pub deployment: Option<Object>,
    /// The spec of a StatefulSet. It needs no selector, and its replicas default to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stateful_set: Option<Object>,
    /// The spec of an OpenKruise CloneSet. It needs no selector, and its replicas default to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clone_set: Option<Object>,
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

impl Microservice {
    pub fn new(meta: Meta, generation: i64, spec: &MicroserviceSpec, status: MicroserviceStatus) -> Self {
        Self {
            generation,
            kind: spec.child().ok().map(|(kind, _)| kind),
            placement: spec.placement_with(&meta),
            wanted: Wanted::new(&meta, spec),
            status,
            meta,
        }
    }
}

impl ChildKind {
    pub fn api_version(self) -> &'static str {
        if self == Self::CloneSet { super::clone_set::API_VERSION } else { "apps/v1" }
    }

    fn find<'a>(self, cluster: &'a Cluster, Meta { namespace, name, .. }: &Meta) -> Option<&'a Controller> {
        match self {
            Self::Deployment => cluster.deployments.get(namespace, name),
            Self::StatefulSet => cluster.stateful_sets.get(namespace, name),
            Self::CloneSet => cluster.declared.clone_sets.get(namespace, name).map(|set| &set.controller),
        }
    }
}

impl MicroserviceStatus {
    fn set(&mut self, condition: State, reason: &str, message: impl Into<String>) {
        (self.condition, self.reason, self.message) = (condition, reason.into(), message.into());
    }
}

impl Report for MicroserviceStatus {
    fn fail(&mut self, problem: &Problem) {
        self.set(State::Failure, &format!("{:?}", problem.reason), problem.to_string());
    }

    fn refresh_conditions(&mut self, now: Timestamp) {
        let is = |state| (self.condition != State::Unknown).then_some(self.condition == state);
        let states = [
            ("Available", is(State::Available)),
            ("Progressing", is(State::Progressing)),
            ("Failure", is(State::Failure)),
        ];
        self.conditions = super::conditions(&self.conditions, &states, &self.headline(), now);
    }

    fn headline(&self) -> Headline<'_> {
        let is_warning =
            matches!(self.condition, State::Failure | State::Unknown) || self.reason == "Unschedulable";
        Headline { reason: &self.reason, message: &self.message, is_warning }
    }
}

#[cfg(test)]
mod tests;

//! The `Microservice` resource: one Deployment, StatefulSet or CloneSet, with a placement.

mod child;
mod decide;

pub use decide::{Action, Child, Removal, decide, says_immutable};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Report;
pub use crate::facts::declared::microservice::*;
use crate::{
    Cluster, Headline, Problem,
    cluster::{Controller, Meta},
};

/// Why a rollout will not end by waiting, gravest first. Each is also a `status.reason` of the condition `Progressing`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Stuck {
    NodeOffline,
    Crashing,
    ImagePull,
    Unschedulable,
    /// The API server refuses to create its pods, as for a quota.
    PodsRefused,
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

    pub(crate) fn find<'a>(
        self,
        cluster: &'a Cluster,
        Meta { namespace, name, .. }: &Meta,
    ) -> Option<&'a Controller> {
        match self {
            Self::Deployment => cluster.deployments.get(namespace, name),
            Self::StatefulSet => cluster.stateful_sets.get(namespace, name),
            Self::CloneSet => cluster.declared.clone_sets.get(namespace, name).map(|set| &set.controller),
        }
    }
}

impl MicroserviceStatus {
    pub fn stuck(&self) -> Option<Stuck> {
        let is_progressing = self.condition == State::Progressing;
        is_progressing.then(|| serde_json::from_value(self.reason.as_str().into()).ok())?
    }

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
        let is_warning = matches!(self.condition, State::Failure | State::Unknown) || self.stuck().is_some();
        Headline { reason: &self.reason, message: &self.message, is_warning }
    }
}

#[cfg(test)]
mod tests;

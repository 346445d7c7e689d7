//! Choosing kept copies by node, workload or age.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::KeptCopy;
use crate::{Cluster, Kind, Problem, Reason, Subject, group, units};

/// A copy is chosen if it meets every condition that is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selection {
    pub namespace: Option<String>,
    pub node: Option<String>,
    /// It is looked for in `namespace`. A StatefulSet stands for all of its pods.
    pub workload: Option<Subject>,
    /// A copy of unknown age is never old enough.
    pub older_than_seconds: Option<u64>,
    pub volumes: Vec<String>,
}

impl Selection {
    pub fn check(&self) -> Result<(), Problem> {
        let invalid = |message: &str, remedy: &str| Err(Problem::new(Reason::Invalid, message, remedy));
        if *self == (Self { namespace: self.namespace.clone(), ..Self::default() }) {
            return invalid("No copies were chosen.", "Name volumes, a node, a workload or an age.");
        }
        if self.workload.is_some() && self.namespace.is_none() {
            return invalid("The workload has no namespace.", "Name that too.");
        }
        Ok(())
    }

    /// The chosen copies, the newest first. Discarded in that order, none counts on a copy that is about to go.
    pub fn choose(&self, cluster: &Cluster, now: Timestamp) -> Vec<KeptCopy> {
        let mut groups = self.namespace.as_ref().map_or(Vec::new(), |name| group::groups(cluster, name));
        groups.retain(|group| self.workload.as_ref().is_some_and(|workload| group.is_named_by(workload)));
        // The workload may be gone, and then the claim's name and the move's record still tell.
        let is_of = |copy: &KeptCopy, workload: &Subject| {
            let record = cluster.migrations.get(&copy.claim.namespace, &copy.migration);
            groups.iter().any(|group| group.has_claim(&copy.claim.name))
                || workload.kind == Kind::PersistentVolumeClaim && workload.name == copy.claim.name
                || record.is_some_and(|record| record.spec.workload == *workload)
        };
        let is_older = |copy: &KeptCopy, seconds: u64| {
            copy.kept_at.is_some_and(|at| units::seconds_between(at, now) >= seconds as f64)
        };
        let mut copies = super::list_at(cluster, now);
        copies.retain(|copy| {
            self.namespace.as_ref().is_none_or(|name| *name == copy.claim.namespace)
                && self.node.as_ref().is_none_or(|name| *name == copy.node)
                && self.workload.as_ref().is_none_or(|workload| is_of(copy, workload))
                && self.older_than_seconds.is_none_or(|seconds| is_older(copy, seconds))
                && (self.volumes.is_empty() || self.volumes.contains(&copy.volume))
        });
        copies.sort_by_key(|copy| std::cmp::Reverse(copy.kept_at));
        copies
    }
}

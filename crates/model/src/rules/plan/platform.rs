use jiff::Timestamp;

use super::Question;
use crate::{Cluster, Problem, cluster::Node, group::Group};

/// What a platform demands of an operation on one of its workloads. Each method is asked about every group, and has
/// nothing to say about one that is not the platform's.
pub(crate) trait PlatformRules: Sync {
    fn blockers(
        &self,
        cluster: &Cluster,
        group: &Group,
        source: &str,
        question: &Question,
        now: Timestamp,
    ) -> Vec<Problem>;

    /// Whether something that blocks an ordinary workload does not apply to this one.
    fn waives(&self, group: &Group, problem: &Problem) -> bool;

    fn warning(&self, group: &Group, question: &Question) -> Option<Problem>;

    fn target_problem(&self, group: &Group, node: &Node) -> Option<Problem>;
}

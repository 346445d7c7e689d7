//! What stands in the way of just evicting a pod, which has nothing to copy.

use super::{fit, target, workload};
use crate::{
    Cluster, Problem, Reason,
    cluster::{Node, Pod, Taint},
    declared::clone_set,
    group::Group,
    migration::Side,
};

/// A disruption budget comes last, since it alone passes by itself.
pub(crate) fn obstacle(cluster: &Cluster, pod: &Pod, source: &Node) -> Option<Problem> {
    let (name, namespace) = (&pod.meta.name, &pod.meta.namespace);
    if !source.ready {
        let problem = target::unreachable(Side::Source, &source.meta.name, "is offline");
        return Some(Problem { remedy: "Start it again, so that its pods can stop.".into(), ..problem });
    }
    if pod.meta.is_deleting() {
        return None;
    }
    let cordon = Taint {
        key: "node.kubernetes.io/unschedulable".into(),
        value: String::new(),
        effect: "NoSchedule".into(),
    };
    if pod.shape.tolerates(&cordon) {
        let message = format!("The pod {name} tolerates a cordon, so its successor could come back.");
        return Some(Problem::new(Reason::Pinned, message, "Remove that toleration, or evict it yourself."));
    }
    let mut claims = pod.shape.claims.iter().filter_map(|claim| cluster.claims.get(namespace, claim));
    let group = Group { namespace, claims: vec![], pods: vec![pod], slots: vec![], managed: None };
    (claims.find_map(|claim| clone_set::claim_problem(cluster, claim)))
        .or_else(|| homelessness(cluster, &group, source))
        .or_else(|| workload::budget_problem(cluster, &group))
}

fn homelessness(cluster: &Cluster, group: &Group, source: &Node) -> Option<Problem> {
    let occupants = fit::Occupants::new(cluster, group);
    let mut first = None;
    for node in cluster.nodes.all().filter(|node| node.meta.name != source.meta.name) {
        let found =
            target::blockers(cluster, group, &occupants, &[], &source.meta.name, node, &Default::default());
        let pinned = || Problem::new(Reason::Pinned, "It is pinned to its node.", "Change that first.");
        let pinned = group.shapes().any(|shape| !shape.allows(node)).then(pinned);
        first = first.or(Some(found.into_iter().next().or(pinned)?));
    }
    Some(match first {
        Some(problem) => {
            Problem { message: format!("No other node can take it. {}", problem.message), ..problem }
        }
        None => Problem::new(Reason::NotFound, "There is no other node.", "Add one first."),
    })
}

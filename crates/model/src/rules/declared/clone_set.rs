//! OpenKruise's CloneSet, as far as a move depends on it.
//!
//! It names its pods and their claims by a random id. For a missing pod it takes the id of any claim of its own
//! that no pod has, and if there is none, a new id with new, empty claims.

pub use crate::facts::declared::clone_set::CloneSet;
use crate::{
    Cluster, Problem, Reason,
    cluster::{Claim, Pod},
};

pub const API_VERSION: &str = "apps.kruise.io/v1alpha1";
const INSTANCE_LABEL: &str = "apps.kruise.io/cloneset-instance-id";
const DOOMED_LABEL: &str = "apps.kruise.io/specified-delete";

/// Why a claim that a CloneSet made would not pass to the successor of its pod, if that is stopped now.
pub(crate) fn claim_problem(cluster: &Cluster, claim: &Claim) -> Option<Problem> {
    claim.meta.label(INSTANCE_LABEL).filter(|_| claim.owner.is_some())?;
    let problem = |cause: String, remedy: &str| {
        Some(Problem::new(Reason::NotRecreated, format!("The claim {} {cause}.", claim.meta.name), remedy))
    };
    let Some(set) = maker_of(cluster, claim) else {
        let remedy = "Give Drover's user the right to list and watch clonesets.";
        return problem(
            "belongs to a CloneSet that Drover cannot see, and may not outlive its pod".into(),
            remedy,
        );
    };
    let (name, wanted) = (&set.controller.meta.name, set.controller.replicas as usize);
    if set.discards_claims {
        let cause = format!("would be deleted with its pod, since the CloneSet {name} has disablePVCReuse");
        return problem(cause, "Set scaleStrategy.disablePVCReuse to false for the move.");
    }
    let pods: Vec<_> = live_pods(cluster, set).collect();
    let own = pods.iter().find(|pod| uses(pod, claim))?;
    if set.doomed_pods.contains(&own.meta.name) || own.meta.label(DOOMED_LABEL).is_some() {
        let cause =
            format!("is about to be deleted with its pod, which the CloneSet {name} was told to remove");
        return problem(cause, "Take that back first.");
    }
    if pods.len() > wanted {
        let cause = format!("would be left without a pod, since the CloneSet {name} has more than it wants");
        return problem(cause, "Wait until it has scaled in.");
    }
    let is_spare = |other: &&Claim| {
        let id = other.meta.label(INSTANCE_LABEL);
        other.owner == claim.owner
            && !other.meta.is_deleting()
            && !pods.iter().any(|pod| pod.meta.label(INSTANCE_LABEL) == id)
    };
    let spare = cluster.claims.within(&claim.meta.namespace).find(is_spare)?;
    let cause = format!(
        "may not pass to the next pod, since the CloneSet {name} could give that the unused claim {}",
        spare.meta.name
    );
    problem(cause, "Delete that claim, or scale out until a pod has it.")
}

/// The CloneSet that has yet to make the claim's pod again. If the claim went now, that pod would get an empty one.
pub(crate) fn awaited_by<'a>(cluster: &'a Cluster, claim: &Claim) -> Option<&'a str> {
    let set = maker_of(cluster, claim).filter(|set| !set.controller.meta.is_deleting())?;
    let pods: Vec<_> = live_pods(cluster, set).collect();
    let is_short = pods.len() < set.controller.replicas as usize;
    (is_short && !pods.iter().any(|pod| uses(pod, claim))).then_some(&set.controller.meta.name)
}

fn maker_of<'a>(cluster: &'a Cluster, claim: &Claim) -> Option<&'a CloneSet> {
    let mut sets = cluster.declared.clone_sets.within(&claim.meta.namespace);
    sets.find(|set| claim.owner.as_ref() == Some(&set.controller.meta.uid))
}

fn live_pods<'a>(cluster: &'a Cluster, set: &'a CloneSet) -> impl Iterator<Item = &'a Pod> {
    let meta = &set.controller.meta;
    let is_its = |pod: &&Pod| {
        pod.owner.as_ref().is_some_and(|owner| owner.kind == "CloneSet" && owner.name == meta.name)
    };
    cluster.pods.within(&meta.namespace).filter(is_its).filter(|pod| pod.is_live())
}

fn uses(pod: &Pod, claim: &Claim) -> bool {
    pod.shape.claims.contains(&claim.meta.name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Key, cluster::Owner, fixtures::*};

    /// The fixture's pod and claim, as the CloneSet `db` would have made them.
    fn cloned() -> Cluster {
        let mut cluster = cluster();
        let controller = cluster.stateful_sets.0.pop_first().unwrap().1;
        cluster
            .declared
            .clone_sets
            .0
            .insert(controller.meta.key(), CloneSet { controller, ..CloneSet::default() });
        let instance = labels(&[(INSTANCE_LABEL, "0")]);
        (cluster.db_claim().owner, cluster.db_claim().meta.labels) = (Some("db".into()), instance.clone());
        cluster.db_pod().owner =
            Some(Owner { api_version: API_VERSION.into(), kind: "CloneSet".into(), name: "db".into() });
        cluster.db_pod().meta.labels = instance;
        cluster
    }

    fn set(cluster: &mut Cluster) -> &mut CloneSet {
        cluster.declared.clone_sets.0.values_mut().next().unwrap()
    }

    fn add_spare(cluster: &mut Cluster) {
        let mut spare = cluster.db_claim().clone();
        (spare.meta.name, spare.meta.labels) = ("data-db-1".into(), labels(&[(INSTANCE_LABEL, "1")]));
        cluster.claims.0.insert(Key::new("shop", "data-db-1"), spare);
    }

    #[test]
    fn a_claim_that_would_not_survive_is_refused_with_the_cause() {
        type Case = (fn(&mut Cluster), Option<&'static str>);
        let cases: [Case; 6] = [
            (|_| {}, None),
            (|c| set(c).discards_claims = true, Some("disablePVCReuse")),
            (|c| set(c).doomed_pods = vec!["db-0".into()], Some("was told to remove")),
            (|c| set(c).controller.replicas = 0, Some("more than it wants")),
            (|c| c.declared.clone_sets.0.clear(), Some("cannot see")),
            (add_spare, Some("the unused claim data-db-1")),
        ];
        for (change, cause) in cases {
            let mut cluster = cloned();
            change(&mut cluster);
            let found = claim_problem(&cluster, cluster.claims.get("shop", CLAIM).unwrap());
            assert_eq!(found.is_some(), cause.is_some(), "{found:?}");
            assert!(found.zip(cause).is_none_or(|(found, cause)| found.message.contains(cause)), "{cause:?}");
        }
    }

    #[test]
    fn the_claim_stays_until_a_new_pod_has_its_id() {
        let mut cluster = cloned();
        let claim = cluster.db_claim().clone();
        assert_eq!(awaited_by(&cluster, &claim), None);
        cluster.pods.0.clear();
        assert_eq!(awaited_by(&cluster, &claim), Some("db"));
        set(&mut cluster).controller.replicas = 0;
        assert_eq!(awaited_by(&cluster, &claim), None);
    }
}

//! What about the workload, its claims or its present node rules out any move.

use super::{PlannedVolume, Question, fit, manifests, target};
use crate::{
    Cluster, Problem, Reason,
    cluster::{Budget, Claim, ClaimPhase, Pod, Volume},
    declared::clone_set,
    group::Group,
    kept,
    migration::Side,
    names,
};

/// How a warning about the way back begins. Records store it, and a view knows it by this.
pub(crate) const IF_IT_FAILS: &str = "If the move fails, the workload may not start again";

pub(super) fn blockers(
    cluster: &Cluster,
    group: &Group,
    source: &str,
    volumes: &[PlannedVolume],
    question: &Question,
) -> Vec<Problem> {
    let mut found = Vec::new();
    if group.namespace == names::NAMESPACE {
        found.push(Problem::new(
            Reason::Invalid,
            "These are Drover's own claims.",
            "Name the workload itself.",
        ));
    }
    match cluster.nodes.named(source).filter(|node| node.ready) {
        Some(node) => found.extend(target::architecture_problem(node, question)),
        None => found.push(target::unreachable(Side::Source, source, "is offline")),
    }
    let stays_shared = |claim: &Claim| {
        cluster.volume_of(claim).is_some_and(Volume::is_networked)
            && volumes.iter().all(|it| it.claim != claim.meta.name)
    };
    let claims = group.claims.iter().filter(|claim| !stays_shared(claim));
    found.extend(claims.filter_map(|claim| claim_problem(cluster, claim, source, question)));
    found.extend(group.pods.iter().filter_map(|pod| pod_problem(cluster, pod)));
    found.extend(budget_problem(cluster, group));
    found
}

pub(super) fn warnings(cluster: &Cluster, group: &Group, source: &str) -> Vec<Problem> {
    let mut found = Vec::new();
    let bound = group.claims.iter().filter_map(|claim| Some((claim, cluster.volume_of(claim)?)));
    found.extend(
        bound
            .filter(|(_, volume)| volume.path.is_some())
            .filter_map(|(claim, volume)| manifests::warning(claim, volume, None)),
    );
    for pod in group.running().filter(|pod| !pod.ready) {
        let message = format!("The pod {} is not Ready now.", pod.meta.name);
        found.push(Problem::new(
            Reason::WorkloadNotReady,
            message,
            "The move succeeds only if it is Ready on the target.",
        ));
    }
    // A failed move binds its pods past a cordon or a NoSchedule taint, but the kubelet checks the rest.
    if let Some(node) = cluster.nodes.named(source).filter(|node| node.ready && group.running().count() > 0) {
        let occupants = fit::Occupants::new(cluster, group);
        let evicting = node.taints.iter().filter(|taint| taint.effect == "NoExecute");
        let obstacles =
            fit::taint_problems(group, node, evicting).into_iter().chain(occupants.problems(group, node));
        found.extend(obstacles.map(|problem| Problem {
            message: format!("{IF_IT_FAILS} on {source}. {}", problem.message),
            ..problem
        }));
    }
    found
}

fn claim_problem(cluster: &Cluster, claim: &Claim, source: &str, question: &Question) -> Option<Problem> {
    let name = &claim.meta.name;
    let volume = cluster.volume_of(claim)?;
    let node = cluster.place_of(volume)?;
    let problem = |reason, cause: &str, remedy: &str| {
        Some(Problem::new(reason, format!("The claim {name} {cause}."), remedy))
    };

    let path = volume.location()?;
    if volume.is_block && !question.operation.has_target() {
        return problem(
            Reason::BlockVolume,
            "is a raw block volume, and an archive holds only files",
            "Back it up by other means.",
        );
    }
    if claim.phase != ClaimPhase::Bound || volume.claim_uid() != Some(&claim.meta.uid) {
        return problem(
            Reason::Unbound,
            "is not bound to its volume",
            &format!("See why with `kubectl describe pvc -n {} {name}`.", claim.meta.namespace),
        );
    }
    if node != source && Some(node) != question.target && !volume.is_networked() {
        let cause = format!("is on {node}, while others of the same workload are on {source}");
        return problem(Reason::Affinity, &cause, "Move the workload to one of those two nodes first.");
    }
    if claim.meta.is_deleting() || volume.meta.is_deleting() {
        return problem(
            Reason::ClaimHeld,
            "or its volume is being deleted",
            "Copy its data out before its pod stops.",
        );
    }
    if claim.owned_by_pod {
        return problem(
            Reason::NotRecreated,
            "belongs to its pod, and is deleted with it",
            "Give the workload a claim of its own.",
        );
    }
    if let Some(problem) = clone_set::claim_problem(cluster, claim) {
        return Some(problem);
    }
    if let Some(finalizer) = claim.meta.finalizers.iter().find(|f| *f != "kubernetes.io/pvc-protection") {
        let cause = format!("has the finalizer {finalizer}, which would keep it from being replaced");
        return problem(Reason::ClaimHeld, &cause, "Have the program that set it let go first.");
    }
    let is_stray = |other: &&Volume| {
        other.meta.name != volume.meta.name
            && other.points_at(&claim.meta.namespace, name)
            && other.claim_uid().is_none()
    };
    if let Some(stray) = cluster.volumes.all().find(is_stray) {
        let cause =
            format!("could be captured by the volume {}, which is reserved for its name", stray.meta.name);
        return problem(
            Reason::ClaimHeld,
            &cause,
            "Check which of the two has the data you want, then change the claimRef of the other.",
        );
    }
    let mut asked =
        cluster.template_of(&claim.meta.namespace, name).into_iter().flat_map(|(_, it)| &it.access_modes);
    if let Some(mode) = asked.find(|mode| !volume.access_modes.contains(mode)) {
        let cause = format!("would be recreated by its StatefulSet as {mode}, and then get an empty volume");
        let remedy = format!("Add {mode} to the accessModes of the volume {}.", volume.meta.name);
        return problem(Reason::ClaimHeld, &cause, &remedy);
    }
    if let Some(user) = kept::other_user_of_folder(cluster, volume, node, path) {
        let cause = format!("shares its files with {user}");
        return problem(
            Reason::SharedFolder,
            &cause,
            "Remove that first, since Drover cannot stop its writes.",
        );
    }
    None
}

fn pod_problem(cluster: &Cluster, pod: &Pod) -> Option<Problem> {
    let name = &pod.meta.name;
    let problem = |reason, cause: &str, remedy: &str| {
        Some(Problem::new(reason, format!("The pod {name} {cause}."), remedy))
    };
    if pod.node.is_none() && pod.shape.pinned_to.is_none() || pod.runs_its_course() {
        return None;
    }
    if let Some(finalizer) =
        pod.meta.finalizers.iter().find(|f| *f != names::FINALIZER && !f.starts_with("batch."))
    {
        let cause = format!("has the finalizer {finalizer}, and would hold the claim after it has stopped");
        return problem(
            Reason::ClaimHeld,
            &cause,
            "Stop the workload through its own controller, then move it.",
        );
    }
    if pod.meta.is_deleting() {
        return None;
    }
    if pod.finished {
        let remedy = format!("Delete it with `kubectl delete pod -n {} {name}`.", pod.meta.namespace);
        return problem(
            Reason::ClaimHeld,
            "has ended without its kubelet's word that nothing in it runs",
            &remedy,
        );
    }
    let Some(owner) = &pod.owner else {
        let remedy = "Put it under a StatefulSet or a Deployment, or delete it and move pvc/NAME.";
        return problem(Reason::NotRecreated, "has no controller, so nothing would recreate it", remedy);
    };
    if matches!(owner.kind.as_str(), "DaemonSet" | "Node") {
        return problem(Reason::Pinned, "belongs to its node", "Stop it for good, then move pvc/NAME.");
    }
    let controller = cluster.controller_of(&pod.meta.namespace, owner)?;
    let earlier = controller.first_ordinal.filter(|_| controller.ordered)?..controller.ordinal_of(name)?;
    let is_ready = |name: &String| {
        cluster.pods.get(&pod.meta.namespace, name).is_some_and(|pod| pod.ready && pod.is_live())
    };
    let unready =
        earlier.map(|ordinal| format!("{}-{ordinal}", controller.meta.name)).find(|name| !is_ready(name))?;
    let cause = format!("would not be recreated while {unready}, which comes before it, is not Ready");
    problem(Reason::NotRecreated, &cause, "Get that pod Ready first.")
}

/// The budgets that are in the way now, each with how many of its pods the move stops.
fn exceeded_budgets<'a>(cluster: &'a Cluster, group: &'a Group) -> impl Iterator<Item = (&'a Budget, u32)> {
    cluster.budgets.within(group.namespace).filter_map(|budget| {
        let selector = budget.selector.as_ref()?;
        let needed =
            group.running().filter(|pod| pod.ready && selector.matches(&pod.meta.labels)).count() as u32;
        (needed > budget.disruptions_allowed).then_some((budget, needed))
    })
}

fn hopeless_budget<'a>(cluster: &'a Cluster, group: &'a Group) -> Option<(&'a Budget, u32)> {
    exceeded_budgets(cluster, group)
        .find(|(budget, needed)| budget.most_allowed.is_some_and(|most| most < *needed))
}

/// Whether every budget that is in the way will allow the move once its pods are Ready.
pub(crate) fn can_outwait_budgets(cluster: &Cluster, group: &Group) -> bool {
    hopeless_budget(cluster, group).is_none()
}

pub fn budget_problem(cluster: &Cluster, group: &Group) -> Option<Problem> {
    if let Some((budget, needed)) = hopeless_budget(cluster, group) {
        let pods = if needed == 1 { "this pod".into() } else { format!("these {needed} pods") };
        let message = format!(
            "The disruption budget {} can never allow {pods} to be evicted, so waiting cannot help.",
            budget.meta.name
        );
        return Some(Problem::new(
            Reason::DisruptionBudget,
            message,
            "Relax the budget, or accept DisruptionBudget.",
        ));
    }
    let (budget, needed) = exceeded_budgets(cluster, group).next()?;
    let (name, allowed) = (&budget.meta.name, budget.disruptions_allowed);
    let message = format!(
        "The disruption budget {name} allows {allowed} pods to stop now, and the move stops {needed}."
    );
    let remedy = "Wait until its other pods are Ready, relax the budget, or accept DisruptionBudget.";
    Some(Problem::new(Reason::DisruptionBudget, message, remedy))
}

//! What Felis demands of a server before it may be migrated.

use jiff::Timestamp;

use super::{
    Felis,
    server::{NOTICE_SECONDS, RUNNING, SERVER_LABEL, STOPPED, Server, is_game},
};
use super::{lock, nodes, record};
use crate::{
    Cluster, OperationKind, Problem, Reason,
    cluster::{Node, Operator, Pod},
    group::Group,
    plan::{PlatformRules, Question},
};

const SYSTEM_LABEL: &str = "felis.lolicon.best/system-role";
/// These annotations ask the operator for something that it has yet to do.
const REQUESTS: [(&str, &str); 2] =
    [("felis.lolicon.best/restart", "a restart"), ("felis.lolicon.best/live-backup", "a live backup")];

impl PlatformRules for Felis {
    fn blockers(
        &self,
        cluster: &Cluster,
        group: &Group,
        source: &str,
        question: &Question,
        now: Timestamp,
    ) -> Vec<Problem> {
        blockers(cluster, group, source, question, now)
    }

    /// Felis replaces no claim and evicts no pod.
    fn waives(&self, group: &Group, problem: &Problem) -> bool {
        group.managed.is_some()
            && matches!(problem.reason, Reason::DisruptionBudget | Reason::ClaimHeld | Reason::NotRecreated)
    }

    fn warning(&self, group: &Group, question: &Question) -> Option<Problem> {
        notice_warning(group, question.operation)
    }

    fn target_problem(&self, group: &Group, node: &Node) -> Option<Problem> {
        group.managed.and_then(|_| nodes::target_problem(node))
    }
}

fn blockers(
    cluster: &Cluster,
    group: &Group,
    source: &str,
    question: &Question,
    now: Timestamp,
) -> Vec<Problem> {
    let Some(server) = group.managed.map(Server::of) else {
        return Vec::from_iter(unseen_owner(cluster, group));
    };
    let name = &server.meta.name;
    let exempt = server.is_exempt.then(|| {
        let message = format!("{name} is exempt from the reaper, and Felis does not migrate such a server.");
        Problem::new(Reason::ExemptServer, message, "Clear spec.reaperExempt first.")
    });
    let system = server.meta.label(SYSTEM_LABEL).filter(|role| !role.is_empty()).map(|role| {
        let message = format!("{name} is a system server ({role}), which Felis keeps where it is.");
        Problem::new(Reason::SystemServer, message, "Move only users' servers.")
    });
    let requested =
        REQUESTS.iter().find(|(key, _)| server.meta.annotation(key).is_some()).map(|(_, what)| {
            Problem::new(
                Reason::Maintenance,
                format!("{name} is waiting for {what}."),
                "Wait until Felis has finished that.",
            )
        });
    // A recovery takes over the lock of a move that the node's death has ended.
    let is_overtaken = |uid: &&str| {
        cluster
            .records_in(group.namespace)
            .any(|it| it.meta.uid == *uid && crate::lock::yields(it, question.operation))
    };
    let asked_by = lock::taker(server).map(|(uid, _)| uid).filter(is_overtaken).or(question.asked_by);
    let several = (group.claims.len() > 1).then(|| {
        let message =
            format!("The world of {name} is tied to another node-local claim, which Felis knows nothing of.");
        Problem::new(Reason::SharedFolder, message, "Remove the pod that mounts both.")
    });
    let found = [
        record::unsettled(server),
        system,
        exempt,
        lock::annotation_holder(server, asked_by, now),
        requested,
        unrest(cluster, server),
        several,
        source_problem(cluster, group, server, source),
    ];
    found.into_iter().flatten().collect()
}

/// Whether anyone is online is the operator's to find out, at the stop.
fn notice_warning(group: &Group, operation: OperationKind) -> Option<Problem> {
    let is_stopped = operation.stops_workload() && !operation.presumes_source_dead();
    let server = group
        .managed
        .map(Server::of)
        .filter(|it| is_stopped && it.has_rcon && it.desired_state == RUNNING)?;
    let message = format!(
        "If players are on {}, Felis gives them {NOTICE_SECONDS} s notice of the stop.",
        server.meta.name
    );
    Some(Problem::new(Reason::Maintenance, message, "Allow for that wait; they play on, so it is no outage."))
}

/// Moving a server's StatefulSet behind the operator's back would leave it pinned to the wrong node.
fn unseen_owner(cluster: &Cluster, group: &Group) -> Option<Problem> {
    let has_game =
        group.shapes().find(|shape| is_game(&shape.labels)).and_then(|shape| shape.labels.get(SERVER_LABEL));
    let has_label = || {
        group
            .claims
            .iter()
            .find_map(|claim| claim.meta.labels.get(SERVER_LABEL))
            .filter(|_| cluster.hides_managed())
    };
    let server = has_game.or_else(has_label)?;
    let message = format!(
        "It belongs to the Felis server {server}, which Drover cannot see, or which names another claim."
    );
    let remedy = format!("Check that Drover may list minecraftservers, and name minecraftserver/{server}.");
    Some(Problem::new(Reason::Maintenance, message, remedy))
}

/// A server must be quiet, or else running steadily, so that Drover can stop it.
fn unrest(cluster: &Cluster, server: Server) -> Option<Problem> {
    let is_stranger = |pod: &&Pod| {
        !is_game(&pod.meta.labels)
            && !pod.finished
            && pod.owner.as_ref().is_none_or(|owner| owner.kind != "Job")
    };
    let cause = match (server.desired_state, server.pods(cluster).find(is_stranger)) {
        (STOPPED, _) if server.has_notice => "Felis has told its players that it is about to stop".into(),
        _ if server.is_behind => "its operator has not yet seen its latest change".into(),
        (_, Some(pod)) => format!("the pod {} works on it", pod.meta.name),
        (RUNNING, _) if server.phase == RUNNING => return None,
        (RUNNING, _) => format!("it is meant to run, and its phase is {:?}", server.phase),
        _ => why_not_quiet(cluster, server)?,
    };
    Some(not_quiet(server, &cause))
}

pub(super) fn not_quiet(server: Server, cause: &str) -> Problem {
    let message = format!("{} is not quiet: {cause}.", server.meta.name);
    Problem::new(Reason::NotQuiet, message, "Wait until it is running or has stopped, or stop it in Felis.")
}

/// Felis's rule, but for other pods, which the caller judges.
pub(super) fn why_not_quiet(cluster: &Cluster, server: Server) -> Option<String> {
    let set = cluster.stateful_sets.get(&server.meta.namespace, &server.meta.name);
    Some(match server.pods(cluster).find(|pod| is_game(&pod.meta.labels)) {
        _ if server.desired_state != STOPPED => {
            format!("its desiredState is {:?}, not Stopped", server.desired_state)
        }
        _ if server.phase != STOPPED => format!("its phase is {:?}, not Stopped", server.phase),
        _ if server.ready => "it still counts as ready".into(),
        Some(pod) => format!("its pod {} is still there", pod.meta.name),
        None => set.filter(|set| set.replicas > 0).map(|_| "its StatefulSet is not scaled to zero")?.into(),
    })
}

fn source_problem(cluster: &Cluster, group: &Group, server: Server, source: &str) -> Option<Problem> {
    let node = cluster.nodes.named(source)?;
    if let Some(cause) = nodes::why_not_admitted(node) {
        return Some(nodes::not_admitted(node, "source", cause));
    }
    let volume = cluster.volume_of(group.claims[0])?;
    let mut requirements = volume.affinity.iter().flat_map(|term| term.labels.0.iter().chain(&term.fields));
    let cause = match server.node.or(server.last_node) {
        Some(placed) if placed != source => format!("is placed on {placed}, but its world is on {source}"),
        None if !nodes::is_controller(node) => {
            format!("is placed on the controller, but its world is on {source}")
        }
        _ if requirements.any(|it| it.operator != Operator::In) => {
            "has a volume whose node affinity Felis cannot read".into()
        }
        _ => return None,
    };
    let message = format!("{} {cause}.", server.meta.name);
    Some(Problem::new(Reason::Affinity, message, "Check its spec.nodeName and spec.storage.claimName."))
}

/// `setting` is the value of `FELIS_DISTRIBUTED` in the Deployment `felis-api`.
pub fn distribution_problem(setting: Option<&str>) -> Option<Problem> {
    (setting != Some("true")).then(|| {
        let message =
            "Felis is not in distributed mode, so it could not back up or restore a world on another node.";
        Problem::new(
            Reason::NotDistributed,
            message,
            "Turn that on first: felis-api needs FELIS_DISTRIBUTED=true.",
        )
    })
}

pub fn pruned_fields() -> Problem {
    let message =
        "This Felis is too old: its MinecraftServer does not keep spec.nodeName and spec.storage.claimName.";
    Problem::new(Reason::NotDistributed, message, "Upgrade Felis first.")
}

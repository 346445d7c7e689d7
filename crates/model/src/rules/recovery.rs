//! A dead node: an admin's word that it is off, and keeping it out of service until it is back.

use serde_json::{Value, json};

use crate::{
    Cluster, Migration, Problem, Reason,
    admission::{Action, Decision, decision},
    cluster::{Labels, Node, Pod},
    copies::{self, Choice},
    group::{self, Group},
    host_bound, names, units,
};

/// Kubernetes removes the pods of a node with this taint without waiting for its kubelet.
pub const OUT_OF_SERVICE_TAINT: &str = "node.kubernetes.io/out-of-service";

const MOST_UNNOTICED_SECONDS: f64 = 600.0;

/// Kubernetes marks a node offline up to a minute after its last heartbeat, which bears the node's own clock.
pub fn down_since(node: &Node) -> Option<jiff::Timestamp> {
    let noticed = node.offline_since?;
    let heard = node.meta.annotation(names::LAST_HEARD).and_then(|at| at.parse().ok());
    Some(
        heard
            .filter(|at| (0.0..MOST_UNNOTICED_SECONDS).contains(&units::seconds_between(*at, noticed)))
            .unwrap_or(noticed),
    )
}

/// Why the node's workloads may not be recovered now. Removing a node from the cluster confirms it too.
pub fn objection(cluster: &Cluster, name: &str) -> Option<Problem> {
    let node = cluster.nodes.named(name)?;
    if node.ready {
        let message = format!("{name} is online, and its data may be newer than any copy.");
        return Some(Problem::new(
            Reason::SourceReturned,
            message,
            "Move the workload, which loses nothing.",
        ));
    }
    (!node.is_confirmed_off()).then(|| unconfirmed(name))
}

/// The nodes whose kubelets must say that nothing writes to a record's source. Any node can reach shared storage, unless an
/// admin has confirmed that it is off.
pub fn nodes_that_may_write(cluster: &Cluster, record: &Migration) -> Vec<String> {
    if !cluster.has_shared_source(record) {
        return vec![record.status.source_node.clone()];
    }
    let names = cluster.nodes.all().map(|node| &node.meta.name);
    names.filter(|name| objection(cluster, name).is_some()).cloned().collect()
}

pub fn online(node: &str) -> Problem {
    let remedy = format!("Move its workloads with `drover nodes drain {node}`, which loses nothing.");
    Problem::new(Reason::SourceReturned, format!("{node} is online."), remedy)
}

pub fn unconfirmed(node: &str) -> Problem {
    Problem::new(
        Reason::Unconfirmed,
        format!("{node} is offline, and nobody has confirmed that it is really off."),
        "Make sure that it is, then recover from the Overview, or repeat the restore with --yes.",
    )
}

/// The command that repeats a failed recovery would, with the node back, undo writes that are no longer lost.
pub fn needless(failed: &Migration) -> Problem {
    let name = &failed.meta.name;
    Problem::new(
        Reason::SourceReturned,
        format!(
            "The workload's node has come back since {name} failed, with data that is newer than any copy."
        ),
        format!(
            "Nothing has to be recovered. To go back all the same, first run `{}`.",
            failed.command("cancel")
        ),
    )
}

/// What a recovery does with each workload of the node. `asked` names copies to use, and each must be one's.
pub fn choices(
    cluster: &Cluster,
    node: &str,
    asked: &[String],
    now: jiff::Timestamp,
) -> Result<Vec<Choice>, Problem> {
    let here = group::all(cluster).into_iter().filter(|group| group.node(cluster) == Some(node));
    let mut choices: Vec<_> = here.map(|group| copies::choose(cluster, &group, asked, now)).collect();
    choices.extend(host_bound::all(cluster).filter(|bound| bound.node == node).map(|bound| Choice {
        namespace: bound.namespace.into(),
        workload: bound.workload,
        copies: Vec::new(),
        chosen: None,
        restorable: false,
        obstacle: None,
        notes: vec!["It keeps its data in a host folder, of which there is no copy. If it starts on another node, it lacks that.".into()],
    }));
    if choices.is_empty() {
        cluster.node(node)?;
    }
    let is_used =
        |id: &&String| choices.iter().flat_map(|choice| &choice.chosen).any(|copy| copy.is_named(id));
    match asked.iter().find(|id| !is_used(id)) {
        Some(id) => {
            let message =
                format!("{id:?} is no usable copy of a workload on {node}, or is the second named for one.");
            Err(Problem::new(
                Reason::NotFound,
                message,
                format!("List them with `drover nodes recover {node} --dry-run`."),
            ))
        }
        None => Ok(choices),
    }
}

/// The pods that taking a node out of service would remove, but for those that `is_restored` picks.
pub(crate) fn bystanders<'a>(
    cluster: &'a Cluster,
    node: &'a str,
    is_restored: impl Fn(&Pod) -> bool,
) -> impl Iterator<Item = &'a Pod> {
    let belongs_to_node = |pod: &Pod| {
        pod.meta.label(names::TASK_LABEL).is_some()
            || pod.owner.as_ref().is_some_and(|owner| matches!(owner.kind.as_str(), "DaemonSet" | "Node"))
    };
    cluster
        .pods
        .all()
        .filter(move |pod| pod.is_on(node) && !pod.finished && !belongs_to_node(pod) && !is_restored(pod))
}

/// Whether an admin has asked, in this outage, for all of its workloads to be recovered.
pub fn is_given_up(node: &Node) -> bool {
    node.confirmation().is_some_and(|outage| node.meta.annotation(names::GIVEN_UP) == Some(&outage))
}

/// What restoring one workload of a dead node does to that node.
pub fn consequence(cluster: &Cluster, group: &Group, node: &str) -> String {
    let is_restored = |pod: &Pod| group.pods.iter().any(|own| own.meta.uid == pod.meta.uid);
    let is_whole = cluster.nodes.named(node).is_some_and(is_given_up);
    match bystanders(cluster, node, is_restored).next().filter(|_| !is_whole) {
        Some(_) => format!(
            "Only this workload's pods are removed from {node}. The node and its other pods stay as they are."
        ),
        None => taking_out_notice(node),
    }
}

pub fn taking_out_notice(node: &str) -> String {
    format!(
        "{node} is taken out of service and all its pods are removed. \
         If it comes back, its copies are kept but not run, and it needs approval again."
    )
}

pub fn is_out_of_service(node: &Node) -> bool {
    node.taints.iter().any(|taint| taint.key == OUT_OF_SERVICE_TAINT) && node.has_quarantine_taint()
}

/// A merge patch that also quarantines it, so that it needs approval again. `taints` are as the API gave them.
pub fn taking_out(node: &Node, taints: &[Value], by: &str, now: jiff::Timestamp) -> Value {
    let mut taints = taints.to_vec();
    let is_ours = taints.iter().all(|taint| taint["key"] != OUT_OF_SERVICE_TAINT);
    taints.extend(
        is_ours
            .then(|| json!({ "key": OUT_OF_SERVICE_TAINT, "value": "nodeshutdown", "effect": "NoExecute" })),
    );
    let decided = Decision { by_recovery: true, ..Decision::new(Action::Revoked, by, now) };
    let mut patch = match node.is_control_plane() {
        true => decision::quarantine(node, &taints),
        false => decided.patch(node, &taints, &Labels::new()),
    };
    patch["metadata"]["annotations"][decision::DECISIONS] = json!(decided.appended_to(node));
    if is_ours {
        patch["metadata"]["annotations"][names::OUT_OF_SERVICE] = json!(now);
    }
    patch
}

/// A merge patch that leaves only the quarantine.
pub fn readmitting(taints: &[Value]) -> Value {
    let taints = Vec::from_iter(taints.iter().filter(|taint| taint["key"] != OUT_OF_SERVICE_TAINT));
    let annotations = json!({ names::OUT_OF_SERVICE: null, names::CONFIRMED_OFF: null, names::LAST_HEARD: null, names::GIVEN_UP: null });
    json!({ "metadata": { "annotations": annotations }, "spec": { "taints": taints } })
}

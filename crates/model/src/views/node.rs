use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::usage::DiskUsage;
use crate::{
    Cluster, Problem,
    admission::{self, Decision, Invitation, Report},
    cluster::{Disk, Node, Taint},
    names,
    operations::drain,
    platforms, recovery,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NodeView {
    pub name: String,
    pub uid: String,
    pub role: Role,
    pub ready: bool,
    pub approval: Approval,
    /// It is online, and not quarantined.
    pub admitted: bool,
    pub cordoned: bool,
    pub draining: bool,
    /// The workloads that drains took from it are being brought home.
    #[serde(default)]
    pub returning: bool,
    pub addresses: Vec<String>,
    pub architecture: String,
    pub version: String,
    pub taints: Vec<Taint>,
    pub joined_at: Timestamp,
    /// The disk is absent until it has been measured.
    pub disk: Option<Disk>,
    /// What fills that disk, and how fast.
    #[serde(default)]
    pub usage: Option<DiskUsage>,
    /// The latest run, which may still be going.
    pub checks: Option<Report>,
    /// Oldest first.
    pub decisions: Vec<Decision>,
    /// While it waits: the invitation for its name, if there was one.
    pub invitation: Option<Invitation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offline_since: Option<Timestamp>,
    /// A recovery has taken it out of service.
    #[serde(default)]
    pub out_of_service: bool,
    /// Its quarantine is that of a recovery, so nobody has revoked it.
    #[serde(default)]
    pub recovered: bool,
    /// What its latest checks found wrong with it. It gets a workload only if it is named as the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_checks: Option<Problem>,
    /// What to do next about a node that is revoked or recovered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<NodeAdvice>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "felis")]
    pub platform: Option<platforms::Standing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    ControlPlane,
    Worker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Approval {
    Waiting,
    /// Quarantined again, after it was approved.
    Revoked,
    Approved,
    /// It was never quarantined, so it is usable as it is.
    NotRequired,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct NodeAdvice {
    pub step: NextStep,
    /// How it stands, as a sentence.
    pub message: String,
    /// The step, as a sentence.
    pub remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum NextStep {
    Approve,
    Drain,
    /// Only pods without data on its disk are left.
    Evict,
    Reject,
}

/// The nodes that wait for approval come first.
pub fn nodes(cluster: &Cluster) -> Vec<NodeView> {
    let mut views: Vec<_> = cluster.nodes.all().map(|each| node(cluster, each)).collect();
    views.sort_by_key(|view| view.approval.min(Approval::Approved));
    views
}

pub fn node(cluster: &Cluster, node: &Node) -> NodeView {
    let approval = if admission::is_revoked(cluster, node) {
        Approval::Revoked
    } else if admission::is_waiting(cluster, node) {
        Approval::Waiting
    } else if admission::is_approved(node) {
        Approval::Approved
    } else {
        Approval::NotRequired
    };
    let disk = cluster.disk_of(&node.meta.name);
    let recovered = approval <= Approval::Revoked && admission::decision::was_taken_out_by_recovery(node);
    let checks = admission::checks::report_of(cluster, node);
    NodeView {
        recovered,
        failed_checks: checks.as_ref().and_then(Report::fault),
        advice: (node.ready && (recovered || approval == Approval::Revoked))
            .then(|| advice(cluster, node, recovered))
            .flatten(),
        name: node.meta.name.clone(),
        uid: node.meta.uid.clone(),
        role: if node.is_control_plane() { Role::ControlPlane } else { Role::Worker },
        ready: node.ready,
        approval,
        admitted: admission::is_admitted(cluster, node),
        cordoned: node.cordoned,
        draining: drain::started_at(node).is_some(),
        returning: node.meta.annotation(names::RETURN).is_some(),
        addresses: node.addresses.clone(),
        architecture: node.architecture.clone(),
        version: node.kubelet_version.clone(),
        taints: node.taints.clone(),
        joined_at: node.meta.creation_timestamp,
        disk,
        usage: disk.and_then(|disk| DiskUsage::of(cluster, &node.meta.name, &disk)),
        offline_since: node.offline_since,
        out_of_service: recovery::is_out_of_service(node),
        platform: platforms::standing(cluster, node),
        checks,
        decisions: admission::decision::history(node),
        invitation: (approval == Approval::Waiting)
            .then(|| admission::invitation::of(cluster, node))
            .flatten(),
    }
}

fn advice(cluster: &Cluster, node: &Node, is_recovered: bool) -> Option<NodeAdvice> {
    let name = &node.meta.name;
    let advise = |step, message: &str, remedy: &str| {
        Some(NodeAdvice { step, message: message.into(), remedy: remedy.into() })
    };
    let mut claims = cluster.claims.all().filter(|claim| claim.meta.namespace != names::NAMESPACE);
    let has_data = claims.any(|claim| {
        cluster.volume_of(claim).and_then(|volume| cluster.home_of(volume)) == Some(name)
            && cluster.former_user(claim).is_none()
    });
    let has_pods = || {
        let residents = admission::residents(cluster, name);
        residents.iter().any(|it| !matches!(it.owner.as_deref(), Some("DaemonSet" | "Node")))
    };
    match (is_recovered, has_data) {
        (true, true) => advise(
            NextStep::Approve,
            "It is back after a recovery, and has the data of workloads that were not recovered.",
            "Approve it, and the workloads that were not recovered start there again.",
        ),
        (true, false) => {
            advise(NextStep::Approve, "It is back after a recovery.", "Approve it to use it again.")
        }
        (false, true) if drain::started_at(node).is_some() => None,
        (false, true) => advise(
            NextStep::Drain,
            "It takes no new pods, and still holds data.",
            "Drain it to move that away.",
        ),
        (false, false) if has_pods() => advise(
            NextStep::Evict,
            "It takes no new pods. Those that it still runs have no claim on its disk.",
            &format!("Evict them with `drover nodes drain {name} --evict`."),
        ),
        (false, false) => {
            advise(NextStep::Reject, "It takes no new pods.", "Reject it to remove it, or approve it again.")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::{
        Reason,
        admission::{Action, CheckKind, checks, testing::keep},
        cluster::Labels,
        fixtures::{at, cluster, running_pod},
        plan,
    };

    fn shown(cluster: &Cluster) -> NodeView {
        node(cluster, cluster.nodes.named("a").unwrap())
    }

    /// Applies to `a` the labels, annotations and quarantine of a patch.
    fn patch(cluster: &mut Cluster, make: impl Fn(&Node) -> Value) {
        let node = cluster.node_mut("a");
        let patch = make(node);
        for (field, map) in [("labels", &mut node.meta.labels), ("annotations", &mut node.meta.annotations)] {
            let pairs = patch["metadata"][field].as_object().into_iter().flatten();
            map.extend(pairs.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))));
        }
        node.taints = vec![Taint {
            key: names::QUARANTINE_TAINT.into(),
            effect: "NoSchedule".into(),
            ..Taint::default()
        }];
    }

    fn revoke(node: &Node) -> Value {
        Decision::new(Action::Revoked, "ann", at(0)).patch(node, &[], &Labels::new())
    }

    fn obstacle(cluster: &Cluster) -> String {
        plan::closed_to_all(cluster, cluster.nodes.named("a").unwrap()).remove(0).message
    }

    #[test]
    fn the_advice_on_a_revoked_node_moves_on_as_it_is_followed() {
        let step = |cluster: &Cluster| shown(cluster).advice.map(|advice| advice.step);
        let mut cluster = cluster();
        assert_eq!(step(&cluster), None);
        patch(&mut cluster, revoke);
        assert_eq!((step(&cluster), &*obstacle(&cluster)), (Some(NextStep::Drain), "a is revoked."));
        (cluster.claims.0, cluster.pods.0) = Default::default();
        cluster.add_pod(running_pod("shop", "web", "a"));
        assert_eq!(step(&cluster), Some(NextStep::Evict));
        cluster.pods.0.clear();
        assert_eq!(step(&cluster), Some(NextStep::Reject));
    }

    #[test]
    fn a_recovered_node_is_to_be_approved_unless_it_had_been_revoked_before() {
        for (is_server, was_revoked) in [(false, false), (true, false), (false, true)] {
            let mut cluster = cluster();
            if is_server {
                cluster
                    .node_mut("a")
                    .meta
                    .labels
                    .insert("node-role.kubernetes.io/control-plane".into(), "true".into());
            }
            if was_revoked {
                patch(&mut cluster, revoke);
            }
            patch(&mut cluster, |node| recovery::taking_out(node, &[], "ann", at(1)));
            let view = shown(&cluster);
            let expected = if was_revoked { NextStep::Drain } else { NextStep::Approve };
            assert_eq!((view.recovered, view.advice.unwrap().step), (!was_revoked, expected));
            assert_eq!(obstacle(&cluster).contains("back after a recovery"), !was_revoked);
            assert_eq!(
                view.decisions.last().unwrap().to_string(),
                "Taken out of service in a recovery by ann"
            );
        }
    }

    #[test]
    fn a_ready_node_shows_that_its_checks_failed() {
        let (mut cluster, mut report) = (cluster(), Report::begin("a", "run".into(), at(0)));
        report.set(CheckKind::Clock.failed("10 min ahead", "Set it."));
        let name = checks::report_name(cluster.node_mut("a"));
        keep(&mut cluster.admission.notes, names::NAMESPACE, &name, &report);
        assert_eq!(shown(&cluster).failed_checks.map(|it| it.reason), Some(Reason::ChecksFailed));
    }
}

//! What rules out one node as the target.

use super::{Question, fit, pins};
use crate::{
    Cluster, OperationKind, Problem, Reason, admission,
    cluster::{Class, Disk, Node, NodeTerm, Volume},
    group::Group,
    migration::{Edit, Side},
    units,
};

pub const LOCAL_PATH: &str = "rancher.io/local-path";
/// Left free on the target, for the writes made during the move.
pub(super) const SPARE_BYTES: u64 = 16 << 20;
/// Where no kubelet has a threshold for a disk, it is low under a twentieth of its size, or this if that is less.
const MOST_MARGIN_BYTES: u64 = 1 << 30;

pub(super) fn blockers(
    cluster: &Cluster,
    group: &Group,
    occupants: &fit::Occupants,
    classes: &[&Class],
    source: &str,
    node: &Node,
    question: &Question,
) -> Vec<Problem> {
    let name = &node.meta.name;
    if name == source {
        return vec![Problem::new(
            Reason::SameNode,
            format!("The workload is already on {name}."),
            "Choose another node, class or size.",
        )];
    }
    let mut found = closed_to_all(cluster, node);
    if !node.ready {
        return found;
    }
    let already_told = [crate::names::QUARANTINE_TAINT, "node.kubernetes.io/unschedulable"];
    let taints =
        node.taints.iter().filter(|taint| taint.repels() && !already_told.contains(&taint.key.as_str()));
    found.extend(fit::taint_problems(group, node, taints));
    found.extend(provisioner_problem(classes, node));
    found.extend(topology_problem(classes, node));
    found.extend(driver_problem(cluster, classes, node));
    found.extend(architecture_problem(node, question));
    found.extend(occupants.problems(group, node));
    found
}

/// What keeps any workload off the node.
pub(crate) fn closed_to_all(cluster: &Cluster, node: &Node) -> Vec<Problem> {
    let name = &node.meta.name;
    if !node.ready {
        return vec![unreachable(Side::Target, name, "is offline")];
    }
    let mut found = Vec::new();
    if admission::is_waiting(cluster, node) {
        let approve = format!("`drover nodes approve {name}`");
        let (standing, remedy) = if admission::decision::was_taken_out_by_recovery(node) {
            ("is back after a recovery, and is waiting for approval", format!("Approve it with {approve}."))
        } else if admission::is_revoked(cluster, node) {
            ("is revoked", format!("Choose another node, or approve it again with {approve}."))
        } else {
            ("is waiting for approval", format!("Approve it with {approve}."))
        };
        found.push(Problem::new(Reason::Unapproved, format!("{name} {standing}."), remedy));
    }
    if node.cordoned {
        let remedy = format!("Run `kubectl uncordon {name}`, or choose another node.");
        found.push(Problem::new(Reason::Cordoned, format!("{name} is cordoned."), remedy));
    }
    found
}

/// A move waits for the pin to change. A restore cannot, and a platform's operator sets its own.
pub(super) fn pin_problem(
    cluster: &Cluster,
    group: &Group,
    node: &Node,
    operation: OperationKind,
) -> Option<Result<Problem, Problem>> {
    let name = &node.meta.name;
    let edits = Some(pins::edits(cluster, group, node)).filter(|edits| !edits.is_empty())?;
    let message = format!("{}, and cannot run on {name} until that is changed.", pins::WORKLOAD_IS_PINNED);
    Some(match operation.carries_data() && group.managed.is_none() {
        true => Ok(Problem::new(
            Reason::Pinned,
            message,
            "Leave it for now: the move copies the data, then shows the edit, and cuts over when you have made it.",
        )),
        // With its pin changed, a pod could start on another node's folder of the same path.
        false
            if group
                .claims
                .iter()
                .filter_map(|claim| cluster.volume_of(claim))
                .any(Volume::lacks_node_affinity) =>
        {
            Err(Problem::new(
                Reason::Pinned,
                message,
                "Its volume has no node affinity, so scale it to 0 before you change the pin.",
            ))
        }
        false => {
            let edits = Edit::all(&[edits, pins::cron_edits(cluster, group, node)].concat());
            Err(Problem::new(
                Reason::Pinned,
                message,
                format!("{edits} It is down from then until it has its data there."),
            ))
        }
    })
}

pub(crate) fn failed_checks(cluster: &Cluster, node: &Node) -> Option<Problem> {
    let failure = admission::checks::failure_of(cluster, node)?;
    Some(Problem {
        remedy: format!("Mend that, then run `drover nodes check {}`.", node.meta.name),
        ..failure
    })
}

fn topology_problem(classes: &[&Class], node: &Node) -> Option<Problem> {
    let class = classes.iter().find(|class| !NodeTerm::any_allows(&class.topologies, node))?;
    let message = format!("The storage class {} makes no volume on {}.", class.meta.name, node.meta.name);
    Some(Problem::new(Reason::Provisioning, message, "Widen its allowedTopologies, or choose another node."))
}

fn driver_problem(cluster: &Cluster, classes: &[&Class], node: &Node) -> Option<Problem> {
    let lacks =
        |driver: &String| cluster.drivers.named(driver).is_some() && !node.csi_drivers.contains(driver);
    let Class { meta, provisioner, .. } = classes.iter().find(|class| lacks(&class.provisioner))?;
    let message = format!(
        "The CSI driver {provisioner} of the class {} does not run on {}.",
        meta.name, node.meta.name
    );
    Some(Problem::new(Reason::Provisioning, message, "Install it there, or choose another node or class."))
}

pub(super) fn warnings(cluster: &Cluster, source: &str, node: &Node) -> Vec<Problem> {
    let differing = cluster.nodes.named(source).filter(|source| source.architecture != node.architecture);
    Vec::from_iter(differing.map(|source| {
        let message = format!(
            "{} is {}, and the data was written on {}.",
            node.meta.name, node.architecture, source.architecture
        );
        Problem::new(
            Reason::Architecture,
            message,
            "Check that the workload's files are portable between the two.",
        )
    }))
}

/// `cause` completes a sentence about the node, as in "is offline".
pub fn unreachable(side: Side, node: &str, cause: &str) -> Problem {
    let (reason, role, remedy) = match side {
        Side::Source => {
            (Reason::SourceUnreachable, "source", "Start it again: its disk has the only true copy.")
        }
        Side::Target => (Reason::TargetUnreachable, "target", "Start it again, or choose another node."),
    };
    Problem::new(reason, format!("The {role} node {node} is unreachable: it {cause}."), remedy)
}

pub(super) fn architecture_problem(node: &Node, question: &Question) -> Option<Problem> {
    let own = question
        .mover_architectures
        .as_ref()
        .filter(|own| !own.contains(&&*node.architecture))?
        .join(" and ");
    let message = format!(
        "{} is {}, and this Drover carries a mover for {own} only.",
        node.meta.name, node.architecture
    );
    Some(Problem::new(
        Reason::Architecture,
        message,
        "Use a build from `make dist`, or set --mover-image to an image with drover-mover for that architecture.",
    ))
}

/// local-path-provisioner's helper pod tolerates nothing but disk pressure.
fn provisioner_problem(classes: &[&Class], node: &Node) -> Option<Problem> {
    let taint = node.taints.iter().find(|taint| taint.effect == "NoExecute")?;
    classes.iter().find(|class| class.provisioner == LOCAL_PATH)?;
    let message = format!(
        "The taint {taint} on {} keeps the provisioner's helper pod from making a volume.",
        node.meta.name
    );
    Some(Problem::new(
        Reason::Provisioning,
        message,
        "Change its effect from NoExecute to NoSchedule for the move.",
    ))
}

pub fn room_problem(node: &str, disk: &Disk, bytes: u64, files: u64) -> Option<Problem> {
    let remedy = "Free some space on its disk, or choose another node.";
    let message = if disk.free_bytes < bytes.saturating_add(SPARE_BYTES) {
        let (free, needed) = (units::bytes(disk.free_bytes), units::bytes(bytes + SPARE_BYTES));
        format!("{node} has {free} of free space, and the move needs {needed}.")
    } else if let Some(free) = disk.free_inodes.filter(|free| *free < files) {
        format!("{node} has {} free inodes, and the move needs {}.", units::count(free), units::count(files))
    } else {
        return low_disk(node, disk, bytes, files);
    };
    Some(Problem::new(Reason::NoSpace, message, remedy))
}

fn low_disk(node: &str, disk: &Disk, bytes: u64, files: u64) -> Option<Problem> {
    let (left, reserve) = (disk.free_bytes - bytes, disk.reserve.unwrap_or_default());
    let margin = (disk.capacity_bytes / 20).min(MOST_MARGIN_BYTES);
    let inodes_left = disk.free_inodes.map(|free| free - files).filter(|left| *left < reserve.inodes);
    let (left, limit) = match inodes_left {
        Some(left) => (
            format!("{} inodes", units::count(left)),
            format!("its kubelet evicts pods under {}", units::count(reserve.inodes)),
        ),
        None if left < reserve.bytes.saturating_add(SPARE_BYTES) && reserve.bytes > 0 => {
            (units::bytes(left), format!("its kubelet evicts pods under {}", units::bytes(reserve.bytes)))
        }
        None if left < margin && reserve.bytes == 0 => {
            (units::bytes(left), format!("under {} its disk is nearly full", units::bytes(margin)))
        }
        None => return None,
    };
    let message = format!("The move would leave {left} free on {node}, and {limit}.");
    Some(Problem::new(
        Reason::LowDisk,
        message,
        "Free some space there, choose another node, or accept LowDisk.",
    ))
}

//! Which class and size each new volume gets, and what stands in the way of those.

use std::path::Path;

use super::{PlannedVolume, Question, target::SPARE_BYTES};
use crate::{
    Cluster, Problem, Reason,
    cluster::{Claim, Class, Volume, VolumePhase},
    group::Group,
    kept,
    migration::{Storage, TargetStorage},
    names, units,
};

const MEBIBYTE: u64 = 1 << 20;

/// What the claim gets, unless that is a provisioned volume like its old one.
pub(super) fn target_storage(
    cluster: &Cluster,
    claim: &Claim,
    volume: &Volume,
    question: &Question,
) -> Option<TargetStorage> {
    let asked = question.storage.filter(|it| it.claim.as_ref().is_none_or(|name| *name == claim.meta.name));
    let (class, bytes) = asked.map_or((None, None), |it| (it.class_name.as_ref(), it.bytes().ok().flatten()));
    let named = asked.and_then(|it| cluster.volumes.named(it.volume_name.as_ref()?));
    let class = named.map(|it| &it.class).or(class);
    let is_static = named.is_some()
        || match (cluster.classes.named(class.unwrap_or(&volume.class)), class) {
            // A recovery takes whatever volume it can get.
            (_, None) if question.operation.presumes_source_dead() => false,
            (Some(found), _) => !found.can_provision(),
            // A class that only volumes name, as `manual` often is, counts if it is asked for.
            (None, named) => named.is_some(),
        };
    (question.operation.has_target() && (is_static || class.is_some() || bytes.is_some())).then(|| {
        TargetStorage {
            class_name: class.unwrap_or(&volume.class).clone(),
            requested_bytes: bytes.unwrap_or(claim.requested_bytes),
            is_static,
            volume_name: named.map(|it| it.meta.name.clone()),
            former_class_name: volume.class.clone(),
            former_requested_bytes: claim.requested_bytes,
        }
    })
}

/// Whether the claim gets another class or size than it has.
pub(super) fn changes(claim: &Claim, volume: &Volume, target: Option<&TargetStorage>) -> bool {
    target.is_some_and(|it| {
        it.class_name != volume.class
            || it.requested_bytes != claim.requested_bytes
            || it.volume_name.is_some()
    })
}

/// The class that provisions the new volume. If the old one's cannot, that is the default.
pub fn provisioning_class<'a>(
    cluster: &'a Cluster,
    source: &Volume,
    target: Option<&TargetStorage>,
) -> Option<&'a Class> {
    if target.is_some_and(|it| it.is_static) {
        return None;
    }
    let own = cluster.classes.named(target.map_or(&source.class, |it| &it.class_name));
    (own.filter(|class| class.can_provision()))
        .or_else(|| cluster.classes.all().find(|class| class.is_default && class.can_provision()))
}

impl PlannedVolume {
    pub fn provisioning_class<'a>(&self, cluster: &'a Cluster) -> Option<&'a Class> {
        provisioning_class(cluster, cluster.volumes.named(&self.volume)?, self.target_storage.as_ref())
    }
}

/// The folder in which a node would get a volume of the class. `configured` are the provisioner's own for that node.
/// If no folder is configured, the other volumes of the class show where it is.
pub fn storage_folder(cluster: &Cluster, class: &Class, node: &str, configured: &[String]) -> Option<String> {
    let siblings =
        || cluster.volumes.all().filter(|volume| volume.class == class.meta.name && volume.is_provisioned());
    let parent = |sibling: &Volume| Some(Path::new(sibling.path.as_ref()?).parent()?.to_str()?.into());
    (class.node_path.clone().or(configured.first().cloned())).or_else(|| {
        parent(siblings().find(|volume| cluster.home_of(volume) == Some(node)).or_else(|| siblings().next())?)
    })
}

/// The smallest volume on the node that the claim could be bound to, among those that `is_free` allows.
pub(crate) fn matching_volume<'a>(
    cluster: &'a Cluster,
    claim: &Claim,
    target: &TargetStorage,
    node: &str,
    is_free: impl Fn(&Volume) -> bool,
) -> Option<&'a Volume> {
    // A claim that changes its class drops its selector.
    let keeps_class = cluster.volume_of(claim).is_some_and(|it| it.class == target.class_name);
    let selector = claim.selector.as_ref().filter(|_| keeps_class && target.volume_name.is_none());
    let fits = |volume: &&Volume| {
        volume.class == target.class_name
            && is_free(volume)
            && volume.capacity_bytes >= target.requested_bytes
            && claim.access_modes.iter().all(|mode| volume.access_modes.contains(mode))
            && selector.is_none_or(|it| it.matches(&volume.meta.labels))
            && !volume.is_block
            && target.volume_name.as_ref().is_none_or(|name| *name == volume.meta.name)
            && !volume.lacks_node_affinity()
            && cluster.home_of(volume) == Some(node)
            && (volume.path.as_ref())
                .is_some_and(|path| kept::other_user_of_folder(cluster, volume, node, path).is_none())
    };
    cluster.volumes.all().filter(fits).min_by_key(|it| (it.lock().is_none(), it.capacity_bytes))
}

pub(crate) fn is_free(volume: &Volume) -> bool {
    volume.claim.is_none()
        && volume.phase == VolumePhase::Available
        && volume.lock().is_none()
        && volume.meta.label(names::KEPT_LABEL).is_none()
        && !volume.meta.is_deleting()
}

/// The volumes made by hand that would be filled on the node, in the order of the claims.
pub(super) fn volumes_to_fill(
    cluster: &Cluster,
    group: &Group,
    volumes: &[PlannedVolume],
    node: &str,
    question: &Question,
) -> Result<Vec<String>, Problem> {
    let mut chosen = Vec::new();
    for (planned, claim) in with_claims(group, volumes) {
        let Some(target) = planned.target_storage.as_ref().filter(|it| it.is_static) else { continue };
        let is_own = |volume: &Volume| {
            volume.lock().is_some()
                && volume.lock() == question.asked_by
                && volume.meta.name != planned.volume
        };
        let is_promised = |name: &String| chosen.contains(name) || question.promised_volumes.contains(name);
        let is_open =
            |volume: &Volume| (is_free(volume) || is_own(volume)) && !is_promised(&volume.meta.name);
        let found = matching_volume(cluster, claim, target, node, is_open);
        chosen.push(found.ok_or_else(|| no_free_volume(cluster, claim, target, node))?.meta.name.clone());
    }
    Ok(chosen)
}

pub(crate) fn no_free_volume(
    cluster: &Cluster,
    claim: &Claim,
    target: &TargetStorage,
    node: &str,
) -> Problem {
    let (class, size) = (&target.class_name, units::exact_quantity(target.requested_bytes));
    let fits = format!("that fits the claim {} with {size}", claim.meta.name);
    let (message, otherwise) = match &target.volume_name {
        Some(name) => (
            format!("The volume {name} is no free volume on {node} {fits}."),
            "It needs no claimRef, a folder of its own, a node affinity, and the claim's size and access modes.",
        ),
        None => (
            format!("The class {class} has no provisioner, and {node} has no free volume of it {fits}."),
            "Create a PersistentVolume on an empty folder there, or choose another node or class.",
        ),
    };
    let kept = matching_volume(cluster, claim, target, node, |volume| kept::is_kept(cluster, volume));
    let remedy = match kept.map(|volume| (&volume.meta.name, volume.meta.annotation(names::FROM_POOL))) {
        Some((name, Some(_))) => format!("Discard the kept copy {name} to free it, or choose another class."),
        Some((name, None)) => {
            format!("Discard the kept copy {name} and create that volume again, or choose another class.")
        }
        None => otherwise.into(),
    };
    Problem::new(Reason::Provisioning, message, remedy)
}

pub fn holds_files(volume: &str, path: &str, node: &str) -> Problem {
    let message = format!("The volume {volume} holds files that are not this move's, in {path} on {node}.");
    Problem::new(
        Reason::Provisioning,
        message,
        "Drover never writes into such a one. Empty it, or cancel and choose another volume or class.",
    )
}

/// Refuses volumes that a driver has no room for. `pools` has the free bytes, and the largest volume, of each
/// CSIStorageCapacity that the class has on the node.
pub fn pool_problem(class: &str, node: &str, sizes: &[u64], pools: &[(u64, u64)]) -> Option<Problem> {
    let (total, largest) = (sizes.iter().sum::<u64>(), sizes.iter().copied().max()?);
    (!pools.iter().any(|(free, most)| total <= *free && largest <= *most)).then(|| {
        let room = units::bytes(pools.iter().map(|(free, most)| *free.min(most)).max().unwrap_or(0));
        let message = format!(
            "The class {class} has room for {room} on {node}, and the move needs {}.",
            units::bytes(total)
        );
        Problem::new(
            Reason::NoSpace,
            message,
            "Give the driver more room there, or choose another node or size.",
        )
    })
}

/// Refuses a new size that the data does not fit in. A driver's volume must have `spare_bytes` more, and for it the old size
/// is refused too: a folder may have outgrown its claim, and a driver's volume cannot.
pub(crate) fn size_problem(
    claim: &Claim,
    target: &TargetStorage,
    data_bytes: u64,
    spare_bytes: Option<u64>,
) -> Option<Problem> {
    let needed = data_bytes + spare_bytes.unwrap_or(0);
    let is_checked = spare_bytes.is_some() || target.requested_bytes != claim.requested_bytes;
    (is_checked && target.requested_bytes < needed).then(|| {
        let (name, asked) = (&claim.meta.name, units::exact_quantity(target.requested_bytes));
        let message =
            format!("The claim {name} holds {}, which does not fit in {asked}.", units::bytes(data_bytes));
        let size = |bytes: u64| units::exact_quantity(bytes.next_multiple_of(MEBIBYTE));
        let remedy = match needed > data_bytes {
            true => format!(
                "With a filesystem of its own, it needs about {}.",
                size(needed + needed / 8 + SPARE_BYTES)
            ),
            false => format!("The least size that fits is {}.", size(needed)),
        };
        Problem::new(Reason::NoSpace, message, remedy)
    })
}

/// What rules out the class or the size on every node.
pub(super) fn blockers(
    cluster: &Cluster,
    group: &Group,
    volumes: &[PlannedVolume],
    question: &Question,
) -> Vec<Problem> {
    let mut found = Vec::from_iter(question.storage.and_then(|it| request_problem(cluster, group, it)));
    for (planned, claim) in with_claims(group, volumes) {
        let (target, source) = (planned.target_storage.as_ref(), cluster.volume_of(claim));
        let class = planned.provisioning_class(cluster);
        let is_driver = class.is_some_and(|it| it.provisioner != super::LOCAL_PATH);
        if source.is_some_and(|it| it.is_block) && !is_driver && question.operation.has_target() {
            let message = format!(
                "The claim {} is a raw block volume, and only a CSI driver can make its new one.",
                planned.claim
            );
            found.push(Problem::new(
                Reason::BlockVolume,
                message,
                "Name the class of such a driver with --class.",
            ));
        }
        let lacks_class = source.is_some() && class.is_none();
        if lacks_class && !target.is_some_and(|it| it.is_static) {
            let message = format!(
                "The claim {} has no storage class that can provision a volume, and there is no default class.",
                planned.claim
            );
            let remedy = "Install local-path-provisioner and make its class the default.";
            found.push(Problem::new(Reason::Provisioning, message, remedy));
        }
        let only_resizes =
            question.storage.is_some_and(|it| it.class_name.is_none() && it.volume_name.is_none())
                && planned.changes_claim
                && question.operation.carries_data();
        if let Some((source, class)) =
            source.zip(class).filter(|(it, class)| only_resizes && it.class != class.meta.name)
        {
            let message =
                format!("The volume {} has no class that makes one of another size.", source.meta.name);
            let remedy = format!(
                "Name a free volume with --volume, or leave its disk with --class {}.",
                class.meta.name
            );
            found.push(Problem::new(Reason::Invalid, message, remedy));
        }
        let spare_bytes =
            is_driver.then(|| if source.is_some_and(|it| it.is_block) { 0 } else { SPARE_BYTES });
        found.extend(
            target
                .zip(planned.size)
                .and_then(|(target, size)| size_problem(claim, target, size.bytes, spare_bytes)),
        );
    }
    found
}

/// A class that only volumes name is known too.
pub(crate) fn unknown_class(cluster: &Cluster, asked: &Storage) -> Option<Problem> {
    let name = asked.class_name.as_ref()?;
    let is_known =
        cluster.classes.named(name).is_some() || cluster.volumes.all().any(|volume| volume.class == *name);
    (!is_known).then(|| {
        let all = Vec::from_iter(cluster.classes.all().map(|class| class.meta.name.as_str())).join(", ");
        Problem::new(
            Reason::Invalid,
            format!("There is no storage class named {name}."),
            format!("Choose one of: {all}."),
        )
    })
}

fn request_problem(cluster: &Cluster, group: &Group, asked: &Storage) -> Option<Problem> {
    let invalid = |message: String, remedy: String| Some(Problem::new(Reason::Invalid, message, remedy));
    let claims = Vec::from_iter(group.claims.iter().map(|claim| claim.meta.name.as_str()));
    if asked.is_unchanged() {
        None
    } else if let Err(problem) = asked.bytes() {
        Some(problem)
    } else if group.managed.is_some() {
        let message = format!("The class and the size of {} are its operator's to set.", group.subject());
        invalid(message, "Leave those out.".into())
    } else if let Some(problem) = unknown_class(cluster, asked) {
        Some(problem)
    } else if let Some(name) = asked.claim.as_ref().filter(|name| !claims.contains(&name.as_str())) {
        invalid(format!("The workload has no claim {name}."), format!("Name one of: {}.", claims.join(", ")))
    } else if let Some(name) = asked.volume_name.as_ref().filter(|name| cluster.volumes.named(name).is_none())
    {
        invalid(format!("There is no volume named {name}."), "Create that PersistentVolume first.".into())
    } else if asked.volume_name.is_some() && asked.class_name.is_some() {
        invalid("A volume has a class of its own.".into(), "Name the volume or the class.".into())
    } else if (asked.size.is_some() || asked.volume_name.is_some())
        && asked.claim.is_none()
        && claims.len() > 1
    {
        let message = format!("That could be meant for any of the claims {}.", claims.join(", "));
        invalid(message, format!("Name one as the workload, as in pvc/{}.", claims[0]))
    } else {
        None
    }
}

/// The edits that keep a template, a chart or a repository in line with the new claims.
pub(super) fn manifest_warnings(cluster: &Cluster, group: &Group, volumes: &[PlannedVolume]) -> Vec<Problem> {
    let warning = |(planned, claim): (&PlannedVolume, &Claim)| {
        let (target, volume) = (planned.target_storage.as_ref()?, cluster.volume_of(claim)?);
        let (name, namespace) = (&claim.meta.name, group.namespace);
        let template = cluster.template_of(namespace, name);
        let (class, bytes) = match template {
            Some((_, it)) => (cluster.class_asked_by(it), it.requested_bytes),
            None => (volume.class.as_str(), claim.requested_bytes),
        };
        let size = units::exact_quantity(target.requested_bytes);
        // A template with no class would leave new replicas without a volume.
        let new_class = Some(target.class_name.as_str())
            .filter(|new| !new.is_empty())
            .or(template.is_none().then_some("\"\""));
        let fields = [
            new_class.filter(|_| class != target.class_name).map(|new| format!("`storageClassName: {new}`")),
            (bytes != target.requested_bytes).then(|| format!("`resources.requests.storage: {size}`")),
        ];
        let edit = Vec::from_iter(fields.into_iter().flatten()).join(" and ");
        if edit.is_empty() || !changes(claim, volume, Some(target)) {
            return None;
        }
        let (message, remedy) = match template {
            Some((set, template)) => {
                let (set, template) = (&set.meta.name, &template.name);
                (
                    format!(
                        "The StatefulSet {set} will disagree with the claim {name}, and gives new replicas what it did before."
                    ),
                    format!(
                        "Afterwards, set {edit} in its volumeClaimTemplate {template}, or in its chart's values. That field cannot be \
                         changed in place: run `kubectl delete statefulset -n {namespace} {set} --cascade=orphan`, and apply it again."
                    ),
                )
            }
            None => (
                format!(
                    "The manifest of the claim {name} will disagree with it, so kubectl, Helm or GitOps may fail to apply that again."
                ),
                format!("Afterwards, set {edit} there, or in its chart's values."),
            ),
        };
        Some(Problem::new(Reason::Manifest, message, remedy))
    };
    with_claims(group, volumes).filter_map(warning).collect()
}

fn with_claims<'a>(
    group: &'a Group,
    volumes: &'a [PlannedVolume],
) -> impl Iterator<Item = (&'a PlannedVolume, &'a Claim)> {
    volumes
        .iter()
        .filter_map(|it| Some((it, *group.claims.iter().find(|claim| claim.meta.name == it.claim)?)))
}

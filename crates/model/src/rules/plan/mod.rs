//! What a move would do and what stands in its way, worked out before anything changes.

mod answer;
mod estimate;
pub(crate) mod eviction;
mod fit;
pub(crate) mod manifests;
pub mod pins;
mod platform;
mod scope;
mod shared;
mod storage;
mod target;
mod ties;
mod tracking;
mod workload;

use std::collections::BTreeMap;

pub use answer::{Plan, PlannedVolume, Target};
pub(crate) use estimate::reading_seconds;
pub use estimate::{Estimate, expected_outage};
use jiff::Timestamp;
pub(crate) use platform::PlatformRules;
pub use storage::{holds_files, pool_problem, provisioning_class, storage_folder};
pub(crate) use storage::{is_free, matching_volume, no_free_volume, size_problem, unknown_class};
pub use target::{LOCAL_PATH, room_problem, unreachable};
pub(crate) use target::{closed_to_all, failed_checks};
pub(crate) use tracking::tracks_writes;
pub use workload::budget_problem;
pub(crate) use workload::{IF_IT_FAILS, can_outwait_budgets};

use crate::{
    Cluster, Key, Migration, OperationKind, Problem, Reason,
    cluster::{Content, Disk, Node, Size, Volume},
    group::Group,
    kept, lock,
    migration::{Accept, Storage},
    names, standby,
};

/// What a plan is for.
#[derive(Clone, Debug, Default)]
pub struct Question<'a> {
    pub target: Option<&'a str>,
    pub storage: Option<&'a Storage>,
    /// The workload must leave its node, whatever its new class or size.
    pub must_leave: bool,
    /// The free volumes that other workloads are to get.
    pub promised_volumes: &'a [String],
    pub bytes_per_second: Option<u64>,
    pub track_writes: Option<bool>,
    /// The UID of the move that asks, whose own lock is no obstacle.
    pub asked_by: Option<&'a str>,
    /// The architectures that there is a mover for, unless an image supplies the program.
    pub mover_architectures: Option<Vec<&'a str>>,
    pub operation: OperationKind,
    pub accept: &'a [Accept],
    /// The volume of the copy that a restore names.
    pub copy: Option<&'a str>,
}

impl<'a> Question<'a> {
    /// The question that a running operation asks about itself.
    pub fn of(record: &'a Migration) -> Self {
        Self {
            target: Some(record.spec.target_node.as_str()).filter(|_| !record.is_archive()),
            storage: Some(&record.spec.storage),
            track_writes: record.spec.track_writes,
            asked_by: Some(&record.meta.uid),
            accept: &record.spec.accept,
            operation: record.operation(),
            copy: record.spec.restore_copy.as_ref().map(|copy| copy.volume.as_str()),
            ..Self::default()
        }
    }

    pub(crate) fn as_use(&self) -> standby::Use<'a> {
        standby::Use { operation: self.operation, storage: self.storage, copy: self.copy }
    }
}

/// What only asking the nodes and the API server can tell.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub blockers: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The sizes are keyed by volume.
    pub sizes: BTreeMap<String, Size>,
    /// The disks are keyed by node.
    pub disks: BTreeMap<String, Disk>,
    /// Where on each node the data would go, if that is a folder.
    pub folders: BTreeMap<String, String>,
    pub node_blockers: BTreeMap<String, Problem>,
    pub node_warnings: BTreeMap<String, Vec<Problem>>,
    /// What each node has at each path.
    pub hosts: BTreeMap<String, BTreeMap<String, Content>>,
}

/// Fails only if the target does not exist.
pub(crate) fn plan(
    platforms: &[&dyn PlatformRules],
    cluster: &Cluster,
    group: &Group,
    question: &Question,
    findings: &Findings,
    now: Timestamp,
) -> Result<Plan, Problem> {
    let Question { operation, .. } = *question;
    let nodes = match question.target {
        _ if !operation.has_target() => Vec::new(),
        Some(name) => vec![cluster.node(name)?],
        None => cluster.nodes.all().collect(),
    };
    let (source, volumes) = volumes_to_move(cluster, group, question, findings);
    let may_stay = operation.may_stay_on_node()
        || operation.carries_data() && !question.must_leave && volumes.iter().any(|it| it.changes_claim);
    let sizes: Option<Vec<Size>> = volumes.iter().map(|volume| volume.size).collect();
    let is_tracked = tracks_writes(cluster, operation, question.track_writes);
    let estimate = sizes.map(|sizes| {
        Estimate::new(&sizes, question.bytes_per_second, group.running().count() > 0, is_tracked)
    });

    let holder =
        lock::holder(cluster, group).filter(|holder| Some(holder.meta.uid.as_str()) != question.asked_by);
    let (overtaken, holder) =
        (holder.filter(|it| lock::yields(it, operation)), holder.filter(|it| !lock::yields(it, operation)));
    let mut blockers = Vec::from_iter(holder.map(lock::refusal));
    // Another move's fence would show as a row of faults in the claims.
    if holder.is_none() {
        blockers.extend(platforms.iter().flat_map(|it| it.blockers(cluster, group, source, question, now)));
        let common = workload::blockers(cluster, group, source, &volumes, question).into_iter();
        blockers.extend(common.filter(|problem| !platforms.iter().any(|it| it.waives(group, problem))));
        blockers.extend(storage::blockers(cluster, group, &volumes, question));
        blockers.extend(shared::blockers(cluster, group, &volumes, question));
        blockers.extend(scope::blockers(group, source, &volumes, question));
    }
    blockers.extend(findings.blockers.iter().cloned());
    blockers.retain(|problem| scope::is_stopped_by(operation, problem));
    blockers.extend(
        volumes
            .iter()
            .filter(|_| operation.carries_data())
            .filter_map(|it| ties::rival(it, source, findings)),
    );
    let ties = ties::Ties::of(cluster, group);
    // What follows from a mistake in the request is not worth telling.
    let is_mistaken = blockers.iter().any(|problem| problem.reason == Reason::Invalid);
    let mut warnings =
        if is_mistaken { Vec::new() } else { storage::manifest_warnings(cluster, group, &volumes) };
    if operation.has_target() {
        warnings.extend(workload::warnings(cluster, group, source));
    }
    warnings
        .retain(|warning| !operation.presumes_source_dead() || warning.reason != Reason::WorkloadNotReady);
    warnings.extend(shared::warning(cluster, &volumes));
    warnings.extend(ties.warnings(operation, source));
    warnings.extend(overtaken.and_then(scope::newer_copy));
    warnings.extend(platforms.iter().filter_map(|it| it.warning(group, question)));
    warnings.extend(findings.warnings.iter().cloned());
    for volume in volumes.iter().filter(|volume| volume.size.is_some_and(|size| size.files == 0)) {
        match emptiness(cluster.volumes.named(&volume.volume), &volume.claim, group.running().count() > 0) {
            Ok(warning) => warnings.push(warning),
            Err(blocker) => blockers.push(blocker),
        }
    }

    pass_accepted(&mut blockers, &mut warnings, question.accept);

    let occupants = fit::Occupants::new(cluster, group);
    let classes = Vec::from_iter(volumes.iter().filter_map(|it| it.provisioning_class(cluster)));
    let judge = |node: &Node| {
        let name = &node.meta.name;
        let disk = findings.disks.get(name).copied();
        // A restore, or a change of class or size, may put a new volume beside the old one.
        let ruled_out = if may_stay { "" } else { source };
        let mut blockers = Vec::from_iter(
            platforms.iter().filter(|_| name != ruled_out).filter_map(|it| it.target_problem(group, node)),
        );
        blockers.extend(target::blockers(cluster, group, &occupants, &classes, ruled_out, node, question));
        blockers.extend(
            scope::bypassed_scheduler(group, source)
                .filter(|_| name == source && may_stay && operation.carries_data()),
        );
        let to_fill = match storage::volumes_to_fill(cluster, group, &volumes, name, question) {
            Err(problem) if name != ruled_out && !is_mistaken => {
                blockers.push(problem);
                Vec::new()
            }
            chosen => chosen.unwrap_or_default(),
        };
        blockers.extend(findings.node_blockers.get(name).cloned());
        let has_standby = standby::to_promote(cluster, group, name, &question.as_use()).is_some();
        let named = question.copy.and_then(|copy| standby::with_volume(cluster, group.namespace, copy));
        blockers.extend(named.filter(|_| !has_standby).map(standby::stays_where_it_is));
        blockers.extend(
            disk.zip(estimate)
                .filter(|_| !has_standby)
                .and_then(|(disk, e)| room_problem(name, &disk, e.bytes, e.files)),
        );
        let mut warnings = target::warnings(cluster, source, node);
        warnings.extend(findings.node_warnings.get(name).into_iter().flatten().cloned());
        match target::pin_problem(cluster, group, node, operation).filter(|_| name != ruled_out) {
            Some(Ok(warning)) => warnings.push(warning),
            Some(Err(blocker)) => blockers.push(blocker),
            None => {}
        }
        let lacks = ties.lacks(source, node, findings);
        blockers.extend(lacks.blockers);
        warnings.extend(lacks.warnings);
        warnings.extend(pins::cron_warnings(cluster, group, node));
        let failure = target::failed_checks(cluster, node);
        warnings.extend(failure.clone());
        pass_accepted(&mut blockers, &mut warnings, question.accept);
        let has_seed = |v: &PlannedVolume| {
            kept::seed_for(cluster, &Key::new(group.namespace, &v.claim), name, now).is_some()
        };
        let target = Target {
            node: name.clone(),
            disk,
            volumes: to_fill,
            headroom: occupants.headroom(group, node),
            seeded: operation.carries_data()
                && name != source
                && blockers.is_empty()
                && volumes.iter().any(has_seed),
            has_standby,
            failed_checks: failure.is_some(),
            warnings,
            blockers,
        };
        (score(node, &target, occupants.load(node)), target)
    };
    let is_asked = |node: &&Node| question.target.is_some() || node.meta.name != source || may_stay;
    let mut targets: Vec<_> = nodes.into_iter().filter(is_asked).map(judge).collect();
    targets.sort_by(|(a_score, a), (b_score, b)| {
        let rank = |target: &Target| {
            let stays = operation.carries_data() && target.node == source;
            (
                target.blockers.len(),
                target.failed_checks,
                !stays,
                target.needs_edit(),
                !target.has_standby,
                !target.seeded,
                target.disk.is_none(),
            )
        };
        rank(a).cmp(&rank(b)).then(b_score.total_cmp(a_score))
    });
    let tying = volumes.iter().filter(|volume| volume.lacks_affinity && operation.stops_workload()).map(|it| {
        format!("The volume {} has no node affinity. It is given one to {source}, where its pod runs, and keeps it.", it.volume)
    });
    let tracking = tracking::note(is_tracked, source, estimate.filter(|_| operation.carries_data()));
    let standing_by =
        targets.iter().filter(|(_, it)| it.has_standby && operation.carries_data()).map(|(_, it)| {
            format!(
                "{} has a standby, so a move there takes seconds, and sends only the last round.",
                it.node
            )
        });
    let notes = tying.chain(ties.notes()).chain(tracking).chain(standing_by).collect();

    Ok(Plan {
        namespace: group.namespace.into(),
        workload: group.subject(),
        source_node: source.into(),
        pods: group.running().map(|pod| pod.meta.name.clone()).collect(),
        grace_seconds: group.running().map(|pod| pod.shape.grace_seconds).max().unwrap_or(0),
        volumes,
        estimate,
        blockers,
        warnings,
        notes,
        host_paths: ties.host_paths(),
        targets: targets.into_iter().map(|(_, target)| target).collect(),
    })
}

fn pass_accepted(blockers: &mut Vec<Problem>, warnings: &mut Vec<Problem>, accepted: &[Accept]) {
    warnings.extend(
        blockers.extract_if(.., |blocker| Accept::passes(accepted, blocker)).map(accepted_as_warning),
    );
}

pub(crate) fn accepted_as_warning(blocker: Problem) -> Problem {
    let remedy = Accept::of(&blocker).map(|it| format!("This was accepted. {}", it.consequence()));
    Problem { remedy: remedy.unwrap_or_default(), ..blocker }
}

/// A warning about an empty folder. It is a blocker if the folder may be the mount point of a disk that was
/// unmounted under the running workload.
pub(crate) fn emptiness(volume: Option<&Volume>, claim: &str, is_running: bool) -> Result<Problem, Problem> {
    let problem = |remedy| {
        Problem::new(Reason::NoLocalVolume, format!("The folder of the claim {claim} is empty."), remedy)
    };
    match is_running && volume.is_some_and(|volume| !volume.is_provisioned() && volume.path.is_some()) {
        true => Err(problem("Check that its disk is mounted. If it really has no data, put any file in it.")),
        false => Ok(problem("If it should have data, check that its disk is mounted.")),
    }
}

/// The source node and its volumes. Any that are already on the target stay as they are, unless all are, and those get
/// another class or size.
pub(crate) fn volumes_to_move<'a>(
    cluster: &'a Cluster,
    group: &Group<'a>,
    question: &Question,
    findings: &Findings,
) -> (&'a str, Vec<PlannedVolume>) {
    let target = question.target.filter(|_| question.operation.carries_data());
    let placed = || {
        let volumes = group.claims.iter().filter_map(|claim| Some((*claim, cluster.volume_of(claim)?)));
        volumes.filter_map(|(claim, volume)| Some((claim, volume, cluster.place_of(volume)?)))
    };
    let elsewhere = placed()
        .map(|(_, _, node)| node)
        .find(|node| Some(*node) != target && *node != names::SHARED_STORAGE);
    let source = elsewhere.or(group.node(cluster)).or_else(|| shared::reading_node(cluster, group, target));
    let source = source.unwrap_or_default();
    let planned = placed()
        .filter(|(_, _, place)| [source, names::SHARED_STORAGE].contains(place))
        .filter_map(|(claim, volume, _)| {
            let target_storage = storage::target_storage(cluster, claim, volume, question);
            let changes_claim = storage::changes(claim, volume, target_storage.as_ref());
            (changes_claim || !volume.is_networked()).then(|| PlannedVolume {
                claim: claim.meta.name.clone(),
                volume: volume.meta.name.clone(),
                path: volume.location().cloned().unwrap_or_default(),
                size: findings.sizes.get(&volume.meta.name).copied(),
                lacks_affinity: volume.lacks_node_affinity(),
                changes_claim,
                target_storage,
            })
        });
    let mut volumes = Vec::from_iter(planned);
    if target == Some(source) && volumes.iter().any(|it| it.changes_claim) {
        volumes.retain(|it| it.changes_claim);
    }
    (source, volumes)
}

/// Favours room to spare, few other stateful pods, and a worker over the control plane.
fn score(node: &Node, target: &Target, load: f64) -> f64 {
    let free = target.disk.map_or(0.0, |disk| disk.free_bytes as f64 / disk.capacity_bytes.max(1) as f64);
    free + target.headroom - load / 2.0 - if node.is_control_plane() { 0.5 } else { 0.0 }
}

#[cfg(test)]
mod tests;

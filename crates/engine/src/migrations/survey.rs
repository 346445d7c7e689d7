//! Gathers what a plan needs beyond the index: whether nodes answer, how big the data is, and the room for it.

use std::{collections::BTreeMap, sync::Mutex};

use drover_model::{
    Cluster, Migration, MoveRequest, OperationKind, Problem, Reason, Subject, Timestamp,
    cluster::{Disk, Size},
    effects::Check,
    group::{self, Group},
    migration::Side,
    operations,
    plan::{self, Findings, Plan, Question},
    units,
};
use futures::future::join_all;

use super::{disks, features, folders, hosts, preflight};
use crate::{Engine, Result, install, kubelet, pods};

/// Only this many of the best targets have their disks measured.
const TARGETS_MEASURED: usize = 5;
/// How long a measurement is reused, so that confirming a move does not repeat what its dialog just measured.
const REUSE_SECONDS: f64 = 60.0;

/// Recent results of probes, by node and folder.
#[derive(Default)]
pub(crate) struct Measurements {
    pub(super) disks: Mutex<BTreeMap<(String, String), Disk>>,
    pub(super) hosts: super::hosts::Seen,
    pub(super) features: features::InUse,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// Uses no probe pods.
    Ask,
    /// Also looks at the workload's host paths.
    Hosts,
    MeasureIfStale,
    Measure,
}

impl Depth {
    fn measures(self) -> bool {
        matches!(self, Self::MeasureIfStale | Self::Measure)
    }
}

struct Survey<'a> {
    engine: &'a Engine,
    question: Question<'a>,
    find: &'a (dyn for<'c> Fn(&'c Cluster) -> Result<Group<'c>> + Sync),
}

/// Plans a move. It changes nothing, apart from short-lived probe pods in Drover's namespace.
pub async fn plan(engine: &Engine, request: &MoveRequest) -> Result<Plan> {
    let request = MoveRequest { storage: request.storage.normalized()?, ..request.clone() };
    plan_at(engine, &request, Depth::Measure).await
}

/// Returns the first reason not to start the move. A reason that the index alone shows is returned without
/// measuring.
pub(super) async fn move_refusal(engine: &Engine, request: &MoveRequest) -> Result<Option<Problem>> {
    let known = engine.read(|cluster| {
        let group = group::of_request(cluster, request)?;
        let question = question_of(engine, request);
        operations::plan(cluster, &group, &question, &Findings::default(), Timestamp::now())
    })?;
    // Changing a pin stops the workload, so the admin is asked for that only when nothing else blocks the
    // move.
    let is_other = |problem: &&Problem| problem.reason != Reason::Pinned;
    if let Some(problem) = known.obstacles().find(is_other) {
        return Ok(Some(problem.clone()));
    }
    let mut plan = plan_at(engine, request, Depth::MeasureIfStale).await?;
    if plan.obstacles().any(|it| matches!(it.reason, Reason::NoSpace | Reason::LowDisk | Reason::LeftBehind))
    {
        plan = self::plan(engine, request).await?;
    }
    Ok(plan.obstacles().find(is_other).or(plan.obstacles().next()).cloned())
}

/// Plans a running move again.
pub(crate) async fn check(engine: &Engine, migration: &Migration, after_pass: u32) -> Result<Check> {
    let question = Question { mover_architectures: mover_architectures(engine), ..Question::of(migration) };
    let survey = Survey { engine, question, find: &|cluster| group::of_record(cluster, migration) };
    // This comes first, because it is slow and the checks after it must be fresh.
    let swapped = if Check::needs_folder_probe(migration, after_pass, Timestamp::now()) {
        folders::swapped_folder(engine, migration).await?
    } else {
        None
    };
    // A workload that is down already does not wait for a second look at its host paths.
    let depth = if migration.status.down_since.is_some() { Depth::Ask } else { Depth::Hosts };
    let check = match survey.run(depth).await {
        Err(problem) if is_passing(&problem) => return Err(problem),
        plan => Check::of(migration, plan, after_pass, Timestamp::now()),
    };
    Ok(Check { blocker: check.blocker.or(swapped), ..check })
}

async fn plan_at(engine: &Engine, request: &MoveRequest, depth: Depth) -> Result<Plan> {
    let question = question_of(engine, request);
    Survey { engine, question, find: &|cluster| group::of_request(cluster, request) }.run(depth).await
}

/// Returns the first reason not to take an archive.
pub(crate) async fn archive_refusal(
    engine: &Engine,
    namespace: &str,
    workload: &Subject,
    stop: bool,
) -> Result<Option<Problem>> {
    let question = question(engine, OperationKind::of_archive(stop));
    let survey = Survey { engine, question, find: &|cluster| group::resolve(cluster, namespace, workload) };
    Ok(survey.run(Depth::Ask).await?.obstacles().next().cloned())
}

fn question_of<'a>(engine: &Engine, request: &'a MoveRequest) -> Question<'a> {
    Question {
        target: request.target_node.as_deref(),
        storage: Some(&request.storage),
        bytes_per_second: request.bytes_per_second,
        track_writes: request.track_writes,
        accept: &request.accept,
        copy: request.restore_copy.as_ref().map(|copy| copy.volume.as_str()),
        ..question(engine, request.operation())
    }
}

fn question<'a>(engine: &Engine, operation: OperationKind) -> Question<'a> {
    Question { operation, mover_architectures: mover_architectures(engine), ..Question::default() }
}

fn mover_architectures(engine: &Engine) -> Option<Vec<&'static str>> {
    let settings = &engine.0.settings;
    settings.mover_image.is_none().then(|| settings.movers.keys().copied().collect())
}

/// Whether the problem is a passing fault of the API server, which says nothing about the move.
pub(crate) fn is_passing(problem: &Problem) -> bool {
    matches!(
        problem.reason,
        Reason::ClusterUnreachable | Reason::ApiError | Reason::Forbidden | Reason::Conflict
    )
}

impl Survey<'_> {
    fn plan(&self, findings: &Findings) -> Result<Plan> {
        self.engine.read(|cluster| {
            operations::plan(cluster, &(self.find)(cluster)?, &self.question, findings, Timestamp::now())
        })
    }

    async fn run(&self, depth: Depth) -> Result<Plan> {
        let outline = self.plan(&Findings::default())?;
        if outline
            .blockers
            .iter()
            .any(|blocker| matches!(blocker.reason, Reason::Locked | Reason::SourceUnreachable))
        {
            return Ok(outline);
        }
        if depth.measures() {
            install::install_namespace(self.engine).await?;
        }
        let candidates = outline
            .targets
            .iter()
            .filter(|target| target.blockers.iter().all(|it| it.reason == Reason::Pinned))
            .take(TARGETS_MEASURED);
        let candidates: Vec<_> = candidates.map(|target| target.node.as_str()).collect();
        let with_hosts = if depth == Depth::Ask { &[][..] } else { &candidates };
        let (on_source, on_targets, on_hosts, in_namespace) = tokio::join!(
            self.look_at_source(&outline, depth),
            join_all(candidates.iter().map(|node| self.look_at_target(&outline, node, depth))),
            hosts::look_at_hosts(
                self.engine,
                &outline,
                with_hosts,
                self.question.operation,
                depth != Depth::Measure
            ),
            self.look_at_namespace(&outline),
        );
        let mut findings = in_namespace?;
        let accepted = outline.warnings.iter().filter(|it| it.reason == Reason::DisruptionBudget);
        findings.blockers.retain(|found| {
            outline.blockers.iter().chain(accepted.clone()).all(|known| known.reason != found.reason)
        });
        for mut more in
            [on_hosts].into_iter().chain(on_targets).chain([on_source]).collect::<Result<Vec<_>>>()?
        {
            findings.blockers.append(&mut more.blockers);
            findings.warnings.append(&mut more.warnings);
            findings.sizes.append(&mut more.sizes);
            findings.disks.append(&mut more.disks);
            findings.folders.append(&mut more.folders);
            findings.hosts.append(&mut more.hosts);
            findings.node_blockers.append(&mut more.node_blockers);
        }
        if depth.measures() && self.question.operation.carries_data() {
            features::compare(self.engine, &outline, &mut findings).await?;
        }
        self.engine.0.index.write(|cluster| {
            cluster.sizes.extend(findings.sizes.clone());
            // Another class may be on another disk than the one that a node's page shows.
            let is_folder = |name: &str| cluster.volumes.named(name).is_some_and(|it| it.folder().is_some());
            if outline.volumes.iter().all(|it| it.target_storage.is_none() && is_folder(&it.volume)) {
                cluster.disks.extend(findings.disks.clone());
            }
        });
        self.plan(&findings)
    }

    async fn silence_of(&self, side: Side, node: &str) -> Result<Option<Problem>> {
        Ok(kubelet::is_silent(self.engine, node)
            .await?
            .then(|| plan::unreachable(side, node, "does not answer")))
    }

    async fn look_at_namespace(&self, outline: &Plan) -> Result<Findings> {
        match self.question.operation {
            operation if outline.workload.kind.is_managed() => {
                crate::platforms::preflight(self.engine, outline, operation).await
            }
            operation if !operation.stops_workload() => Ok(Findings::default()),
            _ => preflight::preflight(self.engine, outline).await,
        }
    }

    async fn look_at_source(&self, outline: &Plan, depth: Depth) -> Result<Findings> {
        let (node, operation) = (&outline.source_node, self.question.operation);
        if operation.presumes_source_dead() {
            return Ok(Findings::default());
        }
        let mut findings = Findings {
            blockers: Vec::from_iter(self.silence_of(Side::Source, node).await?),
            ..Findings::default()
        };
        let is_measurable =
            outline.blockers.iter().all(|b| !matches!(b.reason, Reason::BlockVolume | Reason::Architecture));
        if !depth.measures()
            || operation.reads_earlier_copy()
            || !findings.blockers.is_empty()
            || !is_measurable
        {
            return Ok(findings);
        }
        let measure = |volume: &plan::PlannedVolume| {
            let known = self.engine.read(|cluster| cluster.sizes.get(&volume.volume).copied());
            let (known, name) =
                (known.filter(|size: &Size| is_reusable(depth, size.measured_at)), volume.volume.clone());
            async move {
                if known.is_some() {
                    return Ok(known);
                }
                let (size, uses) = pods::probe_size(self.engine, &name).await?.unzip();
                self.engine.0.measurements.features.note(name, uses.unwrap_or_default());
                Result::<_>::Ok(size)
            }
        };
        for (volume, size) in outline.volumes.iter().zip(join_all(outline.volumes.iter().map(measure)).await)
        {
            match size {
                Ok(Some(size)) => drop(findings.sizes.insert(volume.volume.clone(), size)),
                Ok(None) => {
                    let message =
                        format!("The claim {} has too many files to measure in a moment.", volume.claim);
                    findings.warnings.push(Problem::new(
                        Reason::NoSpace,
                        message,
                        "The room for it is checked when the move starts.",
                    ));
                }
                Err(problem) if problem.reason == Reason::NotFound => {
                    let message = format!(
                        "The folder {} of the claim {} is missing on {node}.",
                        volume.path, volume.claim
                    );
                    findings.blockers.push(Problem::new(
                        Reason::NoLocalVolume,
                        message,
                        "Check that its disk is mounted.",
                    ));
                }
                Err(problem) if is_passing(&problem) => return Err(problem),
                Err(problem) => findings.blockers.push(problem),
            }
        }
        Ok(findings)
    }

    async fn look_at_target(&self, outline: &Plan, node: &str, depth: Depth) -> Result<Findings> {
        let mut findings = Findings::default();
        let outcome = match self.silence_of(Side::Target, node).await? {
            Some(problem) => Err(problem),
            None if !depth.measures()
                || outline.targets.iter().any(|it| it.node == node && it.has_standby) =>
            {
                return Ok(findings);
            }
            None => match disks::storage_folder(self.engine, outline, node).await {
                Ok(Some(folder)) => {
                    findings.folders.insert(node.into(), folder.clone());
                    disks::measure_disk(self.engine, node, folder, depth).await
                }
                Ok(None) => match disks::pool(self.engine, outline, node).await.transpose() {
                    Some(pool) => pool,
                    None => return Ok(findings),
                },
                Err(problem) => Err(problem),
            },
        };
        match outcome {
            Ok(disk) => drop(findings.disks.insert(node.into(), disk)),
            Err(problem) if is_passing(&problem) => return Err(problem),
            Err(problem) => drop(findings.node_blockers.insert(node.into(), problem)),
        }
        Ok(findings)
    }
}

pub(super) fn is_reusable(depth: Depth, measured_at: Timestamp) -> bool {
    depth == Depth::MeasureIfStale && units::seconds_between(measured_at, Timestamp::now()) < REUSE_SECONDS
}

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

use crate::{Engine, Result};

/// Only this many of the best targets have their disks measured.
const TARGETS_MEASURED: usize = 5;
/// A confirming click need not wait for what the dialog has just measured.
const REUSE_SECONDS: f64 = 60.0;

/// Recent results of probes, by node and folder.
#[derive(Default)]
pub(crate) struct Measurements {
    pub(super) disks: Mutex<BTreeMap<(String, String), Disk>>,
    pub(super) hosts: super::hosts::Seen,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// Starts no pod.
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

impl Engine {
    /// What a move would do. It changes nothing but for short-lived pods in Drover's namespace.
    pub async fn plan(&self, request: &MoveRequest) -> Result<Plan> {
        self.plan_at(request, Depth::Measure).await
    }

    /// The first reason not to start the move. What the index alone shows is told at once.
    pub(super) async fn refusal(&self, request: &MoveRequest) -> Result<Option<Problem>> {
        let known = self.read(|cluster| {
            let group = group::resolve(cluster, &request.namespace, &request.workload)?;
            let question = self.question_of(request);
            operations::plan(cluster, &group, &question, &Findings::default(), Timestamp::now())
        })?;
        // Changing a pin stops the workload, so that is asked for only when nothing else is in the way.
        let is_other = |problem: &&Problem| problem.reason != Reason::Pinned;
        if let Some(problem) = known.obstacles().find(is_other) {
            return Ok(Some(problem.clone()));
        }
        let mut plan = self.plan_at(request, Depth::MeasureIfStale).await?;
        if plan
            .obstacles()
            .any(|it| matches!(it.reason, Reason::NoSpace | Reason::LowDisk | Reason::LeftBehind))
        {
            plan = self.plan(request).await?;
        }
        Ok(plan.obstacles().find(is_other).or(plan.obstacles().next()).cloned())
    }

    /// The plan of a running move, made again.
    pub(crate) async fn check(&self, migration: &Migration, after_pass: u32) -> Result<Check> {
        let question = Question { mover_architecture: self.mover_architecture(), ..Question::of(migration) };
        let survey = Survey { engine: self, question, find: &|cluster| group::of_record(cluster, migration) };
        // First, since it is slow and the rest must be fresh.
        let swapped = if after_pass > 0 && migration.operation() == OperationKind::Move {
            self.swapped_folder(migration).await?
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

    async fn plan_at(&self, request: &MoveRequest, depth: Depth) -> Result<Plan> {
        let question = self.question_of(request);
        Survey {
            engine: self,
            question,
            find: &|cluster| group::resolve(cluster, &request.namespace, &request.workload),
        }
        .run(depth)
        .await
    }

    /// The first reason not to take an archive.
    pub(crate) async fn archive_refusal(
        &self,
        namespace: &str,
        workload: &Subject,
        stop: bool,
    ) -> Result<Option<Problem>> {
        let question = self.question(OperationKind::of_archive(stop));
        let survey =
            Survey { engine: self, question, find: &|cluster| group::resolve(cluster, namespace, workload) };
        Ok(survey.run(Depth::Ask).await?.obstacles().next().cloned())
    }

    fn question_of<'a>(&self, request: &'a MoveRequest) -> Question<'a> {
        Question {
            target: request.target_node.as_deref(),
            bytes_per_second: request.bytes_per_second,
            accept: &request.accept,
            ..self.question(request.operation())
        }
    }

    fn question<'a>(&self, operation: OperationKind) -> Question<'a> {
        Question { operation, mover_architecture: self.mover_architecture(), ..Question::default() }
    }

    fn mover_architecture(&self) -> Option<&'static str> {
        self.0.settings.mover_image.is_none().then(Self::own_architecture)
    }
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
            self.engine.install_namespace().await?;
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
            self.engine.look_at_hosts(&outline, with_hosts, self.question.operation, depth != Depth::Measure),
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
            findings.hosts.append(&mut more.hosts);
            findings.node_blockers.append(&mut more.node_blockers);
        }
        self.engine.0.index.write(|cluster| {
            cluster.sizes.extend(findings.sizes.clone());
            cluster.disks.extend(findings.disks.clone());
        });
        self.plan(&findings)
    }

    async fn silence_of(&self, side: Side, node: &str) -> Result<Option<Problem>> {
        Ok(self.engine.is_silent(node).await?.then(|| plan::unreachable(side, node, "does not answer")))
    }

    async fn look_at_namespace(&self, outline: &Plan) -> Result<Findings> {
        match self.question.operation {
            operation if outline.workload.kind.is_managed() => {
                crate::platforms::preflight(self.engine, outline, operation).await
            }
            OperationKind::LiveArchive => Ok(Findings::default()),
            _ => self.engine.preflight(outline).await,
        }
    }

    async fn look_at_source(&self, outline: &Plan, depth: Depth) -> Result<Findings> {
        let (node, operation) = (&outline.source_node, self.question.operation);
        if operation == OperationKind::Recovery {
            return Ok(Findings::default());
        }
        let mut findings = Findings {
            blockers: Vec::from_iter(self.silence_of(Side::Source, node).await?),
            ..Findings::default()
        };
        let is_measurable = outline
            .blockers
            .iter()
            .all(|b| !matches!(b.reason, Reason::BlockVolume | Reason::CsiVolume | Reason::Architecture));
        if !depth.measures() || operation.is_restore() || !findings.blockers.is_empty() || !is_measurable {
            return Ok(findings);
        }
        let measure = |volume: &plan::PlannedVolume| {
            let known = self.engine.read(|cluster| cluster.sizes.get(&volume.volume).copied());
            let (known, path) =
                (known.filter(|size: &Size| is_reusable(depth, size.measured_at)), volume.path.clone());
            async move { if known.is_some() { Ok(known) } else { self.engine.probe_size(node, &path).await } }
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
            None if !depth.measures() => return Ok(findings),
            None => match self.engine.storage_folder(outline, node).await {
                Ok(Some(folder)) => self.engine.disk(node, folder, depth).await,
                Ok(None) => return Ok(findings),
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

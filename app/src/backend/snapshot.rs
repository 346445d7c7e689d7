//! The lists that are drawn from the index, each worked out at most once between two changes.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use drover_engine::Engine;
use drover_model::kept::{self, KeptCopy};
use drover_model::view::archive::{self, ArchiveView};
use drover_model::view::{self, MigrationView, NodeView, WorkloadView};
use drover_model::{Cluster, Migration, Phase, host_bound};

use super::lock;
use crate::screen::MoveRow;

pub struct Snapshot {
    engine: Engine,
    lists: Lists,
    /// The latest that any snapshot has drawn, for the next to start from.
    latest_workloads: Arc<Mutex<Workloads>>,
}

/// With the journal's time at which it was drawn.
type Workloads = Arc<(Vec<WorkloadView>, u64)>;

#[derive(Default)]
struct Lists {
    namespaces: OnceLock<BTreeSet<String>>,
    nodes: OnceLock<Vec<NodeView>>,
    workloads: OnceLock<Workloads>,
    /// For each node, the places of its workloads in that list.
    placed: OnceLock<HashMap<String, Vec<usize>>>,
    migrations: OnceLock<Vec<MigrationView>>,
    open_moves: OnceLock<Vec<MoveRow>>,
    kept: OnceLock<Vec<KeptCopy>>,
    archives: OnceLock<Vec<ArchiveView>>,
}

impl Snapshot {
    pub(super) fn new(engine: Engine) -> Self {
        Self { engine, lists: Lists::default(), latest_workloads: Arc::default() }
    }

    pub(super) fn successor(&self) -> Self {
        Self { latest_workloads: self.latest_workloads.clone(), ..Self::new(self.engine.clone()) }
    }

    pub fn nodes(&self) -> &[NodeView] {
        self.once(&self.lists.nodes, view::nodes).as_slice()
    }

    pub fn workloads(&self) -> &[WorkloadView] {
        let draw = || {
            let mut latest = lock(&self.latest_workloads);
            *latest = Arc::new(self.engine.read(|cluster| {
                (view::workloads_after(cluster, &latest.0, latest.1), cluster.journal.now())
            }));
            latest.clone()
        };
        &self.lists.workloads.get_or_init(draw).0
    }

    pub(super) fn workloads_on(&self, node: &str) -> impl ExactSizeIterator<Item = &WorkloadView> + use<'_> {
        let workloads = self.workloads();
        let placed = self.lists.placed.get_or_init(|| {
            let mut placed = HashMap::<_, Vec<_>>::new();
            for (place, workload) in workloads.iter().enumerate() {
                placed.entry(workload.node.as_str()).or_default().push(place);
            }
            placed.into_iter().map(|(node, places)| (node.into(), places)).collect()
        });
        placed.get(node).map_or(&[][..], Vec::as_slice).iter().map(|place| &workloads[*place])
    }

    pub fn migrations(&self) -> &[MigrationView] {
        self.once(&self.lists.migrations, view::migrations).as_slice()
    }

    /// Newest first.
    pub fn kept(&self) -> &[KeptCopy] {
        self.once(&self.lists.kept, |cluster| {
            let mut copies = kept::list_at(cluster, jiff::Timestamp::now());
            copies.sort_by_key(|copy| std::cmp::Reverse(copy.kept_at));
            copies
        })
        .as_slice()
    }

    /// Newest first.
    pub fn archives(&self) -> &[ArchiveView] {
        self.once(&self.lists.archives, archive::list).as_slice()
    }

    /// Those that have anything to show.
    pub(super) fn namespaces(&self) -> &BTreeSet<String> {
        self.once(&self.lists.namespaces, |cluster| {
            let records = cluster.migrations.namespaces().chain(cluster.archives.namespaces());
            let kept = cluster
                .volumes
                .all()
                .filter_map(|volume| kept::claim_of(cluster, volume))
                .map(|claim| claim.namespace);
            let with_folders =
                cluster.pods.all().filter(|pod| host_bound::folders(&pod.shape).next().is_some());
            let live = cluster
                .claims
                .namespaces()
                .chain(records)
                .chain(with_folders.map(|pod| pod.meta.namespace.as_str()));
            live.map(Into::into).chain(kept).collect()
        })
    }

    /// The moves that run or wait for an admin.
    pub(super) fn open_moves(&self) -> &[MoveRow] {
        self.once(&self.lists.open_moves, |cluster| {
            let unsettled = cluster.migrations.all().filter(is_unsettled);
            unsettled
                .map(|each| move_row(cluster, each))
                .filter(|row| row.needs_admin || !row.phase.is_final())
                .collect::<Vec<_>>()
        })
        .as_slice()
    }

    fn once<'a, T>(&self, list: &'a OnceLock<T>, draw: impl FnOnce(&Cluster) -> T) -> &'a T {
        list.get_or_init(|| self.engine.read(draw))
    }
}

/// Only such a move has a button in a list.
fn is_unsettled(migration: &&Migration) -> bool {
    !matches!(migration.status.phase, Phase::Succeeded | Phase::Cancelled)
}

pub(super) fn move_row(cluster: &Cluster, migration: &Migration) -> MoveRow {
    let controls = is_unsettled(&migration).then(|| view::controls(cluster, migration));
    let (needs_admin, actions) = controls.unwrap_or_default();
    let Migration { meta, spec, status, .. } = migration;
    let cause = status.failure.as_ref().filter(|_| status.phase == Phase::Failed);
    MoveRow {
        key: meta.key(),
        workload: spec.workload.clone(),
        source: status.source_node.clone(),
        target: spec.target_node.clone(),
        phase: status.phase,
        message: cause.map_or(&status.message, |failure| &failure.problem.message).clone(),
        started: meta.creation_timestamp,
        bytes_done: status.progress.bytes_done,
        bytes_total: status.progress.bytes_total,
        downtime_seconds: status.downtime_seconds,
        restores: migration.operation().is_restore(),
        needs_admin,
        actions,
    }
}

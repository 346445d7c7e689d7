//! Lists that are computed from the index on first use, and then shared until the cluster changes.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use drover_engine::Engine;
use drover_model::kept::{self, KeptCopy};
use drover_model::view::archive::{self, ArchiveView};
use drover_model::view::schedule::{self, ScheduleView};
use drover_model::view::{self, MigrationView, MoveRow, NodeView, WorkloadView};
use drover_model::{Cluster, Timestamp, host_bound};

use crate::lock;

pub struct Snapshot {
    pub(crate) engine: Engine,
    lists: Lists,
    /// The latest list that any snapshot has computed. The next snapshot recomputes only the rows that
    /// changed since.
    latest_workloads: Arc<Mutex<Workloads>>,
}

/// The list of workloads, and the journal's time when it was computed.
type Workloads = Arc<(Vec<WorkloadView>, u64)>;

#[derive(Default)]
struct Lists {
    namespaces: OnceLock<BTreeSet<String>>,
    nodes: OnceLock<Vec<NodeView>>,
    workloads: OnceLock<Workloads>,
    /// For each node, the indexes of its workloads in `workloads`.
    placed: OnceLock<HashMap<String, Vec<usize>>>,
    migrations: OnceLock<Vec<MigrationView>>,
    open_moves: OnceLock<Vec<MoveRow>>,
    kept: OnceLock<Vec<KeptCopy>>,
    kept_without_users: OnceLock<Vec<KeptCopy>>,
    archives: OnceLock<Vec<ArchiveView>>,
    schedules: OnceLock<Vec<ScheduleView>>,
}

impl Snapshot {
    pub(crate) fn new(engine: Engine) -> Self {
        Self { engine, lists: Lists::default(), latest_workloads: Arc::default() }
    }

    pub(crate) fn successor(&self) -> Self {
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

    pub(crate) fn workloads_on(&self, node: &str) -> impl ExactSizeIterator<Item = &WorkloadView> + use<'_> {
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

    /// The list is sorted newest first.
    pub fn kept(&self) -> &[KeptCopy] {
        self.once(&self.lists.kept, |cluster| {
            let mut copies = kept::list_at(cluster, Timestamp::now());
            copies.sort_by_key(|copy| std::cmp::Reverse(copy.kept_at));
            copies
        })
        .as_slice()
    }

    pub(crate) fn kept_without_users(&self) -> &[KeptCopy] {
        self.once(&self.lists.kept_without_users, kept::list_without_users).as_slice()
    }

    /// The list is sorted newest first.
    pub fn archives(&self) -> &[ArchiveView] {
        self.once(&self.lists.archives, archive::list).as_slice()
    }

    /// Those that need an admin come first.
    pub fn schedules(&self) -> &[ScheduleView] {
        self.once(&self.lists.schedules, |cluster| schedule::list(cluster, Timestamp::now())).as_slice()
    }

    /// Every namespace, and any deleted one that has left a kept copy. If Drover may not list namespaces, it
    /// knows only of those with a claim, a record or a pod with a host folder.
    pub(crate) fn namespaces(&self) -> &BTreeSet<String> {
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
                .chain(cluster.namespaces.all().map(|namespace| namespace.name.as_str()))
                .chain(records)
                .chain(with_folders.map(|pod| pod.meta.namespace.as_str()));
            live.map(Into::into).chain(kept).collect()
        })
    }

    /// The moves that run or wait for an admin.
    pub(crate) fn open_moves(&self) -> &[MoveRow] {
        self.once(&self.lists.open_moves, view::open_moves).as_slice()
    }

    fn once<'a, T>(&self, list: &'a OnceLock<T>, draw: impl FnOnce(&Cluster) -> T) -> &'a T {
        list.get_or_init(|| self.engine.read(draw))
    }
}

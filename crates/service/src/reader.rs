//! What one user may see of a snapshot.

use drover_engine::{Engine, archives, drain, migrations, nodes};
use drover_model::admission::{self, AdmissionView, Resident};
use drover_model::archive::{Schedule, Store};
use drover_model::declared::shared::{self, SharedWorkload};
use drover_model::kept::KeptCopy;
use drover_model::operations::drain::{Direction, Drain, DrainOptions, Order};
use drover_model::plan::Plan;
use drover_model::rights::{Right, Rights};
use drover_model::view::archive::ArchiveView;
use drover_model::view::schedule::ScheduleView;
use drover_model::view::{self, BlockedDrain, MigrationView, MoveRow, NodeView, WorkloadView};
use drover_model::{Key, MoveRequest, Problem};

use crate::{Result, Snapshot, platform};

/// A list leaves out what the rights do not cover. A lookup of one object fails instead.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    snapshot: &'a Snapshot,
    rights: &'a Rights,
    /// Saves a lookup in `rights` for each of thousands of rows.
    sees_all: bool,
}

impl<'a> Reader<'a> {
    pub fn new(snapshot: &'a Snapshot, rights: &'a Rights) -> Self {
        Self { snapshot, rights, sees_all: rights.has(Right::See, "") }
    }

    /// Whether the user may see the namespace's workloads, moves and kept copies.
    pub fn sees(self, namespace: &str) -> bool {
        self.sees_all || self.rights.has(Right::See, namespace)
    }

    pub fn sees_archives(self, namespace: &str) -> bool {
        self.rights.has(Right::SeeArchives, namespace)
    }

    pub fn nodes(self) -> impl Iterator<Item = &'a NodeView> {
        if self.rights.has(Right::SeeNodes, "") { self.snapshot.nodes() } else { &[] }.iter()
    }

    pub fn node(self, name: &str) -> Result<NodeView> {
        self.rights.require(Right::SeeNodes, "")?;
        self.engine().read(|cluster| Ok(view::node(cluster, cluster.node(name)?)))
    }

    /// The pods on a node.
    pub fn residents(self, node: &str) -> Vec<Resident> {
        let mut residents = self.engine().read(|cluster| admission::residents(cluster, node));
        residents.retain(|resident| self.sees(&resident.pod.namespace));
        residents
    }

    pub fn admission(self) -> Result<AdmissionView> {
        self.rights.require(Right::SeeNodes, "")?;
        Ok(nodes::admission(self.engine()))
    }

    /// The node's running drain or return, or else what a drain with no options would do.
    pub fn drain(self, node: &str) -> Result<Drain> {
        let running = self.engine().read(|cluster| cluster.nodes.named(node).and_then(Order::of));
        self.plan_drain(
            node,
            running.map_or(Direction::Away, |order| order.direction),
            &DrainOptions::default(),
        )
    }

    pub fn plan_drain(self, node: &str, direction: Direction, options: &DrainOptions) -> Result<Drain> {
        self.rights.require(Right::SeeNodes, "")?;
        self.rights.require(Right::See, "")?;
        Ok(drain::plan(self.engine(), node, direction, options)?)
    }

    /// The drains and returns that a workload which the user may see keeps from finishing.
    pub fn blocked_drains(self) -> Vec<BlockedDrain> {
        if !self.rights.has(Right::SeeNodes, "") {
            return Vec::new();
        }
        let now = drover_model::Timestamp::now();
        self.engine().read(|cluster| view::blocked_drains(cluster, |namespace| self.sees(namespace), now))
    }

    pub fn workloads(self) -> impl Iterator<Item = &'a WorkloadView> {
        self.snapshot.workloads().iter().filter(move |workload| self.sees(&workload.namespace))
    }

    pub fn workloads_on(self, node: &str) -> impl Iterator<Item = &'a WorkloadView> + use<'a> {
        self.snapshot.workloads_on(node).filter(move |workload| self.sees(&workload.namespace))
    }

    /// Which workloads lack a recent archive, and what a dead node would cost each. An empty namespace means all.
    pub fn safety(self, namespace: &str, question: view::SafetyQuestion) -> view::Safety {
        let workloads = self.workloads().filter(|it| namespace.is_empty() || it.namespace == namespace);
        self.engine()
            .read(|cluster| view::safety(cluster, workloads, question, drover_model::Timestamp::now()))
    }

    pub fn standbys(self) -> Vec<view::StandbyView> {
        self.engine().read(|cluster| {
            let shown =
                cluster.standbys.all().filter(|it| self.rights.has(Right::SeeStandbys, &it.meta.namespace));
            shown.map(|it| view::standby(cluster, it, drover_model::Timestamp::now())).collect()
        })
    }

    /// The workloads whose volumes are all shared, so that they need no move.
    pub fn shared_workloads(self) -> Vec<SharedWorkload> {
        let mut workloads = self.engine().read(shared::workloads);
        workloads.retain(|workload| self.sees(&workload.namespace));
        workloads
    }

    /// Looks up a workload by `NAMESPACE/KIND/NAME`.
    pub fn workload(self, id: &str) -> Result<WorkloadView> {
        let (namespace, subject) = id.split_once('/').unwrap_or_default();
        self.rights.require(Right::See, namespace)?;
        let subject = subject.parse()?;
        self.engine().read(|cluster| Ok(view::named_workload(cluster, namespace, &subject)?))
    }

    /// Returns a future that plans the move. Planning runs pods on the nodes, so it needs the right to move.
    pub fn plan(self, request: MoveRequest) -> Result<impl Future<Output = Result<Plan, Problem>> + use<>> {
        self.rights.require(Right::Move, &request.namespace)?;
        let engine = self.engine().clone();
        Ok(async move { migrations::plan(&engine, &request).await })
    }

    pub fn migrations(self) -> impl Iterator<Item = &'a MigrationView> {
        self.snapshot.migrations().iter().filter(move |view| self.sees(&view.migration.meta.namespace))
    }

    pub fn open_moves(self) -> impl Iterator<Item = &'a MoveRow> {
        self.snapshot.open_moves().iter().filter(move |row| self.sees(&row.key.namespace))
    }

    pub fn migration(self, key: &Key) -> Result<MigrationView> {
        self.rights.require(Right::See, &key.namespace)?;
        self.engine().read(|cluster| Ok(view::migration(cluster, cluster.migration(key)?)))
    }

    /// The operations that the platform runs itself, newest first.
    pub fn platform_operations(self) -> Vec<platform::Operation> {
        let mut operations = self.engine().read(platform::operations);
        operations.retain(|operation| self.sees(&operation.namespace));
        operations
    }

    pub fn kept(self) -> impl Iterator<Item = &'a KeptCopy> {
        self.snapshot.kept().iter().filter(move |copy| self.sees(&copy.claim.namespace))
    }

    /// The same copies, in no order and with no `in_use`. They are much quicker to list.
    pub fn kept_without_users(self) -> impl Iterator<Item = &'a KeptCopy> {
        self.snapshot.kept_without_users().iter().filter(move |copy| self.sees(&copy.claim.namespace))
    }

    pub fn archives(self) -> impl Iterator<Item = &'a ArchiveView> {
        self.snapshot.archives().iter().filter(move |archive| self.sees_archives(&archive.namespace))
    }

    /// The record of how an archive was taken.
    pub fn archive_record(self, key: &Key) -> Result<MigrationView> {
        self.rights.require(Right::SeeArchives, &key.namespace)?;
        let record = archives::find_record(self.engine(), key)?;
        Ok(self.engine().read(|cluster| view::migration(cluster, &record)))
    }

    pub fn schedules(self) -> Vec<Schedule> {
        self.engine().read(|cluster| {
            cluster.schedules.all().filter(|it| self.sees_archives(&it.meta.namespace)).cloned().collect()
        })
    }

    /// The schedules with their true state. Those that need an admin come first.
    pub fn schedule_views(self) -> impl Iterator<Item = &'a ScheduleView> {
        self.snapshot.schedules().iter().filter(move |schedule| self.sees_archives(&schedule.namespace))
    }

    /// Returns a future that lists a store's archives. An empty namespace means all namespaces.
    pub fn list_store(
        self,
        store: Store,
        namespace: String,
    ) -> Result<impl Future<Output = Result<archives::Found, Problem>> + use<>> {
        self.rights.require(Right::Archive, &namespace)?;
        let engine = self.engine().clone();
        Ok(async move { archives::list_store(&engine, &store, &namespace, namespace.is_empty()).await })
    }

    /// Returns a future that lists a folder of an archive.
    pub fn list_files(
        self,
        key: Key,
        store: Store,
        path: String,
    ) -> Result<impl Future<Output = Result<Vec<archives::ArchivedFile>, Problem>> + use<>> {
        self.rights.require(Right::ReadArchives, &key.namespace)?;
        let engine = self.engine().clone();
        Ok(async move { archives::list_files(&engine, &key, Some(&store), &path).await })
    }

    fn engine(self) -> &'a Engine {
        &self.snapshot.engine
    }
}

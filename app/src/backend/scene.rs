//! What one reader may look up.

use drover_model::kept::KeptCopy;
use drover_model::view::{self, MigrationView, WorkloadView};
use drover_model::{Cluster, Key, Problem, copies, operations::drain};
use jiff::Timestamp;

use super::{Backend, Snapshot};
use crate::address::Address;
use crate::refusal::{Code, Refusal};
use crate::rights::{Right, Rights};
use crate::screen::MoveRow;

/// One reader at one address at one instant.
pub(super) struct Scene<'a> {
    pub backend: &'a Backend,
    pub snapshot: &'a Snapshot,
    pub rights: &'a Rights,
    pub here: &'a Address,
    pub now: Timestamp,
    /// Spares a lookup for each of thousands of rows.
    pub sees_all: bool,
}

impl Scene<'_> {
    pub(super) fn node(&self, name: &str) -> Result<view::NodeView, Refusal> {
        self.rights.require(Right::SeeNodes, "")?;
        self.read(|cluster| Ok(view::node(cluster, cluster.node(name)?)))
    }

    /// `NAMESPACE/KIND/NAME`
    pub(super) fn workload(&self, id: &str) -> Result<WorkloadView, Refusal> {
        let (namespace, subject) = id.split_once('/').unwrap_or_default();
        self.rights.require(Right::See, namespace)?;
        let subject = subject.parse()?;
        self.read(|cluster| Ok(view::named_workload(cluster, namespace, &subject)?))
    }

    pub(super) fn migration(&self, key: &Key) -> Result<MigrationView, Refusal> {
        self.rights.require(Right::See, &key.namespace)?;
        self.read(|cluster| Ok(view::migration(cluster, cluster.migration(key)?)))
    }

    pub(super) fn drain(&self, node: &str) -> Result<drain::Drain, Refusal> {
        self.rights.require(Right::SeeNodes, "")?;
        self.rights.require(Right::See, "")?;
        Ok(self.backend.engine.drain_plan(node)?)
    }

    /// `look` must not ask the snapshot for anything, which may read the index too.
    pub(super) fn read<T>(&self, look: impl FnOnce(&Cluster) -> T) -> T {
        self.backend.engine.read(look)
    }

    pub(super) fn kept(&self) -> impl Iterator<Item = &KeptCopy> {
        self.snapshot.kept().iter().filter(|copy| self.sees(&copy.claim.namespace))
    }

    pub(super) fn kept_copy(&self, volume: &str) -> Result<&KeptCopy, Refusal> {
        self.kept()
            .find(|copy| copy.volume == volume)
            .ok_or(Refusal::new(Code::NotFound, "That copy is no longer kept."))
    }

    /// What is known to speak against deleting the claim's copy `id`.
    pub(super) fn objection(&self, claim: &Key, id: &str) -> Option<Problem> {
        self.read(|cluster| copies::standing_objection(cluster, claim, id, self.now))
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = &view::NodeView> {
        if self.rights.has(Right::SeeNodes, "") { self.snapshot.nodes() } else { &[] }.iter()
    }

    pub(super) fn workloads(&self) -> impl Iterator<Item = &WorkloadView> {
        self.snapshot.workloads().iter().filter(|workload| self.sees(&workload.namespace))
    }

    pub(super) fn workloads_on<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a WorkloadView> {
        self.snapshot.workloads_on(node).filter(|workload| self.sees(&workload.namespace))
    }

    pub(super) fn open_moves(&self) -> impl Iterator<Item = &MoveRow> {
        self.snapshot.open_moves().iter().filter(|row| self.sees(&row.key.namespace))
    }

    pub(super) fn sees(&self, namespace: &str) -> bool {
        self.sees_all || self.rights.has(Right::See, namespace)
    }
}

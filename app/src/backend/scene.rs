//! The inputs from which a query is answered.

use drover_engine::Engine;
use drover_model::kept::KeptCopy;
use drover_model::rights::Rights;
use drover_model::{Cluster, Key, Problem, copies};
use drover_service::{Caller, Reader, Snapshot};
use jiff::Timestamp;

use super::Backend;
use crate::refusal::{Code, Refusal};

/// One reader at one instant.
pub(crate) struct Scene<'a> {
    pub backend: &'a Backend,
    pub caller: &'a Caller,
    pub reader: Reader<'a>,
    pub snapshot: &'a Snapshot,
    pub rights: &'a Rights,
    pub user: &'a str,
    pub now: Timestamp,
}

impl Scene<'_> {
    pub(super) fn engine(&self) -> &Engine {
        &self.backend.service.engine
    }

    /// The names of the nodes that take pods. Those with a taint come last, since few workloads tolerate it.
    pub(super) fn open_nodes(&self) -> Vec<String> {
        let mut open =
            Vec::from_iter(self.snapshot.nodes().iter().filter(|node| node.admitted && !node.cordoned));
        open.sort_by_key(|node| !node.taints.is_empty());
        open.into_iter().map(|node| node.name.clone()).collect()
    }

    /// Reads the index. `look` must not use the snapshot, which may need to read the index too.
    pub(super) fn read<T>(&self, look: impl FnOnce(&Cluster) -> T) -> T {
        self.engine().read(look)
    }

    pub(super) fn kept_copy(&self, volume: &str) -> Result<&KeptCopy, Refusal> {
        let found = self.reader.kept().find(|copy| copy.volume == volume);
        found.ok_or(Refusal::new(Code::NotFound, "That copy is no longer kept."))
    }

    /// Returns a reason not to delete the claim's copy `id`, if the index alone shows one.
    pub(super) fn objection(&self, claim: &Key, id: &str) -> Option<Problem> {
        self.read(|cluster| copies::standing_objection(cluster, claim, id, copies::Deleter::Anyone, self.now))
    }
}

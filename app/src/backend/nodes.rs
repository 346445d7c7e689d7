//! The pages and dialogs about nodes.

use std::time::Duration;

use drover_engine::kubelet;
use drover_model::admission::{self, AdmissionView};
use drover_model::operations::drain::{Direction, DrainOptions};
use drover_model::rights::Right;
use drover_model::view::Approval;
use drover_service::nodes::NodeId;

use super::Scene;
use super::listing::{Counted, list};
use crate::data::{InvitedDialog, ListOptions, NodePage, NodesPage, ShownNode};
use crate::refusal::{Code, Refusal};

impl Scene<'_> {
    pub(crate) fn nodes_page(&self, options: &ListOptions) -> Result<NodesPage, Refusal> {
        let admission = self.reader.admission()?;
        Ok(NodesPage {
            nodes: list(options, Vec::from_iter(self.counted_nodes()).iter(), Counted::row),
            admission,
        })
    }

    pub(super) fn counted_nodes(&self) -> impl Iterator<Item = Counted<'_>> {
        self.measure_disks();
        self.reader
            .nodes()
            .map(|node| Counted { node, workloads: self.reader.workloads_on(&node.name).count() })
    }

    /// Measures the nodes' disks once per visit, and again when a node or a volume comes or goes. An idle page
    /// causes no requests.
    fn measure_disks(&self) {
        let engine = self.engine().clone();
        let circumstances = self.read(|cluster| {
            format!("{} {}", cluster.nodes.all().filter(|node| node.ready).count(), cluster.volumes.0.len())
        });
        self.backend.disks.get(String::new(), circumstances, Duration::MAX, async move {
            kubelet::refresh_disks(&engine).await
        });
    }

    pub(crate) fn node_page(&self, name: &str) -> Result<NodePage, Refusal> {
        let node = self.reader.node(name)?;
        self.measure_disks();
        let away = || self.reader.plan_drain(name, Direction::Home, &DrainOptions::default());
        Ok(NodePage {
            workloads: self.reader.workloads_on(name).cloned().collect(),
            kept: self.reader.kept().filter(|copy| copy.node == name).cloned().collect(),
            drain: if node.draining || node.returning { self.reader.drain(name).ok() } else { None },
            has_workloads_away: self.was_drained(name) && away().is_ok_and(|plan| !plan.remaining.is_empty()),
            residents: if node.approval == Approval::Revoked {
                self.reader.residents(name)
            } else {
                Vec::new()
            },
            node,
        })
    }

    /// It is a quick test, which spares most nodes a walk over every workload.
    fn was_drained(&self, node: &str) -> bool {
        self.read(|cluster| {
            cluster.migrations.all().any(|migration| Direction::Away.node_of(migration) == Some(node))
        })
    }

    pub(crate) fn admission(&self, (): &()) -> Result<AdmissionView, Refusal> {
        Ok(self.reader.admission()?)
    }

    pub(crate) fn invite_dialog(&self, (): &()) -> Result<(), Refusal> {
        Ok(self.rights.require(Right::InviteNodes, "")?)
    }

    /// `replaced` is the UID of the Node object that had the name before. That one is not the new arrival.
    pub(crate) fn invited_dialog(
        &self,
        (name, replaced): &(String, String),
    ) -> Result<InvitedDialog, Refusal> {
        let open = self.reader.admission()?.invitations.into_iter().filter(|open| open.node == *name);
        let arrived = self.reader.node(name).ok().filter(|node| node.uid != *replaced);
        Ok(InvitedDialog { open: open.max_by_key(|open| open.created_at), arrived })
    }

    pub(crate) fn shown_node(&self, id: &str) -> Result<ShownNode, Refusal> {
        let NodeId { name, uid } = NodeId::parse(id);
        let node = self.reader.node(name)?;
        if uid.is_some_and(|uid| uid != node.uid) {
            let message = format!("Another machine has joined as {name} since it was shown.");
            return Err(Refusal::new(Code::Refused, message));
        }
        Ok(ShownNode { node, pods: self.read(|cluster| admission::residents(cluster, name).len()) })
    }
}

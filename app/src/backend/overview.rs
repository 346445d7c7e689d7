//! The side bar's counts, and the Overview.

use std::collections::{BTreeMap, HashMap};

use drover_model::kept::KeptCopy;
use drover_model::view::{self, Approval, SafetyQuestion, WorkloadState, WorkloadView, restore};

use super::listing::Counted;
use super::{FEW, Scene};
use crate::data::*;
use crate::refusal::Refusal;

const NODE_CARDS: usize = 24;
const EXPOSURES: usize = 20;
const WORKLOADS_ON_A_CARD: usize = 5;

impl Scene<'_> {
    pub(crate) fn frame(&self, (): &()) -> Result<Frame, Refusal> {
        let waiting = self.reader.open_moves().filter(|row| row.needs_admin).count();
        Ok(Frame {
            cluster: self.engine().cluster_name().into(),
            user: self.user.into(),
            trouble: self.engine().trouble().map(|trouble| trouble.to_string()),
            nodes_waiting: self.reader.nodes().filter(|node| node.approval == Approval::Waiting).count(),
            moves_waiting: waiting,
            moves_running: self.reader.open_moves().count() - waiting,
        })
    }

    pub(crate) fn overview(&self, (): &()) -> Result<Overview, Refusal> {
        let (mut kept, mut kept_on) = (KeptTotal::default(), HashMap::<&str, KeptTotal>::new());
        for copy in self.reader.kept_without_users() {
            kept.add(copy);
            kept_on.entry(&copy.node).or_default().add(copy);
        }
        let card = |each: Counted| NodeCard {
            row: each.row(),
            workloads: self.reader.workloads_on(&each.node.name).take(WORKLOADS_ON_A_CARD).cloned().collect(),
            kept: kept_on.get(each.node.name.as_str()).copied().unwrap_or_default(),
        };
        let running = Vec::from_iter(self.reader.open_moves().filter(|row| !row.needs_admin).cloned());
        let totals = Totals {
            nodes: self.reader.nodes().count(),
            nodes_in_service: self.reader.nodes().filter(|node| node.admitted && !node.cordoned).count(),
            workloads: self.reader.workloads().count(),
            workloads_running: self
                .reader
                .workloads()
                .filter(|it| it.state == WorkloadState::Running)
                .count(),
            moves_running: running.len(),
            kept,
        };
        let cards = self.counted_nodes().take(NODE_CARDS).map(card).collect();
        let (concerns, stranded, safety) = (self.concerns(), self.stranded(), self.safety());
        Ok(Overview { totals, concerns, stranded, running, cards, safety })
    }

    fn safety(&self) -> Safety {
        let question = SafetyQuestion { all: true, limit: Some(EXPOSURES), ..SafetyQuestion::default() };
        let safety = self.reader.safety("", question);
        let exposure = |view::Exposure { namespace, workload, node, cost, concern, .. }| Exposure {
            standby: self.standby_of(&namespace, &workload),
            lacks_archive: concern.is_some(),
            namespace,
            workload,
            node,
            cost,
            can_be_archived: concern != Some(view::Concern::HostFolder),
        };
        Safety {
            workloads: safety.workloads,
            at_risk: safety.at_risk,
            gravest: safety.items.into_iter().map(exposure).collect(),
        }
    }

    fn stranded(&self) -> Vec<Stranded> {
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for workload in self.reader.workloads().filter(|workload| workload.state == WorkloadState::Stranded) {
            by_node.entry(&workload.node).or_default().push(workload);
        }
        by_node
            .into_iter()
            .take(FEW / 2)
            .map(|(node, workloads)| self.stranded_on(node, &workloads))
            .collect()
    }

    /// A workload counts as restorable only if the recovery's own plan says so.
    fn stranded_on(&self, node: &str, all: &[&WorkloadView]) -> Stranded {
        let plan = self
            .read(|cluster| restore::recovery_plan(cluster, node, None, &[], &[], self.now))
            .unwrap_or_default();
        let choice = |workload: &WorkloadView| {
            plan.iter().find(|it| it.namespace == workload.namespace && it.workload == workload.workload)
        };
        let outlook = |workload: &&WorkloadView| {
            let (is_restorable, detail) = choice(workload).map_or(
                (false, "It keeps its data in a host folder, of which there is no copy.".into()),
                |it| (it.restorable, it.notes.join(" ")),
            );
            Outlook { workload: (*workload).clone(), is_restorable, detail }
        };
        Stranded {
            node: node.into(),
            total: all.len(),
            restorable: all
                .iter()
                .filter(|workload| choice(workload).is_some_and(|it| it.restorable))
                .count(),
            workloads: all.iter().take(FEW).map(outlook).collect(),
        }
    }
}

impl KeptTotal {
    fn add(&mut self, copy: &KeptCopy) {
        self.copies += 1;
        self.bytes += copy.bytes.unwrap_or(0);
    }
}

//! What the Overview says needs an admin.

use drover_model::copies;
use drover_model::rights::Right;
use drover_model::view::archive::{ArchiveState, ArchiveView};
use drover_model::view::schedule::{ScheduleState, ScheduleView};
use drover_model::view::{self, Approval, BlockedDrain, NextStep, NodeView, WorkloadState, WorkloadView};

use super::{FEW, Scene};
use crate::data::{Concern, Notice};
use crate::ui::{Icon, Tone};
use crate::widgets::{disk_warning, free_space, workload_path};

const NODES: usize = 24;

impl Scene<'_> {
    pub(super) fn concerns(&self) -> Vec<Concern> {
        let moves = self.reader.open_moves().filter(|row| row.needs_admin);
        let is_waiting = |node: &&NodeView| match &node.advice {
            Some(advice) => matches!(advice.step, NextStep::Approve | NextStep::Drain),
            None => node.approval == Approval::Waiting && !node.recovered,
        };
        let nodes = self.reader.nodes().filter(is_waiting).take(NODES);
        let drains = self.reader.blocked_drains();
        let notices = (self.missed_writes().into_iter())
            .chain(self.reader.nodes().filter_map(unfit).take(NODES))
            .chain(drains.iter().filter_map(blocked).take(FEW))
            .chain(self.reader.nodes().filter_map(filling).take(FEW))
            .chain(self.reader.workloads().filter_map(crashing).take(FEW))
            .chain(self.reader.archives().filter_map(damaged).take(FEW))
            .chain(self.reader.schedule_views().filter_map(missed).take(FEW))
            .chain(self.troubled_declarations());
        (moves.map(|row| Concern::Move(Box::new(row.clone()))))
            .chain(nodes.map(|node| Concern::Node(Box::new(node.clone()))))
            .chain(notices.map(Concern::Other))
            .collect()
    }

    fn missed_writes(&self) -> Vec<Notice> {
        self.read(|cluster| {
            let differing =
                cluster.migrations.all().filter_map(|it| Some((it, copies::open_difference(cluster, it)?)));
            differing
                .filter(|(record, _)| self.rights.has(Right::See, &record.meta.namespace))
                .take(FEW)
                .map(|(record, problem)| Notice {
                    symbol: (Tone::Bad, Icon::Failed),
                    href: format!("/migrations/{}", record.meta.key()),
                    name: record.spec.workload.name.clone(),
                    trouble: "may lack writes from before its move".into(),
                    detail: problem.message.clone(),
                })
                .collect()
        })
    }

    fn troubled_declarations(&self) -> Vec<Notice> {
        self.read(|cluster| {
            view::declared::troubled(cluster)
                .filter(|(resource, meta, _)| self.rights.has(Right::over(*resource).see, &meta.namespace))
                .take(FEW)
                .map(|(resource, meta, cause)| Notice {
                    symbol: (Tone::Warn, Icon::Declared),
                    href: format!("/{}/{}", resource.plural(), meta.key()),
                    name: meta.key().to_string(),
                    trouble: "is not as it was declared".into(),
                    detail: cause.into(),
                })
                .collect()
        })
    }
}

fn about_node(node: &str, symbol: (Tone, Icon), trouble: &str, detail: String) -> Notice {
    Notice { symbol, href: format!("/nodes/{node}"), name: node.into(), trouble: trouble.into(), detail }
}

/// A node that was admitted, and is offline or has failed its checks.
fn unfit(node: &NodeView) -> Option<Notice> {
    let (icon, trouble, detail) = match node.failed_checks.as_ref() {
        _ if node.approval <= Approval::Revoked => return None,
        _ if !node.ready => {
            (Icon::Offline, "is offline", "Data on its disk cannot be reached or moved until it is back.")
        }
        failure => (Icon::Node, "failed its checks", failure?.message.as_str()),
    };
    Some(about_node(&node.name, (Tone::Bad, icon), trouble, detail.into()))
}

fn blocked(drain: &BlockedDrain) -> Option<Notice> {
    let item = drain.items.first()?;
    let detail = format!("{} in {}: {}", item.workload, item.namespace, item.problem.as_ref()?.message);
    let trouble = format!("cannot finish its {} without you", drain.direction.noun());
    Some(about_node(&drain.node, (Tone::Warn, Icon::Node), &trouble, detail))
}

fn filling(node: &NodeView) -> Option<Notice> {
    let detail = format!("{}: {}.", disk_warning(node).filter(|_| node.ready)?, free_space(node.disk?));
    Some(about_node(&node.name, (Tone::Warn, Icon::Disk), "is running out of disk", detail))
}

/// A workload with an open move is left out, since the move has a line of its own.
fn crashing(workload: &WorkloadView) -> Option<Notice> {
    (workload.state == WorkloadState::Crashing && workload.migration.is_none()).then(|| Notice {
        symbol: (Tone::Bad, Icon::Workload),
        href: workload_path(workload),
        name: format!("{}/{}", workload.namespace, workload.workload.name),
        trouble: format!("is crashing on {}", workload.node),
        detail: workload.pods.iter().find_map(|pod| pod.trouble.clone()).unwrap_or_default(),
    })
}

fn archive_path(archive: Option<&ArchiveView>) -> String {
    let page = archive.and_then(|it| Some(format!("/archives/{}/{}", it.namespace, it.record.as_ref()?)));
    page.unwrap_or("/archives".into())
}

fn damaged(archive: &ArchiveView) -> Option<Notice> {
    (archive.state == ArchiveState::Damaged).then(|| Notice {
        symbol: (Tone::Bad, Icon::Archive),
        href: archive_path(Some(archive)),
        name: format!("{}/{}", archive.namespace, archive.workload.name),
        trouble: "has a damaged archive".into(),
        detail: archive.message.clone(),
    })
}

/// The notice goes with its schedule, whatever failed archives that leaves behind.
fn missed(schedule: &ScheduleView) -> Option<Notice> {
    let failed = schedule.latest.as_ref().filter(|_| schedule.state == ScheduleState::Failing);
    schedule.state.needs_admin().then(|| Notice {
        symbol: (Tone::Bad, Icon::Archive),
        href: archive_path(failed),
        name: format!("{}/{}", schedule.namespace, schedule.workload.name),
        trouble: "missed its scheduled archive".into(),
        detail: schedule.message.clone(),
    })
}

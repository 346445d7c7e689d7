//! Turns an address into what its reader sees.

use std::collections::HashMap;
use std::time::Duration;

use drover_engine::{kubelet, migrations};
use drover_model::declared::Resource;
use drover_model::migration::Side;
use drover_model::operations::drain::DrainState;
use drover_model::rights::Right;
use drover_model::view::{self, Approval, MigrationView, WorkloadState, WorkloadView};
use drover_model::{Cluster, Key, Migration};
use drover_service::{Reader, Snapshot};
use jiff::Timestamp;

use super::Viewer;
use super::listing::{Counted, list};
use super::scene::Scene;
use crate::address::Address;
use crate::platform;
use crate::refusal::{Code, Refusal};
use crate::screen::*;

const NODE_CARDS: usize = 24;
const WORKLOADS_ON_A_CARD: usize = 5;
/// How many rows a list shows when it is only one part of a page.
const FEW: usize = 10;
const PLATFORM_OPERATIONS: usize = 50;

impl Viewer {
    pub async fn screen(&self, snapshot: &Snapshot, here: &Address) -> Result<Screen, Refusal> {
        let mut rights = self.caller.rights(snapshot).await?;
        if let Some(resource) = here.segments().first().and_then(|section| Resource::from_plural(section)) {
            rights.0.extend(self.caller.rights_over(resource, snapshot).await?.0);
        }
        if here.segments().is_empty() {
            for resource in [Resource::Microservice, Resource::NfsVolume] {
                let is_troubled =
                    |cluster: &Cluster| view::declared::troubled(cluster).any(|(it, ..)| it == resource);
                if self.backend.service.engine.read(is_troubled) {
                    rights.0.extend(self.caller.rights_over(resource, snapshot).await?.0);
                }
            }
        }
        if matches!(here.segments()[..], ["archives", ..] | ["workloads", _, ..])
            || !here.get("do").is_empty()
        {
            rights.0.extend(self.caller.rights_among(&Right::OVER_ARCHIVES, snapshot).await?.0);
        }
        let user = self.caller.name().await;
        let scene = Scene {
            backend: &self.backend,
            snapshot,
            rights: &rights,
            here,
            now: Timestamp::now(),
            reader: Reader::new(snapshot, &rights),
        };
        Ok(Screen {
            here: here.clone(),
            now: scene.now,
            frame: scene.frame(&user),
            page: scene.page().unwrap_or_else(Page::Refused),
            dialog: scene.dialog().unwrap_or_else(|refusal| Some(Dialog::Refused(refusal))),
            rights,
        })
    }

    /// Builds a screen and waits for its slow parts, because a browser without WebAssembly gets no later
    /// update.
    pub async fn whole_screen(&self, here: &Address) -> Result<Screen, Refusal> {
        let began = tokio::time::Instant::now();
        let mut changes = self.backend.service.changes();
        loop {
            let screen = self.screen(&self.backend.service.snapshot(), here).await?;
            let patience = match (&screen.dialog, &screen.page) {
                (Some(Dialog::Move(_, None)), _) => Duration::from_secs(45),
                (_, Page::Archives(page)) if page.in_store.is_none() && !here.get("store").is_empty() => {
                    Duration::from_secs(45)
                }
                (_, Page::Migration(page)) if page.notes.is_none() => Duration::from_millis(500),
                _ => return Ok(screen),
            };
            if tokio::time::timeout_at(began + patience, changes.changed()).await.is_err() {
                return Ok(screen);
            }
        }
    }
}

impl Scene<'_> {
    fn frame(&self, user: &str) -> Frame {
        let waiting = self.reader.open_moves().filter(|row| row.needs_admin).count();
        Frame {
            cluster: self.engine().cluster_name().into(),
            user: user.into(),
            trouble: self.engine().trouble().map(|trouble| trouble.to_string()),
            nodes_waiting: self.reader.nodes().filter(|node| node.approval == Approval::Waiting).count(),
            moves_waiting: waiting,
            moves_running: self.reader.open_moves().count() - waiting,
        }
    }

    fn page(&self) -> Result<Page, Refusal> {
        let here = self.here;
        Ok(match here.segments()[..] {
            [] => Page::Overview(self.overview()),
            ["nodes"] => {
                let admission = self.reader.admission()?;
                Page::Nodes(
                    list(here, Vec::from_iter(self.counted_nodes()).iter(), Counted::row),
                    Box::new(admission),
                )
            }
            ["nodes", name] => Page::Node(Box::new(self.node_page(name)?)),
            ["workloads"] => self.workloads_page(),
            ["microservices"] => self.declared_page(Resource::Microservice)?,
            ["microservices", namespace, name] => {
                self.declaration_page(Resource::Microservice, &Key::new(namespace, name))?
            }
            ["nfsvolumes"] => self.declared_page(Resource::NfsVolume)?,
            ["nfsvolumes", namespace, name] => {
                self.declaration_page(Resource::NfsVolume, &Key::new(namespace, name))?
            }
            ["workloads", namespace, kind, name] => Page::Workload(Box::new(
                self.workload_page(self.reader.workload(&format!("{namespace}/{kind}/{name}"))?),
            )),
            ["migrations"] => {
                let kept = KeptCopies {
                    newest: self.reader.kept().take(FEW).cloned().collect(),
                    total: self.reader.kept().count(),
                };
                let moves = self.read(|cluster| {
                    let moves =
                        cluster.migrations.all().filter(|each| self.reader.sees(&each.meta.namespace));
                    list(here, moves, |each| view::move_row(cluster, each))
                });
                Page::Migrations(moves, kept, self.platform_operations(None))
            }
            ["migrations", namespace, name] => Page::Migration(Box::new(
                self.migration_page(self.reader.migration(&Key::new(namespace, name))?),
            )),
            ["archives"] => Page::Archives(Box::new(self.archives_page()?)),
            ["archives", namespace, name] => {
                Page::Migration(Box::new(self.archive_page(&Key::new(namespace, name))?))
            }
            ["kept-copies"] => Page::KeptCopies(list(here, self.reader.kept(), Clone::clone)),
            ["activity"] => {
                Page::Activity(list(here, self.backend.service.activity(self.rights).iter(), Clone::clone))
            }
            _ => return Err(Refusal::new(Code::NotFound, "Check the address, or start from the overview.")),
        })
    }

    fn overview(&self) -> Overview {
        let is_troubled = |node: &&view::NodeView| match node.approval {
            Approval::Waiting => true,
            Approval::Revoked => !node.draining && self.reader.workloads_on(&node.name).next().is_some(),
            Approval::Approved | Approval::NotRequired => !node.ready,
        };
        // An offline node and an open move each have a line of their own.
        let is_crashing = |workload: &&WorkloadView| {
            workload.state == WorkloadState::Crashing && workload.migration.is_none()
        };
        let card = |each: Counted| {
            (
                each.row(),
                self.reader.workloads_on(&each.node.name).take(WORKLOADS_ON_A_CARD).cloned().collect(),
            )
        };
        let mut kept_on = HashMap::<&str, (usize, u64)>::new();
        for copy in self.reader.kept() {
            let (count, bytes) = kept_on.entry(&copy.node).or_default();
            (*count, *bytes) = (*count + 1, *bytes + copy.bytes.unwrap_or(0));
        }
        let kept_on_card =
            |node: &view::NodeView| kept_on.get(node.name.as_str()).copied().unwrap_or_default();
        Overview {
            troubled_nodes: self.reader.nodes().filter(is_troubled).take(NODE_CARDS).cloned().collect(),
            troubled_workloads: self.reader.workloads().filter(is_crashing).take(FEW).cloned().collect(),
            stranded: self.stranded(),
            blocked_drains: self
                .reader
                .nodes()
                .filter(|node| node.draining)
                .filter_map(|node| self.blocked_drain(&node.name))
                .take(FEW)
                .collect(),
            troubled_archives: self.troubled_archives().take(FEW).cloned().collect(),
            troubled_declarations: self.troubled_declarations(FEW),
            moves: self.reader.open_moves().cloned().collect(),
            cards: self.counted_nodes().take(NODE_CARDS).map(card).collect(),
            kept_on_cards: self.reader.nodes().take(NODE_CARDS).map(kept_on_card).collect(),
            nodes: self.reader.nodes().count(),
            nodes_in_service: self.reader.nodes().filter(|node| node.admitted && !node.cordoned).count(),
            workloads_running: self
                .reader
                .workloads()
                .filter(|each| each.state == WorkloadState::Running)
                .count(),
            kept: (self.reader.kept().count(), self.reader.kept().filter_map(|copy| copy.bytes).sum()),
            workloads: self.reader.workloads().count(),
        }
    }

    fn blocked_drain(&self, node: &str) -> Option<(String, String)> {
        let item = self
            .reader
            .drain(node)
            .ok()?
            .remaining
            .into_iter()
            .find(|item| item.state == DrainState::Blocked)?;
        Some((node.into(), format!("{} in {}: {}", item.workload, item.namespace, item.problem?.message)))
    }

    fn counted_nodes(&self) -> impl Iterator<Item = Counted<'_>> {
        self.measure_disks();
        self.reader
            .nodes()
            .map(|node| Counted { node, workloads: self.reader.workloads_on(&node.name).count() })
    }

    /// Measures the nodes' disks once per visit, and again when a node or a copy comes or goes. An idle page
    /// causes no requests.
    fn measure_disks(&self) {
        let engine = self.engine().clone();
        let circumstances = format!(
            "{} {}",
            self.snapshot.nodes().iter().filter(|node| node.ready).count(),
            self.snapshot.kept().len()
        );
        self.backend.disks.get(String::new(), circumstances, Duration::MAX, async move {
            kubelet::refresh_disks(&engine).await
        });
    }

    fn node_page(&self, name: &str) -> Result<NodePage, Refusal> {
        let node = self.reader.node(name)?;
        self.measure_disks();
        let residents = match node.approval {
            Approval::Revoked => self.reader.residents(name),
            _ => Vec::new(),
        };

        Ok(NodePage {
            workloads: self.reader.workloads_on(name).cloned().collect(),
            kept: self.reader.kept().filter(|copy| copy.node == name).cloned().collect(),
            drain: if node.draining { self.reader.drain(name).ok() } else { None },
            residents,
            node,
        })
    }

    fn workload_page(&self, workload: WorkloadView) -> WorkloadPage {
        let has_claim = |name: &str| workload.claims.iter().any(|claim| claim.name == name);
        let is_its = |each: &&Migration| {
            each.spec.workload == workload.workload
                || each.status.volumes.iter().any(|volume| has_claim(&volume.claim))
        };
        let moves = self.read(|cluster| {
            let moves = cluster.migrations.within(&workload.namespace).filter(is_its);
            list(&Address::default(), moves, |each| view::move_row(cluster, each)).rows
        });
        let kept =
            self.reader.kept().filter(|copy| copy.claim.namespace == workload.namespace).filter(|copy| {
                has_claim(&copy.claim.name) || moves.iter().any(|row| row.key.name == copy.migration)
            });
        let kept = kept.cloned().collect();
        let (archives, schedule) = self.archives_of(&workload);
        let platform_operations = self.platform_operations(Some(&workload));
        WorkloadPage { moves, kept, archives, schedule, platform_operations, workload }
    }

    /// The platform's own operations: all of them, or those on one workload.
    fn platform_operations(&self, only: Option<&WorkloadView>) -> Vec<Line> {
        let all = self.reader.platform_operations().into_iter();
        let wanted = all.filter(|it| only.is_none_or(|workload| platform::is_about(it, workload)));
        wanted.take(PLATFORM_OPERATIONS).map(|it| platform::line(it, self.now)).collect()
    }

    fn migration_page(&self, view: MigrationView) -> MigrationPage {
        let Migration { meta, status, .. } = &view.migration;
        let superseded = status.phase.is_final()
            && status.volumes.first().is_some_and(|volume| {
                let own = match status.true_copy {
                    Side::Source => Some(&volume.source_volume),
                    Side::Target => volume.target_volume.as_ref(),
                };
                self.read(|cluster| {
                    view::volume_in_use(cluster, &view.migration).map(|it| &it.meta.name) != own
                })
            });
        let (engine, key) = (self.engine().clone(), meta.key());
        // Events are read again when the move changes stage. An open page on a finished move causes no
        // requests.
        let stage = format!("{} {:?} {:?}", status.attempt, status.phase, status.cleanup);
        let max_age = if status.phase.is_final() { Duration::MAX } else { Duration::from_secs(5) };
        let notes = self.backend.notes.get(meta.uid.clone(), stage, max_age, async move {
            migrations::notes(&engine, &key)
                .await
                .inspect_err(|error| tracing::warn!("read events: {error}"))
                .unwrap_or_default()
        });
        MigrationPage { view, superseded, notes }
    }
}

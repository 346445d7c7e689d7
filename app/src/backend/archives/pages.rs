//! What the pages show of archives and of dead nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use drover_engine::archives::Found;
use drover_model::archive::{ScheduleSpec, schedule};
use drover_model::rights::Right;
use drover_model::view::archive::{ArchiveState, ArchiveView};
use drover_model::view::{WorkloadState, WorkloadView};
use drover_model::{Key, Problem, copies, group, names, units};

use super::forms::store_in;
use crate::backend::listing::{Listed, Rank, list};
use crate::backend::scene::Scene;
use crate::refusal::{Code, Refusal};
use crate::screen::{ArchivesPage, Line, MigrationPage, Stranded};
use crate::ui::Tone;

const FEW: usize = 10;
const MANY: usize = 100;

impl Scene<'_> {
    pub(in crate::backend) fn archives_page(&self) -> Result<ArchivesPage, Refusal> {
        if !self.rights.has_anywhere(Right::SeeArchives) {
            self.rights.require(Right::SeeArchives, "")?;
        }
        let visible = self.reader.schedules();
        let schedules = self.read(|cluster| {
            let line = |each: &drover_model::archive::Schedule| {
                let group = group::resolve(cluster, &each.meta.namespace, &each.spec.workload);
                let workload = group.as_ref().map_or(each.spec.workload.clone(), |group| group.subject());
                Line {
                    key: Key::new(&each.meta.namespace, each.spec.workload.to_string()),
                    about: format!("{workload} in {}", each.meta.namespace),
                    tone: if group.is_ok() { Tone::Good } else { Tone::Warn },
                    state: if group.is_ok() { "On" } else { "No workload" }.into(),
                    message: group.err().map(|problem| problem.message).unwrap_or_default(),
                    cells: vec![describe(&each.spec)],
                }
            };
            visible.iter().take(MANY).map(line).collect()
        });
        let in_store = match self.in_store() {
            Ok(found) => found.map(|Found { mut archives, problems }| {
                let mut notes = Vec::from_iter(problems.into_iter().map(|problem| problem.message).take(FEW));
                if archives.len() > MANY {
                    notes.push(format!(
                        "It has {} archives. Name a namespace, or list them with the command line.",
                        archives.len()
                    ));
                    archives.truncate(MANY);
                }
                (archives, notes)
            }),
            Err(refusal) => Some((Vec::new(), vec![refusal.message])),
        };
        Ok(ArchivesPage { known: list(self.here, self.reader.archives(), Clone::clone), schedules, in_store })
    }

    /// Lists the store that the address names. The store is read once per visit, and again after an action.
    pub(super) fn in_store(&self) -> Result<Option<Found>, Refusal> {
        let Some(store) = store_in(self.here).transpose()? else { return Ok(None) };
        let namespace = self.here.get("namespace").to_owned();
        if !names::is_valid(&namespace) && (!namespace.is_empty() || store.secret.is_some()) {
            return Err(Refusal::new(
                Code::Invalid,
                "Name the namespace of the archives, which is also that of the Secret.",
            ));
        }
        let key = format!("{store:?} {namespace}");
        let listing = self.reader.list_store(store, namespace)?;
        let latest = self.backend.service.activity(self.rights).first().map(|entry| entry.at);
        let circumstances = format!(
            "{latest:?} {}",
            self.snapshot.archives().iter().filter(|it| it.receipt.is_some()).count()
        );
        let found: Option<Result<_, Problem>> =
            self.backend.stores.get(key, circumstances, Duration::MAX, listing);
        let mut found = found.transpose()?;
        for view in found.iter_mut().flat_map(|found| &mut found.archives) {
            if let Some(known) =
                self.reader.archives().find(|known| known.id == view.id && known.store.url == view.store.url)
            {
                view.clone_from(known);
            }
        }
        Ok(found)
    }

    pub(in crate::backend) fn archive_page(&self, key: &Key) -> Result<MigrationPage, Refusal> {
        Ok(MigrationPage {
            view: self.reader.archive_record(key)?,
            superseded: false,
            notes: Some(Vec::new()),
        })
    }

    /// Returns the workload's newest few archives, and a description of its schedule.
    pub(in crate::backend) fn archives_of(
        &self,
        workload: &WorkloadView,
    ) -> (Vec<ArchiveView>, Option<String>) {
        let all = Vec::from_iter(self.reader.archives().filter(|each| each.namespace == workload.namespace));
        self.read(|cluster| {
            let Ok(group) = group::resolve(cluster, &workload.namespace, &workload.workload) else {
                return Default::default();
            };

            let schedule =
                schedule::of(cluster, &group).filter(|_| self.reader.sees_archives(group.namespace));
            (
                all.into_iter().filter(|each| each.is_of(&group)).take(FEW).cloned().collect(),
                schedule.map(|it| describe(&it.spec)),
            )
        })
    }

    pub(in crate::backend) fn troubled_archives(&self) -> impl Iterator<Item = &ArchiveView> {
        let is_troubled = |it: &&ArchiveView| {
            it.state == ArchiveState::Damaged || it.state == ArchiveState::Failed && it.schedule.is_some()
        };
        self.snapshot.archives().iter().filter(is_troubled).filter(|each| self.reader.sees(&each.namespace))
    }

    pub(in crate::backend) fn stranded(&self) -> Vec<Stranded> {
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for workload in self.reader.workloads().filter(|workload| workload.state == WorkloadState::Stranded) {
            by_node.entry(&workload.node).or_default().push(workload);
        }
        let outlook = |workload: &WorkloadView| {
            let choice = self.read(|cluster| {
                let group = group::resolve(cluster, &workload.namespace, &workload.workload).ok()?;
                Some(copies::choose(cluster, &group, &[], self.now))
            });
            let (has_copy, notes) = choice.map_or(
                (false, "It keeps its data in a host folder, of which there is no copy.".into()),
                |it| (it.chosen.is_some(), it.notes.join(" ")),
            );
            (workload.clone(), has_copy, notes)
        };
        let has_copy = |workload: &&&WorkloadView| {
            let is_its = |claim: &Key| {
                claim.namespace == workload.namespace
                    && workload.claims.iter().any(|it| it.name == claim.name)
            };
            workload.archive.is_some()
                || self
                    .reader
                    .kept()
                    .any(|copy| copy.node != workload.node && !copy.incomplete && is_its(&copy.claim))
        };
        let stranded = |(node, all): (&String, Vec<&WorkloadView>)| Stranded {
            node: node.clone(),
            total: all.len(),
            with_copy: all.iter().filter(has_copy).count(),
            workloads: all.into_iter().take(FEW).map(outlook).collect(),
        };
        by_node.into_iter().take(FEW / 2).map(stranded).collect()
    }
}

fn describe(spec: &ScheduleSpec) -> String {
    let (every, how) = (units::period(spec.every_seconds), if spec.stop { "stopped" } else { "live" });
    format!("Every {every}, taken {how}, keeping {} in {}.", spec.keep, spec.store.url)
}

impl Listed for ArchiveView {
    fn texts(&self) -> Vec<&str> {
        vec![&self.id, &self.namespace, &self.workload.name, &self.store.url]
    }

    fn rank(&self, column: &str) -> Rank<'_> {
        match column {
            "name" => Rank::Text(&self.workload.name),
            "size" => Rank::Number(self.receipt.as_ref().map(|receipt| receipt.bytes() as i64)),
            "taken" => Rank::Number(Some(self.taken_at.as_second())),
            _ => Rank::Number(None),
        }
    }

    fn passes(&self, filter: &str) -> bool {
        match filter {
            "running" => matches!(self.state, ArchiveState::Running | ArchiveState::Verifying),
            "stored" => self.state == ArchiveState::Stored,
            "trouble" => matches!(self.state, ArchiveState::Damaged | ArchiveState::Failed),
            _ => true,
        }
    }
}

//! What the pages show of archives and their schedules.

use std::time::Duration;

use drover_engine::archives::Found;
use drover_model::archive::Store;
use drover_model::rights::Right;
use drover_model::view::WorkloadView;
use drover_model::view::archive::{ArchiveState, ArchiveView};
use drover_model::view::schedule::{ScheduleState, ScheduleView};
use drover_model::{Key, Problem, Subject, Timestamp, group, names};

use crate::backend::listing::{Listed, Rank, list};
use crate::backend::{FEW, Scene};
use crate::data::{ArchivesPage, Line, ListOptions, MigrationPage, OpenStore, StoreContents};
use crate::format::relative;
use crate::refusal::{Code, Refusal};
use crate::ui::Tone;

const MANY: usize = 100;

impl Scene<'_> {
    pub(crate) fn archives_page(
        &self,
        (options, store): &(ListOptions, Option<OpenStore>),
    ) -> Result<ArchivesPage, Refusal> {
        if !self.rights.has_anywhere(Right::SeeArchives) {
            self.rights.require(Right::SeeArchives, "")?;
        }
        Ok(ArchivesPage {
            known: list(options, self.reader.archives(), Clone::clone),
            schedules: self.reader.schedule_views().take(MANY).map(|it| self.line(it)).collect(),
            in_store: store.as_ref().map(|store| self.store_contents(store)),
        })
    }

    fn store_contents(&self, store: &OpenStore) -> StoreContents {
        let mut contents = StoreContents { url: store.url.clone(), ..StoreContents::default() };
        match self.in_store(store) {
            Ok(None) => contents.is_reading = true,
            Ok(Some(Found { archives, problems })) => {
                contents.problems.extend(problems.into_iter().map(|problem| problem.message).take(FEW));
                contents.problems.extend((archives.len() > MANY).then(|| {
                    format!(
                        "It has {} archives. Name a namespace, or list them with the command line.",
                        archives.len()
                    )
                }));
                contents.archives.extend(archives.into_iter().take(MANY));
            }
            Err(refusal) => contents.problems.push(refusal.message),
        }
        contents
    }

    /// Lists a store, once that has been read. It is read once per visit, and again after an action.
    pub(super) fn in_store(&self, open: &OpenStore) -> Result<Option<Found>, Refusal> {
        let (store, namespace) = (Store::new(&open.url, Some(&open.secret))?, open.namespace.clone());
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
            if let Some(known) = self
                .reader
                .archives()
                .find(|known| known.id == view.id && known.store.label() == view.store.label())
            {
                view.clone_from(known);
            }
        }
        Ok(found)
    }

    pub(crate) fn archive_page(&self, key: &Key) -> Result<MigrationPage, Refusal> {
        let view = self.reader.archive_record(key)?;
        let record = Some(&view.migration.meta.name);
        let archive =
            self.reader.archives().find(|it| it.namespace == key.namespace && it.record.as_ref() == record);
        Ok(MigrationPage { archive: archive.cloned(), view, superseded: false, notes: Some(Vec::new()) })
    }

    /// Returns the workload's newest few archives, and its schedules.
    pub(in crate::backend) fn archives_of(&self, workload: &WorkloadView) -> (Vec<ArchiveView>, Vec<Line>) {
        let all = Vec::from_iter(self.reader.archives().filter(|each| each.namespace == workload.namespace));
        let schedules =
            self.schedules_of(&workload.namespace, &workload.workload).map(|it| self.line(it)).collect();
        let archives = self.read(|cluster| {
            let group = group::resolve(cluster, &workload.namespace, &workload.workload).ok()?;
            Some(all.into_iter().filter(|each| each.is_of(&group)).take(FEW).cloned().collect())
        });
        (archives.unwrap_or_default(), schedules)
    }

    fn schedules_of(&self, namespace: &str, workload: &Subject) -> impl Iterator<Item = &ScheduleView> {
        self.reader.schedule_views().filter(move |it| it.namespace == namespace && it.workload == *workload)
    }

    /// The line's key names the workload as the schedule does, or the schedule if there are several. Its cell has the terms.
    fn line(
        &self,
        view @ ScheduleView { namespace, workload, spec, state, message, .. }: &ScheduleView,
    ) -> Line {
        let (tone, word) = match state {
            ScheduleState::Pending => (Tone::Busy, "Pending"),
            ScheduleState::Healthy => (Tone::Good, "On"),
            ScheduleState::Failing => (Tone::Bad, "Failing"),
            ScheduleState::Overdue => (Tone::Warn, "Overdue"),
            ScheduleState::NoWorkload => (Tone::Warn, "No workload"),
        };
        let (name, about) =
            match spec.workload.as_ref().filter(|_| self.schedules_of(namespace, workload).count() == 1) {
                Some(subject) => (subject.to_string(), format!("in {namespace}")),
                None => (view.name.clone(), format!("of {workload} in {namespace}")),
            };
        let has_page = *state != ScheduleState::NoWorkload;
        Line {
            key: Key::new(namespace, name),
            href: if has_page { format!("/workloads/{namespace}/{workload}") } else { String::new() },
            about,
            tone,
            state: word.into(),
            message: message.clone(),
            cells: vec![describe(view, self.now)],
        }
    }
}

fn describe(
    ScheduleView { spec, manner, rehearsal, is_selected, .. }: &ScheduleView,
    now: Timestamp,
) -> String {
    let (mut when, kept) = (spec.timing_in_words(), spec.retention_in_words());
    when[..1].make_ascii_uppercase();
    let rehearsed = match rehearsal.as_ref().and_then(|it| it.last_passed_time) {
        Some(time) => format!(" A rehearsal last passed {}.", relative(time, now)),
        None => spec.rehearse.iter().map(|_| " No rehearsal has passed yet.").collect(),
    };
    let origin = if *is_selected { " A selector has chosen this workload." } else { "" };
    format!("{when}, taken {manner}, keeping {kept} in {}.{rehearsed}{origin}", spec.store.label())
}

impl Listed for ArchiveView {
    fn texts(&self) -> Vec<&str> {
        vec![&self.id, &self.namespace, &self.workload.name, self.store.label()]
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

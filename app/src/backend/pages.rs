//! The pages about workloads, their moves and what those leave behind.

use std::time::Duration;

use drover_engine::migrations;
use drover_model::activity::Entry;
use drover_model::kept::KeptCopy;
use drover_model::migration::Side;
use drover_model::view::{self, WorkloadView};
use drover_model::{Key, Migration};

use super::listing::list;
use super::{FEW, Scene, declared};
use crate::data::*;
use crate::platform;
use crate::refusal::Refusal;

const PLATFORM_OPERATIONS: usize = 50;

impl Scene<'_> {
    pub(crate) fn workloads_page(&self, options: &ListOptions) -> Result<WorkloadsPage, Refusal> {
        let lines = Vec::from_iter(self.reader.shared_workloads().iter().map(declared::lines::shared));
        let local = list(options, self.reader.workloads(), Clone::clone);
        // The page number applies only to the first list that is shown.
        let page = if local.paging.total > 0 { 1 } else { options.page };
        Ok(WorkloadsPage {
            local,
            shared: list(&ListOptions { page, ..options.clone() }, lines.iter(), Clone::clone),
        })
    }

    pub(crate) fn workload_page(&self, id: &str) -> Result<WorkloadPage, Refusal> {
        let workload = self.reader.workload(id)?;
        let has_claim = |name: &str| workload.claims.iter().any(|claim| claim.name == name);
        let is_its = |each: &&Migration| {
            each.spec.workload == workload.workload
                || each.status.volumes.iter().any(|volume| has_claim(&volume.claim))
        };
        let moves = self.read(|cluster| {
            let moves = cluster.migrations.within(&workload.namespace).filter(is_its);
            list(&ListOptions::default(), moves, |each| view::move_row(cluster, each)).rows
        });
        let kept =
            self.reader.kept().filter(|copy| copy.claim.namespace == workload.namespace).filter(|copy| {
                has_claim(&copy.claim.name) || moves.iter().any(|row| row.key.name == copy.migration)
            });
        let kept = kept.cloned().collect();
        let (archives, schedules) = self.archives_of(&workload);
        let platform_operations = self.platform_operations(Some(&workload));
        let standby = self.standby_of(&workload.namespace, &workload.workload);
        Ok(WorkloadPage { moves, kept, archives, schedules, standby, platform_operations, workload })
    }

    pub(crate) fn migrations_page(&self, options: &ListOptions) -> Result<MigrationsPage, Refusal> {
        let moves = self.read(|cluster| {
            let moves = cluster.migrations.all().filter(|each| self.reader.sees(&each.meta.namespace));
            list(options, moves, |each| view::move_row(cluster, each))
        });
        Ok(MigrationsPage {
            moves,
            newest_kept: self.reader.kept().take(FEW).cloned().collect(),
            kept: self.reader.kept().count(),
            platform_operations: self.platform_operations(None),
        })
    }

    /// The platform's own operations: all of them, or those on one workload.
    fn platform_operations(&self, only: Option<&WorkloadView>) -> Vec<Line> {
        let all = self.reader.platform_operations().into_iter();
        let wanted = all.filter(|it| only.is_none_or(|workload| platform::is_about(it, workload)));
        wanted.take(PLATFORM_OPERATIONS).map(platform::line).collect()
    }

    pub(crate) fn migration_page(&self, key: &Key) -> Result<MigrationPage, Refusal> {
        let view = self.reader.migration(key)?;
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
        Ok(MigrationPage { view, archive: None, superseded, notes })
    }

    pub(crate) fn kept_copies_page(&self, options: &ListOptions) -> Result<Listing<KeptCopy>, Refusal> {
        Ok(list(options, self.reader.kept(), Clone::clone))
    }

    pub(crate) fn activity_page(&self, options: &ListOptions) -> Result<Listing<Entry>, Refusal> {
        Ok(list(options, self.backend.service.activity(self.rights).iter(), Clone::clone))
    }
}

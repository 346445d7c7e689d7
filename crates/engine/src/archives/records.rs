//! What a running record asks of its store, beside its passes.

use drover_model::{Migration, Problem, Reason, archive::Receipt};

use super::{outage::is_outage, shelf::Shelf};
use crate::{Engine, Result, migrations::is_passing};

impl Engine {
    /// The inner error is the store's answer. The outer one says nothing about it.
    pub(crate) async fn consult_store(&self, record: &Migration) -> Result<Result<Option<Receipt>>> {
        let Migration { meta, spec, .. } = record;
        let answer = match (&spec.restore, &spec.archive_to) {
            (Some(restore), _) => {
                let workload = self.read(|cluster| {
                    drover_model::group::of_record(cluster, record).map(|group| group.subject())
                });
                self.find_archive(&meta.namespace, workload.as_ref().unwrap_or(&spec.workload), restore)
                    .await
                    .map(Some)
            }
            (None, Some(store)) => {
                async { self.shelf(&meta.namespace, store).await?.try_writing().await }.await.map(|()| None)
            }
            (None, None) => Ok(None),
        };
        // Silence from a store that has never taken an archive is more likely a wrong endpoint.
        let has_worked =
            || spec.store().is_some_and(|it| !self.records_stored_in(&meta.namespace, it).is_empty());
        match answer {
            Err(problem) if is_passing(&problem) || is_outage(&problem) && has_worked() => Err(problem),
            answer => Ok(answer),
        }
    }

    /// The archive that a record takes or restores.
    pub(super) async fn subject_of<'a>(&self, record: &'a Migration) -> Result<(Shelf, &'a Receipt)> {
        let taken = record.status.archive.as_ref().map(|taken| &taken.receipt);
        let known = record.spec.store().zip(record.status.restored_from.as_ref().or(taken));
        let (store, receipt) =
            known.ok_or_else(|| Problem::new(Reason::Invalid, "The record names no archive.", "Retry."))?;
        Ok((self.shelf(&record.meta.namespace, store).await?, receipt))
    }

    pub(crate) async fn write_receipt(&self, record: &Migration) -> Result<()> {
        let (shelf, receipt) = self.subject_of(record).await?;
        shelf.check_sizes(receipt).await?;
        shelf.write_receipt(receipt).await
    }

    /// A store that does not answer must not keep the lock from being released.
    pub(crate) async fn clear_archive(&self, record: &Migration) {
        let cleared = async {
            let (shelf, receipt) = self.subject_of(record).await?;
            shelf.remove(&receipt.id).await
        };
        if let Err(problem) = cleared.await {
            tracing::warn!(
                "Files of the unfinished archive of {} may be left. {}",
                record.meta.key(),
                problem.message
            );
        }
    }
}

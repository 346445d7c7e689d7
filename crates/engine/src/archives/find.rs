//! Finding the archive to restore.

use drover_model::{
    Problem, Reason, Subject,
    archive::{
        Receipt, Restore,
        choice::{self, Choice, Question},
    },
};

use super::outage::is_outage;
use crate::{Engine, Result};

impl Engine {
    /// The archive that a restore would use, unless only another engine can tell.
    pub async fn preview_restore(
        &self,
        namespace: &str,
        workload: &Subject,
        restore: &Restore,
    ) -> Result<Option<Receipt>> {
        restore.check()?;
        match self.find_archive(namespace, workload, restore).await {
            Err(problem)
                if matches!(problem.reason, Reason::Store | Reason::StoreUnavailable)
                    && self.is_for_another_engine(&restore.store).await? =>
            {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    pub(super) async fn find_archive(
        &self,
        namespace: &str,
        workload: &Subject,
        restore: &Restore,
    ) -> Result<Receipt> {
        let (store, shelf) = (&restore.store, self.shelf(namespace, &restore.store).await?);
        let Choice { id, way_out } = match &restore.archive {
            Some(id) => Choice { id: id.clone(), way_out: None },
            None => {
                let (listed, records) = (&shelf.receipts().await?, &shelf.records);
                self.read(|cluster| {
                    Question { cluster, namespace, workload, store, listed, records }.newest()
                })?
            }
        };
        let receipt = shelf.existing(&id).await;
        let whole = match receipt {
            Ok(receipt) if !self.read(|cluster| choice::is_of(cluster, namespace, workload, &receipt)) => {
                return Err(receipt.foreign_to(workload));
            }
            Ok(receipt) => shelf.check_sizes(&receipt).await.map(|()| receipt),
            Err(problem) => Err(problem),
        };
        let Err(problem) = whole else { return whole };
        self.note_verdict(store, namespace, &id, Some(&problem)).await;
        Err(match way_out.filter(|_| !is_outage(&problem)) {
            Some(way_out) if problem.reason == Reason::Store => {
                Problem { remedy: format!("{} {way_out}", problem.remedy), ..problem }
            }
            Some(remedy) => Problem { remedy, ..problem },
            None => problem,
        })
    }
}

//! Finding the archive to restore.

use drover_model::{
    Problem, Reason, Subject,
    archive::{
        Receipt, Restore,
        choice::{self, Choice, Question},
    },
};

use super::{catalog, outage::is_outage, requests, store_client};
use crate::{Engine, Result};

/// Finds the archive that a restore would use. Returns `None` if only the engine that holds the Lease can
/// reach the store.
pub async fn preview_restore(
    engine: &Engine,
    namespace: &str,
    workload: &Subject,
    restore: &Restore,
) -> Result<Option<Receipt>> {
    restore.check()?;
    match find_archive(engine, namespace, workload, restore).await {
        Err(problem)
            if matches!(problem.reason, Reason::Store | Reason::StoreUnavailable)
                && requests::is_used_by_another_engine(engine, &restore.store).await? =>
        {
            Ok(None)
        }
        found => found.map(Some),
    }
}

pub(super) async fn find_archive(
    engine: &Engine,
    namespace: &str,
    workload: &Subject,
    restore: &Restore,
) -> Result<Receipt> {
    let (store, client) =
        (&restore.store, store_client::open_store(engine, namespace, &restore.store).await?);
    let Choice { id, way_out } = match &restore.archive {
        Some(id) => Choice { id: id.clone(), way_out: None },
        None => {
            let (listed, records) = (&client.receipts().await?, &client.records);
            engine
                .read(|cluster| Question { cluster, namespace, workload, store, listed, records }.newest())?
        }
    };
    let receipt = client.existing(&id).await;
    let whole = match receipt {
        Ok(receipt) if !engine.read(|cluster| choice::is_of(cluster, namespace, workload, &receipt)) => {
            return Err(receipt.foreign_to(workload));
        }
        Ok(receipt) => client.check_sizes(&receipt).await.map(|()| receipt),
        Err(problem) => Err(problem),
    };
    let Err(problem) = whole else { return whole };
    catalog::record_check_result(engine, store, namespace, &id, Some(&problem)).await;
    Err(match way_out.filter(|_| !is_outage(&problem)) {
        Some(way_out) if problem.reason == Reason::Store => {
            Problem { remedy: format!("{} {way_out}", problem.remedy), ..problem }
        }
        Some(remedy) => Problem { remedy, ..problem },
        None => problem,
    })
}

//! Finding the archive to restore.

use drover_model::{
    Problem, Reason, Subject,
    archive::{
        Receipt, Restore,
        choice::{self, Choice, Question},
        renaming,
    },
};

use super::{catalog, outage::is_outage, policy, requests, store_client};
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
    if let Some(name) = &restore.store.name {
        store_client::find_store(engine, name).await?.require(namespace)?;
    }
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

/// Another workload's archive is returned with its claims named as this one's.
pub(super) async fn find_archive(
    engine: &Engine,
    namespace: &str,
    workload: &Subject,
    restore: &Restore,
) -> Result<Receipt> {
    let Some(from) = &restore.from else {
        return find_own(engine, namespace, namespace, workload, restore).await;
    };
    if from.namespace != namespace {
        policy::require(engine).await?;
    }
    let receipt = find_own(engine, namespace, &from.namespace, &from.workload, restore).await?;
    engine.read(|cluster| renaming::for_workload(cluster, &receipt, namespace, workload))
}

/// Finds an archive of a workload in `namespace`, for the use of the namespace `user`.
async fn find_own(
    engine: &Engine,
    user: &str,
    namespace: &str,
    workload: &Subject,
    restore: &Restore,
) -> Result<Receipt> {
    let (store, client) =
        (&restore.store, store_client::open_store_for(engine, user, &restore.store, namespace).await?);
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
        Ok(receipt) => client.check_present(&receipt).await.map(|()| receipt),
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

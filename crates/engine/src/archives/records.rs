//! What a running archive or restore needs from its store, apart from the transfer itself.

use drover_model::{Migration, Problem, Reason, archive::Receipt};

use super::{
    find,
    outage::is_outage,
    restic::Reclaim,
    store_client::{self, StoreClient},
};
use crate::{Engine, Result, migrations::is_passing};

/// Finds the archive to restore, or tests the store for writing. The inner error is final; the outer one
/// is temporary, and worth another try.
pub(crate) async fn consult_store(engine: &Engine, record: &Migration) -> Result<Result<Option<Receipt>>> {
    let Migration { meta, spec, .. } = record;
    let answer = match (&spec.restore, &spec.archive_to) {
        (Some(restore), _) => {
            let workload = engine
                .read(|cluster| drover_model::group::of_record(cluster, record).map(|group| group.subject()));
            find::find_archive(engine, &meta.namespace, workload.as_ref().unwrap_or(&spec.workload), restore)
                .await
                .map(Some)
        }
        (None, Some(store)) => {
            async { store_client::open_store(engine, &meta.namespace, store).await?.try_writing().await }
                .await
                .map(|()| None)
        }
        (None, None) => Ok(None),
    };
    // If a store that has never taken an archive does not answer, its endpoint is more likely wrong than
    // down.
    let has_worked = || {
        spec.store()
            .is_some_and(|it| !store_client::records_stored_in(engine, &meta.namespace, it).is_empty())
    };
    match answer {
        Err(problem) if is_passing(&problem) || is_outage(&problem) && has_worked() => Err(problem),
        answer => Ok(answer),
    }
}

/// Opens the record's store, and returns it with the receipt of the archive that is being taken or
/// restored.
pub(super) async fn open_archive_of<'a>(
    engine: &Engine,
    record: &'a Migration,
) -> Result<(StoreClient, &'a Receipt)> {
    let taken = record.status.archive.as_ref().map(|taken| &taken.receipt);
    let known = record.spec.store().zip(record.status.restored_from.as_ref().or(taken));
    let (store, receipt) =
        known.ok_or_else(|| Problem::new(Reason::Invalid, "The record names no archive.", "Retry."))?;
    Ok((
        store_client::open_store_for(engine, &record.meta.namespace, store, &receipt.namespace).await?,
        receipt,
    ))
}

pub(crate) async fn write_receipt(engine: &Engine, record: &Migration) -> Result<()> {
    let (client, receipt) = open_archive_of(engine, record).await?;
    client.write_receipt(receipt).await
}

/// Removes the files of an unfinished archive. A failure is only logged, so that it cannot keep the lock
/// from being released.
pub(crate) async fn clear_archive(engine: &Engine, record: &Migration) {
    let cleared = async {
        let (client, receipt) = open_archive_of(engine, record).await?;
        client.begin_removal(Reclaim::Nothing).await?.remove(&receipt.id).await.map(drop)
    };
    if let Err(problem) = cleared.await {
        tracing::warn!(
            "Files of the unfinished archive of {} may be left. {}",
            record.meta.key(),
            problem.message
        );
    }
}

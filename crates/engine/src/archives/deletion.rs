//! Deleting and forgetting archives. These run in the process that asks, and need no engine.

use drover_model::{
    Key, Migration, Problem, Reason, Timestamp,
    archive::{self, Store},
    names,
};
use serde_json::json;

use super::{
    ArchiveResource,
    catalog::{locate_archive, record_check_result, record_of, unknown},
    formats::Removal,
    restic::Reclaim,
    store_client::{self, is_in},
};
use crate::{
    Engine, Result, access,
    copies::{self, LastCopy},
    migrations,
};

/// Deletes an archive for good, or the record of one that never came about. Returns its id.
pub async fn delete_archive(
    engine: &Engine,
    key: &Key,
    store: Option<&Store>,
    last: LastCopy,
    by: &str,
) -> Result<String> {
    let unstored = engine
        .read(|cluster| cluster.archives.0.get(key).filter(|it| archive::receipt_of(it).is_none()).cloned());
    if let Some(record) = unstored {
        if record.is_active() {
            let remedy = format!("End it with `drover archive cancel {} -n {}`.", key.name, key.namespace);
            return Err(Problem::new(
                Reason::InUse,
                format!("The archive {} is being taken.", key.name),
                remedy,
            ));
        }
        return delete_record(engine, &record).await.map(|()| key.name.clone());
    }
    let (id, store) = locate_archive(engine, key, store)?;
    let record = record_of(engine, &key.namespace, &id).filter(|record| is_in(record, &store));
    if record.as_ref().is_none_or(|record| archive::good(record).is_some()) {
        // An archive whose receipt is unreadable may be deleted without looking for a better copy.
        let client = store_client::open_store(engine, &key.namespace, &store).await?;
        if client.receipt(&id).await?.is_none()
            && let Err(mut problem) = client.existing(&id).await
            && problem.reason != Reason::DamagedArchive
        {
            if record.is_some() && problem.reason == Reason::NotFound {
                problem.remedy = "Something else has removed it: delete it again to forget it.".into();
            }
            record_check_result(engine, &store, &key.namespace, &id, Some(&problem)).await;
            return Err(problem);
        }
        if let Ok(receipt) = client.existing(&id).await {
            copies::check_archive_deletion(engine, &receipt, record.is_some(), last).await?;
        }
    }
    remove_archive(engine, &key.namespace, &id, &store, Reclaim::All).await?;
    access::record_activity(
        engine,
        by,
        &key.namespace,
        format!("Deleted the archive {id} from {}.", store.label()),
    )
    .await;
    Ok(id)
}

/// Drops the cluster's record of an archive, and leaves its store alone. Returns what to tell the user.
pub async fn forget_archive(engine: &Engine, key: &Key, by: &str) -> Result<String> {
    let record = record_of(engine, &key.namespace, &key.name).ok_or_else(|| unknown(key, ""))?;
    let (id, store) = locate_archive(engine, key, None)?;
    check_unused(engine, &key.namespace, &id)?;
    if store.name.is_some()
        && let Ok(client) = store_client::open_store(engine, &key.namespace, &store).await
        && let Ok(Some(Ok(_))) = client.receipt(&id).await
    {
        let message =
            format!("The store {} still has the archive {id}, so it would be listed again.", store.label());
        return Err(Problem::new(Reason::InUse, message, "Delete it instead."));
    }
    drop_record(engine, &record).await?;
    let done = format!("Forgot the archive {id}. Any files that it has in {} stay there.", store.label());
    access::record_activity(engine, by, &key.namespace, done.clone()).await;
    Ok(done)
}

/// Removes an archive's files and its record. If the archive may only be out of reach, fails with
/// [`Reason::Store`] and changes nothing.
pub(super) async fn remove_archive(
    engine: &Engine,
    namespace: &str,
    id: &str,
    store: &Store,
    reclaim: Reclaim,
) -> Result<()> {
    check_unused(engine, namespace, id)?;
    let client = store_client::open_store(engine, namespace, store).await?;
    let record = record_of(engine, namespace, id).filter(|record| is_in(record, store));
    let Some((record, receipt)) = record.as_ref().and_then(|it| Some((it, archive::receipt_of(it)?))) else {
        return remove(engine, namespace, id, client.begin_removal(reclaim).await?).await;
    };
    client.has_trace_of(receipt).await?;
    let removal = client.begin_removal(reclaim).await?;
    // The archive must stop counting as good before any of its files is deleted.
    migrations::annotate_record(engine, record, json!({ names::DAMAGE: "Its deletion has begun." })).await?;
    remove(engine, namespace, id, removal).await?;
    drop_record(engine, record).await
}

async fn remove(engine: &Engine, namespace: &str, id: &str, removal: Removal<'_>) -> Result<()> {
    if let Some(problem) = removal.remove(id).await? {
        let remark = format!("The data of the archive {id} still takes up room. {problem}");
        tracing::warn!("{remark}");
        access::record_activity(engine, "its store", namespace, remark).await;
    }
    Ok(())
}

fn check_unused(engine: &Engine, namespace: &str, id: &str) -> Result<()> {
    let user =
        engine.read(|cluster| archive::restoring(cluster, namespace, id).map(|it| it.meta.name.clone()));
    user.map_or(Ok(()), |user| {
        let message = format!("The migration {user} is restoring the archive {id}.");
        let remedy = format!("Wait for it, or run `drover migrations cancel {user} -n {namespace}`.");
        Err(Problem::new(Reason::InUse, message, remedy))
    })
}

/// Deletes an `Archive` record. If a move took the archive, its record stays and is only marked.
async fn drop_record(engine: &Engine, record: &Migration) -> Result<()> {
    match record.is_archive() {
        true => delete_record(engine, record).await,
        false => {
            migrations::annotate_record(engine, record, json!({ names::ARCHIVE_DELETED: Timestamp::now() }))
                .await
        }
    }
}

pub(super) async fn delete_record(engine: &Engine, record: &Migration) -> Result<()> {
    engine.delete::<ArchiveResource>(&record.meta.version(), Default::default()).await
}

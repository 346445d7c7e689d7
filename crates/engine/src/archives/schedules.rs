//! Carrying schedules out.

use std::time::Duration;

use drover_model::{
    Key, Reason, Timestamp,
    archive::{
        self, Receipt, Store, health,
        schedule::{self, Pruning},
        selection::{self, Change},
    },
    copies::Deleter,
    names,
};
use serde_json::json;

use super::{ScheduleResource, catalog, deletion, requests, restic::Reclaim, scheduling::put};
use crate::{Engine, Result, access, copies, declared, error};

/// How long to wait before pruning again after a store has failed.
const STORE_PAUSE: Duration = Duration::from_secs(60);

/// Gives each workload that a selector matches its schedule, and takes it from the others.
async fn follow_selectors(engine: &Engine) -> Result<()> {
    let (mut puts, mut deletions, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
    engine.read(|cluster| {
        for change in selection::changes(cluster) {
            match change {
                Change::Put { parent, name, spec, present } => {
                    puts.push((parent.meta.clone(), name, spec, present.cloned()))
                }
                Change::Delete(child) => deletions.push(child.meta.version()),
            }
        }
    });
    for (parent, name, spec, present) in puts {
        let owner = json!({ "apiVersion": names::API_VERSION, "kind": "ArchiveSchedule", "name": parent.name, "uid": parent.uid });
        let metadata =
            json!({ "annotations": { names::PARENT_UID: parent.uid }, "ownerReferences": [owner] });
        let written =
            put(engine, &Key::new(&parent.namespace, name), present.as_ref(), metadata, &spec).await;
        outcome = outcome.and(error::unless(Reason::Conflict, written));
    }
    for child in deletions {
        outcome = outcome.and(engine.delete::<ScheduleResource>(&child, Default::default()).await);
    }
    outcome
}

/// Starts every archive that is due, deletes spent records and updates each schedule's status. It tries them
/// all, and returns the first failure.
pub(crate) async fn take_due(engine: &Engine) -> Result<()> {
    let mut outcome = follow_selectors(engine).await;
    for due in engine.read(|cluster| schedule::due(cluster, Timestamp::now())) {
        let mut annotations = json!(due.annotations);
        annotations[names::REQUESTED_BY] = json!("its schedule");
        let created = requests::create_archive(
            engine,
            &Key::new(&due.schedule.namespace, due.name),
            &due.spec,
            annotations,
        )
        .await;
        outcome = outcome.and(error::unless(Reason::Conflict, created));
    }
    for record in engine.read(|cluster| Vec::from_iter(schedule::spent_records(cluster).into_iter().cloned()))
    {
        outcome = outcome.and(deletion::delete_record(engine, &record).await);
    }
    outcome.and(report(engine).await)
}

async fn report(engine: &Engine) -> Result<()> {
    let outdated = engine.read(|cluster| {
        let now = Timestamp::now();
        let statuses = cluster.schedules.all().map(|it| (it, health::status(cluster, it, now)));
        let changed = statuses.filter(|(it, status)| it.status != *status);
        Vec::from_iter(changed.map(|(it, status)| (it.meta.version(), status)))
    });
    let mut outcome = Ok(());
    for (version, status) in outdated {
        let written = declared::apply_status::<ScheduleResource>(engine, &version, &status).await;
        outcome = outcome.and(error::unless(Reason::NotFound, written));
    }
    outcome
}

pub(crate) async fn prune(engine: &Engine) -> Result<()> {
    let mut outcome = Ok(());
    for pruning in engine.read(|cluster| schedule::prunings(cluster, Timestamp::now())) {
        outcome = outcome.and(prune_one(engine, pruning).await);
    }
    if outcome.as_ref().is_err_and(|problem| {
        matches!(problem.reason, Reason::Store | Reason::StoreUnavailable | Reason::LastCopy)
    }) {
        tokio::time::sleep(STORE_PAUSE).await;
    }
    outcome
}

async fn prune_one(engine: &Engine, Pruning { keeper, surplus }: Pruning) -> Result<()> {
    if let Some((kept, store)) = archive::receipt_of(&keeper).zip(keeper.spec.store()) {
        catalog::check_presence(engine, store, &kept.namespace, &kept.id).await?;
    }
    let mut outcome = Ok(());
    for record in surplus {
        let is_still_surplus = engine.read(|cluster| {
            let mut all = schedule::prunings(cluster, Timestamp::now()).into_iter().flat_map(|it| it.surplus);
            all.any(|it| it.meta.uid == record.meta.uid)
        });
        if let Some((receipt, store)) =
            archive::receipt_of(&record).zip(record.spec.store()).filter(|_| is_still_surplus)
        {
            if let Some(kept) = archive::receipt_of(&keeper) {
                catalog::check_successor(engine, store, kept, receipt).await?;
            }
            outcome =
                outcome.and(remove_surplus(engine, receipt, store, archive::good(&record).is_some()).await);
        }
    }
    outcome
}

async fn remove_surplus(engine: &Engine, receipt: &Receipt, store: &Store, is_good: bool) -> Result<()> {
    if is_good && let Some(problem) = copies::archive_objection(engine, receipt, Deleter::Schedule).await? {
        return Err(problem);
    }
    deletion::remove_archive(engine, &receipt.namespace, &receipt.id, store, Reclaim::Most).await?;
    access::record_activity(
        engine,
        "its schedule",
        &receipt.namespace,
        format!("Pruned the archive {} from {}.", receipt.id, store.label()),
    )
    .await;
    Ok(())
}

//! Setting a workload's schedule, and carrying schedules out.

use std::time::Duration;

use drover_model::{
    Key, Problem, Reason, Subject, Timestamp,
    archive::{
        self, Receipt, Schedule, ScheduleSpec, Store, health,
        schedule::{self, Pruning},
    },
    copies::Deleter,
    group, names, units,
};
use serde_json::json;

use super::{ScheduleResource, archive_definition, catalog, requests, schedule_definition};
use crate::{Engine, Result, access, copies, declared, error, index::Indexed, install};

/// How long to wait before pruning again after a store has failed.
const STORE_PAUSE: Duration = Duration::from_secs(60);

/// Sets the workload's one schedule. The first archive is due at once.
pub async fn schedule(
    engine: &Engine,
    namespace: &str,
    mut spec: ScheduleSpec,
    by: &str,
) -> Result<Schedule> {
    spec.check()?;
    let asked = spec.workload.clone();
    let present = engine.read(|cluster| {
        let group = group::resolve(cluster, namespace, &asked)?;
        spec.workload = schedule::lasting_subject(&group);
        Ok::<_, Problem>(schedule::of(cluster, &group).map(|schedule| schedule.meta.version()))
    })?;
    requests::try_store(engine, namespace, &spec.store).await?;
    for definition in [archive_definition(), schedule_definition()] {
        install::install_definition(engine, &definition).await?;
    }
    let mut object = json!({ "metadata": { "annotations": { names::REQUESTED_BY: by } }, "spec": spec });
    let written = match present {
        Some(version) => {
            object["spec"]["store"] = spec.store.as_patch();
            engine.patch::<ScheduleResource>(&version, object).await?
        }
        None => {
            let name = format!("{}-{}", spec.workload.kind.word(), names::shorten(&spec.workload.name, 200));
            (object["apiVersion"], object["kind"]) = (json!(names::API_VERSION), json!("ArchiveSchedule"));
            (object["metadata"]["namespace"], object["metadata"]["name"]) = (json!(namespace), json!(name));
            engine.create::<ScheduleResource>(&object).await?
        }
    };
    let every = units::period(spec.every_seconds);
    access::record_activity(
        engine,
        by,
        namespace,
        format!("Scheduled an archive of {asked} in {namespace} every {every}, keeping {}.", spec.keep),
    )
    .await;
    Ok(written.fact())
}

/// Ends a workload's schedule and keeps its archives. The workload may be gone, if it is named as the
/// schedule names it.
pub async fn unschedule(engine: &Engine, namespace: &str, workload: &Subject, by: &str) -> Result<Schedule> {
    let found = engine.read(|cluster| {
        let by_group =
            group::resolve(cluster, namespace, workload).ok().and_then(|group| schedule::of(cluster, &group));
        by_group
            .or_else(|| cluster.schedules.within(namespace).find(|it| it.spec.workload == *workload))
            .cloned()
    });
    let schedule = found.ok_or_else(|| {
        let message = format!("{workload} has no schedule in the namespace {namespace}.");
        Problem::new(Reason::NotFound, message, "List them with `drover archive schedules -A`.")
    })?;
    engine.delete::<ScheduleResource>(&schedule.meta.version(), Default::default()).await?;
    access::record_activity(
        engine,
        by,
        namespace,
        format!("Ended the schedule of {workload} in {namespace}."),
    )
    .await;
    Ok(schedule)
}

/// Starts every archive that is due, deletes spent records and updates each schedule's status. It tries them
/// all, and returns the first failure.
pub(crate) async fn take_due(engine: &Engine) -> Result<()> {
    let mut outcome = Ok(());
    for due in engine.read(|cluster| schedule::due(cluster, Timestamp::now())) {
        let annotations = json!({ names::SCHEDULE: due.schedule.name, names::SCHEDULE_UID: due.schedule.uid, names::REQUESTED_BY: "its schedule" });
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
        outcome = outcome.and(catalog::delete_record(engine, &record).await);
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
    catalog::remove_archive(engine, &receipt.namespace, &receipt.id, store).await?;
    access::record_activity(
        engine,
        "its schedule",
        &receipt.namespace,
        format!("Pruned the archive {} from {}.", receipt.id, store.url),
    )
    .await;
    Ok(())
}

//! Asking for an archive, and steering it.

use drover_model::{
    Key, Migration, OperationKind, Phase, Problem, Reason, activity,
    archive::{
        self, ArchiveOptions, ArchiveSpec, Store,
        moment::{self, Aim},
    },
    group, lock,
    migration::Control,
    names,
};
use serde_json::{Value, json};

use super::{ArchiveResource, archive_definition, place, policy, store_client};
use crate::{Engine, Result, access, install, lease, migrations};

const TRIES: usize = 4;

/// Starts an archive. Asking for the same again returns the one that runs, or retries the one that failed.
pub async fn take(engine: &Engine, namespace: &str, mut spec: ArchiveSpec, by: &str) -> Result<Migration> {
    spec.store.check()?;
    check_options(&spec.options, spec.stop)?;
    if engine.is_partial() {
        return migrations::unplanned::archive(engine, namespace, &spec, by).await;
    }
    install::install_definition(engine, &archive_definition()).await?;
    if spec.options.hooks.is_some() {
        policy::install(engine).await?;
    }
    let mut tries = 1..TRIES;
    loop {
        let (name, holder, last) = engine.read(|cluster| {
            let group = group::resolve(cluster, namespace, &spec.workload)?;
            let own =
                cluster.archives.within(namespace).filter(|each| group.is_named_by(&each.spec.workload));
            let last = own.max_by_key(|each| (each.meta.creation_timestamp, each.meta.revision())).cloned();
            spec.workload =
                Some(group.subject()).filter(|_| group.managed.is_some()).unwrap_or(spec.workload.clone());
            let name = lock::next_name_for(cluster, &group, OperationKind::LiveArchive);
            Ok::<_, Problem>((name, lock::holder(cluster, &group).cloned(), last))
        })?;
        let is_same = |it: &Migration| archive::is_asked_by(it, &spec);
        match holder {
            Some(holder) if is_same(&holder) && holder.is_active() => return Ok(holder),
            Some(holder) => return Err(lock::refusal(&holder)),
            None => {}
        }
        let refusal = migrations::archive_refusal(engine, namespace, &spec.workload, spec.stop).await?;
        let created = match (
            refusal,
            last.filter(|last| is_same(last) && last.status.phase == Phase::Failed && !last.status.abandoned),
        ) {
            (Some(problem), _) => Err(problem),
            (None, failed) => {
                try_store(engine, namespace, &spec.store).await?;
                check_moment(engine, namespace, &spec)?;
                if let Some(failed) = failed {
                    return migrations::steer(engine, failed, Control::Retry, json!({}), by).await;
                }
                install::install(engine).await?;
                create_archive(engine, &Key::new(namespace, name), &spec, json!({ names::REQUESTED_BY: by }))
                    .await
            }
        };
        match created {
            // Someone else has asked meanwhile.
            Err(problem)
                if matches!(problem.reason, Reason::Conflict | Reason::Locked) && tries.next().is_some() => {}
            Err(problem) => return Err(problem),
            Ok(created) => {
                access::record_activity(engine, by, namespace, activity::started(&created)).await;
                return Ok(created);
            }
        }
    }
}

pub(super) fn check_options(options: &ArchiveOptions, stop: bool) -> Result<()> {
    options.check(stop)?;
    drover_mover::archive::Excludes::new(&options.exclude).map(drop).map_err(|error| {
        crate::error::failed(
            Reason::Invalid,
            "exclude that",
            &error.message,
            "Write it as in .gitignore, such as cache or /logs/*.gz.",
        )
    })
}

/// Refuses an archive that must show one moment of a running workload, if pausing is off.
pub(super) fn check_moment(engine: &Engine, namespace: &str, spec: &ArchiveSpec) -> Result<()> {
    let record = spec.clone().into_record(Default::default(), Default::default());
    engine.read(|cluster| {
        let is_running =
            group::resolve(cluster, namespace, &spec.workload).is_ok_and(|it| it.running().next().is_some());
        match moment::aim(cluster, &record.spec, is_running) {
            Aim::Refused(problem) => Err(problem),
            Aim::ReadOnce(_) | Aim::OneMoment { .. } => Ok(()),
        }
    })
}

pub(super) async fn create_archive(
    engine: &Engine,
    key: &Key,
    spec: &ArchiveSpec,
    annotations: Value,
) -> Result<Migration> {
    let metadata = json!({ "namespace": key.namespace, "name": key.name, "annotations": annotations });
    let manifest = json!({ "apiVersion": names::API_VERSION, "kind": archive::KIND, "metadata": metadata, "spec": spec });
    migrations::create_record::<ArchiveResource>(engine, key, &manifest).await
}

/// Finds an `Archive` by its name, or by the id of what it stored.
pub fn find_record(engine: &Engine, key: &Key) -> Result<Migration> {
    let is_it = |it: &&Migration| {
        it.meta.name == key.name || archive::receipt_of(it).is_some_and(|it| it.id == key.name)
    };
    engine.read(|cluster| cluster.archives.within(&key.namespace).find(is_it).cloned()).ok_or_else(|| {
        let message =
            format!("There is no archive named {:?} in the namespace {:?}.", key.name, key.namespace);
        Problem::new(Reason::NotFound, message, "List them with `drover archive list -A`.")
    })
}

pub async fn control_archive(engine: &Engine, key: &Key, control: Control, by: &str) -> Result<Migration> {
    if control == Control::Cutover {
        return Err(Problem::new(
            Reason::WrongPhase,
            "An archive has no cutover.",
            "Wait for it, or cancel it.",
        ));
    }
    migrations::steer(engine, find_record(engine, key)?, control, json!({}), by).await
}

/// Refuses a store that cannot be written to. The test is skipped if another engine will do the writing,
/// since its disk and environment may differ.
pub(crate) async fn try_store(engine: &Engine, namespace: &str, store: &Store) -> Result<()> {
    if let Some(name) = &store.name {
        store_client::find_store(engine, name).await?.require(namespace)?;
    }
    if is_used_by_another_engine(engine, store).await? {
        return Ok(());
    }
    place::check_unambiguous(store)?;
    store_client::open_store(engine, namespace, store).await?.try_writing().await
}

pub(super) async fn is_used_by_another_engine(engine: &Engine, store: &Store) -> Result<bool> {
    let named =
        store.name.as_ref().and_then(|name| engine.read(|cluster| Some(cluster.stores.named(name)?.place())));
    Ok(named.as_ref().unwrap_or(store).secret.is_none()
        && !engine.0.is_leading.load(std::sync::atomic::Ordering::Relaxed)
        && lease::has_leader(engine).await?)
}

//! Asking for an archive, and steering it.

use drover_model::{
    Key, Migration, OperationKind, Phase, Problem, Reason, activity,
    archive::{self, ArchiveSpec, Store},
    group, lock,
    migration::Control,
    names,
};
use serde_json::{Value, json};

use super::{ArchiveResource, archive_definition, place};
use crate::{Engine, Result};

const TRIES: usize = 4;

impl Engine {
    /// Starts an archive. Asking for the same again returns the one that runs, or retries the one that failed.
    pub async fn archive(&self, namespace: &str, mut spec: ArchiveSpec, by: &str) -> Result<Migration> {
        spec.store.check()?;
        self.install_definition(&archive_definition()).await?;
        let mut tries = 1..TRIES;
        loop {
            let (name, holder, last) = self.read(|cluster| {
                let group = group::resolve(cluster, namespace, &spec.workload)?;
                let own =
                    cluster.archives.within(namespace).filter(|each| group.is_named_by(&each.spec.workload));
                let last =
                    own.max_by_key(|each| (each.meta.creation_timestamp, each.meta.revision())).cloned();
                spec.workload = Some(group.subject())
                    .filter(|_| group.managed.is_some())
                    .unwrap_or(spec.workload.clone());
                let name = lock::next_name_for(cluster, &group, OperationKind::LiveArchive);
                Ok::<_, Problem>((name, lock::holder(cluster, &group).cloned(), last))
            })?;
            let is_same = |it: &Migration| {
                // One that a schedule asked for would be pruned.
                it.is_archive()
                    && it.meta.annotation(names::SCHEDULE).is_none()
                    && it.spec.store() == Some(&spec.store)
                    && it.spec.stop == spec.stop
                    && !it.is_cancel_requested()
            };
            match holder {
                Some(holder) if is_same(&holder) && holder.is_active() => return Ok(holder),
                Some(holder) => return Err(lock::refusal(&holder)),
                None => {}
            }
            let refusal = self.archive_refusal(namespace, &spec.workload, spec.stop).await?;
            let created = match (
                refusal,
                last.filter(|last| {
                    is_same(last) && last.status.phase == Phase::Failed && !last.status.abandoned
                }),
            ) {
                (Some(problem), _) => Err(problem),
                (None, failed) => {
                    self.try_store(namespace, &spec.store).await?;
                    if let Some(failed) = failed {
                        return self.steer(failed, Control::Retry, json!({}), by).await;
                    }
                    self.install().await?;
                    self.create_archive(&Key::new(namespace, name), &spec, json!({ names::REQUESTED_BY: by }))
                        .await
                }
            };
            match created {
                // Someone else has asked meanwhile.
                Err(problem)
                    if matches!(problem.reason, Reason::Conflict | Reason::Locked)
                        && tries.next().is_some() => {}
                Err(problem) => return Err(problem),
                Ok(created) => {
                    self.record(by, namespace, activity::started(&created)).await;
                    return Ok(created);
                }
            }
        }
    }

    pub(super) async fn create_archive(
        &self,
        key: &Key,
        spec: &ArchiveSpec,
        annotations: Value,
    ) -> Result<Migration> {
        let metadata = json!({ "namespace": key.namespace, "name": key.name, "annotations": annotations });
        let manifest = json!({ "apiVersion": names::API_VERSION, "kind": archive::KIND, "metadata": metadata, "spec": spec });
        self.create_record::<ArchiveResource>(key, &manifest).await
    }

    /// An `Archive`, by its name or by the id of what it stored.
    pub fn archive_record(&self, key: &Key) -> Result<Migration> {
        let is_it = |it: &&Migration| {
            it.meta.name == key.name || archive::receipt_of(it).is_some_and(|it| it.id == key.name)
        };
        self.read(|cluster| cluster.archives.within(&key.namespace).find(is_it).cloned()).ok_or_else(|| {
            let message =
                format!("There is no archive named {:?} in the namespace {:?}.", key.name, key.namespace);
            Problem::new(Reason::NotFound, message, "List them with `drover archive list -A`.")
        })
    }

    pub async fn control_archive(&self, key: &Key, control: Control, by: &str) -> Result<Migration> {
        if control == Control::Cutover {
            return Err(Problem::new(
                Reason::WrongPhase,
                "An archive has no cutover.",
                "Wait for it, or cancel it.",
            ));
        }
        self.steer(self.archive_record(key)?, control, json!({}), by).await
    }

    /// Refuses a store that cannot be written to, unless another engine acts, whose disk and environment count.
    pub(crate) async fn try_store(&self, namespace: &str, store: &Store) -> Result<()> {
        if self.is_for_another_engine(store).await? {
            return Ok(());
        }
        place::check_unambiguous(store)?;
        self.shelf(namespace, store).await?.try_writing().await
    }

    pub(super) async fn is_for_another_engine(&self, store: &Store) -> Result<bool> {
        Ok(store.secret.is_none()
            && !self.0.is_leading.load(std::sync::atomic::Ordering::Relaxed)
            && self.has_leader().await?)
    }
}

//! Finding the archive to restore, and making claims for it in a new cluster.

use std::time::Duration;

use drover_model::{
    Key, Kind, Migration, MoveRequest, Problem, Purpose, Reason, Subject,
    archive::{ArchivedVolume, Receipt, Restore},
    cluster::ClaimPhase,
    group, lock, units,
};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde_json::json;

use crate::{Engine, Result};

const PROVISIONING: Duration = Duration::from_secs(120);
/// How long an engine takes to fail what was running on a node that has just been marked offline.
const FAILING: Duration = Duration::from_secs(10);
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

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
                if problem.reason == Reason::Store && self.is_for_another_engine(&restore.store).await? =>
            {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    /// Never falls back to an older archive by itself, since that would lose more than was asked for.
    pub(super) async fn find_archive(
        &self,
        namespace: &str,
        workload: &Subject,
        restore: &Restore,
    ) -> Result<Receipt> {
        let shelf = self.shelf(namespace, &restore.store).await?;
        let is_its = |receipt: &Receipt| {
            self.read(|cluster| match group::resolve(cluster, namespace, workload) {
                Ok(group) => receipt.is_of(&group),
                Err(_) => receipt.is_named_by(workload),
            })
        };
        let receipt = match &restore.archive {
            Some(id) => shelf.existing(id).await?,
            None => newest(shelf.receipts().await?, workload, &restore.store.url, is_its)?,
        };
        if !is_its(&receipt) {
            return Err(receipt.foreign_to(workload));
        }
        let sizes = shelf.check_sizes(&receipt).await;
        if let Err(problem) = &sizes {
            self.note_verdict(&restore.store, namespace, &receipt.id, Some(problem)).await;
        }
        sizes.map(|()| receipt)
    }

    /// Starts the restore that `request` has. Claims that are missing, as in a new cluster, are made first.
    pub async fn restore(&self, request: &MoveRequest, by: &str) -> Result<Migration> {
        let (spec, mut request) = (request.spec()?, request.clone());
        self.read(|cluster| cluster.node(&spec.target_node).map(drop))?;
        let Some(restore) = &spec.restore else { return self.migrate(&request, by).await };
        let receipt = self.preview_restore(&request.namespace, &request.workload, restore).await?;
        if restore.recover {
            let is_free = self.wait_for(|cluster| {
                let group = group::resolve(cluster, &request.namespace, &request.workload).ok();
                let holder = group.and_then(|group| lock::holder(cluster, &group));
                holder.is_none_or(|it| !it.is_active() || it.purpose() == Purpose::Recovery).then_some(())
            });
            let _ = tokio::time::timeout(FAILING, is_free).await;
        }
        let is_bare = self.read(|cluster| {
            let problem = group::resolve(cluster, &request.namespace, &request.workload).err();
            problem.is_some_and(|it| matches!(it.reason, Reason::NotFound | Reason::Unbound))
                && !cluster.migrations.within(&request.namespace).any(Migration::is_disrupting)
        });
        if let Some(receipt) = receipt.filter(|it| is_bare && it.workload.kind != Kind::MinecraftServer) {
            request.workload = self.make_claims(&receipt, &request.workload, &spec.target_node).await?;
        }
        self.migrate(&request, by).await
    }

    /// Empty ones, for the switch to replace. Returns the name by which they can be restored.
    async fn make_claims(&self, receipt: &Receipt, workload: &Subject, node: &str) -> Result<Subject> {
        let namespace = &receipt.namespace;
        let is_absent = self.read(|cluster| {
            group::resolve(cluster, namespace, workload).is_err_and(|it| it.reason == Reason::NotFound)
        });
        if is_absent && receipt.volumes.len() > 1 {
            let message = format!(
                "There is no {workload} in {namespace}, and only it can tie the archive's claims together."
            );
            return Err(Problem::new(
                Reason::NotFound,
                message,
                "Apply it with 0 replicas, restore, and then scale it up.",
            ));
        }
        for volume in &receipt.volumes {
            self.make_claim(Key::new(namespace, &volume.claim), volume, node).await?;
        }
        let bound = self.wait_for(|cluster| {
            let mut claims =
                receipt.volumes.iter().map(|volume| cluster.claims.get(namespace, &volume.claim));
            claims
                .all(|claim| {
                    claim.is_some_and(|it| it.phase == ClaimPhase::Bound && cluster.volume_of(it).is_some())
                })
                .then_some(())
        });
        tokio::time::timeout(PROVISIONING, bound).await.map_err(|_| {
            let message = format!("No volume was provisioned on {node} for the claims of {workload}.");
            Problem::new(Reason::Provisioning, message, "See why with `kubectl describe pvc`.")
        })?;
        Ok(if is_absent {
            Subject::new(Kind::PersistentVolumeClaim, &receipt.volumes[0].claim)
        } else {
            workload.clone()
        })
    }

    async fn make_claim(&self, key: Key, volume: &ArchivedVolume, node: &str) -> Result<()> {
        let (present, class) = self.read(|cluster| {
            let class = cluster.classes.named(&volume.storage_class).filter(|class| class.can_provision());
            (cluster.claims.0.get(&key).cloned(), class.map(|class| class.meta.name.clone()))
        });
        let mut claim = json!({ "metadata": { "annotations": { SELECTED_NODE: node } } });
        match present {
            Some(present) if present.volume.is_some() || present.meta.annotation(SELECTED_NODE).is_some() => {
                Ok(())
            }
            Some(pending) => {
                self.patch::<PersistentVolumeClaim>(&pending.meta.version(), claim).await.map(drop)
            }
            None => {
                (claim["metadata"]["namespace"], claim["metadata"]["name"]) =
                    (json!(key.namespace), json!(key.name));
                let resources =
                    json!({ "requests": { "storage": units::exact_quantity(volume.requested_bytes) } });
                claim["spec"] = json!({ "storageClassName": class, "accessModes": volume.access_modes, "resources": resources });
                self.create_if_absent::<PersistentVolumeClaim>(&claim).await
            }
        }
    }
}

fn newest(
    all: Vec<(String, Result<Receipt>)>,
    workload: &Subject,
    url: &str,
    is_its: impl Fn(&Receipt) -> bool,
) -> Result<Receipt> {
    let sound = || all.iter().filter_map(|(_, receipt)| receipt.as_ref().ok());
    let newest = sound().filter(|receipt| is_its(receipt)).max_by_key(|receipt| receipt.taken_at);
    // An id begins with the workload's name and the time.
    let is_later = |id: &String| {
        let names = newest.iter().map(|it| &it.workload.name).chain([&workload.name]);
        names.into_iter().any(|name| id.starts_with(&format!("{name}-2")))
            && newest.is_none_or(|it| *id > it.id)
    };
    if let Some(problem) =
        all.iter().rev().find_map(|(id, receipt)| receipt.as_ref().err().filter(|_| is_later(id)))
    {
        return Err(Problem {
            remedy: "Name an older archive with --archive, or put its receipt back.".into(),
            ..problem.clone()
        });
    }
    let fuller = sound().filter(|old| is_its(old) && newest.is_some_and(|new| new.has_shrunk_since(old)));
    if let Some((new, old)) = newest.zip(fuller.max_by_key(|receipt| receipt.taken_at)) {
        let message =
            format!("The newest archive, {}, is empty or far smaller than the older {}.", new.id, old.id);
        return Err(Problem::new(Reason::Invalid, message, "Name the one that you mean with --archive."));
    }
    newest.cloned().ok_or_else(|| match sound().max_by_key(|receipt| receipt.taken_at) {
        Some(other) => Problem {
            message: format!("{url} has no archive of {workload}. {}", other.foreign_to(workload).message),
            ..other.foreign_to(workload)
        },
        None => Problem::new(
            Reason::NotFound,
            format!("{url} has no archive of {workload} with a receipt."),
            "Check the namespace and the store with `drover archive list -A --store URL`.",
        ),
    })
}

//! Starting a restore, and making claims for it in a new cluster.

use std::time::Duration;

use drover_model::{
    Key, Kind, Migration, MoveRequest, Problem, Purpose, Reason, Subject,
    archive::{ArchivedVolume, Receipt},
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

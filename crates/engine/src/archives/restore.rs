//! Finding the archive to restore, making claims for it in a new cluster, and recovering a whole node.

use std::{collections::HashMap, time::Duration};

use drover_model::{
    Key, Kind, Migration, MoveRequest, Problem, Reason, Subject,
    archive::{ArchivedVolume, Receipt, Restore},
    cluster::ClaimPhase,
    group, units,
    view::{self, WorkloadView},
};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde::Serialize;
use serde_json::json;

use crate::{Engine, Result};

const PROVISIONING: Duration = Duration::from_secs(120);
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

/// What became of one of a dead node's workloads. It has a migration or a problem.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Recovered {
    pub namespace: String,
    pub workload: Subject,
    pub migration: Option<Migration>,
    pub problem: Option<Problem>,
}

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
            self.note_verdict(namespace, &receipt.id, Some(problem)).await;
        }
        sizes.map(|()| receipt)
    }

    /// Starts the restore that `request` has. Claims that are missing, as in a new cluster, are made first.
    pub async fn restore(&self, request: &MoveRequest, by: &str) -> Result<Migration> {
        let (spec, mut request) = (request.spec()?, request.clone());
        self.read(|cluster| cluster.node(&spec.target_node).map(drop))?;
        let Some(restore) = &spec.restore else { return self.migrate(&request, by).await };
        let receipt = self.preview_restore(&request.namespace, &request.workload, restore).await?;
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

    /// The node that has the workload's data, if it [seems dead](Self::seems_dead).
    pub async fn dead_home(&self, namespace: &str, workload: &Subject) -> Result<Option<String>> {
        let home = self.read(|cluster| {
            group::resolve(cluster, namespace, workload).ok()?.node(cluster).map(String::from)
        });
        Ok(match home {
            Some(node) if self.seems_dead(&node).await? => Some(node),
            _ => None,
        })
    }

    /// The workloads whose data is on the node.
    pub fn workloads_on(&self, node: &str) -> Vec<WorkloadView> {
        self.read(view::workloads).into_iter().filter(|workload| workload.node == node).collect()
    }

    /// On an admin's word that the node is off, restores each of its workloads from its newest good archive.
    pub async fn recover(&self, node: &str, target: Option<&str>, by: &str) -> Result<Vec<Recovered>> {
        let stranded = self.workloads_on(node);
        target.map_or(Ok(()), |target| self.read(|cluster| cluster.node(target).map(drop)))?;
        if stranded.iter().all(|workload| workload.archive.is_none()) {
            let message = format!("No workload on {node} has an archive that the cluster knows of.");
            return Err(Problem::new(
                Reason::NotFound,
                message,
                "If a store has one, use `drover archive restore`.",
            ));
        }
        self.confirm_off(node, by).await?;
        let (mut outcomes, mut given) = (Vec::new(), HashMap::new());
        for workload in stranded {
            let outcome = self.recover_one(&workload, target, &given, by).await;
            if let Ok(migration) = &outcome {
                *given.entry(migration.spec.target_node.clone()).or_default() += 1;
            }
            let (migration, problem) = (outcome.as_ref().ok().cloned(), outcome.err());
            outcomes.push(Recovered {
                namespace: workload.namespace,
                workload: workload.workload,
                migration,
                problem,
            });
        }
        Ok(outcomes)
    }

    async fn recover_one(
        &self,
        stranded: &WorkloadView,
        target: Option<&str>,
        given: &HashMap<String, usize>,
        by: &str,
    ) -> Result<Migration> {
        let archive = stranded.archive.as_ref().ok_or_else(|| {
            Problem::new(
                Reason::NotFound,
                "It has no archive.",
                "It stays where it is until the node is back and approved.",
            )
        })?;
        let restore =
            Restore { store: archive.store.clone(), archive: Some(archive.id.clone()), recover: true };
        let under_way =
            stranded.migration.as_ref().filter(|it| !it.phase.is_final()).map(|it| it.target_node.as_str());
        let mut request = MoveRequest {
            restore: Some(restore),
            ..MoveRequest::new(
                &stranded.namespace,
                stranded.workload.clone(),
                target.or(under_way).map(Into::into),
            )
        };
        if request.target_node.is_none() {
            // A plan does not count the recoveries that have just been started, so they are spread.
            let plan = self.plan(&request).await?;
            let best = plan.targets.iter().min_by_key(|it| (it.blockers.len(), given.get(&it.node)));
            request.target_node = best.map(|target| target.node.clone());
        }
        self.restore(&request, by).await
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

//! Starting a restore, and making claims for it in a new cluster.

use std::time::Duration;

use drover_model::{
    Key, Kind, Migration, MoveRequest, Problem, Reason, Subject,
    archive::{ArchivedVolume, Receipt},
    cluster::ClaimPhase,
    group, lock, names, units,
};
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use serde_json::json;

use super::{find, policy};
use crate::{Engine, Result, copies, executors::writes::affinity_to, index::Indexed, migrations};

/// How long an engine takes to fail what was running on a node that has just been marked offline.
const FAILING: Duration = Duration::from_secs(10);
/// The parent of every placeholder's folder. It is never created, so the kubelet cannot start a pod on a
/// placeholder.
const NOWHERE: &str = "/nonexistent/waiting-for-a-restore";

/// Starts the restore that `request` has. Claims that are missing, as in a new cluster, are made first.
pub async fn restore(engine: &Engine, request: &MoveRequest, by: &str) -> Result<Migration> {
    let (spec, mut request) = (request.spec()?, request.clone());
    engine.read(|cluster| cluster.node(&spec.target_node).map(drop))?;
    await_failure(engine, &request).await;
    let Some(restore) = &spec.restore else { return migrations::migrate(engine, &request, by).await };
    if restore.from.is_some() {
        policy::install(engine).await?;
    }
    let receipt = find::preview_restore(engine, &request.namespace, &request.workload, restore).await?;
    let is_bare = engine.read(|cluster| {
        let problem = group::resolve(cluster, &request.namespace, &request.workload).err();
        problem.is_some_and(|it| matches!(it.reason, Reason::NotFound | Reason::Unbound))
            && !cluster.migrations.within(&request.namespace).any(Migration::is_disrupting)
    });
    if let Some(receipt) = receipt.filter(|it| {
        is_bare
            && (!it.workload.kind.is_managed()
                || restore.from.is_some() && !request.workload.kind.is_managed())
    }) {
        request.workload =
            make_claims(engine, &receipt, &request.namespace, &request.workload, &spec.target_node).await?;
    }
    migrations::migrate(engine, &request, by).await
}

/// Before a recovery, waits for an operation that was running on the dead node to fail and give up its
/// lock.
pub(super) async fn await_failure(engine: &Engine, request: &MoveRequest) {
    let is_free = engine.wait_for(|cluster| {
        let group = group::resolve(cluster, &request.namespace, &request.workload).ok();
        let holder = group
            .and_then(|group| lock::holder(cluster, &group))
            .filter(|_| request.operation().presumes_source_dead());
        holder.is_none_or(|it| !it.is_active() || it.operation().presumes_source_dead()).then_some(())
    });
    let _ = tokio::time::timeout(FAILING, is_free).await;
}

/// Creates the archive's claims, each bound to a placeholder volume that the switch will replace. Returns
/// the workload to name in the restore.
async fn make_claims(
    engine: &Engine,
    receipt: &Receipt,
    namespace: &str,
    workload: &Subject,
    node: &str,
) -> Result<Subject> {
    let is_absent = engine.read(|cluster| {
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
        make_claim(engine, Key::new(namespace, &volume.claim), volume, node).await?;
    }
    Ok(if is_absent {
        Subject::new(Kind::PersistentVolumeClaim, &receipt.volumes[0].claim)
    } else {
        workload.clone()
    })
}

async fn make_claim(engine: &Engine, key: Key, archived: &ArchivedVolume, node: &str) -> Result<()> {
    let (present, class, host) = engine.read(|cluster| {
        let own = cluster.classes.named(&archived.storage_class).filter(|class| class.can_provision());
        let class = own.or_else(|| cluster.classes.all().find(|class| class.is_default));
        let host = cluster.nodes.named(node).map_or(node, |node| node.hostname());
        (
            cluster.claims.0.get(&key).map(|claim| claim.phase),
            class.cloned().unwrap_or_default(),
            host.to_owned(),
        )
    });
    if present.is_some_and(|phase| phase != ClaimPhase::Pending) {
        return Ok(());
    }
    let size = json!({ "storage": units::exact_quantity(archived.requested_bytes) });
    let placeholder = json!({
        "metadata": { "generateName": "waiting-for-a-restore-", "annotations": { names::PLACEHOLDER: "true" } },
        "spec": {
            "local": { "path": format!("{NOWHERE}/{key}") },
            "nodeAffinity": affinity_to(&host),
            "capacity": size,
            "accessModes": archived.access_modes,
            "storageClassName": class.meta.name,
            "persistentVolumeReclaimPolicy": if class.reclaim_policy == "Delete" { "Delete" } else { "Retain" },
            "claimRef": { "namespace": key.namespace, "name": key.name },
        },
    });
    let placeholder = engine.create::<PersistentVolume>(&placeholder).await?.fact();
    let bind = async {
        if present.is_none() {
            let spec = json!({ "storageClassName": class.meta.name, "accessModes": archived.access_modes, "resources": { "requests": size } });
            let claim = json!({ "metadata": { "namespace": key.namespace, "name": key.name }, "spec": spec });
            engine.create_if_absent::<PersistentVolumeClaim>(&claim).await?;
        }
        copies::give_volume(engine, &key, &placeholder.meta.name).await
    };
    match bind.await {
        Ok(_) => Ok(()),
        Err(problem) => engine
            .delete::<PersistentVolume>(&placeholder.meta.version(), Default::default())
            .await
            .and(Err(problem)),
    }
}

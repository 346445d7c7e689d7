//! Planning, creating and deleting a standby. These only write the `Standby`, and the leading engine acts on it.

use std::time::Duration;

use drover_model::{
    Key, MoveRequest, Problem, Reason, group, names,
    standby::{self, Standby, StandbySpec},
    standby_plan::{self, StandbyPlan},
};
use kube::api::DeleteParams;
use serde_json::json;

use super::{StandbyResource, definition};
use crate::{Engine, Result, access, index::Indexed, install, migrations};

const INDEX_PATIENCE: Duration = Duration::from_secs(5);

/// Measures the workload, and ranks all nodes if the spec names none. It changes nothing, apart from short-lived pods.
pub async fn plan(engine: &Engine, namespace: &str, spec: &StandbySpec) -> Result<StandbyPlan> {
    spec.check()?;
    let node = Some(spec.node.clone()).filter(|node| !node.is_empty());
    let request = MoveRequest {
        track_writes: spec.track_writes,
        ..MoveRequest::new(namespace, spec.workload.clone(), node)
    };
    let of_move = migrations::plan(engine, &request).await?;
    engine.read(|cluster| {
        Ok(standby_plan::plan_of(
            cluster,
            &group::resolve(cluster, namespace, &spec.workload)?,
            spec,
            &of_move,
        ))
    })
}

/// Creates the workload's standby, or gives the one that it has this spec. It does not check the plan.
pub async fn create(engine: &Engine, namespace: &str, spec: &StandbySpec, by: &str) -> Result<Standby> {
    spec.check()?;
    install::install(engine).await?;
    install::install_definition(engine, &definition()).await?;
    let (existing, stem) = engine.read(|cluster| {
        cluster.node(&spec.node)?;
        let group = group::resolve(cluster, namespace, &spec.workload)?;
        Result::<_>::Ok((
            standby::of_workload(cluster, namespace, &spec.workload).cloned(),
            group.claims[0].meta.name.clone(),
        ))
    })?;
    let written = match existing {
        Some(standby) if standby.meta.is_deleting() => {
            let message = format!("The standby {} is being deleted.", standby.meta.name);
            return Err(Problem::new(Reason::WrongPhase, message, "Repeat once it has gone."));
        }
        Some(standby) => {
            let StandbySpec {
                node,
                every_seconds,
                track_writes,
                pause_budget_seconds,
                swap_roles,
                failover_within_seconds,
                ..
            } = spec;
            let spec = json!({
                "node": node,
                "everySeconds": every_seconds,
                "trackWrites": track_writes,
                "pauseBudgetSeconds": pause_budget_seconds,
                "swapRoles": swap_roles,
                "failoverWithinSeconds": failover_within_seconds,
            });
            engine
                .patch_any_version::<StandbyResource>(&standby.meta.version(), json!({ "spec": spec }))
                .await?
        }
        None => {
            let metadata =
                json!({ "namespace": namespace, "name": stem, "annotations": { names::REQUESTED_BY: by } });
            engine.create(&json!({ "apiVersion": names::API_VERSION, "kind": standby::KIND, "metadata": metadata, "spec": spec })).await?
        }
    };
    let written = written.fact();
    let indexed =
        engine.wait_for(|cluster| cluster.standbys.0.contains_key(&written.meta.key()).then_some(()));
    let _ = tokio::time::timeout(INDEX_PATIENCE, indexed).await;
    access::record_activity(
        engine,
        by,
        namespace,
        format!("Asked for a standby of {} on {}.", spec.workload, spec.node),
    )
    .await;
    Ok(written)
}

/// Its volumes become kept copies. Unless `keeps_copy`, those are discarded once the workload's own have been seen.
pub async fn delete(engine: &Engine, key: &Key, keeps_copy: bool, by: &str) -> Result<Standby> {
    let standby = engine.read(|cluster| standby::find(cluster, key).cloned())?;
    let version = standby.meta.version();
    if keeps_copy {
        let patch = json!({ "metadata": { "annotations": { names::KEEP_COPY: "true" } } });
        engine.patch_any_version::<StandbyResource>(&version, patch).await?;
    }
    engine.delete::<StandbyResource>(&version, DeleteParams::default()).await?;
    access::record_activity(
        engine,
        by,
        &key.namespace,
        format!("Deleted the standby of {}.", standby.spec.workload),
    )
    .await;
    Ok(standby)
}

//! What only the API server can tell of a server's move: its Jobs, Felis's mode, and dry runs of the switch.

use drover_model::{
    Key, OperationKind, Problem, Reason, felis,
    plan::{Findings, Plan},
};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::PersistentVolumeClaim};
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::{ServerResource, job_holder};
use crate::{
    Engine, Result, api, error,
    index::Indexed,
    migrations::{as_forecast, is_passing},
};

const SETTING: &str = "FELIS_DISTRIBUTED";

pub(crate) async fn preflight(engine: &Engine, plan: &Plan, operation: OperationKind) -> Result<Findings> {
    let server = Key::new(&plan.namespace, &plan.workload.name);
    let mut findings =
        Findings { blockers: Vec::from_iter(job_holder(engine, &server).await?), ..Findings::default() };
    if !operation.has_target() {
        return Ok(findings);
    }
    let (setting, switch) = tokio::join!(distribution_setting(engine), try_switch(engine, plan, &server));
    match setting? {
        Some(value) => findings.blockers.extend(felis::distribution_problem(value.as_deref())),
        None => findings.warnings.push(Problem::new(
            Reason::NotDistributed,
            format!("Drover cannot read {SETTING} from the Deployment felis/felis-api."),
            "Check that Felis is in distributed mode, or it cannot back up the moved world.",
        )),
    }
    match switch {
        Err(problem) if is_passing(&problem) => return Err(problem),
        switch => findings.blockers.extend(switch.err().map(as_forecast)),
    }
    Ok(findings)
}

/// Returns `None` if the setting cannot be read.
async fn distribution_setting(engine: &Engine) -> Result<Option<Option<String>>> {
    let api = match engine.get::<Deployment>(&Key::new("felis", "felis-api")).await {
        Err(problem) if matches!(problem.reason, Reason::NotFound | Reason::Forbidden) => {
            return Ok(None);
        }
        api => api?,
    };
    let containers =
        api.spec.and_then(|spec| spec.template.spec).map(|pod| pod.containers).unwrap_or_default();
    Ok(match containers.iter().flat_map(|it| it.env.iter().flatten()).find(|it| it.name == SETTING) {
        Some(variable) => variable.value_from.is_none().then(|| variable.value.clone()),
        None => containers.iter().all(|it| it.env_from.is_none()).then_some(None),
    })
}

/// The new claim comes on top of the old one, so a full quota refuses it.
async fn try_switch(engine: &Engine, plan: &Plan, server: &Key) -> Result<()> {
    let name = format!("world-{}-m000000000000", server.name);
    let claim = engine.read(|cluster| {
        let old = cluster.claims.get(&plan.namespace, &plan.volumes.first()?.claim)?;
        Some(felis::new_claim(&server.name, &name, old, cluster.volume_of(old)?))
    });
    if let Some(claim) = claim {
        error::unless(Reason::Conflict, engine.post::<PersistentVolumeClaim>(&claim, true).await)?;
    }
    let patch = Patch::Merge(json!({ "spec": felis::placement(&plan.source_node, &name) }));
    let request = api::requests::<ServerResource>(&server.namespace).patch(
        &server.name,
        &PatchParams::default().dry_run(),
        &patch,
    );
    let patched =
        engine.send::<ServerResource>(&format!("change the server {server}"), request).await?.fact();
    if patched.claim == name && patched.spec["nodeName"].is_string() {
        Ok(())
    } else {
        Err(felis::pruned_fields())
    }
}

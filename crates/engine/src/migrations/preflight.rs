//! Dry runs of what the outage will ask of the API server, so that no refusal comes as a surprise.

use std::collections::BTreeMap;

use drover_model::{
    Key, Problem, Reason,
    migration::TargetStorage,
    plan::{Findings, Plan},
    units,
};
use futures::future::join_all;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, ResourceQuota};
use kube::{Api, ResourceExt, api::DeleteParams};
use serde_json::json;

use super::claims;
use crate::{Engine, Result, error, executors::writes, index::Indexed};

/// Phrases in API server refusals that would apply to the pod's controller just as they do to Drover.
const REFUSED_TO_ANYONE: [&str; 5] = [
    "violates PodSecurity",
    "failed calling webhook",
    "error looking up service account",
    "PriorityClass",
    "must specify",
];

pub(super) async fn preflight(engine: &Engine, plan: &Plan) -> Result<Findings> {
    let key = |name: &String| Key::new(&plan.namespace, name);
    let (claims, pods, quota) = tokio::join!(
        join_all(plan.volumes.iter().map(|volume| try_replacing_claim(
            engine,
            key(&volume.claim),
            volume.target_storage.as_ref()
        ))),
        join_all(plan.pods.iter().map(|pod| try_replacing_pod(engine, key(pod)))),
        check_quotas(engine, plan),
    );
    let mut findings = Findings::default();
    for outcome in
        claims.into_iter().map(|outcome| outcome.map(|()| None)).chain(pods).chain([quota.map(|()| None)])
    {
        match outcome {
            Ok(warning) => findings.warnings.extend(warning),
            // The object has just been changed or deleted, and the index is about to show that.
            Err(problem) if matches!(problem.reason, Reason::NotFound | Reason::Conflict) => {}
            Err(problem) if problem.message.contains("webhook") => {
                findings.blockers.push(as_forecast(problem))
            }
            Err(problem) if super::survey::is_passing(&problem) => return Err(problem),
            Err(problem) => findings.blockers.push(as_forecast(problem)),
        }
    }
    Ok(findings)
}

async fn try_replacing_claim(engine: &Engine, key: Key, storage: Option<&TargetStorage>) -> Result<()> {
    let claim = engine.get::<PersistentVolumeClaim>(&key).await?;
    let facts = claim.fact();
    engine.delete::<PersistentVolumeClaim>(&facts.meta.version(), DeleteParams::default().dry_run()).await?;
    let successor = claims::successor(&claim, facts.volume.as_deref().unwrap_or_default(), storage);
    passed_admission(engine.post::<PersistentVolumeClaim>(&claims::for_creation(successor), true).await)
}

/// Returns a warning if the API server refuses Drover a pod that it may allow the pod's controller.
async fn try_replacing_pod(engine: &Engine, key: Key) -> Result<Option<Problem>> {
    let mut pod = engine.get::<Pod>(&key).await?;
    writes::evict(engine, &pod.fact().meta.version(), true).await?;
    if let Some(spec) = &mut pod.spec {
        (spec.node_name, spec.ephemeral_containers, spec.priority) = (None, None, None);
    }
    let metadata = json!({ "namespace": key.namespace, "name": key.name, "labels": pod.labels(), "annotations": pod.annotations() });
    match passed_admission(engine.post::<Pod>(&json!({ "metadata": metadata, "spec": pod.spec }), true).await)
    {
        Err(problem) if REFUSED_TO_ANYONE.iter().any(|text| problem.message.contains(text)) => Err(problem),
        // An injector may add a second sidecar to this copy, which it would not to a new pod.
        Err(problem)
            if problem.reason == Reason::AdmissionRefused && !problem.message.contains("Duplicate") =>
        {
            Ok(Some(Problem {
                message: format!("The workload's next pod may be refused. {}", problem.message),
                ..problem
            }))
        }
        _ => Ok(None),
    }
}

/// Fails if a quota is exceeded. One that is exactly used up is fine, because the old claim and pod are
/// deleted first.
async fn check_quotas(engine: &Engine, plan: &Plan) -> Result<()> {
    let (quotas, growth) =
        (Api::<ResourceQuota>::namespaced(engine.client(), &plan.namespace), growth(engine, plan));
    for quota in error::call("list resource quotas", quotas.list(&Default::default())).await? {
        let used = quota.status.as_ref().and_then(|status| status.used.as_ref());
        let limits = quota.spec.iter().flat_map(|spec| spec.hard.iter().flatten());
        for (resource, hard) in limits.filter(|(resource, _)| counts_pods_or_claims(resource)) {
            let Some(used) = used.and_then(|used| used.get(resource)) else { continue };
            if units::quantity(&used.0) > units::quantity(&hard.0) {
                let (name, used, hard) = (quota.name_any(), &used.0, &hard.0);
                let message = format!(
                    "The quota {name} allows {hard} of {resource} and {used} is in use, so the pod or claim could not be made again."
                );
                return Err(Problem::new(Reason::Quota, message, "Raise the quota, or free some of it."));
            }
            let more = growth.get(resource).filter(|more| **more > 0.0);
            if more.is_some_and(|more| {
                units::quantity(&used.0).map(|used| used + more) > units::quantity(&hard.0)
            }) {
                let (name, used, hard) = (quota.name_any(), &used.0, &hard.0);
                let message = format!(
                    "The quota {name} allows {hard} of {resource} and {used} is in use, which leaves no room for the new claim."
                );
                return Err(Problem::new(
                    Reason::Quota,
                    message,
                    "Raise the quota, or choose another class or size.",
                ));
            }
        }
    }
    Ok(())
}

/// How much more of each of a quota's resources the new claims take than the old ones.
fn growth(engine: &Engine, plan: &Plan) -> BTreeMap<String, f64> {
    let mut growth = BTreeMap::new();
    let mut count = |class: &str, bytes: u64, sign: f64| {
        let of_class = |resource| format!("{class}.storageclass.storage.k8s.io/{resource}");
        let (storage, bytes) = ("requests.storage", bytes as f64);
        for (key, amount) in
            [(storage.into(), bytes), (of_class(storage), bytes), (of_class("persistentvolumeclaims"), 1.0)]
        {
            *growth.entry(key).or_default() += sign * amount;
        }
    };
    engine.read(|cluster| {
        for volume in &plan.volumes {
            if let Some((old, new)) =
                cluster.claims.get(&plan.namespace, &volume.claim).zip(volume.target_storage.as_ref())
            {
                count(&old.class, old.requested_bytes, -1.0);
                count(&new.class_name, new.requested_bytes, 1.0);
            }
        }
    });
    growth
}

/// Whether a dry-run creation passed admission. A name conflict is detected after admission, and quotas are
/// checked separately.
fn passed_admission<T>(outcome: Result<T>) -> Result<()> {
    error::unless(Reason::Quota, error::unless(Reason::Conflict, outcome))
}

fn counts_pods_or_claims(resource: &str) -> bool {
    ["cpu", "memory", "pods", "persistentvolumeclaims", "storage"]
        .iter()
        .any(|ending| resource.ends_with(ending))
        || resource.starts_with("requests.")
}

pub(crate) fn as_forecast(problem: Problem) -> Problem {
    let reason = if problem.reason == Reason::ApiError { Reason::AdmissionRefused } else { problem.reason };
    Problem { reason, message: problem.message.replacen("Could not", "The move could not", 1), ..problem }
}

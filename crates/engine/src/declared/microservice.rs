//! The writes for a Microservice.

use drover_model::{
    Cluster, Headline, Reason,
    cluster::{Meta, Table, Version},
    declared::{
        Survey, Verdict,
        microservice::{self, Action, Child, ChildKind, Microservice, MicroserviceStatus, Removal, Wanted},
    },
};
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::PersistentVolumeClaim,
};
use kube::{Api, ResourceExt, api::DeleteParams};
use serde_json::{Value, json};

use super::{
    MicroserviceResource,
    apply::{self, Target},
    reconciler::Reconciled,
};
use crate::{
    Engine, Result, error, events,
    index::{Indexed, facts::clone_set::CloneSetResource},
};

/// Awaits a function that is generic over the child's kind.
macro_rules! as_kind {
    ($kind:expr, $function:ident($($argument:expr),*)) => {
        match $kind {
            ChildKind::Deployment => $function::<Deployment>($($argument),*).await,
            ChildKind::StatefulSet => $function::<StatefulSet>($($argument),*).await,
            ChildKind::CloneSet => $function::<CloneSetResource>($($argument),*).await,
        }
    };
}

impl Reconciled for MicroserviceResource {
    type Status = MicroserviceStatus;
    type Action = Action;

    fn all(cluster: &Cluster) -> &Table<Microservice> {
        &cluster.declared.microservices
    }

    fn status_of(fact: &Microservice) -> &MicroserviceStatus {
        &fact.status
    }

    fn decide(survey: &Survey, fact: &Microservice) -> Verdict<MicroserviceStatus, Action> {
        microservice::decide(survey, fact)
    }

    async fn perform(
        engine: &Engine,
        owner: &Meta,
        action: &Action,
        status: &mut MicroserviceStatus,
    ) -> Result<()> {
        match action {
            Action::Create(wanted) => {
                status.child_generation = as_kind!(wanted.kind, apply(engine, wanted, Target::New))?;
            }
            Action::Update(wanted, child) => {
                let is_new = child.revision.as_ref() != Some(&wanted.revision);
                match as_kind!(wanted.kind, apply(engine, wanted, Target::Existing(&child.version))) {
                    Err(refusal) if is_new && microservice::says_immutable(&refusal) => {
                        as_kind!(wanted.kind, rehearse_replacement(engine, wanted))?;
                        status.reason = "Replacing".into();
                        status.message = format!(
                            "A field that a {:?} cannot change has changed, so it is made again.",
                            child.kind
                        );
                        remove(engine, owner, child, status).await?;
                    }
                    applied => status.child_generation = applied?,
                }
            }
            Action::Remove { child, successor } => {
                if let Some(wanted) = successor {
                    as_kind!(wanted.kind, apply(engine, wanted, Target::DryRun))?;
                }
                remove(engine, owner, child, status).await?;
            }
        }
        Ok(())
    }
}

fn manifest(wanted: &Wanted) -> Value {
    serde_json::from_str(&wanted.manifest).unwrap_or_default()
}

/// Applies the child, and returns its generation.
async fn apply<K: Indexed>(engine: &Engine, wanted: &Wanted, target: Target<'_>) -> Result<i64> {
    Ok(apply::apply::<K>(engine, manifest(wanted), target).await?.meta().generation.unwrap_or(0))
}

/// Dry-runs the creation of a replacement. A name conflict counts as success, because validation and
/// admission come before that check.
async fn rehearse_replacement<K: Indexed>(engine: &Engine, wanted: &Wanted) -> Result<()> {
    match engine.post::<K>(&manifest(wanted), true).await {
        Err(problem) if problem.reason == Reason::Conflict && problem.message.contains("already exists") => {
            Ok(())
        }
        outcome => outcome.map(drop),
    }
}

/// Whether the API server would take the child of a Microservice that does not exist yet.
pub(super) async fn rehearse(engine: &Engine, wanted: &Wanted) -> Result<()> {
    as_kind!(wanted.kind, apply(engine, wanted, Target::DryRun)).map(drop)
}

async fn remove(engine: &Engine, owner: &Meta, child: &Child, status: &mut MicroserviceStatus) -> Result<()> {
    match &child.removal {
        Removal::Wait(why) => status.message = why.clone(),
        Removal::RetainClaims => {
            let patch =
                json!({ "spec": { "persistentVolumeClaimRetentionPolicy": { "whenDeleted": "Retain" } } });
            engine.patch::<StatefulSet>(&child.version, patch).await?;
        }
        Removal::Delete { pods_first } => {
            as_kind!(child.kind, delete(engine, &child.version, *pods_first))?;
            let message =
                format!("Deleted the {:?} {}, and none of its claims.", child.kind, child.version.key.name);
            let headline = Headline { reason: "ChildDeleted", message: &message, is_warning: false };
            events::publish(engine, "Microservice", owner, "Reconcile", headline).await;
        }
    }
    Ok(())
}

async fn delete<K: Indexed>(engine: &Engine, child: &Version, pods_first: bool) -> Result<()> {
    // A child that has changed, or may not be deleted, keeps its claims.
    engine.delete::<K>(child, crate::api::only_if_unchanged(child).dry_run()).await?;
    disown_claims(engine, child).await?;
    engine
        .delete::<K>(child, if pods_first { DeleteParams::foreground() } else { DeleteParams::background() })
        .await
}

/// Removes the child from its claims' owners. It lists them from the API server, since the index may lack a
/// new claim.
async fn disown_claims(engine: &Engine, child: &Version) -> Result<()> {
    let claims = Api::<PersistentVolumeClaim>::namespaced(engine.client(), &child.key.namespace);
    for claim in error::call("list claims", claims.list(&Default::default())).await? {
        let others: Vec<_> = claim.owner_references().iter().filter(|owner| owner.uid != child.uid).collect();
        if others.len() < claim.owner_references().len() {
            let patch = json!({ "metadata": { "ownerReferences": others } });
            engine.patch::<PersistentVolumeClaim>(&claim.fact().meta.version(), patch).await?;
        }
    }
    Ok(())
}

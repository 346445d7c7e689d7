use drover_model::{
    Cluster,
    cluster::{Budget, ClaimTemplate, Controller, Meta, Rollout, Table},
    names,
};
use k8s_openapi::{
    api::{
        apps::v1::{Deployment, StatefulSet},
        batch::v1::CronJob,
        core::v1::{PersistentVolumeClaim, PodTemplateSpec},
        policy::v1::PodDisruptionBudget,
        scheduling::v1::PriorityClass,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::{each, indexed, meta_without_annotations, owner, pod, selector, text};
use crate::index::Indexed;

indexed!(StatefulSet => stateful_sets: Controller = stateful_set);
indexed!(Deployment => deployments: Controller = deployment);
indexed!(CronJob => cron_jobs: Controller = cron_job);
indexed!(PodDisruptionBudget => budgets: Budget = budget);

impl Indexed for PriorityClass {
    type Fact = Meta;

    fn fact(&self) -> Meta {
        meta_without_annotations(&self.metadata)
    }

    fn table(cluster: &mut Cluster) -> &mut Table<Meta> {
        &mut cluster.declared.priority_classes
    }

    fn meta_of(fact: &Meta) -> &Meta {
        fact
    }
}

/// `counts` holds the numbers of all pods, updated pods and ready pods.
pub(super) fn rollout(
    object: &ObjectMeta,
    observed_generation: Option<i64>,
    counts: [Option<i32>; 3],
) -> Rollout {
    let [pods, updated, ready] = counts.map(|number| count(number.unwrap_or(0)));
    Rollout {
        owner: owner(object),
        revision: object
            .annotations
            .as_ref()
            .and_then(|annotations| annotations.get(names::REVISION).cloned()),
        generation: object.generation.unwrap_or(0),
        observed_generation: observed_generation.unwrap_or(0),
        pods,
        updated,
        ready,
        ..Rollout::default()
    }
}

pub(super) fn controller(
    object: &ObjectMeta,
    replicas: Option<i32>,
    template: &PodTemplateSpec,
) -> Controller {
    let meta = meta_without_annotations(object);
    let labels = template.metadata.as_ref().and_then(|metadata| metadata.labels.clone()).unwrap_or_default();
    let template =
        template.spec.as_ref().map(|spec| pod::shape(&meta.namespace, labels, spec)).unwrap_or_default();
    Controller { meta, replicas: count(replicas.unwrap_or(1)), template, ..Controller::default() }
}

fn stateful_set(set: &StatefulSet) -> Controller {
    let (spec, status) = (set.spec.clone().unwrap_or_default(), set.status.clone().unwrap_or_default());
    let counts = [Some(status.replicas), status.updated_replicas, status.ready_replicas];
    let when_deleted = spec.persistent_volume_claim_retention_policy.and_then(|policy| policy.when_deleted);
    Controller {
        rollout: Rollout {
            takes_claims_along: when_deleted.as_deref() == Some("Delete"),
            ..rollout(&set.metadata, status.observed_generation, counts)
        },
        first_ordinal: Some(count(spec.ordinals.and_then(|ordinals| ordinals.start).unwrap_or(0))),
        claim_templates: each(&spec.volume_claim_templates).map(claim_template).collect(),
        ordered: spec.pod_management_policy.as_deref() != Some("Parallel"),
        ..controller(&set.metadata, spec.replicas, &spec.template)
    }
}

pub(super) fn claim_template(claim: &PersistentVolumeClaim) -> ClaimTemplate {
    ClaimTemplate {
        name: text(&claim.metadata.name),
        class: claim.spec.as_ref().and_then(|spec| spec.storage_class_name.clone()),
        requested_bytes: claim.fact().requested_bytes,
        access_modes: claim.spec.as_ref().and_then(|spec| spec.access_modes.clone()).unwrap_or_default(),
    }
}

fn deployment(deployment: &Deployment) -> Controller {
    let spec = deployment.spec.clone().unwrap_or_default();
    let status = deployment.status.clone().unwrap_or_default();
    let counts = [status.replicas, status.updated_replicas, status.ready_replicas];
    let failure = each(&status.conditions).find(|c| c.type_ == "ReplicaFailure" && c.status == "True");
    Controller {
        rollout: Rollout {
            failure: failure.and_then(|condition| condition.message.clone()),
            ..rollout(&deployment.metadata, status.observed_generation, counts)
        },
        ..controller(&deployment.metadata, spec.replicas, &spec.template)
    }
}

fn cron_job(cron: &CronJob) -> Controller {
    let job = cron.spec.as_ref().and_then(|spec| spec.job_template.spec.clone()).unwrap_or_default();
    controller(&cron.metadata, Some(0), &job.template)
}

fn budget(budget: &PodDisruptionBudget) -> Budget {
    Budget {
        meta: meta_without_annotations(&budget.metadata),
        selector: budget.spec.as_ref().and_then(|spec| spec.selector.as_ref()).map(selector),
        disruptions_allowed: count(budget.status.as_ref().map_or(0, |status| status.disruptions_allowed)),
        most_allowed: (budget.status.as_ref())
            .filter(|status| status.observed_generation.is_some() && status.expected_pods > 0)
            .map(|status| count(status.expected_pods - status.desired_healthy)),
    }
}

fn count(number: i32) -> u32 {
    number.try_into().unwrap_or(0)
}

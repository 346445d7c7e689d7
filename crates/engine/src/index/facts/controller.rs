use drover_model::cluster::{Budget, ClaimTemplate, Controller};
use k8s_openapi::{
    api::{
        apps::v1::{Deployment, StatefulSet},
        core::v1::{PersistentVolumeClaim, PodTemplateSpec},
        policy::v1::PodDisruptionBudget,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::{each, indexed, meta_without_annotations, pod, selector, text};
use crate::index::Indexed;

indexed!(StatefulSet => stateful_sets: Controller = stateful_set);
indexed!(Deployment => deployments: Controller = deployment);
indexed!(PodDisruptionBudget => budgets: Budget = budget);

fn controller(object: &ObjectMeta, replicas: Option<i32>, template: &PodTemplateSpec) -> Controller {
    let meta = meta_without_annotations(object);
    let labels = template.metadata.as_ref().and_then(|metadata| metadata.labels.clone()).unwrap_or_default();
    let template =
        template.spec.as_ref().map(|spec| pod::shape(&meta.namespace, labels, spec)).unwrap_or_default();
    Controller { meta, replicas: count(replicas.unwrap_or(1)), template, ..Controller::default() }
}

fn stateful_set(set: &StatefulSet) -> Controller {
    let spec = set.spec.clone().unwrap_or_default();
    Controller {
        first_ordinal: Some(count(spec.ordinals.and_then(|ordinals| ordinals.start).unwrap_or(0))),
        claim_templates: each(&spec.volume_claim_templates).map(claim_template).collect(),
        ordered: spec.pod_management_policy.as_deref() != Some("Parallel"),
        ..controller(&set.metadata, spec.replicas, &spec.template)
    }
}

fn claim_template(claim: &PersistentVolumeClaim) -> ClaimTemplate {
    ClaimTemplate {
        name: text(&claim.metadata.name),
        requested_bytes: claim.fact().requested_bytes,
        access_modes: claim.spec.as_ref().and_then(|spec| spec.access_modes.clone()).unwrap_or_default(),
    }
}

fn deployment(deployment: &Deployment) -> Controller {
    let spec = deployment.spec.clone().unwrap_or_default();
    controller(&deployment.metadata, spec.replicas, &spec.template)
}

fn budget(budget: &PodDisruptionBudget) -> Budget {
    Budget {
        meta: meta_without_annotations(&budget.metadata),
        selector: budget.spec.as_ref().and_then(|spec| spec.selector.as_ref()).map(selector),
        disruptions_allowed: count(budget.status.as_ref().map_or(0, |status| status.disruptions_allowed)),
    }
}

fn count(number: i32) -> u32 {
    number.try_into().unwrap_or(0)
}

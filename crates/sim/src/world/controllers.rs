//! The StatefulSet and Deployment controllers, for workloads of one pod.

use drover_model::{
    Key,
    cluster::{Container, Controller, Meta, Owner, Pod, PodShape},
};

use super::{
    World,
    api::{self, CLAIMS, PODS, STATEFUL_SETS},
    provisioner::new_claim,
};
use crate::clock::{NEVER, Time};

enum Action {
    CreatePod(Box<Pod>),
    DeletePod(Key),
    CreateClaim(Key, u64),
    FinishDeletion(Key),
}

pub(super) fn run(world: &mut World) -> Time {
    let objects = &world.api.objects;
    let of_sets = objects.stateful_sets.all().filter_map(|set| stateful_set(world, set));
    let of_deployments = objects.deployments.all().filter_map(|it| deployment(world, it));
    for action in Vec::from_iter(of_sets.chain(of_deployments)) {
        match action {
            Action::CreatePod(pod) => _ = world.api.create(PODS, *pod),
            Action::DeletePod(key) => world.api.delete_pod(&key),
            Action::CreateClaim(key, bytes) => _ = world.api.create(CLAIMS, new_claim(&key, bytes, None)),
            Action::FinishDeletion(key) => {
                world.api.update(STATEFUL_SETS, &key, |set| set.meta.finalizers.clear())
            }
        }
    }
    NEVER
}

/// It makes its pod again only when the old one's object has gone, and makes any claim that is missing.
fn stateful_set(world: &World, set: &Controller) -> Option<Action> {
    let (objects, namespace) = (&world.api.objects, &set.meta.namespace);
    let key = Key::new(namespace, format!("{}-0", set.meta.name));
    let pod = objects.pods.0.get(&key);
    let is_wanted = set.replicas > 0 && !set.meta.is_deleting();
    match pod {
        Some(pod) if pod.meta.is_deleting() => return None,
        Some(pod) if !is_wanted || pod.finished || !is_current(pod, set) => {
            return Some(Action::DeletePod(key));
        }
        Some(pod) if pod.node.is_some() => return None,
        None if !is_wanted => return set.meta.is_deleting().then(|| Action::FinishDeletion(set.meta.key())),
        _ => {}
    }
    let mut claims = set.template.claims.clone();
    for template in &set.claim_templates {
        let claim = Key::new(namespace, format!("{}-{}", template.name, key.name));
        match objects.claims.0.get(&claim) {
            None => return Some(Action::CreateClaim(claim, template.requested_bytes)),
            Some(found) if found.meta.is_deleting() => return None,
            Some(_) => claims.push(claim.name),
        }
    }
    let shape = || PodShape { claims, ..set.template.clone() };
    pod.is_none()
        .then(|| Action::CreatePod(new_pod(&key, owner("StatefulSet", &set.meta.name), shape()).into()))
}

/// Its ReplicaSet replaces a pod as soon as that is being deleted. A new template waits until the old pods have ended.
fn deployment(world: &World, deployment: &Controller) -> Option<Action> {
    let Meta { namespace, name, .. } = &deployment.meta;
    let is_own = |pod: &&Pod| pod.meta.label("app") == Some(name) && !pod.is_of_job();
    let pods = || world.api.objects.pods.all().filter(is_own);
    let is_unwanted = |pod: &&Pod| {
        !pod.meta.is_deleting() && (deployment.replicas == 0 || pod.finished || !is_current(pod, deployment))
    };
    if let Some(pod) = pods().find(is_unwanted) {
        return Some(Action::DeletePod(pod.meta.key()));
    }
    if deployment.replicas == 0
        || pods().any(|pod| pod.is_live() || !is_current(pod, deployment) && !pod.finished)
    {
        return None;
    }
    let template = &deployment.template;
    let pin = template.pinned_to.as_ref().or(template.node_selector.0.first().map(|it| &it.values[0]));
    let replica_set = format!("{name}-{}", pin.map_or("any", String::as_str));
    let key = Key::new(namespace, format!("{replica_set}-{}", world.api.now));
    Some(Action::CreatePod(new_pod(&key, owner("ReplicaSet", &replica_set), template.clone()).into()))
}

fn is_current(pod: &Pod, Controller { template, .. }: &Controller) -> bool {
    pod.shape.pinned_to == template.pinned_to && pod.shape.node_selector == template.node_selector
}

pub fn owner(kind: &str, name: &str) -> Option<Owner> {
    let api_version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    Some(Owner { api_version: api_version.into(), kind: kind.into(), name: name.into() })
}

pub fn new_pod(key: &Key, owner: Option<Owner>, shape: PodShape) -> Pod {
    Pod {
        meta: Meta { labels: shape.labels.clone(), ..api::meta(key) },
        owner,
        node: shape.pinned_to.clone(),
        shape,
        containers: vec![Container::default()],
        ..Pod::default()
    }
}

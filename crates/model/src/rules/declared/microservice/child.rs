//! The manifest of a Microservice's child.

use serde_json::{Value, json};

use super::{ChildKind, MicroserviceSpec, Wanted};
use crate::{
    Problem,
    cluster::{Labels, Meta},
    declared::{
        Resource, digest, label_for,
        placement::{self, EXCLUSIVE_ANNOTATION, Placement},
        tree::{Object, default, invalid, object},
    },
    names,
};

/// The starts of the keys that tools write about the resource itself. In a template they would restart its pods.
const BOOKKEEPING: [&str; 6] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/change-cause",
    "applyset.kubernetes.io/",
    "deployment.kubernetes.io/",
    names::REQUESTED_BY,
    names::REVISION,
];

impl MicroserviceSpec {
    /// With the items in the resource's annotation. The template may have one of its own, and then both count.
    pub(super) fn placement_with(&self, meta: &Meta) -> Placement {
        let mut placement = self.placement.clone().unwrap_or_default();
        placement
            .exclusive
            .extend(placement::dotted(meta.annotation(EXCLUSIVE_ANNOTATION).unwrap_or_default()));
        placement
    }

    pub(super) fn child(&self) -> Result<(ChildKind, &Object), Problem> {
        match (&self.deployment, &self.stateful_set, &self.clone_set) {
            (Some(spec), None, None) => Ok((ChildKind::Deployment, spec)),
            (None, Some(spec), None) => Ok((ChildKind::StatefulSet, spec)),
            (None, None, Some(spec)) => Ok((ChildKind::CloneSet, spec)),
            _ => Err(invalid(
                "The spec needs exactly one of deployment, statefulSet and cloneSet.",
                "Give one.",
            )),
        }
    }
}

impl Wanted {
    pub fn new(meta: &Meta, declared: &MicroserviceSpec) -> Result<Self, Problem> {
        let (kind, spec) = declared.child()?;
        let mut spec = spec.clone();
        let (mut labels, annotations) = (passed_on(&meta.labels), passed_on(&meta.annotations));
        let own_label = json!(label_for(&meta.name));
        labels.insert(names::MICROSERVICE_LABEL.into(), own_label.clone());

        // The selector cannot be changed, so it rests on nothing that can.
        default(&mut spec, "selector", json!({ "matchLabels": { names::MICROSERVICE_LABEL: own_label } }));
        let replicas = default(&mut spec, "replicas", 1);
        let replicas = replicas.as_u64().and_then(|count| count.try_into().ok()).ok_or_else(|| {
            invalid(format!("{replicas} is not a number of replicas."), "Give a whole number from 0 up.")
        })?;

        let template = object(&mut spec, &["template"])?;
        for (field, inherited) in [("labels", &labels), ("annotations", &annotations)] {
            for (key, value) in inherited {
                object(template, &["metadata", field])?.entry(key).or_insert_with(|| value.clone());
            }
        }
        object(template, &["metadata", "labels"])?.insert(names::MICROSERVICE_LABEL.into(), own_label);
        let placement = declared.placement_with(meta);
        *template = placement::place(template, &placement)?;
        let (priority_class, is_exclusive) =
            (placement::priority_class(template), placement::is_exclusive(template, &placement));
        spell_out_strategy(kind, &mut spec, is_exclusive)?;

        let mut manifest = json!({
            "apiVersion": kind.api_version(),
            "kind": kind,
            "metadata": { "namespace": meta.namespace, "name": meta.name, "labels": labels, "annotations": annotations },
            "spec": spec,
        });
        let revision = digest(&manifest.to_string());
        manifest["metadata"]["annotations"][names::REVISION] = json!(revision);
        manifest["metadata"]["ownerReferences"] = json!([Resource::Microservice.owner_reference(meta)]);
        let containers = manifest["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten();
        let images = containers.filter_map(|container| Some(container["image"].as_str()?.into())).collect();
        Ok(Self { kind, manifest: manifest.to_string().into(), revision, replicas, images, priority_class })
    }
}

fn passed_on(all: &Labels) -> Object {
    let is_users = |key: &str| !BOOKKEEPING.iter().any(|start| key.starts_with(start));
    all.iter()
        .filter(|(key, _)| is_users(key))
        .map(|(key, value)| (key.clone(), Value::from(&**value)))
        .collect()
}

/// An apply cannot remove what the API server filled in, and a `rollingUpdate` that stays rules out any other strategy.
fn spell_out_strategy(kind: ChildKind, spec: &mut Object, is_exclusive: bool) -> Result<(), Problem> {
    let (field, defaults) = match kind {
        // 25% of up to three pods is none, and the rollout would wait for a spare node.
        ChildKind::Deployment if is_exclusive => {
            ("strategy", vec![("maxSurge", json!("25%")), ("maxUnavailable", json!(1))])
        }
        ChildKind::Deployment => {
            ("strategy", vec![("maxSurge", json!("25%")), ("maxUnavailable", json!("25%"))])
        }
        ChildKind::StatefulSet => ("updateStrategy", vec![("partition", json!(0))]),
        ChildKind::CloneSet => return Ok(()),
    };
    let strategy = object(spec, &[field])?;
    if *default(strategy, "type", "RollingUpdate") == "RollingUpdate" {
        for (name, value) in defaults {
            default(object(strategy, &["rollingUpdate"])?, name, value);
        }
    }
    Ok(())
}

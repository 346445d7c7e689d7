//! Reduces Kubernetes objects to the facts that the model needs.

pub(crate) mod admission;
pub(crate) mod clone_set;
mod controller;
pub(crate) mod namespace;
mod node;
mod pod;
mod storage;
mod ties;

use std::collections::BTreeMap;

use drover_model::{
    cluster::{Meta, NodeTerm, Operator, Requirement, Resources, Selector},
    units,
};
use k8s_openapi::{
    api::core::v1::{NodeSelector, NodeSelectorRequirement},
    apimachinery::pkg::{
        api::resource::Quantity,
        apis::meta::v1::{LabelSelector, ManagedFieldsEntry, ObjectMeta},
    },
};

pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Implements `Indexed` for a kind, given its table and the function that makes its fact.
macro_rules! indexed {
    ($object:ty => $($table:ident).+: $fact:ty = $reduce:expr) => {
        impl $crate::index::Indexed for $object {
            type Fact = $fact;

            fn fact(&self) -> $fact {
                $reduce(self)
            }

            fn table(cluster: &mut drover_model::Cluster) -> &mut drover_model::cluster::Table<$fact> {
                &mut cluster.$($table).+
            }

            fn meta_of(fact: &$fact) -> &drover_model::cluster::Meta {
                &fact.meta
            }
        }
    };
}
pub(crate) use indexed;

pub(crate) fn meta(object: &ObjectMeta) -> Meta {
    let mut annotations = object.annotations.clone().unwrap_or_default();
    annotations.remove(LAST_APPLIED);
    Meta { annotations, ..meta_without_annotations(object) }
}

fn meta_without_annotations(object: &ObjectMeta) -> Meta {
    Meta {
        name: text(&object.name),
        namespace: text(&object.namespace),
        uid: text(&object.uid),
        resource_version: text(&object.resource_version),
        creation_timestamp: object.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default(),
        deletion_timestamp: object.deletion_timestamp.as_ref().map(|time| time.0),
        labels: object.labels.clone().unwrap_or_default(),
        annotations: BTreeMap::new(),
        finalizers: object.finalizers.clone().unwrap_or_default(),
    }
}

/// The UID of the object's controller.
fn owner(object: &ObjectMeta) -> Option<String> {
    each(&object.owner_references).find(|owner| owner.controller == Some(true)).map(|owner| owner.uid.clone())
}

fn text(optional: &Option<String>) -> String {
    optional.clone().unwrap_or_default()
}

fn each<T>(optional: &Option<Vec<T>>) -> std::slice::Iter<'_, T> {
    optional.as_deref().unwrap_or_default().iter()
}

fn resources(amounts: Option<&BTreeMap<String, Quantity>>) -> Resources {
    amounts
        .into_iter()
        .flatten()
        .filter_map(|(name, amount)| Some((name.clone(), units::quantity(&amount.0)?)))
        .collect()
}

fn requirement(key: &str, operator: &str, values: &Option<Vec<String>>) -> Requirement {
    let operator = match operator {
        "NotIn" => Operator::NotIn,
        "Exists" => Operator::Exists,
        "DoesNotExist" => Operator::DoesNotExist,
        "Gt" => Operator::Gt,
        "Lt" => Operator::Lt,
        _ => Operator::In,
    };
    Requirement { key: key.into(), operator, values: values.clone().unwrap_or_default() }
}

fn equalities(labels: &Option<BTreeMap<String, String>>) -> impl Iterator<Item = Requirement> {
    labels.iter().flatten().map(|(key, value)| Requirement::equals(key, value))
}

pub(crate) fn selector(selector: &LabelSelector) -> Selector {
    let expressions = each(&selector.match_expressions).map(|e| requirement(&e.key, &e.operator, &e.values));
    Selector(equalities(&selector.match_labels).chain(expressions).collect())
}

fn node_terms(selector: Option<&NodeSelector>) -> Vec<NodeTerm> {
    let requirements = |list: &Option<Vec<NodeSelectorRequirement>>| {
        each(list).map(|each| requirement(&each.key, &each.operator, &each.values)).collect()
    };
    let terms = selector.into_iter().flat_map(|selector| &selector.node_selector_terms);
    terms
        .map(|term| NodeTerm {
            labels: Selector(requirements(&term.match_expressions)),
            fields: requirements(&term.match_fields),
        })
        .collect()
}

/// Whether a manager for which `is_author` holds has set this field of the spec.
fn is_spec_field_set_by(
    object: &ObjectMeta,
    field: &str,
    is_author: impl Fn(&ManagedFieldsEntry) -> bool,
) -> bool {
    each(&object.managed_fields).filter(|entry| is_author(entry)).any(|entry| {
        entry.fields_v1.as_ref().is_some_and(|fields| !fields.0["f:spec"][format!("f:{field}")].is_null())
    })
}

//! Turns a placement into the fields of a pod template that the scheduler enforces.

mod ports;
mod typed;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use self::ports::Port;
pub use self::typed::read_exclusive;
use super::{
    Word, label_for,
    tree::{Object, default, invalid, list, object},
};
pub use crate::facts::declared::placement::{Network, Placement};
use crate::{Problem, cluster::Labels, names};

/// Has exclusive items between dots, as in `port-tcp-9091.indexer`.
pub(crate) const EXCLUSIVE_ANNOTATION: &str = "app.hippo.io/exclusive-labels";

/// The template with the placement worked in. It only adds, and adds nothing to its own result.
pub fn place(template: &Object, placement: &Placement) -> Result<Object, Problem> {
    let (ports, groups) = exclusive_items(template, placement)?;
    let mut template = template.clone();
    for group in groups {
        let key = format!("{}{group}", names::EXCLUSIVE_PREFIX);
        object(&mut template, &["metadata", "labels"])?.insert(key.clone(), json!("true"));
        // Like a host port, a group is taken for the pods of every namespace.
        let term = json!({
            "labelSelector": { "matchExpressions": [{ "key": key, "operator": "Exists" }] },
            "namespaceSelector": {},
            "topologyKey": "kubernetes.io/hostname",
        });
        let anti_affinity = object(&mut template, &["spec", "affinity", "podAntiAffinity"])?;
        let required = list(anti_affinity, "requiredDuringSchedulingIgnoredDuringExecution")?;
        if !required.contains(&term) {
            required.push(term);
        }
    }
    let pod = object(&mut template, &["spec"])?;
    let is_on_host = choose_network(pod, placement.network)?;
    if let Some(priority) = placement.priority {
        default(pod, "priorityClassName", format!("drover-priority-{priority}"));
    }
    ports::reserve(pod, &ports, is_on_host)?;
    Ok(template)
}

/// Whether two pods of this template can never share a node.
pub(super) fn is_exclusive(template: &Object, placement: &Placement) -> bool {
    exclusive_items(template, placement).is_ok_and(|(ports, groups)| !ports.is_empty() || !groups.is_empty())
}

impl Placement {
    /// Each exclusive item as it is understood, such as `host port 53/UDP`.
    pub fn exclusive_in_words(&self) -> Vec<String> {
        let in_words = |item: String| match Port::parse(item.trim()) {
            Ok(Some(port)) => format!("host port {port}"),
            Ok(None) => format!("group {}", item.trim()),
            Err(_) => item,
        };
        self.exclusive.iter().map(Word::to_string).map(in_words).collect()
    }
}

/// The exclusive groups that a pod with these labels is in.
pub(crate) fn groups_of(labels: &Labels) -> impl Iterator<Item = &str> {
    labels.keys().filter_map(|key| key.strip_prefix(names::EXCLUSIVE_PREFIX))
}

pub(super) fn dotted(annotation: &str) -> impl Iterator<Item = Word> {
    annotation.split('.').filter(|item| !item.trim().is_empty()).map(Word::from)
}

/// The ports and the groups. They are sets, so that reordering the items restarts no pod.
fn exclusive_items(
    template: &Object,
    placement: &Placement,
) -> Result<(BTreeSet<Port>, BTreeSet<String>), Problem> {
    let annotation =
        template.get("metadata").and_then(|meta| meta["annotations"][EXCLUSIVE_ANNOTATION].as_str());
    let (mut ports, mut groups) = (BTreeSet::new(), BTreeSet::new());
    for item in placement.exclusive.iter().cloned().chain(dotted(annotation.unwrap_or_default())) {
        let item = item.to_string();
        match Port::parse(item.trim())? {
            Some(port) => ports.insert(port),
            None if item.trim().is_empty() => {
                return Err(invalid("An exclusive item is empty.", "Name a port or a group, or remove it."));
            }
            None => groups.insert(label_for(item.trim())),
        };
    }
    Ok((ports, groups))
}

/// Returns whether the pod uses its host's network.
fn choose_network(pod: &mut Object, network: Option<Network>) -> Result<bool, Problem> {
    let is_on_host = pod.get("hostNetwork").is_some_and(|given| *given == true);
    match network {
        Some(Network::Host) => {
            pod.insert("hostNetwork".into(), json!(true));
            // Otherwise it could no longer look up Services.
            default(pod, "dnsPolicy", "ClusterFirstWithHostNet");
            Ok(true)
        }
        Some(Network::Pod) if is_on_host => Err(invalid(
            "The placement's network is pod, and the template has hostNetwork.",
            "Remove one of the two.",
        )),
        _ => Ok(is_on_host),
    }
}

/// The PriorityClass that a placed template names.
pub(super) fn priority_class(template: &Object) -> Option<String> {
    let name = template.get("spec")?.get("priorityClassName").and_then(Value::as_str)?;
    (!name.is_empty()).then(|| name.into())
}

#[cfg(test)]
mod tests;

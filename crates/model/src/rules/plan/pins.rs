//! A workload that names its node. Drover never edits it, and so tells its owner what to change.

use serde_json::{Value, json};

use crate::{
    Cluster, Problem, Reason,
    cluster::{HOSTNAME, Node, NodeTerm, Operator, PodShape, Requirement},
    group::Group,
    migration::Edit,
};

/// How the two warnings about pins begin. Records store them, and a view tells them apart by this.
pub(crate) const WORKLOAD_IS_PINNED: &str = "The workload is pinned to its node";
pub(crate) const CRON_JOB_IS_PINNED: &str = "A CronJob that shares the claim is pinned";

const AFFINITY: &str =
    "affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";

/// Whatever writes the pods that will run next.
struct Author<'a> {
    /// The object, as kubectl names it.
    name: String,
    /// Where its pod's spec is, unless only an operator knows.
    spec: Option<&'static str>,
    shape: &'a PodShape,
    /// Its other pods have data of their own on the present node, and must stay allowed there.
    has_siblings: bool,
}

fn is_pin(requirement: &Requirement) -> bool {
    [HOSTNAME, "metadata.name"].contains(&requirement.key.as_str()) && requirement.operator == Operator::In
}

fn allows_but_for_pins(term: &NodeTerm, node: &Node) -> bool {
    term.labels.0.iter().all(|it| is_pin(it) || it.accepts(node.meta.labels.get(&it.key)))
        && term.fields.iter().all(|it| is_pin(it) || it.accepts(Some(&node.meta.name)))
}

/// What keeps it off the node that no change of a pin would mend, as in "the required node affinity".
pub(super) fn other_objection(shape: &PodShape, node: &Node) -> Option<String> {
    let unmet =
        shape.node_selector.0.iter().find(|it| !is_pin(it) && !it.accepts(node.meta.labels.get(&it.key)));
    let terms = &shape.node_affinity;
    let is_allowed = terms.is_empty() || terms.iter().any(|term| allows_but_for_pins(term, node));
    (unmet.map(|unmet| format!("the node selector {}={}", unmet.key, unmet.values.join(","))))
        .or_else(|| (!is_allowed).then(|| "the required node affinity".into()))
}

/// The changes without which the workload cannot run on the node. None means that no pin keeps it off.
pub fn edits(cluster: &Cluster, group: &Group, node: &Node) -> Vec<Edit> {
    let templates = group.slots.iter().map(|slot| Author {
        name: format!("{}/{}", slot.kind().word(), slot.controller.meta.name),
        spec: Some("/spec/template/spec"),
        shape: &slot.controller.template,
        has_siblings: slot.controller.replicas > 1 && !slot.controller.claim_templates.is_empty(),
    });
    let others = group.pods.iter().filter(|pod| pod.is_live() && !pod.is_of_job()).filter_map(|pod| {
        let owner =
            pod.owner.as_ref().filter(|owner| cluster.controller_of(group.namespace, owner).is_none())?;
        let name = format!("the {} {}", owner.kind, owner.name);
        Some(Author { name, spec: None, shape: &pod.shape, has_siblings: false })
    });
    let mut edits: Vec<_> =
        templates.chain(others).filter_map(|author| author.edit(group.namespace, node)).collect();
    edits.dedup();
    edits
}

/// The same for its CronJobs, which no cutover waits for.
pub(crate) fn cron_edits(cluster: &Cluster, group: &Group, node: &Node) -> Vec<Edit> {
    let authors = group.cron_jobs(cluster).map(|cron| Author {
        name: format!("cronjob/{}", cron.meta.name),
        spec: Some("/spec/jobTemplate/spec/template/spec"),
        shape: &cron.template,
        has_siblings: false,
    });
    authors.filter_map(|author| author.edit(group.namespace, node)).collect()
}

pub(crate) fn cron_warnings(cluster: &Cluster, group: &Group, node: &Node) -> Vec<Problem> {
    let message = format!("{CRON_JOB_IS_PINNED}, and its jobs cannot run on {}.", node.meta.name);
    let warning = |edit: Edit| {
        Problem::new(Reason::Pinned, &message, format!("Change it when the data moves. {}", edit.change))
    };
    cron_edits(cluster, group, node).into_iter().map(warning).collect()
}

impl Author<'_> {
    fn edit(&self, namespace: &str, node: &Node) -> Option<Edit> {
        let changes = self.changes(node);
        let words = changes
            .iter()
            .map(|(words, ..)| words.clone())
            .reduce(|all, next| format!("{all}, and {next}"))?;
        let command = self.spec.map(|spec| {
            let operation = |(_, path, value): &(String, String, Option<Value>)| match value {
                Some(value) => json!({ "op": "replace", "path": format!("{spec}/{path}"), "value": value }),
                None => json!({ "op": "remove", "path": format!("{spec}/{path}") }),
            };
            let patch = Value::from_iter(changes.iter().map(operation));
            format!("kubectl patch -n {namespace} {} --type json -p '{patch}'", self.name)
        });
        Some(Edit { change: format!("In {}, {words}.", self.name), command })
    }

    /// Gives each change in words, and as a field's path with its new value or with none.
    fn changes(&self, node: &Node) -> Vec<(String, String, Option<Value>)> {
        let (shape, name, host) = (self.shape, node.meta.name.as_str(), node.hostname());
        let set = |field: &str, path: &str, value: &str| match self.has_siblings {
            true => (format!("remove {field}"), path.to_owned(), None),
            false => (format!("set {field} to {value}"), path.to_owned(), Some(json!(value))),
        };
        let mut changes = Vec::new();
        if shape.pinned_to.as_ref().is_some_and(|pinned| pinned != name) {
            changes.push(set("nodeName", "nodeName", name));
        }
        if shape.node_selector.0.iter().any(|it| is_pin(it) && !it.accepts(node.meta.labels.get(&it.key))) {
            changes.push(set(
                &format!("the nodeSelector {HOSTNAME}"),
                "nodeSelector/kubernetes.io~1hostname",
                host,
            ));
        }
        let mut terms = shape
            .node_affinity
            .iter()
            .enumerate()
            .filter(|_| !NodeTerm::any_allows(&shape.node_affinity, node));
        if let Some((index, term)) = terms.find(|(_, term)| allows_but_for_pins(term, node)) {
            for (list, requirements, value) in
                [("matchExpressions", &term.labels.0, host), ("matchFields", &term.fields, name)]
            {
                let unmet = requirements
                    .iter()
                    .enumerate()
                    .filter(|(_, it)| is_pin(it) && !it.values.iter().any(|it| it == value));
                changes.extend(unmet.map(|(place, pin)| {
                    let stay = pin
                        .values
                        .iter()
                        .map(String::as_str)
                        .filter(|_| self.has_siblings || pin.values.len() > 1);
                    let values: Vec<_> = stay.chain([value]).collect();
                    let words =
                        format!("set the node affinity's values for {} to [{}]", pin.key, values.join(", "));
                    (words, format!("{AFFINITY}/{index}/{list}/{place}/values"), Some(json!(values)))
                }));
            }
        }
        changes
    }
}

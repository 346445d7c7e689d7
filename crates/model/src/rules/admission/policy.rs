//! The validating admission policies by which the API server keeps the gate, with or without Drover.
//!
//! A policy cannot look a node up, but it can take every Node as a parameter, and is then evaluated once
//! for each. So the verdict rests on the live Node object, and on no list that could go stale.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::decision::{DECISIONS, NOT_READY_TAINT, WORKER};
use super::{RECORD, RECORD_LABEL, SERVER_ROLES};
use crate::migration::Task;
use crate::names::{
    APPROVED_LABEL, IDENTITY_LABEL, NAMESPACE, PUT_BACK, QUARANTINE_TAINT, ROLE_LABEL, TASK_LABEL,
};

/// No pod is put on a node that is not approved. The gate is on if this exists.
pub const PODS: &str = "drover-gate-pods";
/// A node that is not approved keeps a taint, so the scheduler does not waste pods on it.
pub(crate) const TAINTS: &str = "drover-gate-taints";
/// No pod is put on a node that the first policy cannot see: one that has yet to register, or has only just done so.
pub const NAMES: &str = "drover-gate-names";
/// The policies are created in this order.
pub const GATE: [&str; 3] = [PODS, TAINTS, NAMES];
/// No rejected name registers. It does not need the gate.
pub const REJECTED: &str = "drover-rejected-nodes";

/// An annotation that tells a policy of this Drover's from an earlier one's.
pub(super) const REVISION: (&str, &str) = ("drover.internal/revision", "2");

/// The requests that put a pod on a node, and that node's name in CEL.
const PLACEMENTS: [&str; 3] = ["pods", "pods/binding", "bindings"];
const PLACED_ON: &str =
    "(request.kind.kind == 'Binding' ? dyn(object).target.name : dyn(object).spec.?nodeName.orValue(''))";

/// Drover's tasks are exempt, except for these, which bring a workload to a node.
const INBOUND_TASKS: [Task; 3] = [Task::Receive, Task::Seed, Task::Pull];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub by: String,
    pub at: Timestamp,
    pub exempt_namespaces: Vec<String>,
}

/// A name under which no node may register.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rejection {
    pub node: String,
    pub by: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub name: &'static str,
    record: String,
    spec: Value,
}

impl Policy {
    fn new(name: &'static str, record: impl Serialize, rules: Value, mut spec: Value) -> Self {
        spec["failurePolicy"] = "Fail".into();
        spec["matchConstraints"] = json!({"resourceRules": rules});
        Self { name, record: json!(record).to_string(), spec }
    }

    /// Whether a refusal is that of the policy with this name.
    pub fn has_refused(name: &str, problem: &crate::Problem) -> bool {
        problem.message.contains(&format!("ValidatingAdmissionPolicy '{name}'"))
    }

    /// The ValidatingAdmissionPolicy, without its type.
    pub fn definition(&self) -> Value {
        let mut metadata = self.metadata();
        metadata["annotations"] = json!({RECORD: self.record, REVISION.0: REVISION.1});
        json!({"metadata": metadata, "spec": self.spec})
    }

    /// The ValidatingAdmissionPolicyBinding, without its type.
    pub fn binding(&self) -> Value {
        let mut spec = json!({"policyName": self.name, "validationActions": ["Deny"]});
        if self.spec["paramKind"].is_object() {
            spec["paramRef"] = json!({"selector": {}, "parameterNotFoundAction": "Allow"});
        }
        json!({"metadata": self.metadata(), "spec": spec})
    }

    fn metadata(&self) -> Value {
        json!({"name": self.name, "labels": {RECORD_LABEL: "policy"}})
    }
}

pub fn pods(gate: &Gate) -> Policy {
    let message = "'node ' + params.metadata.name + ' is not approved; see: drover nodes approve ' + params.metadata.name";
    // Whoever may patch the node could as well approve it.
    let is_put_back = format!(
        "request.kind.kind == 'Binding' && object.metadata.?annotations[?'{PUT_BACK}'].hasValue() && \
         params.metadata.?labels[?'{IDENTITY_LABEL}'].orValue('') == params.metadata.name && \
         authorizer.group('').resource('nodes').name(params.metadata.name).check('patch').allowed()"
    );
    let spec = json!({
        "paramKind": {"apiVersion": "v1", "kind": "Node"},
        "matchConditions": placements(gate, &format!("{PLACED_ON} == params.metadata.name")),
        "validations": [refusal(format!("{} || {is_put_back}", approved("params")), message)],
    });
    Policy::new(PODS, gate, rules(&["CREATE"], &PLACEMENTS), spec)
}

/// The API server gives every new node the `not-ready` taint, which no kubelet can refuse or remove. A
/// stranger is made to keep that one until it has the quarantine taint.
pub fn taints() -> Policy {
    let keys = json!([QUARANTINE_TAINT, NOT_READY_TAINT]);
    let repels = |node| {
        format!("{node}.spec.?taints.orValue([]).exists(t, t.effect == 'NoSchedule' && t.key in {keys})")
    };
    let keeps_taint = format!(
        "oldObject == null || {} || {} || !{}",
        approved("object"),
        repels("object"),
        repels("oldObject")
    );
    let guarded = [
        ("labels", ROLE_LABEL),
        ("labels", IDENTITY_LABEL),
        ("labels", APPROVED_LABEL),
        ("annotations", DECISIONS),
    ];
    let unchanged = guarded.map(|(map, key)| {
        let value = format!("metadata.?{map}[?'{key}'].orValue('')");
        format!("object.{value} == (oldObject == null ? '' : oldObject.{value})")
    });
    // k3s hands the second identity to every agent, and NodeRestriction does not apply to it.
    let is_agent = "request.userInfo.username.startsWith('system:node:') || request.userInfo.username == 'system:k3s-controller'";
    let keeps_approval = format!("!({is_agent}) || {}", unchanged.join(" && "));
    let validations = [
        refusal(keeps_taint, "'it stays tainted until: drover nodes approve ' + object.metadata.name"),
        refusal(keeps_approval, "'a node may not write its own approval'"),
    ];
    Policy::new(
        TAINTS,
        (),
        rules(&["CREATE", "UPDATE"], &["nodes", "nodes/status"]),
        json!({"validations": validations}),
    )
}

/// `nodes` are all that exist, approved or not. The scheduler may hear of a new node before the API server's cache
/// of parameters does, so this list, which lags behind both, also guards bindings.
pub fn names(gate: &Gate, nodes: &[String]) -> Policy {
    let message = format!(
        "'node ' + {PLACED_ON} + ' is not approved, and Drover has not seen it join; see: drover nodes approve ' + {PLACED_ON}"
    );
    let spec = json!({
        "matchConditions": placements(gate, &format!("{PLACED_ON} != ''")),
        "validations": [refusal(format!("{PLACED_ON} in {}", json!(nodes)), &message)],
    });
    Policy::new(NAMES, nodes, rules(&["CREATE"], &PLACEMENTS), spec)
}

pub fn rejected(rejections: &[Rejection]) -> Policy {
    let nodes: Vec<_> = rejections.iter().map(|rejection| &rejection.node).collect();
    let message = "'it was rejected, and stays out until: drover nodes invite ' + object.metadata.name";
    let spec =
        json!({"validations": [refusal(format!("!(object.metadata.name in {})", json!(nodes)), message)]});
    Policy::new(REJECTED, rejections, rules(&["CREATE"], &["nodes"]), spec)
}

/// Picks the requests for which `is_meant` holds, less the exempt ones. A binding shows only its namespace.
/// This is a single condition, since it runs for every node, and only a single one can stop early.
fn placements(gate: &Gate, is_meant: &str) -> Value {
    // A pod without a task counts as an inbound one. Before 1.32, Kubernetes's CEL has no `optMap` to say so.
    let is_own = format!(
        "request.namespace == '{NAMESPACE}' && !(object.metadata.?labels[?'{TASK_LABEL}'].orValue('{}') in {})",
        INBOUND_TASKS[0].word(),
        json!(INBOUND_TASKS.map(Task::word))
    );
    let is_exempt = format!("request.namespace in {}", json!(gate.exempt_namespaces));
    let is_static = "request.userInfo.username.startsWith('system:node:')";
    let expression = format!("{is_meant} && !({is_exempt} || {is_own} || {is_static})");
    json!([{"name": "places-a-pod-that-is-not-exempt", "expression": expression}])
}

/// [`super::is_approved`], in CEL.
fn approved(node: &str) -> String {
    let label = |key| format!("{node}.metadata.?labels[?'{key}']");
    format!(
        "({}.orValue('') == {node}.metadata.name && \
         ({}.orValue('') == '{WORKER}' ? {}.orValue('') == 'true' : {}))",
        label(IDENTITY_LABEL),
        label(ROLE_LABEL),
        label(APPROVED_LABEL),
        SERVER_ROLES.map(|role| format!("{}.hasValue()", label(role))).join(" || "),
    )
}

fn rules(operations: &[&str], resources: &[&str]) -> Value {
    json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": operations, "resources": resources}])
}

fn refusal(unless: String, message: &str) -> Value {
    json!({"expression": unless, "messageExpression": message, "reason": "Forbidden"})
}

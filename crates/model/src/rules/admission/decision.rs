//! What an admin decides about a node, and the one write that carries each decision out.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Report, checks, is_approved, is_waiting};
use crate::cluster::{Labels, Node};
use crate::names::{APPROVED_LABEL, IDENTITY_LABEL, QUARANTINE_TAINT, ROLE_LABEL};
use crate::{Cluster, Problem, Reason};

/// On a node: its latest decisions, as JSON, oldest first.
pub(crate) const DECISIONS: &str = "drover.internal/decisions";
pub const NOT_READY_TAINT: &str = "node.kubernetes.io/not-ready";
pub(crate) const WORKER: &str = "worker";
/// What `kubectl get nodes` shows as the role. A kubelet may not set it.
pub const WORKER_ROLE: &str = "node-role.kubernetes.io/worker";
const CONTROL_PLANE: &str = "control-plane";
const KEPT_DECISIONS: usize = 20;
const LONGEST_REASON: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Approved,
    /// It was in use when the gate was turned on.
    Adopted,
    Revoked,
    Rejected,
    Cordoned,
    Uncordoned,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub action: Action,
    pub by: String,
    pub at: Timestamp,
    /// Why failed checks were overridden.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The titles of those checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overridden: Vec<String>,
    /// It is the quarantine that a recovery puts on a dead node, and no judgement of that node.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_recovery: bool,
}

pub fn history(node: &Node) -> Vec<Decision> {
    node.meta.annotation(DECISIONS).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

/// Whether a recovery has quarantined the node, and no admin has approved it since or had revoked it before.
pub(crate) fn was_taken_out_by_recovery(node: &Node) -> bool {
    let history = history(node);
    let since_approval =
        history.iter().rev().take_while(|it| !matches!(it.action, Action::Approved | Action::Adopted));
    let mut revocations = since_approval.filter(|it| it.action == Action::Revoked).peekable();
    revocations.peek().is_some() && revocations.all(|it| it.by_recovery)
}

impl Decision {
    pub fn new(action: Action, by: &str, at: Timestamp) -> Self {
        Self { action, by: by.into(), at, reason: None, overridden: Vec::new(), by_recovery: false }
    }

    /// An approval, if the checks passed or `reason` overrides them.
    pub fn approval(report: &Report, reason: Option<&str>, by: &str, at: Timestamp) -> Result<Self, Problem> {
        let mut decision = Self::new(Action::Approved, by, at);
        let Some(mut failure) = report.problem() else { return Ok(decision) };
        let Some(reason) = reason else {
            failure.remedy += " Or override the checks, with a reason.";
            return Err(failure);
        };
        decision.reason = Some(reason.trim().into());
        decision.overridden = report.failures().map(|check| check.kind.title().into()).collect();
        Ok(decision)
    }

    /// Describes the decision as a line of the activity log.
    pub fn describe(&self, node: &str) -> String {
        crate::problem::sentence(&format!("{} {node}{}", self.action.word(), self.overriding()))
    }

    fn overriding(&self) -> String {
        let clause = |reason| format!(", overriding {}: {reason}", self.overridden.join(", "));
        self.reason.as_ref().map(clause).unwrap_or_default()
    }

    /// The node's annotation [`DECISIONS`], with this as the latest.
    pub(crate) fn appended_to(&self, node: &Node) -> String {
        let mut history = history(node);
        history.push(self.clone());
        json!(history[history.len().saturating_sub(KEPT_DECISIONS)..]).to_string()
    }

    /// A merge patch that fails if the node has changed. `taints` are the node's own, as the API gave them.
    pub fn patch(&self, node: &Node, taints: &[Value], labels: &Labels) -> Value {
        let mut patch = match self.action {
            Action::Approved | Action::Adopted => {
                let mut labels = json!(labels);
                labels[ROLE_LABEL] = if node.is_control_plane() { CONTROL_PLANE } else { WORKER }.into();
                labels[IDENTITY_LABEL] = node.meta.name.as_str().into();
                labels[APPROVED_LABEL] = "true".into();
                json!({"metadata": {"labels": labels}, "spec": {"taints": without_quarantine(taints)}})
            }
            Action::Revoked | Action::Rejected => {
                let mut patch = quarantine(node, taints);
                patch["metadata"]["labels"] = json!({APPROVED_LABEL: null});
                // A node that was in use without an approval was trusted too, and a failed move may go back to it.
                if !node.has_quarantine_taint()
                    && node.taints.iter().all(|taint| taint.key != NOT_READY_TAINT)
                {
                    patch["metadata"]["labels"][IDENTITY_LABEL] = node.meta.name.as_str().into();
                    patch["metadata"]["labels"][ROLE_LABEL] = WORKER.into();
                }
                patch
            }
            Action::Cordoned => json!({"spec": {"unschedulable": true}}),
            Action::Uncordoned => json!({"spec": {"unschedulable": null}}),
        };
        patch["metadata"]["annotations"] = json!({DECISIONS: self.appended_to(node)});
        conditional(node, patch)
    }
}

/// A merge patch that adds the quarantine taint.
pub fn quarantine(node: &Node, taints: &[Value]) -> Value {
    let mut taints = without_quarantine(taints);
    taints.push(json!({"key": QUARANTINE_TAINT, "effect": "NoSchedule"}));
    conditional(node, json!({"spec": {"taints": taints}}))
}

/// A joiner chooses its own taints, and may have given this one an effect that keeps nothing off.
pub fn lacks_quarantine(node: &Node) -> bool {
    !node.taints.iter().any(|taint| taint.key == QUARANTINE_TAINT && taint.effect == "NoSchedule")
}

fn without_quarantine(taints: &[Value]) -> Vec<Value> {
    taints.iter().filter(|taint| taint["key"] != QUARANTINE_TAINT).cloned().collect()
}

fn conditional(node: &Node, mut patch: Value) -> Value {
    patch["metadata"]["uid"] = node.meta.uid.as_str().into();
    patch["metadata"]["resourceVersion"] = node.meta.resource_version.as_str().into();
    patch
}

pub fn check_reason(reason: &str) -> Result<(), Problem> {
    if (1..=LONGEST_REASON).contains(&reason.trim().chars().count()) {
        return Ok(());
    }
    let message = format!("An override needs a reason of 1 to {LONGEST_REASON} characters.");
    Err(Problem::new(Reason::Invalid, message, "Say briefly why the failure is acceptable."))
}

/// Why `action` cannot be taken. No override lifts these.
pub fn permit(cluster: &Cluster, node: &Node, action: Action) -> Result<(), Problem> {
    let name = &node.meta.name;
    let refuse = |reason, message: String, remedy: &str| Err(Problem::new(reason, message, remedy));
    let volumes =
        cluster.claims.all().filter_map(|claim| cluster.volume_of(claim).map(|volume| (claim, volume)));
    let mut held = volumes.filter(|(claim, volume)| {
        claim.meta.namespace != crate::names::NAMESPACE && cluster.home_of(volume) == Some(name)
    });
    let is_moving_here = |it: &crate::Migration| {
        it.is_active() && (it.status.source_node == *name || it.spec.target_node == *name)
    };
    match action {
        Action::Approved if !node.ready || node.meta.is_deleting() => {
            refuse(Reason::TargetUnreachable, format!("{name} is offline."), "Start it, then approve it.")
        }
        Action::Revoked | Action::Rejected if node.is_control_plane() => refuse(
            Reason::Invalid,
            format!("{name} is part of the control plane, which no quarantine can hold."),
            "Cordon it to keep new pods off.",
        ),
        Action::Rejected if !is_waiting(cluster, node) => {
            refuse(Reason::InUse, format!("{name} is in use."), "Revoke it and drain it first.")
        }
        Action::Rejected if cluster.migrations.all().any(is_moving_here) => refuse(
            Reason::InUse,
            format!("A move to or from {name} is running."),
            "Wait for it, or cancel it.",
        ),
        Action::Rejected => held.next().map_or(Ok(()), |(claim, _)| {
            let message = format!("{name} holds the only copy of the claim {}.", claim.meta.key());
            refuse(Reason::InUse, message, "Drain it first, or delete the claim.")
        }),
        _ => Ok(()),
    }
}

impl Action {
    /// Whether the node is already as this would leave it, so that there is nothing to record.
    pub fn is_in_effect(self, node: &Node) -> bool {
        match self {
            Self::Approved | Self::Adopted => is_approved(node) && !node.has_quarantine_taint(),
            Self::Revoked | Self::Rejected => !is_approved(node) && !lacks_quarantine(node),
            Self::Cordoned => node.cordoned,
            Self::Uncordoned => !node.cordoned,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Approved => "Approved",
            Self::Adopted => "Adopted",
            Self::Revoked => "Revoked",
            Self::Rejected => "Rejected",
            Self::Cordoned => "Cordoned",
            Self::Uncordoned => "Uncordoned",
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.by_recovery {
            return write!(f, "Taken out of service in a recovery by {}", self.by);
        }
        write!(f, "{} by {}{}", self.action.word(), self.by, self.overriding())
    }
}

/// The report on which an approval can rest without a new run. After a failure, the cause may have been mended.
pub fn usable_report(cluster: &Cluster, node: &Node, is_overridden: bool, now: Timestamp) -> Option<Report> {
    let report = checks::report_of(cluster, node).filter(|report| report.is_fresh(now))?;
    let was_revoked_since = |it: &Decision| it.action == Action::Revoked && it.at > report.started_at;
    let is_current = !history(node).iter().any(was_revoked_since) && node.pressures.is_empty();
    (is_current && (is_overridden || report.has_passed())).then_some(report)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::admission::testing::{cluster, node};

    #[test]
    fn approval_is_one_conditional_write_that_keeps_other_taints() {
        let other = json!({"key": "gpu", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"});
        let taints = [json!({"key": QUARANTINE_TAINT, "effect": "NoSchedule"}), other.clone()];
        let wanted = [(IDENTITY_LABEL.into(), "b".into()), ("disk".into(), "ssd".into())].into();
        let patch = Decision::new(Action::Approved, "ann", Timestamp::UNIX_EPOCH).patch(
            &node("a", &[]),
            &taints,
            &wanted,
        );
        assert_eq!(patch["spec"]["taints"], json!([other]));
        assert_eq!(patch["metadata"]["uid"], "uid-a");
        assert_eq!(
            patch["metadata"]["labels"],
            json!({IDENTITY_LABEL: "a", ROLE_LABEL: "worker", APPROVED_LABEL: "true", "disk": "ssd"})
        );
    }

    #[test]
    fn only_a_waiting_worker_can_be_rejected() {
        let (worker, server) =
            (node("a", &[]), node("b", &[("node-role.kubernetes.io/control-plane", "true")]));
        assert!(permit(&cluster(&[], true), &worker, Action::Rejected).is_ok());
        assert!(permit(&cluster(&[], false), &worker, Action::Rejected).is_err());
        assert!(permit(&cluster(&[], true), &server, Action::Rejected).is_err());
    }
}

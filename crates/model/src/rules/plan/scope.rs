//! Which obstacles apply to an operation, by what it does.

use super::{PlannedVolume, Question};
use crate::{Migration, OperationKind, Problem, Reason, group::Group};

/// Whether something that rules out a move rules this out too.
pub(super) fn is_stopped_by(operation: OperationKind, problem: &Problem) -> bool {
    use Reason::*;
    let is_about_the_switch = matches!(problem.reason, ClaimHeld | Provisioning | NotDistributed);
    let is_about_the_stop = matches!(problem.reason, NotRecreated | DisruptionBudget | NotQuiet);
    let is_about_the_restart = matches!(problem.reason, Pinned | Quota | AdmissionRefused | SharedFolder);
    let is_about_leaving = matches!(problem.reason, ExemptServer | SystemServer | NotAdmitted);
    // A move that the node's death ended may have left the claim fenced.
    let is_about_the_source = matches!(problem.reason, SourceUnreachable | Unbound | NotAdmitted);
    let is_waived = !operation.has_target() && (is_about_the_switch || is_about_leaving)
        || !operation.stops_workload() && (is_about_the_stop || is_about_the_restart)
        || operation.presumes_source_dead() && (is_about_the_stop || is_about_the_source);
    !is_waived
}

pub(super) fn blockers(
    group: &Group,
    source: &str,
    volumes: &[PlannedVolume],
    question: &Question,
) -> Vec<Problem> {
    let mut found = Vec::new();
    if !question.operation.carries_data() && volumes.len() < group.claims.len() {
        let message = "The workload's claims are on different nodes.";
        found.push(Problem::new(Reason::Affinity, message, "Move it to one of them first."));
    }
    found.extend(bypassed_scheduler(group, source).filter(|_| question.operation.may_stay_on_node()));
    found
}

/// On its own node, the next pod would start on the old claim before that could be replaced.
pub(super) fn bypassed_scheduler(group: &Group, source: &str) -> Option<Problem> {
    group.slots.iter().any(|slot| slot.controller.template.pinned_to.is_some()).then(|| {
        let message = format!("The workload's template names {source} in nodeName, past the scheduler.");
        Problem::new(Reason::Pinned, message, "Remove that field first.")
    })
}

/// What a failed move had copied off the dead node.
pub(super) fn newer_copy(overtaken: &Migration) -> Option<Problem> {
    let Migration { meta, spec, status, .. } = overtaken;
    (overtaken.operation().carries_data() && status.progress.pass > 0).then(|| {
        let message = format!(
            "The failed migration {} left a staged copy on {} that may be newer, but may be torn.",
            meta.name, spec.target_node
        );
        let remedy = format!(
            "It is used only if you name it. `{}` has it listed as a kept copy.",
            overtaken.command("cancel")
        );
        Problem::new(Reason::Locked, message, remedy)
    })
}

//! Which of the advice in a record still holds. A record keeps what was true when it was written.

use super::WorkloadState;
use crate::{
    Cluster, Migration, Phase, Problem, Reason,
    admission::checks,
    group,
    migration::{Side, VolumeMove},
    plan::{self, pins},
};

pub(super) fn warnings(cluster: &Cluster, record: &Migration, state: Option<WorkloadState>) -> Vec<Problem> {
    let Migration { meta, spec, status, .. } = record;
    let is_ahead = !status.phase.is_final() && status.true_copy == Side::Source;
    let target = cluster.nodes.named(&spec.target_node);
    let placed = || group::of_record(cluster, record).ok().zip(target);
    let applies = |warning: &&Problem| {
        let (message, mut words) = (&warning.message, warning.message.split(' '));
        match warning.reason {
            _ if cluster.is_partial() => true,
            _ if message.starts_with(plan::IF_IT_FAILS) => is_ahead,
            // From `Synced` on, the record shows the edit itself.
            Reason::Pinned if message.starts_with(pins::WORKLOAD_IS_PINNED) => status.phase < Phase::Synced,
            Reason::Pinned if message.starts_with(pins::CRON_JOB_IS_PINNED) => {
                placed().is_some_and(|(group, node)| {
                    (is_ahead || group.node(cluster) == Some(&node.meta.name))
                        && pins::cron_warnings(cluster, &group, node).contains(warning)
                })
            }
            Reason::Manifest if status.phase == Phase::Succeeded => {
                status.volumes.iter().any(|volume| may_disagree(cluster, &meta.namespace, volume))
            }
            Reason::WorkloadNotReady => is_ahead && state != Some(WorkloadState::Running),
            Reason::ChecksFailed => target.is_some_and(|node| checks::failure_of(cluster, node).is_some()),
            // These point to a newer copy, by its volume or by the failed move that has it.
            Reason::InUse => words.any(|word| cluster.volumes.named(word).is_some()),
            Reason::Locked => words.any(|word| {
                cluster
                    .migrations
                    .get(&meta.namespace, word)
                    .is_some_and(|it| it.status.phase == Phase::Failed)
            }),
            _ => true,
        }
    };
    let mut warnings = Vec::new();
    for warning in status.warnings.iter().filter(applies) {
        if !warnings.contains(warning) {
            warnings.push(warning.clone());
        }
    }
    warnings
}

/// Whether the claim is still on the move's volume, and no template shows that its manifest has been brought in line.
fn may_disagree(cluster: &Cluster, namespace: &str, volume: &VolumeMove) -> bool {
    let (claim, template) =
        (cluster.claims.get(namespace, &volume.claim), cluster.template_of(namespace, &volume.claim));
    let agrees = template.zip(volume.target_storage.as_ref()).is_some_and(|((_, it), new)| {
        cluster.class_asked_by(it) == new.class_name && it.requested_bytes == new.requested_bytes
    });
    !agrees && claim.is_some_and(|claim| claim.volume == volume.target_volume)
}

pub(super) fn remedy(cluster: &Cluster, record: &Migration, state: Option<WorkloadState>) -> Option<String> {
    let Migration { meta, spec, status, .. } = record;
    let has_failed = status.phase == Phase::Failed || status.ending == Some(Phase::Failed);
    let problem = &status.failure.as_ref().filter(|_| has_failed)?.problem;
    let is_successor = |other: &Migration| {
        let has_claim = |claim: &String| other.status.volumes.iter().any(|it| it.claim == *claim);
        other.kind == record.kind
            && other.status.phase == Phase::Succeeded
            && other.meta.creation_timestamp > meta.creation_timestamp
            && (other.spec.workload == spec.workload || status.volumes.iter().any(|it| has_claim(&it.claim)))
    };
    // A record that can be resumed holds its lock, so nothing has taken its place.
    let is_superseded = !status.is_resumable() && cluster.records_in(&meta.namespace).any(is_successor);
    if record.is_retry_requested() || record.is_cancel_requested() || is_superseded {
        return None;
    }
    // A node that only failed to answer may count as online all along.
    let is_back = |node: &str| problem.message.contains("offline") && cluster.is_online(node);
    let (source, target) = (&status.source_node, &spec.target_node);
    let is_open = || {
        cluster
            .nodes
            .named(target)
            .is_some_and(|node| !node.cordoned && crate::admission::is_admitted(cluster, node))
    };
    Some(match problem.reason {
        Reason::SourceUnreachable if record.sending_node() == source && is_back(source) => {
            format!("{source} is online again, so retry.")
        }
        Reason::TargetUnreachable if is_back(target) => format!("{target} is online again, so retry."),
        Reason::Cordoned | Reason::Unapproved if is_open() => format!("{target} takes pods now, so retry."),
        Reason::WorkloadNotReady
            if status.true_copy == Side::Target && state == Some(WorkloadState::Running) =>
        {
            "The workload runs now. Retry to have that recorded.".into()
        }
        _ => problem.remedy.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, migration::Failure};

    fn failed(problem: Problem) -> Migration {
        let mut record = migration("move");
        (record.status.phase, record.status.attempt, record.status.source_node) =
            (Phase::Failed, 1, "a".into());
        record.status.failure = Some(Failure { stage: Phase::Copying, problem, mover_log: Vec::new() });
        record
    }

    #[test]
    fn a_remedy_goes_once_it_has_been_followed() {
        let (mut cluster, problem) = (cluster(), plan::unreachable(Side::Target, "b", "went offline"));
        let mut record = failed(problem.clone());
        assert_eq!(remedy(&cluster, &record, None).unwrap(), "b is online again, so retry.");
        cluster.node_mut("b").ready = false;
        assert_eq!(remedy(&cluster, &record, None), Some(problem.remedy));

        let mut later = migration("later");
        (later.status.phase, later.meta.creation_timestamp) = (Phase::Succeeded, at(10));
        cluster.migrations.0.insert(later.meta.key(), later);
        record.status.from_scratch = true;
        assert_eq!(remedy(&cluster, &record, None), None);
    }

    #[test]
    fn a_node_that_only_failed_to_answer_is_not_called_back() {
        let problem = plan::unreachable(Side::Source, "a", "does not answer");
        assert_eq!(remedy(&cluster(), &failed(problem.clone()), None), Some(problem.remedy));
    }

    #[test]
    fn a_finished_move_keeps_only_the_warnings_that_still_hold() {
        let warning = |reason, message: &str| Problem::new(reason, message, "");
        let (mut cluster, mut record) = (cluster(), migration("move"));
        cluster.keep("newer", "b", 0);
        let lasting = warning(Reason::WorkloadKilled, "The pod db-0 was killed.");
        record.status.warnings = vec![
            warning(Reason::Pinned, pins::WORKLOAD_IS_PINNED),
            warning(Reason::Taint, plan::IF_IT_FAILS),
            warning(Reason::WorkloadNotReady, "The pod db-0 is not Ready now."),
            warning(Reason::InUse, "The kept copy newer on b is newer than the archive."),
            lasting.clone(),
        ];
        assert_eq!(warnings(&cluster, &record, None), record.status.warnings);

        record.status.phase = Phase::Succeeded;
        record.status.warnings.extend([
            warning(Reason::Pinned, pins::CRON_JOB_IS_PINNED),
            warning(Reason::ChecksFailed, "b failed a check."),
        ]);
        cluster.volumes.0.retain(|key, _| key.name != "newer");
        assert_eq!(warnings(&cluster, &record, None), [lasting]);
    }
}

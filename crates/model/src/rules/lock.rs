//! One move, restore or archive at a time for a claim. The lock is an annotation on the volume, and never expires.

use crate::{
    Cluster, Migration, OperationKind, Phase, Problem, Reason, group::Group, migration::Side, names,
};

/// The move that has these claims, or has asked for them first.
pub fn holder<'a>(cluster: &'a Cluster, group: &Group) -> Option<&'a Migration> {
    holder_among(cluster, group, &Vec::from_iter(cluster.records_in(group.namespace).filter(may_hold)))
}

pub fn may_hold(migration: &&Migration) -> bool {
    migration.is_active() || migration.status.is_resumable() || migration.status.fenced
}

/// `open` are all the moves that [`may_hold`] a lock.
pub(crate) fn holder_among<'a>(
    cluster: &Cluster,
    group: &Group,
    open: &[&'a Migration],
) -> Option<&'a Migration> {
    let locks: Vec<_> = group.claims.iter().filter_map(|claim| cluster.volume_of(claim)?.lock()).collect();
    let in_namespace = || open.iter().copied().filter(|m| m.meta.namespace == group.namespace);
    let holds = |m: &&Migration| locks.contains(&m.meta.uid.as_str());
    let has_asked = |m: &&Migration| {
        let names_a_claim = m.status.volumes.iter().any(|volume| group.has_claim(&volume.claim));
        m.is_active() && (names_a_claim || m.status.volumes.is_empty() && group.is_named_by(&m.spec.workload))
    };
    in_namespace().find(holds).or_else(|| {
        in_namespace().filter(has_asked).min_by_key(|m| (m.meta.creation_timestamp, &m.meta.name))
    })
}

pub fn refusal(holder: &Migration) -> Problem {
    let (name, phase, cancel) = (&holder.meta.name, holder.status.phase, holder.command("cancel"));
    let what = match holder.is_archive() {
        true => format!("archive {name}"),
        false => format!("migration {name} to {}", holder.spec.target_node),
    };
    let remedy = match phase {
        Phase::Failed => format!("Retry it, or release the lock with `{cancel}`."),
        Phase::Switching | Phase::Starting | Phase::Cancelled => "Wait until it has finished.".into(),
        _ => format!("Wait for it, or end it with `{cancel}`."),
    };
    Problem::new(Reason::Locked, format!("The {what} holds the lock, and is {phase:?}."), remedy)
}

/// A move that a node's death has ended must not keep that node's workloads from being recovered.
pub fn yields(holder: &Migration, to: OperationKind) -> bool {
    to.presumes_source_dead() && has_failed_early(holder)
}

/// Whether the record has ended without a switch.
pub(crate) fn has_failed_early(record: &Migration) -> bool {
    !record.is_active() && record.status.true_copy == Side::Source
}

/// The name for a group's next record. Two requests at once choose the same, so only one is created.
pub fn next_name_for(cluster: &Cluster, group: &Group, operation: OperationKind) -> String {
    let stem = group.managed.map_or(&group.claims[0].meta.name, |it| &it.meta.name);
    next_name(cluster, group.namespace, stem, operation)
}

pub fn next_name(cluster: &Cluster, namespace: &str, stem: &str, operation: OperationKind) -> String {
    let prefix = format!("{}-{}-", names::shorten(stem, 200), operation.noun());
    let number = |m: &Migration| m.meta.name.strip_prefix(&prefix)?.parse::<u64>().ok();
    let last = cluster.records_in(namespace).filter_map(number).max().unwrap_or(0);
    format!("{prefix}{}", last.saturating_add(1))
}

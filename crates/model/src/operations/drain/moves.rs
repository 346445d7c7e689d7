//! How the move of one workload stands.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    item::{DrainItem, DrainState, will_pass},
    order::Order,
};
use crate::{
    Cluster, Migration, Phase, Problem, Reason,
    group::Group,
    host_bound, kept, lock,
    migration::Accept,
    operations,
    plan::{Findings, Plan, Question, Target},
};

/// How many workloads each target has been given.
type Given = BTreeMap<String, usize>;

pub(super) fn items(cluster: &Cluster, order: &Order, groups: &[Group], now: Timestamp) -> Vec<DrainItem> {
    let (mut given, mut promised) = (given(cluster, order), Vec::new());
    let item = |group: &Group| {
        let item = match record_of(cluster, order, group) {
            Some(record) => under_way(measured(cluster, group), order, record),
            None => planned(cluster, order, group, &given, &mut promised, now),
        };
        let Some(target) = item.target.clone() else { return item };
        let has_seed = |key| kept::seed_for(cluster, &key, &target, now).is_some();
        let seeded = group.claims.iter().map(|claim| claim.meta.key()).any(has_seed);
        *given.entry(target).or_default() += usize::from(item.migration.is_none());
        DrainItem { seeded, ..item }
    };
    groups.iter().map(item).collect()
}

pub(super) fn given(cluster: &Cluster, order: &Order) -> Given {
    let mut given = Given::new();
    let is_on_course =
        |m: &&Migration| order.has_started(m) && (m.is_active() || m.status.phase == Phase::Succeeded);
    for migration in cluster.migrations.all().filter(is_on_course) {
        *given.entry(migration.spec.target_node.clone()).or_default() += 1;
    }
    given
}

/// A node that was named is used even if its checks have failed.
pub(super) fn target_in<'a>(plan: &'a Plan, order: &Order, given: &Given) -> Result<&'a Target, Problem> {
    let Some(name) = order.target() else { return plan.spread_target(given) };
    plan.targets.iter().find(|target| target.node == name).ok_or_else(|| {
        Problem::new(Reason::NotFound, format!("There is no node named {name:?}."), "Choose another node.")
    })
}

/// Whether the move only keeps its copy up to date, so that the next move need not wait for it.
pub(super) fn is_paused(migration: &Migration) -> bool {
    migration.status.phase == Phase::Synced && migration.status.down_since.is_none()
}

fn measured(cluster: &Cluster, group: &Group) -> DrainItem {
    let node = group.node(cluster).unwrap_or_default();
    let volumes = || group.claims.iter().filter_map(|claim| cluster.volume_of(claim));
    let folders = BTreeSet::from_iter(group.shapes().flat_map(host_bound::folders));
    DrainItem {
        host_folders: folders.into_iter().map(Into::into).collect(),
        empty_dirs: super::item::empty_dirs(group.shapes()),
        used_bytes: volumes().map(|volume| cluster.used_bytes(node, volume)).sum(),
        measured_at: volumes().map(|volume| Some(cluster.used(node, volume)?.at)).min().flatten(),
        ..DrainItem::queued(group.namespace, group.subject(), node)
    }
}

fn record_of<'a>(cluster: &'a Cluster, order: &Order, group: &Group) -> Option<&'a Migration> {
    // A move that failed or was cancelled is not started again behind the admin's back.
    let was_tried = |m: &&Migration| {
        let is_ours =
            m.status.volumes.iter().any(|v| group.has_claim(&v.claim)) || group.is_named_by(&m.spec.workload);
        is_ours && order.has_started(m) && m.status.phase != Phase::Succeeded
    };
    lock::holder(cluster, group).or_else(|| cluster.migrations.within(group.namespace).find(was_tried))
}

fn under_way(item: DrainItem, order: &Order, record: &Migration) -> DrainItem {
    if record.is_archive() {
        let problem = lock::refusal(record);
        return if record.is_active() { item.waiting(problem) } else { item.blocked(problem) };
    }
    let (target, migration) = (Some(record.spec.target_node.clone()), Some(record.meta.name.clone()));
    let item = DrainItem { target, migration, ..item };
    if is_paused(record) {
        let paused = |remedy: &str| Problem::new(Reason::WrongPhase, &record.status.message, remedy);
        return match (record.awaits_cutover(), record.awaits_edit()) {
            (true, _) => item.blocked(paused(&format!("Run `{}`.", record.command("cutover")))),
            (_, true) => item.blocked(paused("Make that edit while an engine runs.")),
            _ => item.waiting(paused("It goes on by itself.")),
        };
    }
    if record.is_active() {
        return DrainItem { state: DrainState::Moving, ..item };
    }
    let cancelled = || {
        let remedy = format!("Move it yourself, or start the {} again.", order.direction.noun());
        Problem::new(Reason::WrongPhase, "Its move was cancelled.", remedy)
    };
    item.blocked(record.status.failure.as_ref().map_or_else(cancelled, |failure| failure.problem.clone()))
}

fn planned(
    cluster: &Cluster,
    order: &Order,
    group: &Group,
    given: &Given,
    promised: &mut Vec<String>,
    now: Timestamp,
) -> DrainItem {
    let item = measured(cluster, group);
    let question = Question {
        target: order.target(),
        storage: Some(&order.options.storage),
        must_leave: true,
        promised_volumes: promised,
        ..Question::default()
    };
    let plan = match operations::plan(cluster, group, &question, &Findings::default(), now) {
        Ok(plan) => plan,
        Err(problem) => return item.blocked(problem),
    };
    let target = match target_in(&plan, order, given) {
        Ok(target) => target,
        Err(problem) => return item.blocked(problem),
    };
    let foreseen = target.blockers.iter().chain(&plan.blockers).filter(|problem| !order.lifts(problem));
    let obstacles = Vec::from_iter(foreseen.chain(order.refusal(group.namespace, &item.workload)).cloned());
    if let Some(mut lasting) = obstacles.iter().find(|problem| !will_pass(cluster, group, problem)).cloned() {
        if let Some(accept) = Accept::of(&lasting) {
            let (noun, namespace, node) = (order.direction.noun(), group.namespace, &target.node);
            lasting.remedy += &format!(
                " A {noun} accepts nothing, so that takes `drover migrate -n {namespace} {} --to {node} --accept {}`.",
                item.workload,
                accept.word()
            );
        }
        return item.blocked(lasting);
    }
    promised.extend(target.volumes.iter().cloned());
    let item = DrainItem { target: Some(target.node.clone()), ..item };
    match obstacles.into_iter().next() {
        Some(budget) => item.waiting(budget),
        None => item,
    }
}

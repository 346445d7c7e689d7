//! Choosing a standby's node and volumes.

use std::ops::ControlFlow::{Break, Continue};

use super::{Flow, Halt, Keeping, held_up, wait};
use crate::{
    Key, Problem, Reason,
    cluster::Volume,
    group::{self, Group},
    kept,
    migration::{Tracking, VolumeMove},
    names,
    plan::{self, Findings, PlannedVolume, Question},
    platforms, standby, standby_plan,
};

/// The node that is to keep the standby while the workload is on `home`.
pub(super) fn wanted_node<'a>(cx: &Keeping<'a>, home: &str) -> Option<&'a str> {
    let spec = &cx.standby.spec;
    let others = [&cx.status.node, &cx.status.source_node].into_iter().filter(|_| spec.swap_roles);
    [&spec.node].into_iter().chain(others).map(String::as_str).find(|node| *node != home && !node.is_empty())
}

/// Records the volumes to make, or to take.
pub(super) fn run(cx: &Keeping) -> Flow {
    let (cluster, standby) = (cx.cluster, cx.standby);
    let group = or_held_up(group::resolve(cluster, &standby.meta.namespace, &standby.spec.workload))?;
    refuse_second(cx, &group)?;
    let home = group.node(cluster).unwrap_or_default();
    let node = match wanted_node(cx, home) {
        Some(node) => node,
        None if cx.status.promoted_by.is_some() => wait()?,
        None => home,
    };
    if cx.status.node == home && node != home {
        cx.record(|status| (status.source_node, status.node) = (home.into(), node.into()))?;
    }
    let question = Question { target: Some(node), ..Question::default() };
    let plan =
        or_held_up(plan::plan(platforms::RULES, cluster, &group, &question, &Findings::default(), cx.now))?;
    standby_plan::obstacles(cluster, &group, &plan).into_iter().next().map_or(Continue(()), held_up)?;
    // Its node and its workload's must stay as they are found, or the record would be wrong at once.
    if plan.volumes.len() < group.claims.len() {
        held_up(Problem::new(
            Reason::Affinity,
            "The workload's claims are on different nodes.",
            "Move it to one of them first.",
        ))?;
    }
    let left = left_by_move(cx, &group, node)?;
    let seed =
        |it: &PlannedVolume| kept::seed_for(cluster, &Key::new(group.namespace, &it.claim), node, cx.now);
    let seeds: Option<Vec<_>> = plan.volumes.iter().map(seed).collect();
    cx.record(|status| {
        status.incarnation += 1;
        let stem = standby::Standby { status: status.clone(), ..standby.clone() }.stem();
        let volume = |(index, planned): (usize, &PlannedVolume)| {
            let readable = format!("{}-{}", group.namespace, planned.claim);
            let taken = left.as_ref().map(|volumes| volumes[index]);
            VolumeMove {
                claim: planned.claim.clone(),
                source_volume: planned.volume.clone(),
                source_path: planned.path.clone(),
                staging_claim: format!("{}-standby-{stem}-{index}", names::shorten(&readable, 160)),
                seed_volume: taken
                    .map(|it| it.meta.name.clone())
                    .or(seeds.as_ref().map(|seeds| seeds[index].volume.clone())),
                target_volume: taken.map(|it| it.meta.name.clone()),
                target_volume_uid: taken.map(|it| it.meta.uid.clone()),
                target_path: taken.and_then(|it| it.path.clone()),
                target_capacity_bytes: taken.map(|it| it.capacity_bytes),
                ..VolumeMove::default()
            }
        };
        status.volumes = plan.volumes.iter().enumerate().map(volume).collect();
        status.whole_at = left.as_ref().and_then(|volumes| kept::describe(cluster, volumes[0])?.kept_at);
        (status.source_node, status.node) = (home.into(), node.into());
        (status.images_pulled, status.promoted_by, status.last_round) = (left.is_some(), None, None);
    })
}

/// Two would each pause the workload. One that has volumes comes first, and then the older.
fn refuse_second(cx: &Keeping, group: &Group) -> Flow {
    let rivals = cx
        .cluster
        .standbys
        .within(group.namespace)
        .filter(|it| !it.meta.is_deleting() && standby::is_of(it, group));
    let first =
        rivals.min_by_key(|it| (it.status.volumes.is_empty(), it.meta.creation_timestamp, &it.meta.name));
    let Some(first) = first.filter(|it| it.meta.uid != cx.standby.meta.uid) else { return Continue(()) };
    let message = format!("The workload has the standby {} already.", first.meta.name);
    held_up(Problem::new(Reason::InUse, message, "Delete one of the two."))
}

/// The volumes on `node` that the workload has just left for this standby, if they are to be the next.
fn left_by_move<'a>(cx: &Keeping<'a>, group: &Group, node: &str) -> Flow<Option<Vec<&'a Volume>>> {
    let record =
        cx.status.promoted_by.as_ref().and_then(|name| cx.cluster.migrations.get(group.namespace, name));
    let Some(record) = record.filter(|it| cx.standby.takes_over_source_of(it)) else { return Continue(None) };
    if !record.is_settled() && cx.cluster.is_online(node) {
        wait()?;
    }
    let is_delivered = record.status.tracking.is_none_or(Tracking::is_beyond_doubt);
    let left = |claim: &&crate::cluster::Claim| {
        let part = record
            .status
            .volumes
            .iter()
            .find(|it| it.claim == claim.meta.name && it.target_volume == claim.volume)?;
        let volume = cx.cluster.volumes.named(&part.source_volume)?;
        (is_delivered && cx.cluster.home_of(volume) == Some(node) && can_be_taken(cx, volume))
            .then_some(volume)
    };
    Continue(group.claims.iter().map(left).collect())
}

pub(super) fn can_be_taken(cx: &Keeping, volume: &Volume) -> bool {
    let is_free =
        kept::describe(cx.cluster, volume).is_some_and(|copy| copy.in_use.is_none() && !copy.incomplete);
    let is_going =
        [names::CLEARED, names::REQUESTED_BY].iter().any(|key| volume.meta.annotation(key).is_some());
    is_free
        && !is_going
        && kept::is_parked(volume)
        && volume.is_provisioned()
        && volume.lock().is_none()
        && !volume.meta.is_deleting()
}

pub(super) fn or_held_up<T>(result: Result<T, Problem>) -> Flow<T> {
    result.map_or_else(|problem| Break(Halt::Wait(Some(problem))), Continue)
}

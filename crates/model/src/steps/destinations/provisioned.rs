//! A folder that the storage class provisions, as the destination.
//!
//! The class's provisioner makes it for a staging claim in Drover's namespace, and local-path names its folder after that
//! claim. Admins find and back up their data by folder name, so the folder is renamed after the workload's own claim.
//! A volume's path cannot change, so a twin on the new path becomes the target.

use std::ops::ControlFlow::Continue;

use super::queue_position;
use crate::{
    Key, Migration, Phase, Problem, Reason,
    cluster::{ClaimPhase, Volume, paths_overlap},
    copies::{self, Deleter, Verdict},
    effects::{MoverCommand, Query, Write},
    kept::{self, Parking},
    migration::{Accept, Side, Task, VolumeMove},
    names, plan,
    steps::{
        context::{Context, Destination, Flow, act, wait},
        health, locks, movers, parking, pending,
    },
};

const PROVISIONING_SECONDS: f64 = 150.0;
/// The limit for one part of a path.
const LONGEST_NAME: usize = 255;

pub(crate) struct ProvisionedFolder;

impl Destination for ProvisionedFolder {
    fn is_volume(&self) -> bool {
        true
    }

    fn queue_ahead(&self, cx: &Context) -> (usize, &'static str) {
        // Times are whole seconds, so a record that seems later may have started already.
        let has_started = |other: &Migration| {
            let mut helpers = cx.cluster.pods.within(names::NAMESPACE);
            !matches!(other.status.phase, Phase::Preparing | Phase::Failed)
                || helpers.any(|pod| pod.meta.label(names::MIGRATION_LABEL) == Some(&other.meta.uid))
        };
        let is_ahead = |other: &&Migration| {
            let nodes = [other.status.source_node.as_str(), &other.spec.target_node];
            let is_busy = other.is_active() && other.status.phase != Phase::Synced;
            is_busy
                && nodes.iter().any(|node| [cx.source_node(), cx.target_node()].contains(node))
                && other.meta.uid != cx.migration.meta.uid
                && (queue_position(other) < queue_position(cx.migration) || has_started(other))
        };
        (cx.cluster.migrations.all().filter(is_ahead).count(), "moves on the same nodes")
    }

    fn check_node(&self, cx: &Context) -> Flow {
        let name = cx.target_node();
        let Some(node) = cx.cluster.nodes.named(name).filter(|node| node.ready) else {
            return cx.fail(plan::unreachable(Side::Target, name, "went offline"));
        };
        // A mover is never evicted, so it must give way by itself before it crowds out the node's own pods.
        let is_copying = matches!(cx.status.phase, Phase::Copying | Phase::Synced);
        let is_accepted = cx.migration.spec.accept.contains(&Accept::LowDisk);
        if is_copying && !is_accepted && node.pressures.iter().any(|it| it == "DiskPressure") {
            let message = format!("The kubelet of {name} reports disk pressure, and evicts pods.");
            cx.fail(Problem::new(Reason::LowDisk, message, "Free some space there and retry, or cancel."))?;
        }
        Continue(())
    }

    fn request(&self, cx: &Context, volume: &VolumeMove) -> Flow {
        create_staging_claim(cx, volume)
    }

    fn acquire(&self, cx: &Context, index: usize, volume: &VolumeMove) -> Flow {
        adopt(cx, index, volume)
    }

    fn is_intact(&self, cx: &Context, volume: &VolumeMove) -> bool {
        cx.target_volume(volume).is_some_and(|target| {
            health::is_protected(cx, target)
                && cx.cluster.home_of(target) == Some(cx.target_node())
                && target.points_at(names::NAMESPACE, &volume.staging_claim)
        })
    }

    fn release(&self, cx: &Context, volume: &VolumeMove) -> Flow {
        // A volume that still points at the staging claim never was the true copy.
        let is_staged = |found: &&Volume| {
            found.points_at(names::NAMESPACE, &volume.staging_claim)
                && found.is_provisioned()
                && found.reclaim_policy != "Delete"
        };
        match cx.cluster.volumes.all().find(is_staged) {
            Some(staged) if Some(&staged.meta.name) == volume.target_volume.as_ref() => {
                give_up(cx, volume, staged)
            }
            // The provisioner's own volume has no folder once that has been renamed for its twin.
            Some(staged) => act(Write::DiscardTarget(staged.meta.version())),
            None => Continue(()),
        }
    }
}

fn create_staging_claim(cx: &Context, volume: &VolumeMove) -> Flow {
    if cx.cluster.claims.get(names::NAMESPACE, &volume.staging_claim).is_some() {
        return Continue(());
    }
    let (Some(claim), Some(source)) = (cx.claim(volume), cx.source_volume(volume)) else { return wait() };
    let Some(class) = plan::class_for(cx.cluster, source) else {
        return cx.interfered(format!("The storage class of the claim {} was deleted", volume.claim));
    };
    // The kubelet applies a pod's fsGroup to a `local` volume, and not to a `hostPath` one.
    let own_type = if source.is_host_path { "hostPath" } else { "local" };
    let volume_type =
        if source.is_placeholder() { claim.meta.annotation("volumeType") } else { Some(own_type) };
    act(Write::CreateStagingClaim {
        name: volume.staging_claim.clone(),
        owner: cx.migration.meta.uid.clone(),
        node: cx.target_node().into(),
        class: class.meta.name.clone(),
        bytes: claim.requested_bytes.max(source.capacity_bytes),
        volume_type: volume_type.map(Into::into),
    })
}

fn adopt(cx: &Context, index: usize, volume: &VolumeMove) -> Flow {
    let provisioned = await_provisioning(cx, volume)?;
    check(cx, provisioned)?;
    let target = rename(cx, index, volume, provisioned)?;
    check(cx, target)?;
    if !cx.has_locked(target) {
        act(locks::locking(cx, target, reclaim_policy(cx, volume)))?;
    }
    if volume.target_volume_uid.as_ref() == Some(&target.meta.uid) {
        return Continue(());
    }
    cx.record(|status| {
        let volume = &mut status.volumes[index];
        volume.target_volume = Some(target.meta.name.clone());
        volume.target_volume_uid = Some(target.meta.uid.clone());
        (volume.target_path, volume.copied_at) = (target.path.clone(), None);
    })
}

/// The source's own, unless its manifest could be deleted and applied again in the belief that the data stays.
fn reclaim_policy<'a>(cx: &Context<'a>, volume: &VolumeMove) -> &'a str {
    let is_named = cx.claim(volume).is_some_and(|claim| claim.volume_pinned_by_manifest);
    let source = cx
        .source_volume(volume)
        .filter(|source| source.is_placeholder() || source.is_provisioned() && !is_named);
    source.and_then(|source| source.meta.annotation(names::RECLAIM_POLICY)).unwrap_or("Retain")
}

fn await_provisioning<'a>(cx: &Context<'a>, volume: &VolumeMove) -> Flow<&'a Volume> {
    let Some(staging) = cx.cluster.claims.get(names::NAMESPACE, &volume.staging_claim) else { return wait() };
    if staging.phase == ClaimPhase::Lost && !staging.meta.is_deleting() {
        act(Write::DeleteClaim(staging.meta.version()))?;
    }
    let bound = cx.cluster.volume_of(staging).filter(|found| found.claim_uid() == Some(&staging.meta.uid));
    if let Some(bound) = bound.filter(|_| staging.phase == ClaimPhase::Bound && !staging.meta.is_deleting()) {
        return Continue(bound);
    }
    pending::await_object(cx, &staging.meta, PROVISIONING_SECONDS, |cause| {
        let message = format!("No volume was provisioned on {}: {cause}", cx.target_node());
        Problem::new(Reason::Provisioning, message, "Check the provisioner's log, then retry.")
    })?;
    wait()
}

/// The receiver deletes what the source lacks, so the folder must be new and nobody else's.
fn check(cx: &Context, target: &Volume) -> Flow {
    let node = cx.target_node();
    let cause = match target.path.as_ref().filter(|_| cx.cluster.home_of(target) == Some(node)) {
        None => format!("is not a local folder on {node}"),
        Some(_) if !target.is_provisioned() => "was not newly provisioned, and may hold other data".into(),
        Some(path) => match kept::other_user_of_folder(cx.cluster, target, node, path) {
            Some(user) => format!("shares its files with {user}"),
            None => return Continue(()),
        },
    };
    let message = format!("The volume {} that the storage class gave {cause}.", target.meta.name);
    cx.fail(Problem::new(Reason::Provisioning, message, "Cancel, and check the class's settings."))
}

/// Continues with the twin, or with `provisioned` if its folder keeps its name.
fn rename<'a>(
    cx: &Context<'a>,
    index: usize,
    volume: &VolumeMove,
    provisioned: &'a Volume,
) -> Flow<&'a Volume> {
    let name = format!("pvc-{}", provisioned.meta.uid);
    if let Some(twin) = cx.cluster.volumes.named(&name) {
        return Continue(twin);
    }
    let path = provisioned.path.clone().unwrap_or_default();
    let names = folder_names(cx, volume, provisioned, &name);
    if names.is_empty() || cx.has_locked(provisioned) {
        return Continue(provisioned);
    }
    match cx.observed.folders.get(&index) {
        None => act(MoverCommand::RenameFolder { volume: index, path, names }),
        Some(now) if *now == path => Continue(provisioned),
        Some(now) => act(Write::CreateTwinVolume {
            like: provisioned.meta.name.clone(),
            name,
            path: now.clone(),
            holder: cx.migration.meta.uid.clone(),
            reclaim_policy: reclaim_policy(cx, volume).into(),
        }),
    }
}

/// What the provisioner would have called it for the workload's own claim. A `pathPattern` that leaves the volume's
/// name out can give the folder of a kept copy, so there is a second choice.
fn folder_names(cx: &Context, volume: &VolumeMove, provisioned: &Volume, twin: &str) -> Vec<String> {
    let is_local_path =
        provisioned.meta.annotation("pv.kubernetes.io/provisioned-by") == Some(plan::LOCAL_PATH);
    let Some(path) = provisioned.path.as_ref().filter(|_| is_local_path) else { return Vec::new() };
    let parts = path.split(&volume.staging_claim).map(|part| part.replace(names::NAMESPACE, cx.namespace()));
    let wanted = Vec::from_iter(parts).join(volume.claim_after());
    if wanted == *path {
        return Vec::new();
    }
    let wanted = wanted.replace(&provisioned.meta.name, twin);
    let is_free = |name: &String| {
        let here = cx
            .cluster
            .volumes
            .all()
            .filter(|it| cx.cluster.home_of(it).is_none_or(|home| home == cx.target_node()));
        name.split('/').all(|part| part.len() <= LONGEST_NAME)
            && here.filter_map(|it| it.path.as_ref()).all(|other| !paths_overlap(other, name))
    };
    [format!("{wanted}-{}", cx.migration.short_uid()), wanted].into_iter().rev().filter(is_free).collect()
}

/// Deletes a staged copy if a better one is seen, and keeps it otherwise.
fn give_up(cx: &Context, volume: &VolumeMove, staged: &Volume) -> Flow {
    movers::remove_helpers(cx)?;
    let status = cx.status;
    let has_begun = status.attempt > 1 || status.timeline.iter().any(|change| change.phase == Phase::Copying);
    let is_read = |other: &Migration| {
        other.is_active()
            && other.status.volumes.iter().any(|it| it.restored_volume.as_ref() == Some(&staged.meta.name))
    };
    if cx.cluster.migrations.within(cx.namespace()).any(is_read) {
        parking::park(cx, volume, staged, true)?;
    }
    // Half of an archive or of a kept copy is of no use.
    let is_of_use = if cx.source.is_current() { has_begun } else { status.verified };
    if is_of_use {
        let claim = Key::new(cx.namespace(), &volume.claim);
        match copies::may_delete(cx.cluster, &claim, &staged.meta.name, Deleter::Anyone, cx.now) {
            Verdict::Inspect(location) => act(Query::Inspect(location))?,
            Verdict::Last(_) => parking::park(cx, volume, staged, true)?,
            Verdict::Safe(_) => {}
        }
    }
    // A deletion that waits for a silent node has to be decided again when that is back.
    if !cx.cluster.is_online(cx.target_node()) && cx.cluster.nodes.named(cx.target_node()).is_some() {
        act(Write::Park(Parking { is_unwanted: true, ..parking::describe(cx, volume, staged, true) }))?;
    }
    if cx.cluster.is_online(cx.target_node()) {
        movers::remove(cx, |pod| pod.meta.label(names::TASK_LABEL) == Some(Task::Receive.word()))?;
    }
    act(Write::DiscardTarget(staged.meta.version()))
}

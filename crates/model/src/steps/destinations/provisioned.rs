//! A volume that the storage class provisions, as the destination.
//!
//! The class's provisioner makes it for a staging claim in Drover's namespace, and local-path names its folder after that
//! claim. Admins find and back up their data by folder name, so the folder is renamed after the workload's own claim.
//! A volume's path cannot change, so a twin on the new path becomes the target.

use std::ops::ControlFlow::Continue;

use super::node_volume::{Supply, is_within_reach, keep_if_needed, record_target, staging_claim};
use crate::{
    Problem, Reason,
    cluster::{ClaimPhase, Volume, paths_overlap},
    effects::{MoverCommand, Write},
    kept::{self, Parking},
    migration::VolumeMove,
    names, plan,
    steps::{
        context::{Context, Flow, act, wait},
        locks, movers, parking, pending,
    },
};

const PROVISIONING_SECONDS: f64 = 150.0;
/// The limit for one part of a path.
const LONGEST_NAME: usize = 255;

pub(super) struct Provisioned;

impl Supply for Provisioned {
    fn request(&self, cx: &Context, volume: &VolumeMove) -> Flow {
        create_staging_claim(cx, volume)
    }

    fn acquire(&self, cx: &Context, index: usize, volume: &VolumeMove) -> Flow {
        adopt(cx, index, volume)
    }

    fn release(&self, cx: &Context, volume: &VolumeMove) -> Flow {
        // A volume that still points at the staging claim never was the true copy.
        let is_staged = |found: &&Volume| {
            found.points_at(names::NAMESPACE, &volume.staging_claim)
                && found.is_provisioned()
                && found.reclaim_policy != "Delete"
                && !found.meta.is_deleting()
        };
        match cx.cluster.volumes.all().find(is_staged) {
            // Only the object goes.
            Some(staged) if may_hold_strange_files(cx, volume, staged) => {
                act(Write::DeleteVolume(staged.meta.version()))
            }
            Some(staged) if Some(&staged.meta.name) == volume.target_volume.as_ref() => {
                give_up(cx, volume, staged)
            }
            // The provisioner's own volume has no folder once that has been renamed for its twin.
            Some(staged) => act(Write::DiscardTarget(staged.meta.version())),
            None => Continue(()),
        }
    }
}

/// Whether it came with files, or has not been looked into and is of a class that retains them. A node-local driver's is always new.
fn may_hold_strange_files(cx: &Context, volume: &VolumeMove, staged: &Volume) -> bool {
    let is_suspect =
        staged.meta.annotation(names::CAME_WITH_FILES).is_some() || gets_retaining_class(cx, volume);
    is_suspect && staged.meta.annotation(names::FOLDER_ID).is_none() && !staged.is_node_local_csi()
}

fn gets_retaining_class(cx: &Context, volume: &VolumeMove) -> bool {
    let old = cx.source_volume(volume).map(|source| &source.class);
    let new = volume.target_storage.as_ref().map(|it| &it.class_name).filter(|new| Some(*new) != old);
    new.and_then(|name| cx.cluster.classes.named(name)).is_some_and(|class| class.reclaim_policy == "Retain")
}

fn create_staging_claim(cx: &Context, volume: &VolumeMove) -> Flow {
    if cx.cluster.claims.get(names::NAMESPACE, &volume.staging_claim).is_some() {
        return Continue(());
    }
    let (Some(claim), Some(source)) = (cx.claim(volume), cx.source_volume(volume)) else { return wait() };
    let Some(class) = plan::provisioning_class(cx.cluster, source, volume.target_storage.as_ref()) else {
        return cx.interfered(format!("The storage class of the claim {} was deleted", volume.claim));
    };
    // The kubelet applies a pod's fsGroup to a `local` volume, and not to a `hostPath` one.
    let own_type = if source.is_host_path { "hostPath" } else { "local" };
    let volume_type =
        if source.is_placeholder() { claim.meta.annotation("volumeType") } else { Some(own_type) };
    let asked = volume.target_storage.as_ref().map(|it| it.requested_bytes);
    let bytes = (asked.filter(|bytes| *bytes != claim.requested_bytes))
        .unwrap_or(claim.requested_bytes.max(source.capacity_bytes));
    staging_claim(cx, volume, &class.meta.name, bytes, volume_type, None)
}

fn adopt(cx: &Context, index: usize, volume: &VolumeMove) -> Flow {
    let provisioned = await_provisioning(cx, volume)?;
    check(cx, volume, provisioned)?;
    let target = rename(cx, index, volume, provisioned)?;
    check(cx, volume, target)?;
    if !cx.has_locked(target) {
        act(locks::locking(cx, target, reclaim_policy(cx, volume)))?;
    }
    record_target(cx, index, volume, target)
}

/// The source's own, unless the new class retains, or the manifest could be deleted and applied again in the belief that the
/// data stays.
pub(super) fn reclaim_policy<'a>(cx: &Context<'a>, volume: &VolumeMove) -> &'a str {
    let is_named = cx.claim(volume).is_some_and(|claim| claim.volume_pinned_by_manifest);
    let source = cx
        .source_volume(volume)
        .filter(|source| source.is_placeholder() || source.is_provisioned() && !is_named)
        .filter(|_| !gets_retaining_class(cx, volume));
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
fn check(cx: &Context, volume: &VolumeMove, target: &Volume) -> Flow {
    let node = cx.target_node();
    let cause = match target.location().filter(|_| is_within_reach(cx, target)) {
        None => format!("is not on {node}"),
        Some(_) if target.is_networked() && volume.target_storage.is_none() => {
            "is on shared storage, which was not asked for".into()
        }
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
    keep_if_needed(cx, volume, staged)?;
    // A deletion that waits for a silent node has to be decided again when that is back.
    if !cx.cluster.is_online(cx.target_node()) && cx.cluster.nodes.named(cx.target_node()).is_some() {
        act(Write::Park(Parking { is_unwanted: true, ..parking::describe(cx, volume, staged, true) }))?;
    }
    movers::await_receiver_gone(cx)?;
    act(Write::DiscardTarget(staged.meta.version()))
}

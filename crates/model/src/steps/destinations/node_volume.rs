//! A volume that the target node can use, as the destination. Each claim's comes from a [`Supply`].

use std::ops::ControlFlow::Continue;

use super::{queue_position, supply};
use crate::{
    Key, Migration, Phase, Problem, Reason,
    cluster::Volume,
    copies::{self, Deleter, Verdict},
    effects::{Query, Write},
    migration::{Accept, Side, VolumeMove},
    names, plan,
    steps::{
        context::{Context, Destination, Flow, act},
        health, movers, parking,
    },
};

pub(crate) struct NodeVolume;

/// Where such a volume comes from. Until the switch, it is reserved for the staging claim. The methods have the
/// contracts of [`Destination`]'s.
pub(super) trait Supply {
    fn request(&self, cx: &Context, volume: &VolumeMove) -> Flow;

    fn acquire(&self, cx: &Context, index: usize, volume: &VolumeMove) -> Flow;

    fn release(&self, cx: &Context, volume: &VolumeMove) -> Flow;
}

impl Destination for NodeVolume {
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
        supply(cx, volume).request(cx, volume)
    }

    fn acquire(&self, cx: &Context, index: usize, volume: &VolumeMove) -> Flow {
        supply(cx, volume).acquire(cx, index, volume)
    }

    fn is_intact(&self, cx: &Context, volume: &VolumeMove) -> bool {
        cx.target_volume(volume).is_some_and(|target| {
            health::is_protected(cx, target)
                && is_within_reach(cx, target)
                && target.points_at(names::NAMESPACE, &volume.staging_claim)
        })
    }

    fn release(&self, cx: &Context, volume: &VolumeMove) -> Flow {
        supply(cx, volume).release(cx, volume)
    }
}

/// Creates the staging claim, unless it exists. Without a `volume_name`, the class provisions a volume for it.
pub(super) fn staging_claim(
    cx: &Context,
    volume: &VolumeMove,
    class: &str,
    bytes: u64,
    volume_type: Option<&str>,
    volume_name: Option<&str>,
) -> Flow {
    if cx.cluster.claims.get(names::NAMESPACE, &volume.staging_claim).is_some() {
        return Continue(());
    }
    // Node-local storage refuses any other mode. The volume gets the claim's own at the switch.
    let may_be_shared = cx
        .cluster
        .classes
        .named(class)
        .is_some_and(|it| !it.waits_for_pod && it.provisioner != plan::LOCAL_PATH);
    let access_modes = match cx.claim(volume).filter(|_| may_be_shared) {
        Some(claim) if claim.access_modes.iter().any(|mode| mode == "ReadWriteMany") => {
            vec!["ReadWriteMany".into()]
        }
        _ => vec!["ReadWriteOnce".into()],
    };
    act(Write::CreateStagingClaim {
        name: volume.staging_claim.clone(),
        owner: cx.migration.meta.uid.clone(),
        node: cx.target_node().into(),
        class: class.into(),
        bytes,
        volume_type: volume_type.map(Into::into),
        volume_name: volume_name.map(Into::into),
        access_modes,
        is_block: cx.source_volume(volume).is_some_and(|source| source.is_block),
    })
}

/// Whether pods on the target node can use the volume.
pub(super) fn is_within_reach(cx: &Context, target: &Volume) -> bool {
    match target.is_networked() {
        true => cx.cluster.nodes.named(cx.target_node()).is_some_and(|node| target.reaches(node)),
        false => cx.cluster.home_of(target) == Some(cx.target_node()),
    }
}

pub(super) fn record_target(cx: &Context, index: usize, volume: &VolumeMove, target: &Volume) -> Flow {
    if volume.target_volume_uid.as_ref() == Some(&target.meta.uid) {
        return Continue(());
    }
    cx.record(|status| {
        let volume = &mut status.volumes[index];
        volume.target_volume = Some(target.meta.name.clone());
        volume.target_volume_uid = Some(target.meta.uid.clone());
        (volume.target_path, volume.copied_at) = (target.location().cloned(), None);
        volume.target_capacity_bytes = Some(target.capacity_bytes);
    })
}

/// Parks a staged copy that is being read, or that may be the best there is. Continues if it may be deleted.
pub(super) fn keep_if_needed(cx: &Context, volume: &VolumeMove, staged: &Volume) -> Flow {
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
    Continue(())
}

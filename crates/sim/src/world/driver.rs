//! A CSI driver. Like OpenEBS's, it mounts a node-local file system for one pod at a time. It also has raw devices, and a class
//! of shared storage, which never fails.
//!
//! A volume's handle stands for its folder's path. A mover's mount has the kind [`VIEW`], or the UID of the pod that lends it.

use drover_model::{
    cluster::{Class, Driver, HostMount, Meta, Pod, Volume},
    names,
};

use super::{World, disks::FolderId};

pub const CLASS: &str = "lvm";
pub const SHARED_CLASS: &str = "nfs";
/// How the handle of a shared volume begins.
pub const SHARED: &str = "nas:";
/// On a claim: its mode is `Block`.
pub const DEVICE: &str = "device";
const NAME: &str = "lvm.csi";
pub const VIEW: &str = "view";

/// With `holds_data`, the volumes that are already there become its own.
pub(super) fn install(world: &mut World, holds_data: bool) {
    let (are_devices, objects) = (world.dice.one_in(4), &mut world.api.objects);
    let meta = |name: &str| Meta { name: name.into(), ..Meta::default() };
    let class =
        Class { meta: meta(CLASS), provisioner: NAME.into(), waits_for_pod: true, ..Class::default() };
    let shared = Class { meta: meta(SHARED_CLASS), waits_for_pod: false, ..class.clone() };
    objects.classes.0.extend([class, shared].map(|class| (class.meta.key(), class)));
    objects.drivers.0.insert(meta(NAME).key(), Driver { meta: meta(NAME), attaches: false });
    objects.nodes.0.values_mut().for_each(|node| node.csi_drivers.push(NAME.into()));
    for volume in objects.volumes.0.values_mut().filter(|it| holds_data && it.is_provisioned()) {
        (volume.class, volume.is_block) = (CLASS.into(), are_devices);
        adopt(volume);
        let is_its = |name: &str| volume.claim.as_ref().is_some_and(|claim| claim.name == name);
        objects
            .claims
            .0
            .values_mut()
            .filter(|it| is_its(&it.meta.name))
            .for_each(|claim| claim.class = CLASS.into());
    }
}

pub(super) fn adopt(volume: &mut Volume) {
    (volume.handle, volume.csi_driver) = (volume.path.take(), Some(NAME.into()));
    if volume.class == SHARED_CLASS {
        volume.affinity.clear();
    }
    volume.meta.annotations.insert("pv.kubernetes.io/provisioned-by".into(), NAME.into());
}

fn is_for_one_pod(volume: &Volume) -> bool {
    volume.is_node_local_csi() && !volume.is_block
}

/// Whether the kubelet has the folder mounted for some pod. It unmounts once that pod has ended.
pub(super) fn is_published(world: &World, folder: FolderId, for_pod: Option<&str>) -> bool {
    let has_view = |uid: &str| {
        let pod = world.api.objects.pods.within(names::NAMESPACE).find(|pod| pod.meta.uid == uid);
        pod.is_some_and(|pod| pod.shape.host_mounts.iter().any(|mount| mount.kind == VIEW))
    };
    world.processes.iter().any(|it| {
        it.folders.contains(&folder)
            && it.stage != super::processes::Stage::Ended
            && for_pod.is_none_or(|uid| uid == it.uid)
            && (it.writes_for().is_some() || has_view(&it.uid))
    })
}

/// Whether one of Drover's pods can have this mount now.
pub fn allows(world: &World, mount: &HostMount, folder: FolderId) -> bool {
    match &*mount.kind {
        "" => true,
        VIEW => {
            let mut volumes =
                world.api.objects.volumes.all().filter(|it| it.handle.as_ref() == Some(&mount.path));
            !volumes.any(is_for_one_pod) || !is_published(world, folder, None)
        }
        lender => is_published(world, folder, Some(lender)),
    }
}

/// Whether the driver has any of the pod's volumes mounted for another pod.
pub(super) fn refuses(world: &World, pod: &Pod) -> bool {
    let objects = &world.api.objects;
    let claims = pod.shape.claims.iter().filter_map(|name| objects.claims.get(&pod.meta.namespace, name));
    let own = claims.filter_map(|claim| objects.volume_of(claim)).filter(|volume| is_for_one_pod(volume));
    own.filter_map(|volume| world.disks.of_volume(volume)).any(|folder| is_published(world, folder, None))
}

//! local-path-provisioner: it makes an empty folder for a claim, and deletes the folder of a released volume.

use drover_model::{
    Key,
    cluster::{
        Claim, ClaimPhase, ClaimRef, Class, HOSTNAME, Meta, NodeTerm, Requirement, Selector, Volume,
        VolumePhase,
    },
    plan::LOCAL_PATH,
};

use super::{
    Event, World,
    api::VOLUMES,
    binder::{self, CLAIM_PROTECTION, VOLUME_PROTECTION},
    disks::Data,
    driver,
    machines::{NODES, node_index},
};
use crate::{
    clock::{NEVER, Time},
    trace::note,
};

pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
pub const CLASS: &str = "local-path";

pub(super) fn install(world: &mut World) {
    let meta = Meta { name: CLASS.into(), ..Meta::default() };
    let class = Class { meta, provisioner: LOCAL_PATH.into(), is_default: true, ..Class::default() };
    world.api.objects.classes.0.insert(class.meta.key(), class);
}

pub(super) fn run(world: &mut World) -> Time {
    let objects = &world.api.objects;
    let waiting = objects.claims.all().filter(|claim| {
        claim.phase == ClaimPhase::Pending
            && claim.volume.is_none()
            && !claim.meta.is_deleting()
            && objects.classes.named(&claim.class).is_some_and(Class::can_provision)
            && objects.volumes.all().all(|volume| volume.claim_uid() != Some(&claim.meta.uid))
            // The scheduler sees only the volumes of the claim's own class.
            && binder::reserved_for(objects, claim).is_none_or(|volume| volume.class != claim.class)
    });
    let placed = waiting.filter_map(|claim| Some((claim, node_index(claim.meta.annotation(SELECTED_NODE)?))));
    let next = placed
        .filter(|(_, node)| world.is_reachable(*node))
        .map(|(claim, node)| (claim.clone(), node))
        .next();
    if let Some((claim, node)) = next {
        provision(world, &claim, node, Data::EMPTY);
        return NEVER;
    }
    let released = objects.volumes.all().filter(|volume| {
        volume.phase == VolumePhase::Released
            && volume.claim_uid().is_some()
            && volume.reclaim_policy == "Delete"
            && volume.is_provisioned()
    });
    for (key, node, path) in
        Vec::from_iter(released.filter_map(|it| Some((it.meta.key(), host_of(it), it.location()?.clone()))))
    {
        match node.filter(|node| !world.is_reachable(*node)) {
            None => erase(world, node.unwrap_or(0), &path),
            Some(silent) if world.api.objects.nodes.named(NODES[silent]).is_some() => continue,
            Some(_) => {}
        }
        world.api.delete(VOLUMES, &key);
    }
    NEVER
}

/// Makes the claim's folder and its volume, and returns the volume's name.
pub(super) fn provision(world: &mut World, claim: &Claim, node: usize, data: Data) -> String {
    let Meta { namespace, name, uid, .. } = &claim.meta;
    let server = if claim.class == driver::SHARED_CLASS { driver::SHARED } else { "" };
    let (volume_name, path) =
        (format!("pvc-{uid}"), format!("{server}/storage/pvc-{uid}_{namespace}_{name}"));
    if world.disks.find(node, &path).is_none() {
        world.disks.make(node, &path, data);
    }
    let mut volume = new_volume(&volume_name, path, &claim.meta.key(), claim.requested_bytes);
    volume.claim.iter_mut().for_each(|claim| claim.uid = Some(uid.clone()));
    volume.meta.annotations.insert("pv.kubernetes.io/provisioned-by".into(), LOCAL_PATH.into());
    (volume.affinity, volume.reclaim_policy) = (affinity_to(NODES[node]), "Delete".into());
    volume.class.clone_from(&claim.class);
    if [driver::CLASS, driver::SHARED_CLASS].contains(&&*claim.class) {
        volume.is_block = claim.meta.annotation(driver::DEVICE).is_some();
        driver::adopt(&mut volume);
    }
    world.api.create(VOLUMES, volume);
    volume_name
}

pub(super) fn erase(world: &mut World, node: usize, path: &str) {
    if let Some(folder) = world.disks.find(node, path) {
        note!(world, "disk: {} is deleted", world.disks.describe(folder));
        world.disks.folders[folder].gone_at = world.api.now;
        world.events.push(Event::Erased { folder });
    }
}

pub(super) fn new_volume(name: &str, path: String, claim: &Key, capacity_bytes: u64) -> Volume {
    Volume {
        meta: Meta { name: name.into(), finalizers: vec![VOLUME_PROTECTION.into()], ..Meta::default() },
        claim: Some(ClaimRef { namespace: claim.namespace.clone(), name: claim.name.clone(), uid: None }),
        path: Some(path),
        class: CLASS.into(),
        reclaim_policy: "Retain".into(),
        capacity_bytes,
        access_modes: vec!["ReadWriteOnce".into()],
        ..Volume::default()
    }
}

pub fn new_claim(key: &Key, requested_bytes: u64, volume: Option<String>) -> Claim {
    let meta = Meta { finalizers: vec![CLAIM_PROTECTION.into()], ..super::api::meta(key) };
    Claim { meta, volume, class: CLASS.into(), requested_bytes, ..Claim::default() }
}

pub fn affinity_to(host: &str) -> Vec<NodeTerm> {
    vec![NodeTerm { labels: Selector(vec![Requirement::equals(HOSTNAME, host)]), fields: Vec::new() }]
}

/// The node that a volume's affinity names.
pub fn host_of(volume: &Volume) -> Option<usize> {
    Some(node_index(&volume.affinity.first()?.labels.0[0].values[0]))
}

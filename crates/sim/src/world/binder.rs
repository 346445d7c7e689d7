//! The persistent volume controller, and the finalizers that protect claims and volumes.
//!
//! As measured in the lab, it looks at a volume whenever that changes, but at a claim only when the claim changes or
//! at its next full round.

use std::collections::BTreeMap;

use drover_model::{
    Cluster, Key,
    cluster::{Claim, ClaimPhase, ClaimRef, StaleFolder, Volume, VolumePhase},
    names,
};

use super::{
    World,
    api::{CLAIMS, VOLUMES, serial},
};
use crate::{
    clock::{self, NEVER, SECOND, Time},
    trace::note,
};

pub const CLAIM_PROTECTION: &str = "kubernetes.io/pvc-protection";
pub const VOLUME_PROTECTION: &str = "kubernetes.io/pv-protection";
const ROUND: Time = 15 * SECOND;

#[derive(Default)]
pub struct Memory {
    /// By claim: the revision that was last looked at, and when.
    seen: BTreeMap<u32, (u64, Time)>,
}

enum Change<'a> {
    Bind(&'a Volume),
    Lose,
}

pub fn run(world: &mut World) -> Time {
    let (objects, now) = (&world.api.objects, world.api.now);
    let volumes = objects.volumes.all().map(|volume| (volume, phase_of(objects, volume)));
    let wrong = volumes.filter(|(volume, phase)| volume.phase != *phase);
    for (key, phase) in Vec::from_iter(wrong.map(|(volume, phase)| (volume.meta.key(), phase))) {
        let since = Some(clock::whole_second(now));
        world.api.update(VOLUMES, &key, |volume| (volume.phase, volume.phase_since) = (phase, since));
    }
    remove_protections(world);
    sync_claims(world)
}

fn phase_of(objects: &Cluster, volume: &Volume) -> VolumePhase {
    let Some(uid) = volume.claim_uid() else { return VolumePhase::Available };
    match objects.claims.all().find(|claim| claim.meta.uid == uid).map(|claim| &claim.volume) {
        None => VolumePhase::Released,
        Some(Some(name)) if *name == volume.meta.name => VolumePhase::Bound,
        Some(Some(_)) if volume.is_provisioned() && volume.reclaim_policy == "Delete" => {
            VolumePhase::Released
        }
        Some(_) => volume.phase,
    }
}

fn sync_claims(world: &mut World) -> Time {
    let (objects, now, mut next, mut found) = (&world.api.objects, world.api.now, NEVER, None);
    for claim in objects.claims.all() {
        let seen = world.binder.seen.entry(serial(&claim.meta)).or_default();
        let next_round = (seen.1 / ROUND + 1) * ROUND;
        let is_due = seen.0 != claim.meta.revision() || now >= next_round;
        if is_due {
            *seen = (claim.meta.revision(), now);
        }
        let Some(change) = change_of(objects, claim, &world.api.guarded) else { continue };
        // A volume that was provisioned for a claim has that claim looked at.
        let is_provisioned =
            claim.volume.is_none() && matches!(change, Change::Bind(it) if it.claim_uid().is_some());
        if !is_due && !is_provisioned {
            next = next.min(next_round);
            continue;
        }
        let volume = if let Change::Bind(volume) = change { Some(volume.meta.key()) } else { None };
        found = Some((claim.meta.key(), claim.meta.uid.clone(), volume));
        break;
    }
    match found {
        Some((claim, uid, Some(volume))) => bind(world, &claim, uid, volume),
        Some((claim, _, None)) => world.api.update(CLAIMS, &claim, |claim| claim.phase = ClaimPhase::Lost),
        None => {}
    }
    next
}

fn bind(world: &mut World, claim: &Key, uid: String, volume: Key) {
    note!(world, "binder: {claim} is bound to {volume}");
    let (Key { namespace, name }, since) = (claim.clone(), Some(clock::whole_second(world.now())));
    world.api.update(VOLUMES, &volume, |volume| {
        volume.claim = Some(ClaimRef { namespace, name, uid: Some(uid) });
        (volume.phase, volume.phase_since) = (VolumePhase::Bound, since);
    });
    world
        .api
        .update(CLAIMS, claim, |claim| (claim.phase, claim.volume) = (ClaimPhase::Bound, Some(volume.name)));
}

fn change_of<'a>(objects: &'a Cluster, claim: &Claim, guarded: &[StaleFolder]) -> Option<Change<'a>> {
    if claim.phase == ClaimPhase::Pending {
        let volume = reserved_for(objects, claim);
        return volume.filter(|volume| !is_refused(guarded, volume, claim)).map(Change::Bind);
    }
    let mut volumes = objects.volumes.all();
    let own = volumes.find(|it| claim.volume.as_ref() == Some(&it.meta.name));
    match (own.filter(|volume| volume.claim_uid() == Some(&claim.meta.uid)), claim.phase) {
        (Some(volume), ClaimPhase::Lost) => Some(Change::Bind(volume)),
        (None, ClaimPhase::Bound) => Some(Change::Lose),
        _ => None,
    }
}

/// The volume that a pending claim gets. One that names no volume passes over any that is too small for it, and
/// takes one that was provisioned for it first.
pub(super) fn reserved_for<'a>(objects: &'a Cluster, claim: &Claim) -> Option<&'a Volume> {
    let reserved = objects.volumes.all().filter(|volume| {
        let fits = match &claim.volume {
            Some(name) => *name == volume.meta.name,
            None => volume.capacity_bytes >= claim.requested_bytes && !volume.meta.is_deleting(),
        };
        fits && volume.points_at(&claim.meta.namespace, &claim.meta.name)
            && volume.claim_uid().is_none_or(|uid| uid == claim.meta.uid)
    });
    reserved.min_by_key(|volume| volume.claim_uid().is_none())
}

/// What the admission policy on stale folders says of binding this volume.
fn is_refused(guarded: &[StaleFolder], volume: &Volume, claim: &Claim) -> bool {
    let meta = &volume.meta;
    guarded.iter().any(|stale| {
        let is_taken_back = (meta.uid == stale.uid || meta.annotation(names::FROM_POOL).is_some())
            && meta.label(names::KEPT_LABEL).is_none()
            && meta.annotation(names::HANDLED).is_some();
        volume.path.as_ref() == Some(&stale.path) && claim.meta.name == stale.claim && !is_taken_back
    })
}

fn remove_protections(world: &mut World) {
    let objects = &world.api.objects;
    let is_free = |claim: &&Claim| {
        let mut pods = objects.pods.all().filter(|pod| pod.node.is_some());
        claim.meta.is_deleting() && !pods.any(|pod| pod.shape.claims.contains(&claim.meta.name))
    };
    let claims = Vec::from_iter(objects.claims.all().filter(is_free).map(|claim| claim.meta.key()));
    let unbound = objects.volumes.all().filter(|it| it.meta.is_deleting() && it.phase != VolumePhase::Bound);
    for key in Vec::from_iter(unbound.map(|volume| volume.meta.key())) {
        world.api.update(VOLUMES, &key, |volume| volume.meta.finalizers.clear());
    }
    for key in claims {
        world.api.update(CLAIMS, &key, |claim| claim.meta.finalizers.clear());
    }
}

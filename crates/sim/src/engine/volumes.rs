//! Carries out the writes to volumes. All that patch one are conditional on its resourceVersion.

use drover_model::{
    Key, Reason, Timestamp,
    cluster::{ClaimRef, Version, Volume, VolumePhase},
    effects::Write,
    kept::{self, Parking},
    names,
};

use super::{
    Act,
    client::{Client, Condition::SameVersion, Result, problem},
};
use crate::{
    clock,
    world::{api::VOLUMES, provisioner::affinity_to},
};

pub fn execute(client: &mut Client, write: &Write) -> Result {
    let now = clock::timestamp(client.world.now());
    let mut patch =
        |volume: &Version, change: &dyn Fn(&mut Volume)| client.patch(VOLUMES, volume, SameVersion, change);
    match write {
        Write::Lock { volume, holder, reclaim_policy } => {
            patch(volume, &|it| lock(it, holder, reclaim_policy))
        }
        Write::Unlock { volume, reclaim_policy } => {
            patch(volume, &|it| unlock(it, reclaim_policy.as_deref()))
        }
        Write::Annotate(volume, notes) => patch(volume, &|it| it.meta.annotations.extend(notes.clone())),
        Write::SetNodeAffinity(volume, host) => patch(volume, &|it| it.affinity = affinity_to(host)),
        Write::Fence(volume) => {
            patch(volume, &|it| it.claim.iter_mut().for_each(|claim| claim.uid = None))?;
            client.did(Act::Fenced { volume: volume.key.name.clone() });
            Ok(())
        }
        Write::Unfence { volume, claim, claim_uid, attempt } => patch(volume, &|it| {
            it.meta.labels.remove(names::KEPT_LABEL);
            note(it, names::UNFENCED, Some(attempt));
            point_at(it, claim, claim_uid.clone());
        }),
        Write::Reserve { volume, claim, like, bytes, grow_to } => patch(volume, &|it| {
            it.class.clone_from(&like.class);
            note(it, names::SIZE_BYTES, Some(bytes));
            point_at(it, claim, None);
            it.capacity_bytes = grow_to.unwrap_or(it.capacity_bytes);
        }),
        Write::Describe { volume, class, capacity_bytes, .. } => {
            patch(volume, &|it| (it.class, it.capacity_bytes) = (class.clone(), *capacity_bytes))
        }
        Write::TakeVolume { volume, holder, staging_claim, reclaim_policy } => patch(volume, &|it| {
            lock(it, holder, "Retain");
            forget(it, &[names::HANDLED]);
            note(it, names::FROM_POOL, Some(reclaim_policy));
            note(it, names::TAKEN_AT, Some(now));
            point_at(it, &Key::new(names::NAMESPACE, staging_claim), None);
        }),
        Write::TakeKeptCopy { volume, holder, staging_claim } => {
            patch(volume, &|it| {
                it.meta.labels.remove(names::KEPT_LABEL);
                forget(it, &names::OF_KEPT_COPY);
                note(it, names::LOCK, Some(holder));
                note(it, names::TAKEN_AT, Some(now));
                point_at(it, &Key::new(names::NAMESPACE, staging_claim), None);
            })?;
            client.did(Act::TookKeptCopy { volume: volume.key.name.clone() });
            Ok(())
        }
        Write::FreeVolume { volume, reclaim_policy, annotations } => patch(volume, &|it| {
            it.meta.annotations.retain(|key, _| !annotations.contains(key));
            it.meta.labels.remove(names::KEPT_LABEL);
            (it.claim, it.reclaim_policy) = (None, reclaim_policy.clone());
        }),
        Write::Park(parking) => patch(&parking.volume, &|it| park(it, parking, now)),
        Write::KeepBound(parking) => patch(&parking.volume, &|it| {
            list_as_kept(it, parking, now);
            note(it, names::KEPT_BOUND, Some("true"));
        }),
        Write::ParkAgain(volume) => patch(volume, &point_at_nobody),
        Write::DiscardTarget(volume) => {
            patch(volume, &|it| unlock(it, Some("Delete")))?;
            client.did(Act::Condemned { volume: volume.key.name.clone() });
            Ok(())
        }
        Write::ScheduleDiscard { volume, at } => patch(volume, &|it| note(it, names::DISCARD_AT, Some(at))),
        Write::EndRetention(volume) => patch(volume, &|it| _ = it.meta.annotations.remove(names::DISCARD_AT)),
        Write::Reclaim(volume) => patch(volume, &|it| {
            it.reclaim_policy = "Delete".into();
            it.claim.iter_mut().for_each(|claim| claim.uid = Some(volume.uid.clone()));
        }),
        Write::DeleteVolume(volume) => client.delete(VOLUMES, volume, SameVersion),
        Write::CreateTwinVolume { like, name, path, holder, reclaim_policy } => {
            let Some(original) = client.world.api.objects.volumes.named(like) else {
                return problem(Reason::NotFound, "The provisioned volume is gone.");
            };
            let mut twin =
                Volume { path: Some(path.clone()), phase: VolumePhase::Pending, ..original.clone() };
            (twin.meta.name, twin.meta.deletion_timestamp) = (name.clone(), None);
            twin.claim.iter_mut().for_each(|claim| claim.uid = Some(holder.clone()));
            lock(&mut twin, holder, reclaim_policy);
            client.create_if_absent(VOLUMES, twin);
            Ok(())
        }
        write => unreachable!("{write:?} has no executor"),
    }
}

/// Sets an annotation, or removes it.
pub fn note(volume: &mut Volume, key: &str, value: Option<impl ToString>) {
    match value {
        Some(value) => volume.meta.annotations.insert(key.into(), value.to_string()),
        None => volume.meta.annotations.remove(key),
    };
}

pub fn forget(volume: &mut Volume, keys: &[&str]) {
    volume.meta.annotations.retain(|key, _| !keys.contains(&key.as_str()));
}

pub fn point_at(volume: &mut Volume, claim: &Key, uid: Option<String>) {
    volume.claim = Some(ClaimRef { namespace: claim.namespace.clone(), name: claim.name.clone(), uid });
}

pub fn park(volume: &mut Volume, parking: &Parking, now: Timestamp) {
    list_as_kept(volume, parking, now);
    point_at_nobody(volume);
    volume.reclaim_policy = "Retain".into();
}

fn point_at_nobody(volume: &mut Volume) {
    point_at(volume, &Key::new(names::NAMESPACE, kept::parking_name(&volume.meta.name)), None);
}

fn lock(volume: &mut Volume, holder: &str, reclaim_policy: &str) {
    for (key, value) in
        [(names::LOCK, holder), (names::RECLAIM_POLICY, reclaim_policy), (names::HANDLED, "true")]
    {
        note(volume, key, Some(value));
    }
    volume.reclaim_policy = "Retain".into();
}

fn unlock(volume: &mut Volume, reclaim_policy: Option<&str>) {
    forget(volume, &[names::LOCK, names::RECLAIM_POLICY, names::UNFENCED]);
    if let Some(policy) = reclaim_policy {
        volume.reclaim_policy = policy.into();
    }
}

fn list_as_kept(volume: &mut Volume, parking: &Parking, now: Timestamp) {
    volume.meta.labels.insert(names::KEPT_LABEL.into(), "true".into());
    note(volume, names::KEPT_CLAIM, Some(&parking.claim));
    note(volume, names::KEPT_BY, Some(&parking.migration));
    note(volume, names::KEPT_AT, Some(parking.moment));
    note(volume, names::KEPT_INCOMPLETE, parking.incomplete.then_some("true"));
    note(volume, names::SIZE_BYTES, parking.bytes);
    note(volume, names::DISCARD_AT, parking.is_unwanted.then_some(now));
    forget(volume, &[names::CLEARED, names::DELETION_BLOCKER, names::REQUESTED_BY]);
}

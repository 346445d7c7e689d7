//! The one decision behind every deletion of data: no copy goes until a better one has just been seen.

use jiff::Timestamp;

use super::{Body, CopyLocation, DataCopy, Known, Role, began_after, descends};
use crate::{
    Cluster, Key, OperationKind, Problem, Reason,
    archive::Receipt,
    cluster::{Inspection, Volume},
    names, units,
};

/// How long a copy that was seen counts as within reach.
const SEEN_SECONDS: f64 = 10.0;
/// How long a look that did not settle the matter stands, before a retention has another made.
const UNSEEN_SECONDS: f64 = 300.0;
/// Below this, a copy that holds under a tenth of another is no sign of a loss.
const SMALL_BYTES: u64 = 1 << 20;
/// Kubernetes notes when a volume was released only to the second.
const SAME_MOMENT_SECONDS: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deleter {
    /// A discard, a retention or a cancel.
    Anyone,
    /// A discard by node, workload or age. Nobody has chosen this very copy, so data that a restore has put in its place
    /// does not count.
    Bulk,
    /// The same for a node's removal, which also takes the other copies on that node away.
    Retirement,
    /// A schedule counts only on other archives, since they are what outlasts the node.
    Schedule,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The copy may go, because this better one has just been seen.
    Safe(DataCopy),
    /// The answer turns on whether this copy is really there.
    Inspect(CopyLocation),
    /// Only an admin who has been told this may delete it.
    Last(Problem),
}

/// Whether the claim's copy `id` may be deleted now.
pub fn may_delete(cluster: &Cluster, claim: &Key, id: &str, deleter: Deleter, now: Timestamp) -> Verdict {
    let all = super::of(cluster, claim, now);
    let Some(doomed) = all.iter().find(|known| known.copy.id == id) else {
        let message = format!("{id} is not known as a copy of the claim {claim}.");
        return Verdict::Last(Problem::new(Reason::LastCopy, message, "Look again, and repeat."));
    };
    let left_by = cluster
        .records_in(&claim.namespace)
        .filter(|it| it.status.volumes.iter().any(|part| part.source_volume == id));
    if let Some(difference) = left_by.filter_map(|record| record.status.difference()).next() {
        return Verdict::Last(Problem { reason: Reason::LastCopy, ..difference.clone() });
    }
    let counts = |other: &&Known| {
        other.copy.id != id
            && !other.is_going
            && (deleter != Deleter::Schedule || other.copy.role == Role::Archived)
            && (deleter != Deleter::Retirement || other.copy.place != doomed.copy.place)
    };
    let is_rewound = |other: &Known| {
        let both = other.volume().zip(doomed.volume()).filter(|_| other.origin != Some(&doomed.copy.id));
        matches!(deleter, Deleter::Bulk | Deleter::Retirement)
            && doomed.origin != Some(&other.copy.id)
            && both.is_some_and(|(later, earlier)| was_restored_after(later, earlier))
    };
    let mut others: Vec<_> = all.iter().filter(counts).collect();
    // A look into a store is cheaper than a pod, and an archive is best replaced by its like.
    others.sort_by_key(|other| doomed.copy.role == Role::Archived && other.copy.role != Role::Archived);
    let mut faults = Vec::new();
    for other in others {
        let fault = match (outdoes(other, doomed), other.copy.role) {
            (false, Role::True) => "has begun anew since, and lacks this one's data".into(),
            (false, _) => continue,
            (true, _) if is_rewound(other) => {
                "has been through a restore since, and may lack this one's writes".into()
            }
            (true, _) => match examine(cluster, other, doomed, now) {
                Ok(verdict) => return verdict,
                Err(fault) => fault,
            },
        };
        faults.push(format!("{} {fault}", other.copy.title()));
    }
    if all.iter().all(|known| known.copy.role != Role::True) {
        faults.insert(0, "the claim is gone or has no volume".into());
    }
    faults.truncate(3);
    let cause = if faults.is_empty() { "no newer one is known".into() } else { faults.join(", and ") };
    let message = format!("This is the last reachable copy of what it holds of {claim}: {cause}.");
    Verdict::Last(Problem::new(Reason::LastCopy, message, "Keep it until a better copy is within reach."))
}

/// What speaks against deleting a copy, as far as that is known with no further look.
pub fn standing_objection(
    cluster: &Cluster,
    claim: &Key,
    id: &str,
    deleter: Deleter,
    now: Timestamp,
) -> Option<Problem> {
    match may_delete(cluster, claim, id, deleter, now) {
        Verdict::Last(problem) => Some(problem),
        Verdict::Safe(_) | Verdict::Inspect(_) => None,
    }
}

/// What speaks against deleting an archive that only its store knows of, as in a new cluster.
pub fn unrecorded_objection(cluster: &Cluster, receipt: &Receipt) -> Option<Problem> {
    let is_carried_on = |claim: &String| {
        let first =
            super::of(cluster, &Key::new(&receipt.namespace, claim), receipt.taken_at).into_iter().next();
        first.is_some_and(|it| {
            it.copy.role == Role::True
                && cluster.is_online(&it.copy.place)
                && it.volume().is_some_and(|volume| !began_after(volume, receipt.taken_at))
        })
    };
    let lost = receipt.volumes.iter().find(|volume| !is_carried_on(&volume.claim))?;
    let message = format!(
        "This may be the last copy of {}/{}: no claim within reach has its data.",
        receipt.namespace, lost.claim
    );
    Some(Problem::new(Reason::LastCopy, message, "Keep it until it has been restored."))
}

/// Whether `other`, if it is there, makes `doomed` needless.
fn outdoes(other: &Known, doomed: &Known) -> bool {
    if doomed.origin == Some(&other.copy.id) {
        return true;
    }
    let lead = match (other.copy.moment, doomed.copy.moment) {
        (Some(other), Some(doomed)) => units::seconds_between(doomed, other),
        (Some(_), None) => f64::INFINITY,
        (None, _) => f64::NEG_INFINITY,
    };
    let is_newer = lead > if doomed.copy.role == Role::Staged { -SAME_MOMENT_SECONDS } else { 0.0 };
    let is_current = !other.copy.superseded || doomed.copy.superseded;
    match (other.copy.role, other.body, doomed.body) {
        // A standby's data changes with every round.
        (Role::Staged | Role::Standby, ..) => false,
        // No admin has chosen to give up a staged copy's writes, and the node that also has them may be dead.
        (_, Body::Folder(volume), Body::Folder(old))
            if doomed.copy.role == Role::Staged && was_restored_after(volume, old) =>
        {
            false
        }
        (Role::True, Body::Folder(volume), Body::Folder(old)) => descends(volume, old),
        (Role::True, Body::Folder(volume), Body::Archive(_, old)) => !began_after(volume, old.taken_at),
        (_, Body::Folder(volume), Body::Folder(old)) => is_newer && is_current && descends(volume, old),
        (_, Body::Folder(volume), Body::Archive(_, old)) => {
            is_newer && is_current && !began_after(volume, old.taken_at)
        }
        (_, Body::Archive(_, new), Body::Archive(_, old)) => {
            is_newer && new.replaces(old) && (!new.live || old.live)
        }
        // A move takes its archive before it copies, however little before.
        (_, Body::Archive(record, _), Body::Folder(_))
            if record.meta.name == doomed.made_by && record.operation() == OperationKind::Move =>
        {
            false
        }
        (_, Body::Archive(_, new), Body::Folder(_)) => {
            let has_data = new.excluded.is_empty()
                && other.bytes.is_some_and(|bytes| bytes > 0 && !has_shrunk(bytes, doomed));
            is_newer && other.copy.one_moment && has_data && !other.copy.superseded && !doomed.copy.superseded
        }
    }
}

/// Whether the data of `later` has been through a restore since `earlier` was made.
fn was_restored_after(later: &Volume, earlier: &Volume) -> bool {
    later.meta.annotation(names::RESTORED_BY) != earlier.meta.annotation(names::RESTORED_BY)
        && later.began_at().as_second() >= earlier.began_at().as_second()
}

fn has_shrunk(bytes: u64, doomed: &Known) -> bool {
    doomed.bytes.is_some_and(|old| old > SMALL_BYTES && bytes < old / 10)
}

/// Fails with the end of a sentence on why `other` cannot be counted on.
fn examine(cluster: &Cluster, other: &Known, doomed: &Known, now: Timestamp) -> Result<Verdict, String> {
    let DataCopy { id, place, .. } = &other.copy;
    let location = match other.body {
        Body::Folder(_) if !cluster.is_online(place) => {
            return Err(format!("is out of reach, since {place} is offline"));
        }
        Body::Folder(volume) => {
            let path = volume.location().ok_or("is on a volume that Drover cannot look into")?.clone();
            CopyLocation::Folder { volume: id.clone(), node: place.clone(), path }
        }
        Body::Archive(record, _) => {
            CopyLocation::Archive { id: id.clone(), record: Box::new(record.clone()) }
        }
    };
    // A volume that was made by hand was seen empty before it was filled and bound.
    let bound_at = other.volume().and_then(|volume| volume.phase_since).filter(|since| *since <= now);
    let seen = cluster.inspections.get(id).filter(|seen| Some(seen.at) >= bound_at);
    match seen.map(|seen| (units::seconds_between(seen.at, now), fault_in(seen, other, doomed))) {
        Some((age, None)) if age < SEEN_SECONDS => Ok(Verdict::Safe(other.copy.clone())),
        Some((age, Some(fault))) if age < UNSEEN_SECONDS => Err(fault),
        _ => Ok(Verdict::Inspect(location)),
    }
}

fn fault_in(seen: &Inspection, other: &Known, doomed: &Known) -> Option<String> {
    let recorded = other.volume().and_then(|volume| volume.meta.annotation(names::FOLDER_ID));
    let is_replaced = recorded.zip(seen.folder_id.as_deref()).is_some_and(|(then, now)| then != now);
    seen.fault.clone().or_else(|| match seen.files_and_bytes {
        _ if is_replaced => Some("has had its folder replaced".into()),
        Some((0, _)) if doomed.bytes != Some(0) => Some("is empty".into()),
        Some((_, bytes)) if has_shrunk(bytes, doomed) => {
            Some(format!("holds only {}, under a tenth of this one", units::bytes(bytes)))
        }
        _ => None,
    })
}

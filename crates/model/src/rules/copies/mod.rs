//! Every copy of a claim's data: the true one, kept and staged ones, standbys and archives.

mod choice;
mod deletion;
mod stock;

pub use choice::{Choice, Usable, choose, named};
pub use deletion::{Deleter, Verdict, may_delete, standing_objection, unrecorded_objection};
use jiff::Timestamp;
pub(crate) use stock::Stock;

pub use crate::migration::{DataCopy, Role};

use crate::{
    Cluster, Key, Migration, Phase, Problem, Subject,
    archive::{self, Receipt},
    cluster::{ClaimPhase, Volume},
    kept,
    migration::{Side, VolumeMove},
    names,
    standby::{self, Standby},
};

/// Where to look for a copy.
#[derive(Clone, Debug, PartialEq)]
pub enum CopyLocation {
    Folder {
        volume: String,
        node: String,
        path: String,
    },
    /// `record` is the one that took the archive, or that restores it.
    Archive {
        id: String,
        record: Box<Migration>,
    },
}

/// A copy, with what the cluster has on it.
#[derive(Clone, Debug)]
pub(crate) struct Known<'a> {
    pub copy: DataCopy,
    pub body: Body<'a>,
    /// The size of its files, if that is known.
    pub bytes: Option<u64>,
    /// The name of the move that staged or left it.
    pub made_by: String,
    /// Its deletion is due.
    pub is_going: bool,
    /// The copy that a restore has staged it from.
    pub origin: Option<&'a str>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Body<'a> {
    Folder(&'a Volume),
    Archive(&'a Migration, &'a Receipt),
}

impl CopyLocation {
    pub fn id(&self) -> &str {
        match self {
            Self::Folder { volume: id, .. } | Self::Archive { id, .. } => id,
        }
    }
}

impl<'a> Known<'a> {
    fn folder(
        cluster: &'a Cluster,
        volume: &'a Volume,
        role: Role,
        moment: Option<Timestamp>,
    ) -> Option<Self> {
        let (id, place) = (volume.meta.name.clone(), cluster.place_of(volume)?.into());
        Some(Self {
            copy: DataCopy { id, role, place, moment, one_moment: role != Role::Staged, superseded: false },
            body: Body::Folder(volume),
            bytes: volume.meta.annotation(names::SIZE_BYTES).and_then(|bytes| bytes.parse().ok()),
            made_by: String::new(),
            is_going: volume.meta.is_deleting(),
            origin: None,
        })
    }

    pub(crate) fn volume(&self) -> Option<&'a Volume> {
        match self.body {
            Body::Folder(volume) => Some(volume),
            Body::Archive(..) => None,
        }
    }
}

/// The true copy first, and then the newest.
pub(crate) fn of<'a>(cluster: &'a Cluster, claim: &Key, now: Timestamp) -> Vec<Known<'a>> {
    among(cluster, claim, cluster.volumes.all(), &Vec::from_iter(cluster.records_in(&claim.namespace)), now)
}

/// The same, for a caller who knows which volumes and records may concern the claim.
fn among<'a>(
    cluster: &'a Cluster,
    claim: &Key,
    volumes: impl Iterator<Item = &'a Volume>,
    records: &[&'a Migration],
    now: Timestamp,
) -> Vec<Known<'a>> {
    let claim = &in_use(cluster, claim);
    let records = || records.iter().copied();
    let mut all = Vec::from_iter(true_copy(cluster, claim));
    all.extend(volumes.filter_map(|volume| kept_copy(cluster, volume, claim, now)));
    all.extend(records().filter_map(|record| staged(cluster, record, part_in(cluster, record, claim)?)));
    all.extend(records().filter_map(|record| archived(cluster, record, claim)));
    all.extend(cluster.standbys.within(&claim.namespace).filter_map(|it| standing_by(cluster, it, claim)));
    let true_volume = all.first().filter(|first| first.copy.role == Role::True).and_then(Known::volume);
    let restores =
        records().filter(|it| it.operation().reads_earlier_copy() && it.status.true_copy == Side::Target);
    let last_restore =
        restores.filter_map(|it| Some((switched_at(it), origin(it, part_in(cluster, it, claim)?)))).max();
    for known in all.iter_mut().filter(|known| !matches!(known.copy.role, Role::True | Role::Standby)) {
        let is_origin = last_restore.is_some_and(|(_, origin)| origin == Some(&known.copy.id));
        let is_older = last_restore.is_some_and(|(at, _)| known.copy.moment <= Some(at));
        let has_parted = known.volume().zip(true_volume).is_some_and(|(copy, true_volume)| {
            let restore = |volume: &'a Volume| volume.meta.annotation(names::RESTORED_BY);
            restore(copy) != restore(true_volume) || !descends(true_volume, copy)
        });
        known.copy.superseded = !is_origin && (is_older || has_parted);
    }
    all.sort_by_key(|known| (known.copy.role != Role::True, std::cmp::Reverse(known.copy.moment)));
    all.dedup_by(|a, b| a.copy.id == b.copy.id);
    all
}

/// A managed workload has a claim of a new name after each move.
fn in_use(cluster: &Cluster, claim: &Key) -> Key {
    cluster.claims.0.get(claim).map_or_else(|| claim.clone(), |claim| cluster.claim_in_use(claim).meta.key())
}

fn part_in<'a>(cluster: &Cluster, record: &'a Migration, claim: &Key) -> Option<&'a VolumeMove> {
    let is_it = |name: &String| in_use(cluster, &Key::new(&claim.namespace, name)) == *claim;
    record.status.volumes.iter().find(|volume| is_it(&volume.claim) || is_it(volume.claim_after()))
}

fn switched_at(record: &Migration) -> Timestamp {
    let started = record.status.timeline.iter().find(|change| change.phase > Phase::Switching);
    started.map_or(Timestamp::MAX, |change| change.at)
}

fn origin<'a>(restore: &'a Migration, part: &'a VolumeMove) -> Option<&'a str> {
    part.restored_volume.as_deref().or(restore.status.restored_from.as_ref().map(|receipt| &*receipt.id))
}

/// Whether the data of `later` has come from `earlier`, or has been chosen in its place.
fn descends(later: &Volume, earlier: &Volume) -> bool {
    match earlier.meta.annotation(names::LINEAGE) {
        Some(lineage) => later.meta.annotation(names::LINEAGE) == Some(lineage),
        None => !began_after(later, earlier.began_at()),
    }
}

/// Whether it was made empty after that time, and not filled by a move or a restore.
pub(crate) fn began_after(volume: &Volume, time: Timestamp) -> bool {
    volume.began_at() > time && volume.meta.annotation(names::SIZE_BYTES).is_none()
}

fn true_copy<'a>(cluster: &'a Cluster, key: &Key) -> Option<Known<'a>> {
    let claim = cluster.claims.0.get(key).filter(|claim| claim.phase != ClaimPhase::Pending)?;
    let volume = cluster.volume_of(claim).filter(|it| !it.is_placeholder() && !kept::is_kept(cluster, it))?;
    let known = Known::folder(cluster, volume, Role::True, None)?;
    Some(Known {
        is_going: known.is_going || claim.meta.is_deleting() && volume.reclaim_policy == "Delete",
        ..known
    })
}

fn kept_copy<'a>(cluster: &'a Cluster, volume: &'a Volume, claim: &Key, now: Timestamp) -> Option<Known<'a>> {
    kept::claim_of(cluster, volume)
        .filter(|own| own.namespace == claim.namespace && in_use(cluster, own) == *claim)?;
    let kept = kept::describe_without_users(cluster, volume)?;
    let known = Known::folder(
        cluster,
        volume,
        if kept.incomplete { Role::Staged } else { Role::Kept },
        kept.kept_at,
    )?;
    // A deletion that is due may still be waiting, and the copy is as good as ever meanwhile.
    let is_discarded = kept.discard_at.is_some_and(|at| at <= now)
        && !kept::has_retention(volume)
        && volume.meta.annotation(names::DELETION_BLOCKER).is_none();
    let is_going = known.is_going || is_discarded || volume.meta.annotation(names::CLEARED).is_some();
    Some(Known { made_by: kept.left_by, is_going, ..known })
}

fn staged<'a>(cluster: &'a Cluster, record: &'a Migration, part: &'a VolumeMove) -> Option<Known<'a>> {
    let volume = cluster.volumes.named(part.target_volume.as_deref()?);
    let volume = volume.filter(|it| {
        it.points_at(names::NAMESPACE, &part.staging_claim) && record.status.standby.is_none()
    })?;
    let known = Known::folder(cluster, volume, Role::Staged, staged_moment(record, part))?;
    Some(Known {
        bytes: Some(part.bytes),
        made_by: record.meta.name.clone(),
        is_going: known.is_going || volume.reclaim_policy == "Delete",
        origin: origin(record, part),
        ..known
    })
}

fn standing_by<'a>(cluster: &'a Cluster, standby: &'a Standby, claim: &Key) -> Option<Known<'a>> {
    let followed = cluster.claims.0.get(claim)?.volume.as_ref()?;
    let index = standby
        .status
        .volumes
        .iter()
        .position(|part| part.claim == claim.name && part.source_volume == *followed)?;
    let (round, volume) =
        (standby::last_round(cluster, standby)?, standby::volume(cluster, &standby.status.volumes[index])?);
    let known = Known::folder(cluster, volume, Role::Standby, Some(round.moment))?;
    Some(Known { bytes: round.bytes.get(index).copied(), made_by: standby.stem(), ..known })
}

/// What a tracked move has missed, for as long as the copy that has it is kept.
pub fn open_difference<'a>(cluster: &Cluster, record: &'a Migration) -> Option<&'a Problem> {
    let is_kept = |part: &VolumeMove| {
        cluster.volumes.named(&part.source_volume).is_some_and(|it| kept::is_kept(cluster, it))
    };
    record.status.difference().filter(|_| record.status.volumes.iter().any(is_kept))
}

/// The moment up to which a record's target has been filled.
pub(crate) fn staged_moment(record: &Migration, part: &VolumeMove) -> Option<Timestamp> {
    let status = &record.status;
    match (&status.restored_from, &status.restored_copy) {
        (Some(receipt), _) => Some(receipt.taken_at),
        (_, Some(copy)) => copy.moment,
        _ => part.copied_at.or(status.passes.last().map(|pass| pass.ended_at)),
    }
}

fn archived<'a>(cluster: &Cluster, record: &'a Migration, claim: &Key) -> Option<Known<'a>> {
    // A restore that has yet to tidy up knows of its archive, whichever cluster took that.
    let being_restored = record.status.restored_from.as_ref().filter(|_| !record.is_settled());
    let receipt = archive::good(record).or(being_restored)?;
    let is_its = |name: &String| in_use(cluster, &Key::new(&receipt.namespace, name)) == *claim;
    let managed = cluster.managed_with(&claim.namespace, &claim.name);
    let is_of_managed = managed.is_some_and(|it| receipt.workload == Subject::new(it.kind, &it.meta.name));
    let part = receipt.volumes.iter().find(|volume| is_of_managed || is_its(&volume.claim))?;
    let copy = DataCopy {
        id: receipt.id.clone(),
        role: Role::Archived,
        place: record.spec.store()?.label().into(),
        moment: Some(receipt.taken_at),
        one_moment: !receipt.live,
        superseded: false,
    };
    let (body, made_by) = (Body::Archive(record, receipt), record.meta.name.clone());
    Some(Known { copy, body, bytes: Some(part.data_bytes), made_by, is_going: false, origin: None })
}

#[cfg(test)]
mod tests;

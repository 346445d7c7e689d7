//! The copies that moves leave behind, and when one may be deleted.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cluster, Key, Problem, Reason,
    cluster::{Claim, ClaimRef, Volume, paths_overlap},
    felis, names,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct KeptCopy {
    /// The PersistentVolume, which identifies the copy.
    pub volume: String,
    pub claim: Key,
    /// The move that left it, in the claim's namespace. It may have been deleted since.
    pub migration: String,
    pub node: String,
    pub path: String,
    pub bytes: Option<u64>,
    pub kept_at: Option<Timestamp>,
    /// It is the target of a move that did not finish.
    pub incomplete: bool,
    /// When it is deleted. A time in the past means that deleting is under way or waits for the node.
    pub discard_at: Option<Timestamp>,
    /// Why it cannot be discarded now.
    pub in_use: Option<Problem>,
}

pub fn list(cluster: &Cluster) -> Vec<KeptCopy> {
    let mentions = Mentions::of(cluster);
    cluster.volumes.all().filter_map(|volume| describe_among(cluster, volume, Some(&mentions))).collect()
}

/// The name of a claim that never exists. Reserving a kept volume for it keeps every real claim off.
pub fn parking_name(volume: &str) -> String {
    format!("kept-{}", names::shorten(volume, 240))
}

pub fn is_parked(volume: &Volume) -> bool {
    volume.points_at(names::NAMESPACE, &parking_name(&volume.meta.name))
}

/// Whether it is set aside, or still bound to a claim that its workload has left.
pub fn is_kept(cluster: &Cluster, volume: &Volume) -> bool {
    is_parked(volume) || stays_bound(cluster, volume)
}

fn stays_bound(cluster: &Cluster, volume: &Volume) -> bool {
    let is_left = |claim: &ClaimRef| {
        let key = Key::new(&claim.namespace, &claim.name);
        volume.meta.annotation(names::KEPT_CLAIM) == Some(&key.to_string()) && !felis::may_use(cluster, &key)
    };
    volume.meta.annotation(names::KEPT_BOUND).is_some() && volume.claim.as_ref().is_some_and(is_left)
}

/// Whether it is to be deleted at a set time, rather than because an admin has discarded it.
pub(crate) fn has_retention(volume: &Volume) -> bool {
    volume.meta.annotation(names::DISCARD_AT).is_some()
        && volume.meta.annotation(names::REQUESTED_BY).is_none()
}

pub fn describe(cluster: &Cluster, volume: &Volume) -> Option<KeptCopy> {
    describe_among(cluster, volume, None)
}

fn describe_among(cluster: &Cluster, volume: &Volume, mentions: Option<&Mentions>) -> Option<KeptCopy> {
    let meta = &volume.meta;
    meta.label(names::KEPT_LABEL).filter(|_| is_kept(cluster, volume))?;
    let (namespace, claim) = meta.annotation(names::KEPT_CLAIM)?.split_once('/')?;
    let (node, path) = (cluster.home_of(volume)?, volume.path.as_ref()?);
    let may_be_used = mentions.is_none_or(|mentions| mentions.touch(&meta.name, Path::new(path)));
    let time = |key| meta.annotation(key)?.parse().ok();
    Some(KeptCopy {
        volume: meta.name.clone(),
        claim: Key::new(namespace, claim),
        migration: meta.annotation(names::KEPT_BY).unwrap_or_default().into(),
        node: node.into(),
        path: path.clone(),
        bytes: meta.annotation(names::SIZE_BYTES).and_then(|bytes| bytes.parse().ok()),
        kept_at: time(names::KEPT_AT),
        incomplete: meta.annotation(names::KEPT_INCOMPLETE).is_some(),
        discard_at: time(names::DISCARD_AT),
        in_use: may_be_used.then(|| user_of(cluster, volume, node, path)).flatten().map(|user| {
            let message = format!("The kept copy {} is in use by {user}.", meta.name);
            Problem::new(Reason::InUse, message, "Discard it once that has ended or is removed.")
        }),
    })
}

/// The newest kept copy of a claim on a node, unless it is being discarded.
pub fn seed_for(cluster: &Cluster, claim: &Key, node: &str, now: Timestamp) -> Option<KeptCopy> {
    let name = claim.to_string();
    let of_claim =
        cluster.volumes.all().filter(|volume| volume.meta.annotation(names::KEPT_CLAIM) == Some(&name));
    of_claim
        .filter_map(|volume| describe(cluster, volume))
        .filter(|copy| copy.node == node && copy.discard_at.is_none_or(|time| time > now))
        .max_by_key(|copy| copy.kept_at)
}

/// Everything that [`user_of`] could find, so that a long list need not search the cluster for each copy.
#[derive(Default)]
struct Mentions<'a> {
    volumes: HashSet<&'a str>,
    /// How many volumes have each folder.
    folders: HashMap<&'a Path, usize>,
    /// The folders that hold a volume's folder, or are or hold one that a pod mounts.
    above: HashSet<&'a Path>,
}

impl<'a> Mentions<'a> {
    fn of(cluster: &'a Cluster) -> Self {
        let mut mentions = Self::default();
        let unfinished = cluster.records().filter(|m| m.is_active() || m.status.is_resumable());
        let moved = unfinished
            .flat_map(|m| &m.status.volumes)
            .flat_map(|v| v.seed_volume.iter().chain([&v.source_volume]));
        mentions
            .volumes
            .extend(cluster.claims.all().flat_map(|claim| &claim.volume).chain(moved).map(String::as_str));
        let folders = || cluster.volumes.all().flat_map(|volume| &volume.path).map(Path::new);
        folders().for_each(|folder| *mentions.folders.entry(folder).or_default() += 1);
        let mounted = cluster.pods.all().flat_map(|pod| &pod.shape.host_paths).map(Path::new);
        for folder in folders().filter_map(Path::parent).chain(mounted) {
            // What holds a known folder is known too.
            folder.ancestors().all(|each| mentions.above.insert(each));
        }
        mentions
    }

    fn touch(&self, volume: &str, folder: &Path) -> bool {
        let sharers: usize = folder.ancestors().filter_map(|each| self.folders.get(each)).sum();
        self.volumes.contains(volume) || sharers > 1 || self.above.contains(folder)
    }
}

fn user_of(cluster: &Cluster, volume: &Volume, node: &str, path: &str) -> Option<String> {
    let name = Some(&volume.meta.name);
    let unfinished = cluster.records().filter(|m| m.is_active() || m.status.is_resumable());
    for migration in unfinished {
        let mut volumes = migration.status.volumes.iter();
        if volumes.any(|v| Some(&v.source_volume) == name || v.seed_volume.as_ref() == name) {
            return Some(format!("the unfinished {} {}", migration.noun(), migration.meta.key()));
        }
    }
    // A staging claim goes on naming the volume that was taken from it.
    let mut claims = cluster.claims.all().filter(|claim| claim.meta.label(names::MIGRATION_LABEL).is_none());
    let is_idle = |claim: &Claim| {
        let mut pods = cluster.pods.within(&claim.meta.namespace).filter(|pod| !pod.finished);
        volume.points_at(&claim.meta.namespace, &claim.meta.name)
            && !pods.any(|pod| pod.shape.claims.contains(&claim.meta.name))
    };
    if let Some(claim) = claims.find(|claim| claim.volume.as_ref() == name && !is_idle(claim)) {
        return Some(format!("the claim {}", claim.meta.key()));
    }
    other_user_of_folder(cluster, volume, node, path)
}

/// Another volume or a pod that reaches the same files by path, past any fence.
pub(crate) fn other_user_of_folder(
    cluster: &Cluster,
    volume: &Volume,
    node: &str,
    path: &str,
) -> Option<String> {
    let shares_folder = |other: &&Volume| {
        other.meta.name != volume.meta.name
            && other.path.as_deref().is_some_and(|other| paths_overlap(other, path))
            && cluster.home_of(other).is_none_or(|home| home == node)
    };
    if let Some(other) = cluster.volumes.all().find(shares_folder) {
        return Some(format!("the volume {}, which has the same folder", other.meta.name));
    }
    // Pods that mount a parent, such as a backup agent's, are not this folder's writers.
    let is_inside = |mounted: &String| Path::new(mounted).starts_with(path);
    let mut pods = cluster.pods.all().filter(|pod| pod.is_on(node) && !pod.finished);
    let pod = pods.find(|pod| {
        pod.meta.label(names::TASK_LABEL).is_none() && pod.shape.host_paths.iter().any(is_inside)
    })?;
    Some(format!("the pod {}, which mounts its folder by path", pod.meta.key()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn the_list_finds_the_same_users_as_a_search_does() {
        let folders = ["/disk", "/disk/kept", "/disk/kept/", "/disk/kept/a/b", "/disk/kept-2"];
        let mut used = Vec::new();
        for (folder, is_pod) in
            [false, true].into_iter().flat_map(|is_pod| folders.map(|folder| (folder, is_pod)))
        {
            let mut kept = volume("kept", "b", &Key::new(names::NAMESPACE, parking_name("kept")));
            kept.meta.labels = labels(&[(names::KEPT_LABEL, "true")]);
            kept.meta.annotations = labels(&[(names::KEPT_CLAIM, "shop/data")]);
            kept.path = Some("/disk/kept".into());
            let mut cluster = cluster();
            cluster.volumes.0.insert(kept.meta.key(), kept.clone());
            if is_pod {
                let mut pod = running_pod("shop", "backup", "b");
                pod.shape.host_paths = vec![folder.into()];
                cluster.pods.0.insert(pod.meta.key(), pod);
            } else {
                let other = Volume { path: Some(folder.into()), ..volume("other", "b", &Key::default()) };
                cluster.volumes.0.insert(other.meta.key(), other);
            }
            let searched = describe(&cluster, &kept).unwrap();
            used.push(searched.in_use.is_some());
            assert_eq!(list(&cluster), [searched], "{folder}");
        }
        assert_eq!(used, [true, true, true, true, false, false, true, true, true, false]);
    }
}

//! What uses a volume or its folder.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::{
    Cluster,
    cluster::{Claim, Volume, paths_overlap},
    migration::VolumeMove,
    names,
};

/// Everything that [`user_of`] could find, so that a long list need not search the cluster for each copy.
#[derive(Default)]
pub(super) struct Mentions<'a> {
    volumes: HashSet<&'a str>,
    /// How many volumes have each folder.
    folders: HashMap<&'a str, usize>,
    /// The folders that hold a volume's folder, or are or hold one that a pod mounts.
    above: HashSet<&'a str>,
    /// Some folder is spelled with `//` or `/./`, so that its text does not show what it overlaps.
    has_odd_path: bool,
}

impl<'a> Mentions<'a> {
    pub(super) fn of(cluster: &'a Cluster) -> Self {
        let mut mentions = Self::default();
        let unfinished = cluster.records().filter(|m| m.needs_sources());
        let moved = unfinished.flat_map(|m| &m.status.volumes).flat_map(VolumeMove::read_volumes);
        mentions
            .volumes
            .extend(cluster.claims.all().flat_map(|claim| &claim.volume).chain(moved).map(String::as_str));
        let folders = || cluster.volumes.all().flat_map(Volume::location).map(String::as_str);
        folders().for_each(|folder| *mentions.folders.entry(folder.trim_end_matches('/')).or_default() += 1);
        let mounted =
            Vec::from_iter(cluster.pods.all().flat_map(|pod| pod.shape.written_paths()).map(String::as_str));
        let is_odd = |folder: &&str| folder.split('/').skip(1).any(|part| matches!(part, "" | "."));
        mentions.has_odd_path =
            mentions.folders.keys().any(is_odd) || mounted.iter().any(|it| is_odd(&it.trim_end_matches('/')));
        for folder in folders().filter_map(|folder| ancestors(folder).nth(1)).chain(mounted) {
            // What holds a known folder is known too.
            ancestors(folder).all(|each| mentions.above.insert(each));
        }
        mentions
    }

    pub(super) fn touch(&self, volume: &str, folder: &str) -> bool {
        let sharers: usize = ancestors(folder).filter_map(|each| self.folders.get(each)).sum();
        self.has_odd_path
            || self.volumes.contains(volume)
            || sharers > 1
            || self.above.contains(folder.trim_end_matches('/'))
    }
}

/// The folder and those that hold it. Text is much quicker to hash than a `Path`.
fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder.trim_end_matches('/')), |each| Some(each.rsplit_once('/')?.0))
}

pub(super) fn user_of(cluster: &Cluster, volume: &Volume, node: &str, path: &str) -> Option<String> {
    let name = Some(&volume.meta.name);
    let unfinished = cluster.records().filter(|m| m.needs_sources());
    for migration in unfinished {
        let mut volumes = migration.status.volumes.iter();
        if volumes.any(|v| v.read_volumes().any(|read| Some(read) == name)) {
            let (noun, key) = (migration.noun(), migration.meta.key());
            return Some(match migration.status.is_comparing() {
                true => format!("the {noun} {key}, which is comparing it with what was delivered"),
                false => format!("the unfinished {noun} {key}"),
            });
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
            && other.location().is_some_and(|other| paths_overlap(other, path))
            && cluster.home_of(other).is_none_or(|home| home == node)
    };
    if let Some(other) = cluster.volumes.all().find(shares_folder) {
        return Some(format!(
            "the volume {}, which has the same {}",
            other.meta.name,
            if volume.path.is_some() { "folder" } else { "data" }
        ));
    }
    // Pods that mount a parent, such as a backup agent's, are not this folder's writers.
    let is_inside = |mounted: &String| Path::new(mounted).starts_with(path);
    let mut pods = cluster.pods.all().filter(|pod| pod.is_on(node) && !pod.finished);
    let pod = pods.find(|pod| {
        pod.meta.label(names::TASK_LABEL).is_none() && pod.shape.written_paths().any(is_inside)
    })?;
    Some(format!("the pod {}, which mounts its folder by path", pod.meta.key()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Key, fixtures::*, kept::*};

    #[test]
    fn the_list_finds_the_same_users_as_a_search_does() {
        let folders =
            ["/disk", "/disk/kept", "/disk/kept/", "/disk/kept/a/b", "/disk//./kept", "/disk/kept-2"];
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
                pod.shape.host_mounts = vec![host_folder(folder)];
                cluster.pods.0.insert(pod.meta.key(), pod);
            } else {
                let other = Volume { path: Some(folder.into()), ..volume("other", "b", &Key::default()) };
                cluster.volumes.0.insert(other.meta.key(), other);
            }
            let searched = describe(&cluster, &kept).unwrap();
            used.push(searched.in_use.is_some());
            assert_eq!(list(&cluster), [searched], "{folder}");
        }
        assert_eq!(used, [true, true, true, true, true, false, false, true, true, true, true, false]);
    }
}

//! A node's storage roots, and the folders in them that no volume owns.

use std::{collections::BTreeSet, path::Path};

use crate::{
    Cluster,
    cluster::{Reading, Volume, paths_overlap},
};

/// The volumes that have a folder on the node.
pub(super) fn volumes_on<'a>(cluster: &'a Cluster, node: &str) -> impl Iterator<Item = &'a Volume> {
    cluster.volumes.all().filter(move |volume| has_folder(volume) && cluster.home_of(volume) == Some(node))
}

pub(super) fn has_folder(volume: &Volume) -> bool {
    volume.path.is_some() && !volume.is_block && !volume.is_placeholder()
}

/// The folders in which provisioners keep the node's volumes, or have kept them. `configured` are the ones that
/// their settings name. The root of the node's disk comes first.
pub fn roots(cluster: &Cluster, node: &str, configured: &[String]) -> Vec<String> {
    let root_of = |folder: &str| {
        let folder = Path::new(folder);
        let holder =
            configured.iter().map(Path::new).find(|root| folder.starts_with(root) && folder != *root);
        Some(holder.or(folder.parent()).filter(|root| root.parent().is_some())?.to_str()?.to_owned())
    };
    let provisioned = volumes_on(cluster, node).filter(|volume| volume.is_provisioned());
    let in_use = provisioned.filter_map(|volume| root_of(volume.path.as_ref()?));
    let known = cluster.usage_of(node).into_iter().flat_map(|it| it.disk_root.iter().chain(&it.roots));
    let mut roots = Vec::<String>::new();
    for root in known.cloned().chain(in_use) {
        if !roots.iter().any(|other| paths_overlap(other, &root)) {
            roots.push(root);
        }
    }
    roots
}

/// The folders to list in search of strays: the root, and those between it and a volume's folder.
pub fn containers(cluster: &Cluster, node: &str, root: &str) -> BTreeSet<String> {
    let above = owned(cluster, node).flat_map(|folder| Path::new(folder).ancestors().skip(1));
    let inside = above.filter(|folder| folder.starts_with(root) && *folder != Path::new(root));
    inside.filter_map(Path::to_str).chain([root]).map(Into::into).collect()
}

/// Those of the `listed` folders that are no volume's, hold none and lie in none.
pub fn strays(cluster: &Cluster, node: &str, listed: &[String]) -> BTreeSet<String> {
    let owned = Vec::from_iter(owned(cluster, node));
    let is_stray = |folder: &&String| {
        !folder.ends_with("/lost+found") && !owned.iter().any(|own| paths_overlap(own, folder))
    };
    listed.iter().filter(is_stray).cloned().collect()
}

/// The strays in the node's record, but for those that a volume has been made for since. A provisioner makes the
/// folder first.
pub(crate) fn known_strays<'a>(cluster: &'a Cluster, node: &str) -> Vec<(&'a String, &'a Reading)> {
    let Some(usage) = cluster.usage_of(node).filter(|usage| !usage.strays.is_empty()) else {
        return Vec::new();
    };
    let still = strays(cluster, node, &Vec::from_iter(usage.strays.keys().cloned()));
    usage.strays.iter().filter(|(path, _)| still.contains(*path)).collect()
}

/// A volume whose node is unknown may own its folder on any node.
fn owned<'a>(cluster: &'a Cluster, node: &str) -> impl Iterator<Item = &'a str> {
    let here =
        cluster.volumes.all().filter(move |volume| cluster.home_of(volume).is_none_or(|it| it == node));
    here.filter_map(|volume| volume.path.as_deref())
}

//! Finds the pods that can write to a folder, from their mounts. That needs no API server, and misses no new pod.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::pause::Freezer;

/// The kubelet's own mounts have one of these in their path. A pod sees them if it mounts the kubelet's folder.
const KUBELET_MOUNTS: [&str; 2] = ["/volumes/kubernetes.io~", "/volume-subpaths/"];

/// A folder, as every mount namespace names it.
#[derive(Debug, PartialEq)]
pub struct Place {
    device: String,
    path: PathBuf,
}

/// A line of `mountinfo`.
struct Mount<'a> {
    id: &'a str,
    parent: &'a str,
    device: &'a str,
    root: &'a str,
    point: &'a str,
    is_writable: bool,
}

impl Place {
    pub fn of(dir: &Path) -> Result<Self> {
        let finding = || format!("find the mount of {dir:?}");
        let dir = dir.canonicalize().doing(finding)?;
        let table = table_of("self").doing(finding)?;
        let holders = mounts(&table).filter_map(|mount| Some((dir.strip_prefix(mount.point).ok()?, mount)));
        let (below, mount) =
            holders.max_by_key(|(_, it)| it.point.len()).ok_or_else(|| Error::other(finding()))?;
        Ok(Self { device: mount.device.into(), path: Path::new(mount.root).join(below) })
    }

    /// Whether a container has it, or a part of it, mounted for writing. One that mounts a parent, as a backup agent
    /// or a disk's monitor does, is no writer.
    fn is_written_through(&self, table: &str) -> bool {
        let is_inside =
            |mount: &Mount| mount.device == self.device && Path::new(mount.root).starts_with(&self.path);
        // A disk's top folder also shows in whoever mounts the folder that holds its mount point.
        let is_carried_along = |mount: &Mount| {
            let is_host_root =
                |it: Mount| it.id == mount.parent && it.root == "/" && it.point != "/" && !it.is_writable;
            mount.root == "/" && mounts(table).any(is_host_root)
        };
        mounts(table).filter(|mount| mount.is_writable && is_inside(mount)).any(|mount| {
            !KUBELET_MOUNTS.iter().any(|part| mount.point.contains(part)) && !is_carried_along(&mount)
        })
    }
}

/// This process must see the node's processes.
pub fn of(places: &[Place], cgroups: &Path) -> Vec<Freezer> {
    let namespace = |process: &u32| fs::read_link(format!("/proc/{process}/ns/mnt")).ok();
    let of_node = namespace(&1);
    let mut pods = Freezer::all(cgroups);
    pods.retain(|pod| {
        let mut seen = HashSet::from([of_node.clone()]);
        let containers = pod.processes().into_iter().filter(|process| seen.insert(namespace(process)));
        let mut tables = containers.flat_map(|process| table_of(&process.to_string()));
        tables.any(|table| places.iter().any(|place| place.is_written_through(&table)))
    });
    pods
}

fn table_of(process: &str) -> std::io::Result<String> {
    fs::read(format!("/proc/{process}/mountinfo")).map(|bytes| String::from_utf8_lossy(&bytes).into())
}

fn mounts(table: &str) -> impl Iterator<Item = Mount<'_>> {
    table.lines().filter_map(|line| {
        let [id, parent, device, root, point, options] = *Vec::from_iter(line.split(' ').take(6)) else {
            return None;
        };
        Some(Mount { id, parent, device, root, point, is_writable: options.starts_with("rw") })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_container_that_mounts_the_folder_or_a_part_for_writing_counts() {
        let writes = |path: &str, mount: &str| {
            let table = format!("1 0 0:50 / / rw - overlay\n2 1 8:1 / /host ro - ext4\n3 {mount} - ext4\n");
            Place { device: "8:2".into(), path: path.into() }.is_written_through(&table)
        };
        assert!(writes("/srv/db", "1 8:2 /srv/db /data rw,relatime"));
        assert!(writes("/srv/db", "1 8:2 /srv/db/sub\\040path /data rw"));
        assert!(writes("/", "1 8:2 / /data rw"));
        for other in [
            "1 8:2 /srv/db /data ro",
            "1 8:3 /srv/db /data rw",
            "1 8:2 /srv/db2 /data rw",
            "1 8:2 /srv /backup rw",
            "2 8:2 /srv/db /host/var/lib/kubelet/pods/1/volumes/kubernetes.io~local-volume/pv rw",
        ] {
            assert!(!writes("/srv/db", other), "{other}");
        }
        assert!(!writes("/", "2 8:2 / /host/mnt/disk rw"));
    }
}

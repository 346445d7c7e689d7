//! Merges what a visit has found into the node's record.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Folder, places, schedule, trend};
use crate::{
    Cluster, Problem,
    cluster::{Disk, Reading, Usage, Used},
};

/// A record names at most this many strays.
pub const STRAYS_KEPT: usize = 100;

/// What one visit has found.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// The disk, and the storage root on it unless it is the kubelet's.
    pub disk: Option<(Disk, Option<String>)>,
    /// The storage roots that exist, or could not be looked at.
    pub roots: Vec<String>,
    pub volumes: Vec<(Folder, Walk)>,
    /// The folders in the storage roots. There is no list if one of the roots could not be listed.
    pub listed: Option<Vec<String>>,
    pub strays: BTreeMap<String, Walk>,
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Walk {
    Done {
        bytes: u64,
        seconds: u64,
        elsewhere: bool,
    },
    /// The folder is gone, so its earlier size no longer holds.
    Missing,
    /// The earlier size stands, with its age. `cause` is a sentence.
    Failed {
        cause: String,
        seconds: u64,
    },
}

pub fn record(cluster: &Cluster, node: &str, earlier: &Usage, found: &Found, now: Timestamp) -> Usage {
    let mut usage = Usage {
        visited_at: now,
        roots: found.roots.clone(),
        problem: found.problem.clone(),
        ..earlier.clone()
    };
    if let Some((disk, root)) = &found.disk {
        let is_other_disk = *root != earlier.disk_root
            && earlier.disk.is_some_and(|it| it.capacity_bytes != disk.capacity_bytes);
        usage.trend = trend::extended(if is_other_disk { &[] } else { &earlier.trend }, disk);
        usage.growth_bytes_per_day = trend::growth_per_day(&usage.trend);
        (usage.disk, usage.disk_root) = (Some(*disk), root.clone());
    }

    let present = places::volumes_on(cluster, node).filter(|volume| schedule::is_walked(volume));
    let readings = present.map(|volume| {
        let (name, uid) = (&volume.meta.name, &volume.meta.uid);
        let known = earlier.volumes.get(name).filter(|reading| reading.uid == *uid).cloned();
        let walk = found.volumes.iter().find(|(folder, _)| folder.uid == *uid).map(|(_, walk)| walk);
        (name.clone(), Reading { uid: uid.clone(), ..updated(known, walk, now) })
    });
    usage.volumes = readings.collect();

    // A volume may have been made for a folder since that was listed.
    let listed = found.listed.clone().unwrap_or_else(|| earlier.strays.keys().cloned().collect());
    let strays = places::strays(cluster, node, &listed);
    if found.listed.is_some() {
        usage.more_strays = strays.len().saturating_sub(STRAYS_KEPT);
    }
    let remaining = strays.into_iter().take(STRAYS_KEPT).map(|path| {
        let reading = updated(earlier.strays.get(&path).cloned(), found.strays.get(&path), now);
        (path, reading)
    });
    usage.strays = remaining.collect();
    usage
}

fn updated(known: Option<Reading>, walk: Option<&Walk>, now: Timestamp) -> Reading {
    let known = known.unwrap_or_default();
    let Some(walk) = walk else { return known };
    let tried = Reading { tried_at: Some(now), ..Reading::default() };
    match walk.clone() {
        Walk::Done { bytes, seconds, elsewhere } => {
            Reading { used: Some(Used { bytes, at: now }), walk_seconds: seconds, elsewhere, ..tried }
        }
        Walk::Missing => Reading { fault: Some("Its folder is missing.".into()), ..tried },
        Walk::Failed { cause, seconds } => {
            Reading { tried_at: Some(now), walk_seconds: seconds, fault: Some(cause), ..known }
        }
    }
}

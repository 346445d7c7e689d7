//! Which node to visit next, and which of its folders to walk.

use std::collections::HashMap;

use jiff::Timestamp;

use super::places;
use crate::{
    Cluster, Phase, admission,
    cluster::{Node, Reading, Volume},
    kept, names, units,
};

/// A new volume is left this long for its workload to write to.
const FIRST_WALK_SECONDS: f64 = 15.0;
const SHORTEST_PAUSE_SECONDS: f64 = 30.0;
/// A folder rests this many times as long as its walk took, so it is walked for at most 2% of the time.
const REST_FACTOR: f64 = 50.0;
/// Kept copies and strays seldom change.
const STILL_SECONDS: f64 = 86_400.0;
const FOLDERS_PER_VISIT: usize = 200;
/// A node with fewer free places for pods gets no pod, since that could keep a workload's own out.
const SPARE_PODS: f64 = 8.0;

/// Each lane has its own turns, so that a new volume never waits behind a long round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// For volumes that have just come into use.
    Young,
    Routine,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Visit {
    pub node: String,
    pub lane: Lane,
    /// The folder that has waited longest comes first.
    pub folders: Vec<Folder>,
    /// Why no pod may run there, as a sentence. Only the kubelet is asked then.
    pub pod_ban: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Folder {
    pub volume: String,
    pub uid: String,
    pub path: String,
}

/// A volume, and when it is to be walked.
struct Turn<'a> {
    volume: &'a Volume,
    lane: Lane,
    tried_at: Option<Timestamp>,
    /// The time is negative once the walk is overdue.
    wait_seconds: f64,
}

/// The visits that are due if each node is to be measured once in `every` seconds, the most urgent first.
pub fn due(cluster: &Cluster, every: f64, now: Timestamp) -> Vec<Visit> {
    let mut turns = turns_by_node(cluster, every, now);
    let cutovers = cluster.records().filter(|record| {
        matches!(record.status.phase, Phase::Stopping | Phase::Finishing | Phase::Switching)
    });
    let busy = Vec::from_iter(cutovers.flat_map(|it| [&it.status.source_node, &it.spec.target_node]));
    let pods = pods_by_node(cluster);
    let mut visits = Vec::new();
    for node in cluster.nodes.all().filter(|node| node.ready && !busy.contains(&&node.meta.name)) {
        let name = node.meta.name.as_str();
        let (usage, mut turns) = (cluster.usage_of(name), turns.remove(name).unwrap_or_default());
        turns.sort_by_key(|turn| turn.tried_at);
        let visit = |lane, turns: &[&Turn]| Visit {
            node: name.into(),
            lane,
            folders: turns.iter().take(FOLDERS_PER_VISIT).filter_map(|turn| folder(turn.volume)).collect(),
            pod_ban: pod_ban(cluster, node, pods.get(name).copied().unwrap_or(0)),
        };
        let within = |lane, seconds| {
            Vec::from_iter(turns.iter().filter(|turn| turn.lane == lane && turn.wait_seconds <= seconds))
        };
        let young = within(Lane::Young, 0.0);
        if let Some(first) = young.first() {
            visits.push((first.tried_at, visit(Lane::Young, &young)));
        }
        let is_stale = usage.is_none_or(|usage| {
            let is_gone = |volume: &String| cluster.volumes.named(volume).is_none();
            units::seconds_between(usage.visited_at, now) >= every || usage.volumes.keys().any(is_gone)
        });
        if is_stale && young.is_empty() || !within(Lane::Routine, 0.0).is_empty() {
            // What would soon be due is walked too, so that the node gets one visit in a round.
            let soon = within(Lane::Routine, every / 2.0);
            visits.push((usage.map(|usage| usage.visited_at), visit(Lane::Routine, &soon)));
        }
    }
    visits.sort_by_key(|(waiting_since, _)| *waiting_since);
    visits.into_iter().map(|(_, visit)| visit).collect()
}

/// A visit to all of a node's volumes, as an admin asks for it.
pub fn whole(cluster: &Cluster, node: &Node) -> Visit {
    let name = node.meta.name.as_str();
    Visit {
        node: name.into(),
        lane: Lane::Routine,
        folders: places::volumes_on(cluster, name).filter(|it| is_walked(it)).filter_map(folder).collect(),
        pod_ban: pod_ban(cluster, node, 0),
    }
}

pub fn is_stray_due(reading: Option<&Reading>, now: Timestamp) -> bool {
    reading.and_then(|it| it.tried_at).is_none_or(|at| units::seconds_between(at, now) >= STILL_SECONDS)
}

/// A staged copy is still being filled, and its move reports its size.
pub(super) fn is_walked(volume: &Volume) -> bool {
    let is_staged = volume.lock().is_some()
        && volume.claim.as_ref().is_some_and(|claim| claim.namespace == names::NAMESPACE)
        && !kept::is_parked(volume);
    places::has_folder(volume) && !is_staged && !volume.meta.is_deleting()
}

fn folder(volume: &Volume) -> Option<Folder> {
    Some(Folder {
        volume: volume.meta.name.clone(),
        uid: volume.meta.uid.clone(),
        path: volume.path.clone()?,
    })
}

fn pod_ban(cluster: &Cluster, node: &Node, pods: usize) -> Option<String> {
    let name = &node.meta.name;
    if admission::is_waiting(cluster, node) && !admission::is_revoked(cluster, node) {
        return Some(format!("{name} waits for approval."));
    }
    let is_crowded = node.allocatable.get("pods").is_some_and(|limit| pods as f64 + SPARE_PODS > *limit);
    is_crowded.then(|| format!("{name} is too near its limit of pods for one that measures."))
}

fn pods_by_node(cluster: &Cluster) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for node in cluster.pods.all().filter(|pod| !pod.finished).filter_map(|pod| pod.node.as_deref()) {
        *counts.entry(node).or_default() += 1;
    }
    counts
}

fn turns_by_node(cluster: &Cluster, every: f64, now: Timestamp) -> HashMap<&str, Vec<Turn<'_>>> {
    let mut pod_starts = HashMap::new();
    for pod in cluster.pods.all().filter(|pod| pod.node.is_some()) {
        for claim in &pod.shape.claims {
            let latest = pod_starts.entry((&pod.meta.namespace, claim)).or_insert(Timestamp::MIN);
            *latest = pod.meta.creation_timestamp.max(*latest);
        }
    }
    let mut turns = HashMap::<_, Vec<_>>::new();
    for volume in cluster.volumes.all().filter(|volume| is_walked(volume)) {
        let Some(node) = cluster.home_of(volume) else { continue };
        let pod_start = volume.claim.as_ref().and_then(|it| pod_starts.get(&(&it.namespace, &it.name)));
        let changes = [volume.phase_since, pod_start.copied()].into_iter().flatten();
        let changed_at = changes.fold(volume.meta.creation_timestamp, Timestamp::max);
        let is_still = volume.meta.label(names::KEPT_LABEL).is_some();
        let reading = cluster.reading(node, volume);
        let age = units::seconds_between(changed_at, now);
        let wait_seconds = match reading.and_then(|it| Some((it, it.tried_at?))) {
            None => FIRST_WALK_SECONDS - age.abs(),
            Some((reading, tried_at)) => {
                let age_then = units::seconds_between(changed_at, tried_at);
                let pause = match is_still && age_then > 0.0 && reading.fault.is_none() {
                    true => STILL_SECONDS.max(every),
                    // A volume changes most when it is new, so the pauses start short and grow with its age.
                    false => (age_then / 2.0).min(every).max(SHORTEST_PAUSE_SECONDS),
                };
                pause.max(reading.walk_seconds as f64 * REST_FACTOR) - units::seconds_between(tried_at, now)
            }
        };
        turns.entry(node).or_default().push(Turn {
            volume,
            lane: if age < every && !is_still { Lane::Young } else { Lane::Routine },
            tried_at: reading.and_then(|it| it.tried_at),
            wait_seconds,
        });
    }
    turns
}

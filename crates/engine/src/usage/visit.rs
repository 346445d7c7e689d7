//! One visit to a node: a pod for each storage root, and one for each volume outside them, one after the other.

use std::{collections::BTreeSet, path::Path};

use drover_model::{
    Problem, Reason, Timestamp,
    cluster::{Pod, paths_overlap},
    plan,
    usage::{self, Folder, Found, Visit, Walk},
};

use super::{
    shell::{Answer, Listing, Shell, WALK_SECONDS},
    store,
};
use crate::{
    Engine, Result, install, kubelet, migrations,
    pods::{self, HelperPod},
};

pub(super) const BACKGROUND_TASK: &str = "measure";
/// A command's arguments travel in its URL.
const FOLDERS_PER_POD: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    Round,
    /// An admin has asked, so every stray is walked, and a storage root that has never had a volume is tried too.
    Asked,
}

struct Visitor<'a> {
    engine: &'a Engine,
    node: &'a str,
    occasion: Occasion,
    found: Found,
    /// The device of the node's disk, if that was seen through a storage root.
    device: Option<u64>,
}

/// What one pod has seen.
struct Sight {
    listing: Listing,
    volumes: Vec<Answer>,
    strays: Vec<(String, Answer)>,
}

/// Measures, and stores the readings. What cannot be measured is stored as such, and is no error.
pub(super) async fn carry_out(engine: &Engine, visit: &Visit, occasion: Occasion) -> Result<()> {
    if occasion == Occasion::Asked {
        install::install_namespace(engine).await?;
    }
    let mut visitor = Visitor { engine, node: &visit.node, occasion, found: Found::default(), device: None };
    visitor.found.roots = visitor.roots().await;
    match &visit.pod_ban {
        None => visitor.walk_all(&visit.folders).await,
        Some(cause) => {
            visitor.fail(&visit.folders, cause);
            visitor.ask_kubelet().await;
        }
    }
    if let Some((disk, _)) = &mut visitor.found.disk {
        disk.reserve = kubelet::reserve_of(engine, &visit.node, disk.capacity_bytes).await;
    }
    store::save(engine, &visit.node, &visitor.found).await
}

impl Visitor<'_> {
    async fn roots(&self) -> Vec<String> {
        let classes = self.engine.read(|cluster| {
            Vec::from_iter(cluster.classes.all().filter(|it| it.provisioner == plan::LOCAL_PATH).cloned())
        });
        let mut configured = Vec::new();
        for class in classes {
            let own = migrations::configured_folders(self.engine, &class.meta.name, self.node).await;
            configured.extend(class.node_path.into_iter().chain(own.into_iter().flatten()));
        }
        let mut roots = self.engine.read(|cluster| usage::roots(cluster, self.node, &configured));
        for root in configured.into_iter().filter(|_| self.occasion == Occasion::Asked) {
            if !roots.iter().any(|known| paths_overlap(known, &root)) {
                roots.push(root);
            }
        }
        roots
    }

    async fn walk_all(&mut self, folders: &[Folder]) {
        let (mut outside, mut links) = (folders.to_vec(), Vec::new());
        self.found.listed = Some(Vec::new());
        for root in self.found.roots.clone() {
            let inside = Vec::from_iter(outside.extract_if(.., |it| Path::new(&it.path).starts_with(&root)));
            links.extend(self.walk_root(&root, inside).await);
        }
        self.ask_kubelet().await;
        let began = tokio::time::Instant::now();
        for folder in outside.into_iter().chain(links) {
            if began.elapsed().as_secs() < WALK_SECONDS {
                self.walk_alone(folder).await;
            }
        }
    }

    /// Returns the folders that turn out to be links.
    async fn walk_root(&mut self, root: &str, mut folders: Vec<Folder>) -> Vec<Folder> {
        folders.truncate(FOLDERS_PER_POD);
        let Sight { listing, volumes, strays } = match self.look(root, &folders, true).await {
            Ok(sight) => sight,
            Err(problem) => {
                if is_missing(&problem) {
                    self.found.roots.retain(|known| known != root);
                } else {
                    self.found.listed = None;
                }
                self.note_failure(folders, problem);
                return Vec::new();
            }
        };
        // Another root does not stand in for a first one that could not be looked at.
        if self.found.roots.first().is_some_and(|first| first == root) {
            (self.found.disk, self.device) = (Some((listing.disk, Some(root.into()))), Some(listing.device));
        }
        if let Some(listed) = &mut self.found.listed {
            listed.extend(listing.folders);
        }
        let disk_device = self.device;
        let outcome = |answer| walk_of(answer, |device| disk_device.is_some_and(|own| own != device));
        self.found.strays.extend(strays.into_iter().filter_map(|(path, it)| Some((path, outcome(it)?))));
        let (links, walked): (Vec<_>, Vec<_>) =
            folders.into_iter().zip(volumes).partition(|(_, answer)| *answer == Answer::Link);
        self.found.volumes.extend(walked.into_iter().filter_map(|(folder, it)| Some((folder, outcome(it)?))));
        links.into_iter().map(|(folder, _)| folder).collect()
    }

    async fn walk_alone(&mut self, folder: Folder) {
        match self.look(&folder.path, std::slice::from_ref(&folder), false).await {
            Ok(Sight { listing, volumes, .. }) => {
                // The kubelet does not name its disk's device, so that disk is known by its size.
                let is_elsewhere = |device| match (self.device, &self.found.disk) {
                    (Some(own), _) => own != device,
                    (None, disk) => {
                        disk.as_ref().is_some_and(|it| it.0.capacity_bytes != listing.disk.capacity_bytes)
                    }
                };
                let walk = volumes.first().and_then(|answer| walk_of(*answer, is_elsewhere));
                self.found.volumes.extend(walk.map(|walk| (folder, walk)));
            }
            Err(problem) => self.note_failure(vec![folder], problem),
        }
    }

    /// The kubelet's disk stands in where no storage root has ever been seen, or none is left.
    async fn ask_kubelet(&mut self) {
        let has_root = self.engine.read(|it| it.usage_of(self.node).is_some_and(|it| it.disk_root.is_some()));
        if self.found.disk.is_some() || has_root && !self.found.roots.is_empty() {
            return;
        }
        match kubelet::disk_of(self.engine, self.node).await {
            Ok(disk) => self.found.disk = Some((disk, None)),
            Err(problem) => drop(self.found.problem.get_or_insert(problem)),
        }
    }

    /// Runs one pod, which sees only `mount` and cannot write to it.
    async fn look(&self, mount: &str, folders: &[Folder], is_root: bool) -> Result<Sight> {
        let (engine, node) = (self.engine, self.node);
        let task = if self.occasion == Occasion::Round { BACKGROUND_TASK } else { "probe" };
        let pod = HelperPod::new(engine, task, node).only_reading().mounting(pods::Folder::ReadOnly(mount));
        let look = |pod: Pod| async move {
            let shell = Shell { engine, pod: &pod.meta.name, mount };
            let containers = match is_root {
                true => engine.read(|cluster| usage::containers(cluster, node, mount)),
                false => BTreeSet::new(),
            };
            let listing = shell.list(&Vec::from_iter(containers.into_iter().take(FOLDERS_PER_POD))).await?;
            let strays = self.strays_to_walk(&listing.folders);
            let paths = Vec::from_iter(folders.iter().map(|it| &it.path).chain(&strays).cloned());
            let mut volumes = shell.walk(&paths).await?;
            let strays = strays.into_iter().zip(volumes.split_off(folders.len())).collect();
            Ok(Sight { listing, volumes, strays })
        };
        pods::with_pod(engine, pod, look).await
    }

    fn strays_to_walk(&self, listed: &[String]) -> Vec<String> {
        self.engine.read(|cluster| {
            let is_due = |path: &String| {
                let known = cluster.usage_of(self.node).and_then(|usage| usage.strays.get(path));
                self.occasion == Occasion::Asked || usage::is_stray_due(known, Timestamp::now())
            };
            let strays = usage::strays(cluster, self.node, listed).into_iter();
            strays.take(usage::STRAYS_KEPT).filter(is_due).collect()
        })
    }

    fn note_failure(&mut self, folders: Vec<Folder>, problem: Problem) {
        if is_missing(&problem) {
            return self.found.volumes.extend(folders.into_iter().map(|folder| (folder, Walk::Missing)));
        }
        self.fail(&folders, &problem.message);
        self.found.problem.get_or_insert(problem);
    }

    fn fail(&mut self, folders: &[Folder], cause: &str) {
        let failed = Walk::Failed { cause: cause.into(), seconds: 0 };
        self.found.volumes.extend(folders.iter().map(|folder| (folder.clone(), failed.clone())));
    }
}

/// Whether the kubelet has refused the pod because its folder does not exist.
fn is_missing(problem: &Problem) -> bool {
    problem.reason == Reason::NotFound && problem.message.contains("hostPath")
}

fn walk_of(answer: Answer, is_elsewhere: impl Fn(u64) -> bool) -> Option<Walk> {
    match answer {
        Answer::Size { device, seconds, bytes } => {
            Some(Walk::Done { bytes, seconds, elsewhere: is_elsewhere(device) })
        }
        Answer::Unfinished { seconds } if seconds >= WALK_SECONDS => {
            let cause = format!("It has too many files to count in {WALK_SECONDS} seconds.");
            Some(Walk::Failed { cause, seconds })
        }
        Answer::Unfinished { seconds } => {
            Some(Walk::Failed { cause: "Its folder could not be read.".into(), seconds })
        }
        Answer::Absent => Some(Walk::Missing),
        Answer::Link | Answer::Later => None,
    }
}

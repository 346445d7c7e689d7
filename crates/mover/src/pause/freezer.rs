//! A pod's cgroup, as far as freezing goes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};

/// The kubelet's cgroups may themselves lie under others.
const DEEPEST: usize = 8;
const TURN_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Freezer {
    folder: PathBuf,
    is_v2: bool,
}

impl Freezer {
    /// Those of all pods under `cgroups`, which is a node's `/sys/fs/cgroup`, in a fixed order.
    pub fn all(cgroups: &Path) -> Vec<Self> {
        let is_v2 = cgroups.join("cgroup.controllers").exists();
        let mut level = vec![if is_v2 { cgroups.to_owned() } else { cgroups.join("freezer") }];
        let mut found = Vec::new();
        for _ in 0..DEEPEST {
            let (own, others): (Vec<_>, _) = below(&level).partition(|path| pod_of(path).is_some());
            found.extend(own);
            level = others;
        }
        found.sort();
        found.into_iter().map(|folder| Self { folder, is_v2 }).collect()
    }

    /// Fails unless each pod has a cgroup.
    pub fn of_pods(cgroups: &Path, pods: &[String]) -> Result<Vec<Self>> {
        let is_of = |freezer: &Self, pod: &String| pod_of(&freezer.folder).as_ref() == Some(pod);
        let mut found = Self::all(cgroups);
        found.retain(|freezer| pods.iter().any(|pod| is_of(freezer, pod)));
        match pods.iter().find(|pod| !found.iter().any(|freezer| is_of(freezer, pod))) {
            Some(pod) => {
                Err(Error::other(format!("the pod with the UID {pod} has no cgroup that can be frozen")))
            }
            None => Ok(found),
        }
    }

    /// The processes in it and below it, by their numbers in this process's namespace.
    pub fn processes(&self) -> Vec<u32> {
        let deeper =
            |level: &Vec<PathBuf>| Some(Vec::from_iter(below(level))).filter(|next| !next.is_empty());
        let folders = std::iter::successors(Some(vec![self.folder.clone()]), deeper).flatten();
        let lists = folders.flat_map(|folder| fs::read_to_string(folder.join("cgroup.procs")));
        lists.flat_map(|list| Vec::from_iter(list.lines().flat_map(str::parse::<u32>))).collect()
    }

    /// An archive and a standby may pause the same pod. The turn lasts for as long as the result is held.
    pub fn await_turn(&self) -> Result<File> {
        let folder = File::open(&self.folder).doing(|| "freeze a pod that has gone".into())?;
        let began = Instant::now();
        while folder.try_lock().is_err() && began.elapsed() < TURN_PATIENCE {
            sleep(Duration::from_millis(2));
        }
        Ok(folder)
    }

    /// The file to which a freeze or a thaw is written.
    pub fn control(&self) -> PathBuf {
        self.folder.join(if self.is_v2 { "cgroup.freeze" } else { "freezer.state" })
    }

    pub fn freeze(&self) -> Result<()> {
        let word = if self.is_v2 { "1" } else { "FROZEN" };
        fs::write(self.control(), word).doing(|| format!("freeze {:?}", self.folder))
    }

    /// It fails only for a cgroup that is gone, and so has nothing to thaw.
    pub fn thaw(&self) {
        let _ = fs::write(self.control(), if self.is_v2 { "0" } else { "THAWED" });
    }

    pub fn is_thawed(&self) -> bool {
        fs::read_to_string(self.control()).is_ok_and(|state| matches!(state.trim(), "0" | "THAWED"))
    }

    /// Whether every thread in it, and below it, has stopped.
    pub fn is_frozen(&self) -> bool {
        let (file, line) =
            if self.is_v2 { ("cgroup.events", "frozen 1") } else { ("freezer.state", "FROZEN") };
        fs::read_to_string(self.folder.join(file)).is_ok_and(|text| text.lines().any(|each| each == line))
    }
}

fn below(folders: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path())
}

/// The UID of the pod whose cgroup this is. The kubelet's two cgroup drivers each have a way to name one.
fn pod_of(folder: &Path) -> Option<String> {
    let name = folder.file_name()?.to_str()?;
    match name.strip_suffix(".slice") {
        Some(slice) => Some(slice.rsplit_once("-pod")?.1.replace('_', "-")),
        None => name.strip_prefix("pod").map(Into::into),
    }
}

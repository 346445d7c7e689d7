//! A pod's cgroup, as far as freezing goes.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};

/// The kubelet's cgroups may themselves lie under others.
const DEEPEST: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub struct Freezer {
    folder: PathBuf,
    is_v2: bool,
}

impl Freezer {
    /// Fails unless each pod has a cgroup under `cgroups`, which is a node's `/sys/fs/cgroup`.
    pub fn of_pods(cgroups: &Path, pods: &[String]) -> Result<Vec<Self>> {
        let is_v2 = cgroups.join("cgroup.controllers").exists();
        let mut level = vec![if is_v2 { cgroups.to_owned() } else { cgroups.join("freezer") }];
        let mut found = Vec::new();
        for _ in 0..DEEPEST {
            let entries = level.iter().flat_map(fs::read_dir).flatten().flatten();
            let folders =
                entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path());
            let (own, others): (Vec<_>, _) =
                folders.partition(|path| pods.iter().any(|pod| is_of(path, pod)));
            found.extend(own);
            level = others;
        }
        match pods.iter().find(|pod| !found.iter().any(|path| is_of(path, pod))) {
            Some(pod) => {
                Err(Error::other(format!("the pod with the UID {pod} has no cgroup that can be frozen")))
            }
            None => Ok(found.into_iter().map(|folder| Self { folder, is_v2 }).collect()),
        }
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

/// The kubelet's two cgroup drivers each have a way to name a pod's.
fn is_of(folder: &Path, uid: &str) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name == format!("pod{uid}") || name.ends_with(&format!("-pod{}.slice", uid.replace('-', "_")))
}

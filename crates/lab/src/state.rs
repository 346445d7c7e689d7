//! The lab's one folder, and what it remembers between commands.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::host::cgroup::Cgroup;
use crate::host::tools::Tools;

/// Nodes replace `/run` and `/var/lib` with their own, and must still see this folder.
pub const FOLDER: &str = "/var/cache/drover/lab";

pub fn path(relative: impl AsRef<Path>) -> PathBuf {
    Path::new(FOLDER).join(relative)
}

pub fn kubeconfig() -> PathBuf {
    path("kubeconfig")
}

/// The lab's own copy of this program, which a rebuild cannot replace under it.
pub fn program() -> PathBuf {
    path("drover-lab")
}

pub fn log(name: &str) -> PathBuf {
    path(format!("logs/{name}.log"))
}

/// Recorded before anything is started, so that `down` can find it all after a crash.
#[derive(Serialize, Deserialize)]
pub struct Lab {
    pub cgroup: Cgroup,
    pub tools: Tools,
}

impl Lab {
    pub fn load() -> Result<Self> {
        read(&path("lab.json")).ok().context("no lab is running; start one with `drover-lab up`")
    }

    pub fn save(&self) -> Result<()> {
        write(&path("lab.json"), serde_json::to_vec(self)?)
    }
}

/// Keeps other commands from changing the set of nodes or images until it is dropped.
pub fn lock() -> Result<File> {
    let folder = File::open(FOLDER).with_context(|| format!("opening {FOLDER}"))?;
    folder.lock().with_context(|| format!("locking {FOLDER}"))?;
    Ok(folder)
}

pub fn read<T: DeserializeOwned>(file: &Path) -> Result<T> {
    serde_json::from_str(&read_text(file)?).with_context(|| format!("parsing {}", file.display()))
}

pub fn read_text(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("reading {}", file.display()))
}

/// Replaces a file in one step, making its folder if need be.
pub fn write(file: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let draft = file.with_added_extension("draft");
    file.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&draft, content))
        .and_then(|()| fs::rename(&draft, file))
        .with_context(|| format!("writing {}", file.display()))
}

/// A folder's entries in order; none if it does not exist.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path()).collect();
    found.sort();
    found
}

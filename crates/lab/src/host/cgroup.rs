//! One cgroup, across all of the machine's hierarchies. It is how the lab knows its own processes.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use crate::{state, wait};

const NAME: &str = "drover-lab";

/// A mounted hierarchy: one for each group of v1 controllers, and one for v2.
pub struct Hierarchy {
    pub mount_point: PathBuf,
    pub file_system: String,
    /// What to mount it with: the names of its v1 controllers.
    pub options: String,
    own_cgroup: String,
}

pub fn hierarchies() -> Result<Vec<Hierarchy>> {
    let mounts = state::read_text(Path::new("/proc/self/mounts"))?;
    let memberships = state::read_text(Path::new("/proc/self/cgroup"))?;
    let find = |membership: &str| {
        let (controllers, own_cgroup) = membership.split_once(':')?.1.split_once(':')?;
        let file_system = if controllers.is_empty() { "cgroup2" } else { "cgroup" };
        let mount = mounts.lines().map(|line| line.split(' ').collect::<Vec<_>>()).find(|fields| {
            fields[1].starts_with("/sys/fs/cgroup")
                && fields[2] == file_system
                && controllers.split_terminator(',').all(|name| fields[3].split(',').any(|o| o == name))
        })?;
        Some(Hierarchy {
            mount_point: mount[1].into(),
            file_system: file_system.into(),
            options: controllers.into(),
            own_cgroup: own_cgroup.trim_start_matches('/').into(),
        })
    };
    Ok(memberships.lines().filter_map(find).collect())
}

#[derive(Serialize, Deserialize)]
pub struct Cgroup {
    pub folders: Vec<PathBuf>,
}

impl Cgroup {
    /// Where a lab started by this process belongs. On v1 that is under the caller, whose limits then
    /// hold. On v2 a cgroup with processes cannot pass controllers on, so it is under the root.
    pub fn for_new_lab() -> Result<Self> {
        let place = |hierarchy: Hierarchy| {
            let own = hierarchy.mount_point.join(&hierarchy.own_cgroup);
            let nested = hierarchy.file_system == "cgroup" && own.is_dir();
            if nested { own } else { hierarchy.mount_point }.join(NAME)
        };
        let folders: Vec<_> = hierarchies()?.into_iter().map(place).collect();
        ensure!(!folders.is_empty(), "no cgroup hierarchy is mounted under /sys/fs/cgroup");
        Ok(Self { folders })
    }

    pub fn child(&self, name: &str) -> Self {
        Self { folders: self.folders.iter().map(|folder| folder.join(name)).collect() }
    }

    /// The parent must exist.
    pub fn create(&self) -> Result<()> {
        for folder in self.folders.iter().filter(|folder| !folder.exists()) {
            fs::create_dir(folder).with_context(|| format!("creating cgroup {}", folder.display()))?;
            // A v1 cpuset starts with no processors, and refuses processes.
            for file in ["cpuset.cpus", "cpuset.mems"] {
                if let Ok(value) = fs::read(folder.with_file_name(file)) {
                    fs::write(folder.join(file), value).ok();
                }
            }
        }
        Ok(())
    }

    /// Hands every v2 controller to the children. The cgroup itself must hold no process.
    pub fn delegate(&self) -> Result<()> {
        for folder in &self.folders {
            let controllers = fs::read_to_string(folder.join("cgroup.controllers")).unwrap_or_default();
            for controller in controllers.split_whitespace() {
                fs::write(folder.join("cgroup.subtree_control"), format!("+{controller}"))
                    .with_context(|| format!("enabling {controller} under {}", folder.display()))?;
            }
        }
        Ok(())
    }

    /// Weighs the lab as four processes and not one, so that a build beside it cannot starve it.
    pub fn favour(&self) {
        for folder in &self.folders {
            fs::write(folder.join("cpu.shares"), "4096").ok();
            fs::write(folder.join("cpu.weight"), "400").ok();
        }
    }

    /// Moves the calling process in.
    pub fn join(&self) -> Result<()> {
        self.folders.iter().try_for_each(|folder| {
            fs::write(folder.join("cgroup.procs"), "0")
                .with_context(|| format!("joining cgroup {}", folder.display()))
        })
    }

    /// The processes in it and below it.
    pub fn processes(&self) -> BTreeSet<i32> {
        let lists = self.tree().filter_map(|folder| fs::read_to_string(folder.join("cgroup.procs")).ok());
        lists.flat_map(|list| list.lines().filter_map(|pid| pid.parse().ok()).collect::<Vec<_>>()).collect()
    }

    pub fn is_populated(&self) -> bool {
        !self.processes().is_empty()
    }

    /// Kills every process in it and below it, and removes it.
    pub fn destroy(&self) -> Result<()> {
        wait::until("the lab's processes to die", 120, || {
            for folder in &self.folders {
                // Only v2 has this file. It spares no process the time to see another one die.
                fs::write(folder.join("cgroup.kill"), "1").ok();
            }
            for pid in self.processes().into_iter().filter_map(Pid::from_raw) {
                kill_process(pid, Signal::KILL).ok();
            }
            // Under v1, a frozen process dies only once it is thawed.
            for state in self.tree().map(|folder| folder.join("freezer.state")).filter(|file| file.exists()) {
                fs::write(state, "THAWED").ok();
            }
            let kept = self.tree().filter_map(|folder| fs::remove_dir(folder).err());
            Ok(kept.filter(|error| error.kind() != ErrorKind::NotFound).count() == 0)
        })
    }

    /// Its folders and all below them, deepest first.
    fn tree(&self) -> impl Iterator<Item = PathBuf> {
        let mut found = self.folders.clone();
        let mut next = 0;
        while let Some(folder) = found.get(next) {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            found.extend(entries.filter(|e| e.file_type().is_ok_and(|t| t.is_dir())).map(|e| e.path()));
            next += 1;
        }
        found.into_iter().rev()
    }
}

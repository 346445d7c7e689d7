//! Finds the programs that the lab runs.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

const KUBE_BIN: &str = "/var/cache/drover/kube/bin";
const SYSTEM_BINS: [&str; 4] = ["/usr/sbin", "/usr/bin", "/sbin", "/bin"];
const CNI_BINS: [&str; 3] = ["/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"];
const PROGRAMS: &str = "etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubectl \
    containerd containerd-shim-runc-v2 ctr runc ip iptables nft busybox blkid mkfs.ext4 mount nsenter unshare tar";

#[derive(Serialize, Deserialize)]
pub struct Tools {
    /// The `PATH` of everything in the lab.
    pub path: String,
    pub cni: PathBuf,
}

impl Tools {
    /// Looks in `DROVER_KUBE_BIN`, then where `scripts/setup` installs, then on `PATH`.
    pub fn find() -> Result<Self> {
        let mut folders: Vec<PathBuf> = env::var_os("DROVER_KUBE_BIN").into_iter().map(Into::into).collect();
        folders.push(KUBE_BIN.into());
        folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        folders.extend(SYSTEM_BINS.map(Into::into));
        let path = env::join_paths(folders)?.to_string_lossy().into_owned();
        let cni = CNI_BINS.into_iter().find(|folder| Path::new(folder).join("bridge").exists());
        let tools = Self { path, cni: cni.unwrap_or_default().into() };

        let mut missing: Vec<_> =
            PROGRAMS.split_whitespace().filter(|program| tools.locate(program).is_err()).collect();
        missing.extend(cni.is_none().then_some("the CNI plugins"));
        ensure!(missing.is_empty(), "missing {}; run scripts/setup to install them", missing.join(", "));
        Ok(tools)
    }

    pub fn locate(&self, program: &str) -> Result<PathBuf> {
        env::split_paths(&self.path)
            .map(|folder| folder.join(program))
            .find(|file| file.is_file())
            .with_context(|| format!("{program} is not installed"))
    }

    /// A command that inherits nothing from the caller's environment, least of all a proxy.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", &self.path);
        command
    }
}

pub fn require_root() -> Result<()> {
    ensure!(
        rustix::process::geteuid().is_root(),
        "the lab makes namespaces and needs root; run it with sudo"
    );
    Ok(())
}

//! A node, seen from the host: enrol it, boot it, run something on it, cut its power.

mod config;
pub mod disk;
pub mod init;
mod kubelet;
pub mod token;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{Api, items, text};
use crate::host::cgroup::Cgroup;
use crate::host::process::Daemon;
use crate::network::MAX_NODES;
use crate::state::{self, Lab};
use crate::wait;

pub const QUARANTINE: &str = "drover.internal/unapproved:NoSchedule";

/// Below a node's cgroup, the one for everything that is not a pod.
const SYSTEM: &str = "system";

#[derive(Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    /// Decides its address and its pods' range.
    pub number: u8,
    taint: Option<String>,
    labels: Vec<String>,
    /// Whether its kubelet evicts pods when the disk runs low.
    #[serde(default)]
    evicts: bool,
}

impl Node {
    pub fn all() -> Vec<Self> {
        let folders = state::entries(&state::path("nodes"));
        folders.iter().filter_map(|folder| state::read(&folder.join("node.json")).ok()).collect()
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::all().into_iter().find(|node| node.name == name).with_context(|| {
            let names: Vec<_> = Self::all().into_iter().map(|node| node.name).collect();
            format!("the lab has no node {name:?}; it has {}", names.join(", "))
        })
    }

    /// Boots a new machine, or a stopped one, with credentials earned by a bootstrap token.
    pub fn join(lab: &Lab, name: &str, token: &str, taint: Option<&str>, labels: &[String]) -> Result<()> {
        if let Ok(node) = Self::named(name) {
            node.ensure_stopped(lab)?;
        }
        token::authenticate(token)?;
        Self::enrol(name, taint, labels)?.start(lab)
    }

    /// Issues the node's certificates, as the k3s server does. A known name keeps its address and disk.
    pub(crate) fn enrol(name: &str, taint: Option<&str>, labels: &[String]) -> Result<Self> {
        let is_label = |part: &str| {
            !part.is_empty()
                && part.trim_matches('-') == part
                && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        ensure!(
            name.len() <= 63 && name.split('.').all(is_label),
            "{name:?} is not a node name; use up to 63 lower-case letters, digits, hyphens and dots"
        );
        let _lock = state::lock()?;
        let number = Self::named(name).map_or(Self::all().len() as u8 + 1, |known| known.number);
        ensure!(number <= MAX_NODES, "the lab has room for {MAX_NODES} nodes");
        let (taint, labels) = (taint.map(Into::into), labels.into());
        let node = Self { name: name.into(), number, taint, labels, evicts: false };
        config::write_credentials(&node)?;
        node.save()?;
        Ok(node)
    }

    /// Returns once this boot has reported Ready. If it cannot, the node is left stopped.
    pub fn start(&self, lab: &Lab) -> Result<()> {
        self.ensure_stopped(lab)?;
        self.boot(lab).inspect_err(|_| drop(self.stop(lab)))
    }

    /// A power cut: nothing on the node gets to say goodbye.
    pub fn stop(&self, lab: &Lab) -> Result<()> {
        self.cgroup(lab).destroy()?;
        disk::await_release(&self.path(""))
    }

    pub fn is_running(&self, lab: &Lab) -> bool {
        self.cgroup(lab).is_populated()
    }

    /// A command that runs on the node, and dies with it.
    pub fn command(&self, lab: &Lab) -> Result<Command> {
        ensure!(self.is_running(lab), "{0} is stopped; boot it with `drover-lab start {0}`", self.name);
        let mut command = Command::new(state::program());
        command.args(["enter", &format!("{}/{SYSTEM}", self.unit()), "--", "nsenter", "--target"]);
        command.arg(state::read_text(&self.path("pid"))?).args(init::NAMESPACES).args(["--cgroup", "--"]);
        command.env("PATH", &lab.tools.path);
        Ok(command)
    }

    fn save(&self) -> Result<()> {
        state::write(&self.path("node.json"), serde_json::to_vec(self)?)
    }

    fn ensure_stopped(&self, lab: &Lab) -> Result<()> {
        ensure!(!self.is_running(lab), "{0} is running; `drover-lab stop {0}` comes first", self.name);
        Ok(())
    }

    fn boot(&self, lab: &Lab) -> Result<()> {
        let boot_id = state::read_text("/proc/sys/kernel/random/uuid".as_ref())?;
        state::write(&self.path("boot_id"), &boot_id)?;
        config::write_settings(lab, self)?;
        disk::prepare(lab, self)?;
        fs::remove_file(state::log(&self.log("kubelet"))).ok();

        // A cgroup namespace is rooted where its first process stands, so that one is made separately.
        self.cgroup(lab).create()?;
        let (program, unit) = (state::program().display().to_string(), self.unit());
        let first = ["--fork", &program, "enter", &unit, "--", "unshare", "--cgroup"];
        let words = [&["unshare"][..], &init::NAMESPACES, &first, &[&program, "init", &self.name]].concat();
        let mut machine = Daemon::start(lab, &format!("{unit}/{SYSTEM}"), words)?;

        let api = Api::admin()?;
        let object = || api.get(&format!("/api/v1/nodes/{}", self.name)).ok().flatten().unwrap_or_default();
        wait::until(&format!("{} to be Ready", self.name), 120, || {
            machine.ensure_alive()?;
            self.ensure_not_turned_away(&api)?;
            let node = object();
            Ok(node["status"]["nodeInfo"]["bootID"] == boot_id.trim() && is_ready(&node))
        })?;
        // A controller lifts these taints a moment later, unless an admission policy forbids it.
        let is_passing = |taint: &Value| {
            ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].contains(&text(&taint["key"]))
        };
        wait::until("its taints", 6, || Ok(!items(&object()["spec"]["taints"]).iter().any(is_passing))).ok();
        Ok(())
    }

    /// A kubelet that is refused tries again for ever, and says so only in its log.
    fn ensure_not_turned_away(&self, api: &Api) -> Result<()> {
        let log = fs::read_to_string(state::log(&self.log("kubelet"))).unwrap_or_default();
        // Newer kubelets log only that their node is missing, so a dry run fetches the reason.
        if log.contains("error getting existing node") {
            let dry_run = api.create("/api/v1/nodes?dryRun=All", &json!({"metadata": {"name": self.name}}));
            let refusal = dry_run.err().map(|error| error.to_string()).unwrap_or_default();
            if let Some((_, why)) = refusal.split_once("403 Forbidden: ") {
                bail!("{} could not join: {why}", self.name);
            }
        }
        let is_refusal = |line: &&str| {
            line.contains("Unable to register node") && line.contains("forbidden")
                // One that was quicker than containerd is simply started again.
                || line.contains("\"command failed\"") && !line.contains("validate service connection")
        };
        match log.lines().find(is_refusal) {
            Some(line) => {
                bail!("{} could not join: {}", self.name, line.split_once("err=").unwrap_or(("", line)).1)
            }
            None => Ok(()),
        }
    }

    fn path(&self, file: &str) -> PathBuf {
        state::path("nodes").join(&self.name).join(file)
    }

    fn unit(&self) -> String {
        format!("node-{}", self.name)
    }

    fn log(&self, program: &str) -> String {
        format!("{}-{program}", self.unit())
    }

    fn cgroup(&self, lab: &Lab) -> Cgroup {
        lab.cgroup.child(&self.unit())
    }
}

fn is_ready(node: &Value) -> bool {
    items(&node["status"]["conditions"]).iter().any(|it| it["type"] == "Ready" && it["status"] == "True")
}

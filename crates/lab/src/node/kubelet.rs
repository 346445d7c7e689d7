//! Restarts a node's kubelet under its running pods, with or without eviction for a low disk.

use std::fs;

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};

use super::{Node, config};
use crate::api::{Api, items};
use crate::state::Lab;
use crate::{images, wait};

impl Node {
    /// It lasts through a power cut. Turning it off also undoes what disk pressure did to the node.
    pub fn set_eviction(mut self, lab: &Lab, evicts: bool) -> Result<()> {
        self.evicts = evicts;
        self.save()?;
        config::write_settings(lab, &self)?;
        if !self.is_running(lab) {
            return Ok(());
        }
        self.restart(lab, &["kubelet"]);
        self.await_kubelet()?;
        if evicts {
            return Ok(());
        }
        // A kubelet under pressure deletes every unused image, and not every pod may pull its own again.
        images::reload(lab, &self)?;
        let api = Api::admin()?;
        wait::until("the disk pressure to end", 120, || {
            let node = api.get(&format!("/api/v1/nodes/{}", self.name))?.unwrap_or_default();
            Ok(items(&node["spec"]["taints"])
                .iter()
                .all(|it| it["key"] != "node.kubernetes.io/disk-pressure"))
        })
    }

    /// Kills these daemons, which the node's first process then starts again.
    pub(crate) fn restart(&self, lab: &Lab, programs: &[&str]) {
        let is_meant = |pid: &i32| {
            fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| programs.contains(&name.trim()))
        };
        for pid in self.cgroup(lab).processes().into_iter().filter(is_meant).filter_map(Pid::from_raw) {
            kill_process(pid, Signal::KILL).ok();
        }
    }

    /// Waits until the kubelet answers, with the thresholds that it should have.
    pub(crate) fn await_kubelet(&self) -> Result<()> {
        let (api, wanted) = (Api::admin()?, config::kubelet(self));
        wait::until(&format!("the kubelet of {}", self.name), 120, || {
            let answer = api.get(&format!("/api/v1/nodes/{}/proxy/configz", self.name)).ok().flatten();
            Ok(answer.is_some_and(|it| it["kubeletconfig"]["evictionHard"] == wanted["evictionHard"]))
        })
    }
}

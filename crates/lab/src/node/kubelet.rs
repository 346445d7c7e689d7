//! Restarts a node's kubelet under its running pods, with or without eviction for a low disk.

use std::fs;

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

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

    /// Waits until the kubelet answers, with the thresholds that it should have, and knows its running pods.
    pub(crate) fn await_kubelet(&self) -> Result<()> {
        let (api, wanted, name) = (Api::admin()?, config::kubelet(self), &self.name);
        let ask = |path: String| api.get(&path).ok().flatten();
        let uids = |pods: Value| {
            Vec::from_iter(items(&pods["items"]).iter().map(|it| it["metadata"]["uid"].clone()))
        };
        // A kubelet serves before it has listed its pods, and until then refuses an exec into any of them.
        let knows_its_pods = || {
            let running =
                ask(format!("/api/v1/pods?fieldSelector=spec.nodeName={name},status.phase=Running"))?;
            let known = uids(ask(format!("/api/v1/nodes/{name}/proxy/pods"))?);
            Some(uids(running).iter().all(|uid| known.contains(uid)))
        };
        wait::until(&format!("the kubelet of {name}"), 120, || {
            let answer = ask(format!("/api/v1/nodes/{name}/proxy/configz"));
            let is_set =
                answer.is_some_and(|it| it["kubeletconfig"]["evictionHard"] == wanted["evictionHard"]);
            Ok(is_set && knows_its_pods() == Some(true))
        })
    }
}

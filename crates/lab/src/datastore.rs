//! Saves the cluster's datastore, and later puts it back, as an admin does after a disaster.

use std::fs;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::control_plane;
use crate::host::process::run;
use crate::node::Node;
use crate::state::{self, Lab};

const LIVE: &str = "etcd";
const SAVED: &str = "etcd-saved";

/// Replaces any earlier snapshot. etcd is frozen meanwhile, so the copy is of one moment.
pub fn save(lab: &Lab) -> Result<()> {
    let signal = |signal| {
        let mut processes = lab.cgroup.child("etcd").processes().into_iter().filter_map(Pid::from_raw);
        processes.try_for_each(|pid| kill_process(pid, signal)).context("signalling etcd")
    };
    signal(Signal::STOP)?;
    let copied = copy(lab, LIVE, SAVED);
    signal(Signal::CONT)?;
    copied
}

/// Objects come back with their UIDs, and resource versions go on from the snapshot's.
/// Pods go on running, while everything of Kubernetes's that has a cache starts again.
pub fn restore(lab: &Lab) -> Result<()> {
    ensure!(state::path(SAVED).exists(), "there is no snapshot; `drover-lab save-datastore` comes first");
    control_plane::stop(lab)?;
    copy(lab, SAVED, LIVE)?;
    control_plane::start(lab)?;
    let nodes = Node::all();
    let running = || nodes.iter().filter(|node| node.is_running(lab));
    running().for_each(|node| node.restart(lab, &["kubelet", "kube-proxy"]));
    running().try_for_each(Node::await_kubelet)
}

fn copy(lab: &Lab, from: &str, to: &str) -> Result<()> {
    fs::remove_dir_all(state::path(to)).ok();
    run(lab.tools.command("cp").arg("-aT").args([from, to].map(state::path))).map(drop)
}
